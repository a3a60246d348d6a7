import { encodeEntries, writeField } from '../../codec/field-table.ts';
import { arrayField, longField, textField } from '../../codec/field-values.ts';
import { hasHeaderStartingWith, type PropertyEdits, propertyOf } from '../../codec/properties.ts';
import { WireWriter } from '../../codec/wire.ts';
import { type Annotations, encodeAddress, type Message } from '../../model/message.ts';
import type { DeathReason } from '../../model/reasons.ts';
import type { Queue } from '../../queue/queue.ts';
import { addressTextOf, hasAddress } from '../router/route-cache.ts';
import { annotationsAfter, entryHead, factsOf, placeHeaders } from './death-headers.ts';

const COMPLICATING_HEADERS = ['x-death', 'x-first-death-', 'x-last-death-', 'CC'];
const ARRAY = 'A'.charCodeAt(0);
const TABLE = 'F'.charCodeAt(0);

/** What the deaths of one second have in common, if they have one queue, reason and exchange. */
interface Template {
  readonly queue: string;
  readonly settings: Queue['settings'];
  readonly reason: DeathReason;
  readonly exchange: string;
  readonly second: number;
  readonly entryHead: Buffer;
  readonly placeHeaders: Buffer;
  readonly annotations: Annotations;
}

/** What the letters of one template have in common, if they had one routing key and an expiration of one length too. */
interface Additions {
  readonly template: Template;
  /** Of the messages, with one character for each byte. */
  readonly oldAddress: string;
  expiration: string | undefined;
  readonly address: Buffer;
  readonly edits: PropertyEdits & { readonly headers: Buffer };
}

/** `x-death` and the headers that follow it. */
function encodeHeaders(template: Template, routingKey: string, expiration: string | undefined): Buffer {
  const writer = new WireWriter(template.entryHead.length + template.placeHeaders.length + routingKey.length + 80);
  writer.shortString('x-death');
  writer.uint8(ARRAY);
  writer.section(() => {
    writer.uint8(TABLE);
    writer.section(() => {
      writer.raw(template.entryHead);
      writer.shortString('routing-keys');
      writeField(writer, arrayField([textField(routingKey)]));
      if (expiration === undefined) return;
      writer.shortString('original-expiration');
      writeField(writer, textField(expiration));
    });
  });
  writer.raw(template.placeHeaders);
  return writer.finish();
}

/** Writes the expiration over the one before it, since TTLs are often random. Returns false if their lengths differ. */
function takeExpiration(additions: Additions, expiration: string | undefined): boolean {
  const { template, edits, expiration: before } = additions;
  if (expiration === before) return true;
  if (expiration === undefined || before === undefined) return false;
  const length = Buffer.byteLength(expiration);
  if (length !== Buffer.byteLength(before)) return false;
  edits.headers.write(expiration, edits.headers.length - template.placeHeaders.length - length);
  additions.expiration = expiration;
  return true;
}

const fits = (template: Template, source: Queue, reason: DeathReason, second: number): boolean =>
  template.queue === source.name &&
  template.settings === source.settings &&
  template.reason === reason &&
  template.second === second;

/**
 * Makes the same letters as `asDeadLetter` in a fraction of the time, for messages without a history or further keys.
 * These often die by the million, and then most of their new headers can be copied from the letter before.
 */
export class FirstDeaths {
  private last: Additions | undefined = undefined;

  /** `exchange` is the one in the queue's settings. Undefined for a message that needs `asDeadLetter`. */
  letterOf(message: Message, source: Queue, exchange: string, reason: DeathReason, nowMs: number): Message | undefined {
    if (message.annotations || hasHeaderStartingWith(message, COMPLICATING_HEADERS)) return undefined;
    const { template, address, edits } = this.additionsFor(message, source, exchange, reason, Math.floor(nowMs / 1000));
    const letter = message.edited(edits);
    letter.setAddressBytes(address);
    letter.annotations = template.annotations;
    return letter;
  }

  private additionsFor(message: Message, source: Queue, to: string, reason: DeathReason, second: number): Additions {
    const last = this.last && fits(this.last.template, source, reason, second) ? this.last : undefined;
    const expiration = propertyOf(message, 'expiration');
    if (last && hasAddress(message, last.oldAddress) && takeExpiration(last, expiration)) return last;
    const { routingKey, exchange } = message;
    const template = last?.template.exchange === exchange ? last.template : templateOf(message, source, reason, second);
    this.last = {
      template,
      oldAddress: addressTextOf(message),
      expiration,
      address: encodeAddress(to, source.settings.deadLetterRoutingKey ?? routingKey),
      edits: { headers: encodeHeaders(template, routingKey, expiration), expiration: null },
    };
    return this.last;
  }
}

function templateOf(message: Message, source: Queue, reason: DeathReason, second: number): Template {
  const facts = factsOf(message, source, reason);
  return {
    queue: source.name,
    settings: source.settings,
    reason,
    exchange: message.exchange,
    second,
    entryHead: encodeEntries(entryHead(facts, second * 1000).set('count', longField(1))),
    placeHeaders: encodeEntries(placeHeaders(facts, true)),
    annotations: annotationsAfter(message, source, reason, false),
  };
}
