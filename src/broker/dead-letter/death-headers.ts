import type { Field, FieldTable } from '../../codec/field-table.ts';
import { arrayField, integerOf, longField, tableField, textField, textOf } from '../../codec/field-values.ts';
import { headerOf, propertyOf } from '../../codec/properties.ts';
import type { Message } from '../../model/message.ts';
import type { DeathReason } from '../../model/reasons.ts';
import { visibleKeysOf } from '../router/routing-keys.ts';

/** The entries of `x-death`, most recent first. A client may have published anything under that name. */
export function deathsOf(message: Message): FieldTable[] {
  const history = headerOf(message, 'x-death');
  return history?.type === 'A' ? history.value.flatMap((entry) => (entry.type === 'F' ? [entry.value] : [])) : [];
}

/** A copy whose headers tell of this death, and which has lost its `expiration`. It borrows the body. */
export function withDeathRecorded(message: Message, queue: string, reason: DeathReason, nowMs: number): Message {
  const facts = { reason: textField(reason), queue: textField(queue), exchange: textField(message.exchange) };
  const deaths = deathsOf(message);
  const earlier = deaths.find(
    (death) => textOf(death.get('queue')) === queue && textOf(death.get('reason')) === reason,
  );
  const entry = earlier ? new Map(earlier) : firstEntry(message, facts, nowMs);
  entry.set('count', longField((integerOf(earlier?.get('count')) ?? 0) + 1));

  const history = [entry, ...deaths.filter((death) => death !== earlier)];
  const headers = new Map<string, Field>().set('x-death', arrayField(history.map(tableField)));
  if (!headerOf(message, 'x-first-death-reason')) {
    headers.set('x-first-death-exchange', facts.exchange);
    headers.set('x-first-death-queue', facts.queue);
    headers.set('x-first-death-reason', facts.reason);
  }
  headers.set('x-last-death-exchange', facts.exchange);
  headers.set('x-last-death-queue', facts.queue);
  headers.set('x-last-death-reason', facts.reason);
  return message.edited({ headers, expiration: null });
}

function firstEntry(
  message: Message,
  facts: Record<'reason' | 'queue' | 'exchange', Field>,
  nowMs: number,
): Map<string, Field> {
  const entry = new Map<string, Field>()
    .set('count', longField(0))
    .set('reason', facts.reason)
    .set('queue', facts.queue)
    .set('time', { type: 'T', value: BigInt(Math.floor(nowMs / 1000)) })
    .set('exchange', facts.exchange)
    .set('routing-keys', arrayField(visibleKeysOf(message).map(textField)));
  const expiration = propertyOf(message, 'expiration');
  return expiration === undefined ? entry : entry.set('original-expiration', textField(expiration));
}
