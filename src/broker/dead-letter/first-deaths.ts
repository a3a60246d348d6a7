import { encodeEntries, writeField } from '../../codec/field-table.ts';
import { arrayField, longField, textField } from '../../codec/field-values.ts';
import { hasHeaderStartingWith, propertyOf } from '../../codec/properties.ts';
import { WireWriter } from '../../codec/wire.ts';
import type { Annotations, Message } from '../../model/message.ts';
import type { DeathReason } from '../../model/reasons.ts';
import type { Queue } from '../../queue/queue.ts';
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

/**
 * Makes the same letters as `asDeadLetter` in a fraction of the time, for messages without a history or further keys.
 * These often die by the million, and then most of their new headers can be copied from the letter before.
 */
export class FirstDeaths {
  private last: Template | undefined = undefined;

  /** Undefined for a message that needs `asDeadLetter`. */
  letterOf(message: Message, source: Queue, exchange: string, reason: DeathReason, nowMs: number): Message | undefined {
    if (message.annotations || hasHeaderStartingWith(message, COMPLICATING_HEADERS)) return undefined;
    const template = this.templateFor(message, source, reason, nowMs);
    const { routingKey } = message;
    const expiration = propertyOf(message, 'expiration');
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

    const letter = message.edited({ headers: writer.finish(), expiration: null });
    letter.setAddress(exchange, source.settings.deadLetterRoutingKey ?? routingKey);
    letter.annotations = template.annotations;
    return letter;
  }

  private templateFor(message: Message, source: Queue, reason: DeathReason, nowMs: number): Template {
    const { last } = this;
    const { exchange } = message;
    const { settings } = source;
    const second = Math.floor(nowMs / 1000);
    const hasSameSource = last?.queue === source.name && last.settings === settings;
    if (hasSameSource && last.reason === reason && last.second === second && last.exchange === exchange) return last;
    const facts = factsOf(message, source, reason);
    this.last = {
      queue: source.name,
      settings,
      reason,
      exchange,
      second,
      entryHead: encodeEntries(entryHead(facts, nowMs).set('count', longField(1))),
      placeHeaders: encodeEntries(placeHeaders(facts, true)),
      annotations: annotationsAfter(message, source, reason, false),
    };
    return this.last;
  }
}
