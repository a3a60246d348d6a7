import { fieldFromJson, numberOf, textOf } from '../../codec/field-values.ts';
import { headerOf, withHeaderNegated } from '../../codec/properties.ts';
import type { Message } from '../../model/message.ts';

export const DELAY_HEADER = 'x-delay';
export const CANCEL_HEADER = 'x-delay-cancel';
export const REPLACE_HEADER = 'x-delay-replace';
export const CRON_HEADER = 'x-cron';
export const CRON_TIMEZONE_HEADER = 'x-cron-timezone';
export const SCHEDULED_FOR_HEADER = 'x-scheduled-for';

/** Strings and floats count. 0 stands for anything that asks for no delay. */
export function delayMsOf(message: Message): number {
  const field = headerOf(message, DELAY_HEADER);
  const delayMs = numberOf(field) ?? Number(textOf(field));
  return Math.max(delayMs || 0, 0);
}

export const servedDelayMsOf = (message: Message): number => -(numberOf(headerOf(message, DELAY_HEADER)) ?? 0);

/** A pending message is stored as it will be delivered. This gives it its delay back, for an operator to read. */
export function withDelayPending(message: Message): Message {
  const restored = servedDelayMsOf(message) > 0 && withHeaderNegated(message, DELAY_HEADER);
  return restored ? message.withProperties(restored) : message;
}

/** Consumers see the delay negated, which also keeps the next delayed exchange from holding the message again. */
export function withDelayServed(message: Message): Message {
  // An integer keeps its type, since Java clients cast the header to the type that they sent.
  const negated = withHeaderNegated(message, DELAY_HEADER);
  if (negated) return message.withProperties(negated);
  return message.edited({ headers: new Map([[DELAY_HEADER, fieldFromJson(-delayMsOf(message))]]) });
}
