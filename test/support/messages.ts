// Small conveniences over amqplib.
import type { Channel, ConfirmChannel, GetMessage, Message, Options } from 'amqplib';

export const text = (message: Message): string => message.content.toString();

/** `count` bodies: '0', '1' and so on. */
export const numbered = (count: number): string[] => Array.from({ length: count }, (_, index) => String(index));

/** Publishes persistent messages straight to a queue. */
export function send(channel: Channel, queue: string, bodies: string | string[], options?: Options.Publish): void {
  for (const body of [bodies].flat()) publish(channel, '', queue, body, options);
}

/** Publishes a persistent message, by default with its key as its body. */
export function publish(channel: Channel, exchange: string, key: string, body = key, options?: Options.Publish): void {
  channel.publish(exchange, key, Buffer.from(body), { persistent: true, ...options });
}

/** Publishes a persistent message and waits for the broker's verdict. */
export function confirmed(
  channel: ConfirmChannel,
  exchange: string,
  key: string,
  body = key,
  options?: Options.Publish,
): Promise<'ack' | 'nack'> {
  return new Promise((resolve, reject) => {
    channel.publish(exchange, key, Buffer.from(body), { persistent: true, ...options }, (error) => {
      if (!error) resolve('ack');
      else if (error.message === 'message nacked') resolve('nack');
      else reject(error);
    });
  });
}

/** Collects the messages that the broker returns on a channel. */
export function returnsOf(channel: Channel): Message[] {
  const returned: Message[] = [];
  channel.on('return', (message) => returned.push(message));
  return returned;
}

/** Gets the next message and leaves it unacked. */
export async function take(channel: Channel, queue: string): Promise<GetMessage> {
  const message = await channel.get(queue);
  if (!message) throw new Error(`Queue ${queue} is empty`);
  return message;
}

/** A message's `x-death` as [queue, reason, count], most recent first. */
export function deaths(message: Message | undefined): [string, string, number][] | undefined {
  return message?.properties.headers?.['x-death']?.map(({ queue, reason, count }) => [queue, reason, count]);
}

/** An amqplib field value of a chosen wire type, such as `long` or `double`. */
export const typed = (type: string, value: unknown): object => ({ '!': type, value });
