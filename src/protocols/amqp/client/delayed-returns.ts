import { integerOf, textOf } from '../../../codec/field-values.ts';
import { headerOf } from '../../../codec/properties.ts';
import { REPLY_CODES } from '../../../model/errors.ts';
import type { Message } from '../../../model/message.ts';
import type { EndpointError } from './endpoint.ts';

/** The plugin routes a message with a longer delay at once. */
const LONGEST_DELAY_MS = 2 ** 32 - 1;
const NAMES_DELAYED_TYPE = /current is '+x-delayed-message'/;

/** Whether the plugin's exchange would keep this message. The built-in exchanges are never of its type. */
export function asksForDelay(message: Message): boolean {
  if (/^(amq\.|$)/.test(message.exchange)) return false;
  const header = headerOf(message, 'x-delay');
  const delayMs = integerOf(header) ?? Number(textOf(header) ?? header?.value);
  return delayMs > 0 && delayMs <= LONGEST_DELAY_MS;
}

/**
 * RabbitMQ's delayed-message exchange stores a message and routes it to no queue, so the broker returns it as well.
 * To publish it again would store another copy each time.
 */
export class DelayingExchanges {
  private readonly answers = new Map<string, Promise<boolean>>();
  private readonly declareAsDirect: (name: string) => Promise<void>;

  constructor(declareAsDirect: (name: string) => Promise<void>) {
    this.declareAsDirect = declareAsDirect;
  }

  /** AMQP tells an exchange's type only by refusing another. For a user who may not ask, the header is believed. */
  has(name: string): Promise<boolean> {
    const answer =
      this.answers.get(name) ??
      this.declareAsDirect(name).then(
        () => false,
        ({ replyCode, message }: EndpointError) =>
          replyCode === REPLY_CODES.ACCESS_REFUSED || NAMES_DELAYED_TYPE.test(message),
      );
    this.answers.set(name, answer);
    return answer;
  }
}
