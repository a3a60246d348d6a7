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

type Edits = PropertyEdits & { readonly headers: Buffer };

/** What the letters of one template have in common, if they had one routing key too. */
interface Additions {
  readonly template: Template;
  /** Of the messages, with one character for each byte. */
  readonly oldAddress: string;
  readonly routingKey: string;
  readonly address: Buffer;
  /** By the length of the expiration in bytes. TTLs are often random, so each letter writes its own over the last. */
  readonly editsByLength: Map<number | undefined, Edits>;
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

function editsFor({ template, routingKey, editsByLength }: Additions, expiration: string | undefined): Edits {
  const length = expiration === undefined ? undefined : Buffer.byteLength(expiration);
  const known = editsByLength.get(length);
  if (known) {
    if (length) known.headers.write(expiration as string, known.headers.length - template.placeHeaders.length - length);
    return known;
  }
  const edits = { headers: encodeHeaders(template, routingKey, expiration), expiration: null };
  editsByLength.set(length, edits);
  return edits;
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
    const additions = this.additionsFor(message, source, exchange, reason, Math.floor(nowMs / 1000));
    const letter = message.edited(editsFor(additions, propertyOf(message, 'expiration')));
    letter.setAddressBytes(additions.address);
    letter.annotations = additions.template.annotations;
    return letter;
  }

  private additionsFor(message: Message, source: Queue, to: string, reason: DeathReason, second: number): Additions {
    const last = this.last && fits(this.last.template, source, reason, second) ? this.last : undefined;
    if (last && hasAddress(message, last.oldAddress)) return last;
    const { routingKey, exchange } = message;
    const template = last?.template.exchange === exchange ? last.template : templateOf(message, source, reason, second);
    this.last = {
      template,
      oldAddress: addressTextOf(message),
      routingKey,
      address: encodeAddress(to, source.settings.deadLetterRoutingKey ?? routingKey),
      editsByLength: new Map(),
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
