import type { Field, FieldTable } from '../../codec/field-table.ts';
import { arrayField, integerOf, longField, tableField, textField, textOf } from '../../codec/field-values.ts';
import { headerOf, propertyOf } from '../../codec/properties.ts';
import { cutToShortString } from '../../codec/wire.ts';
import type { Annotations, Message } from '../../model/message.ts';
import type { DeathReason } from '../../model/reasons.ts';
import type { Queue } from '../../queue/queue.ts';
import { visibleKeysOf } from '../router/routing-keys.ts';

/** Where and why a message has died, and the address that it had then. */
export interface LastDeath {
  readonly queue: string;
  readonly reason: string;
  readonly exchange: string;
  readonly routingKey: string;
}

/** Undefined unless this broker has dead-lettered it. Only then was the first entry of `x-death` not written by a client. */
export function lastDeathOf(message: Message): LastDeath | undefined {
  const { diedIn, diedAs } = message.annotations ?? {};
  const [entry] = diedIn ? deathsOf(message) : [];
  if (!entry) return undefined;
  const keys = entry.get('routing-keys');
  const [exchange = message.exchange, routingKey = message.routingKey] = diedAs ?? [
    textOf(entry.get('exchange')),
    keys?.type === 'A' ? textOf(keys.value[0]) : undefined,
  ];
  const [queue = '', reason = ''] = [textOf(entry.get('queue')), textOf(entry.get('reason'))];
  return { queue, reason, exchange: cutToShortString(exchange), routingKey };
}

/** The entries of `x-death`, most recent first. A client may have published anything under that name. */
function deathsOf(message: Message): FieldTable[] {
  const history = headerOf(message, 'x-death');
  return history?.type === 'A' ? history.value.flatMap((entry) => (entry.type === 'F' ? [entry.value] : [])) : [];
}

/** A copy for the dead-letter exchange, whose headers tell of this death. It has no `expiration`, and borrows the body. */
export function asDeadLetter(
  message: Message,
  source: Queue,
  exchange: string,
  reason: DeathReason,
  nowMs: number,
): Message {
  const queue = source.name;
  const facts = factsOf(message, source, reason);
  const deaths = deathsOf(message);
  const earlier = deaths.find(
    (death) => textOf(death.get('queue')) === queue && textOf(death.get('reason')) === reason,
  );
  const entry = earlier ? new Map(earlier) : firstEntry(message, facts, nowMs);
  entry.set('count', longField((integerOf(earlier?.get('count')) ?? 0) + 1));

  const history = [entry, ...deaths.filter((death) => death !== earlier)];
  const places = placeHeaders(facts, !headerOf(message, 'x-first-death-reason'));
  const headers = new Map<string, Field>([['x-death', arrayField(history.map(tableField))], ...places]);
  const letter = message.edited({ headers, expiration: null });
  letter.setAddress(exchange, source.settings.deadLetterRoutingKey ?? message.routingKey);
  letter.annotations = annotationsAfter(message, source, reason, earlier !== undefined);
  return letter;
}

type Facts = Record<'reason' | 'queue' | 'exchange', Field>;

export function factsOf(message: Message, source: Queue, reason: DeathReason): Facts {
  return { reason: textField(reason), queue: textField(source.name), exchange: textField(message.exchange) };
}

/** The headers that follow `x-death`. */
export function placeHeaders(facts: Facts, isFirstDeath: boolean): FieldTable {
  const headers = new Map<string, Field>();
  if (isFirstDeath) {
    headers.set('x-first-death-exchange', facts.exchange);
    headers.set('x-first-death-queue', facts.queue);
    headers.set('x-first-death-reason', facts.reason);
  }
  headers.set('x-last-death-exchange', facts.exchange);
  headers.set('x-last-death-queue', facts.queue);
  return headers.set('x-last-death-reason', facts.reason);
}

/** `isRepeated` if the message has died in this queue for this reason before. */
export function annotationsAfter(
  message: Message,
  source: Queue,
  reason: DeathReason,
  isRepeated: boolean,
): Annotations {
  const { hiddenKeys, ignoresCopyKeys, diedIn = [] } = message.annotations ?? {};
  const keepsKeys = source.settings.deadLetterRoutingKey === undefined;
  return {
    hiddenKeys: keepsKeys ? hiddenKeys : undefined,
    ignoresCopyKeys: keepsKeys ? ignoresCopyKeys : true,
    // A rejection shows that a client drives the cycle, so the loop guard starts afresh.
    diedIn: reason === 'rejected' ? [] : [...diedIn, source.name],
    diedAs: isRepeated ? [message.exchange, message.routingKey] : undefined,
  };
}

/** A new entry of `x-death` up to its routing keys, with the count 0. */
export function entryHead(facts: Facts, nowMs: number): Map<string, Field> {
  return new Map<string, Field>()
    .set('count', longField(0))
    .set('reason', facts.reason)
    .set('queue', facts.queue)
    .set('time', { type: 'T', value: BigInt(Math.floor(nowMs / 1000)) })
    .set('exchange', facts.exchange);
}

function firstEntry(message: Message, facts: Facts, nowMs: number): Map<string, Field> {
  const entry = entryHead(facts, nowMs).set('routing-keys', arrayField(visibleKeysOf(message).map(textField)));
  const expiration = propertyOf(message, 'expiration');
  return expiration === undefined ? entry : entry.set('original-expiration', textField(expiration));
}
