import type { Channel, Message } from 'amqplib';
import { send, typed } from '../support/messages.ts';
import type { Inbox, Target } from '../support/target.ts';

export const STREAM = { 'x-queue-type': 'stream' };
export const FIRST = { 'x-stream-offset': 'first' };
export const TRACKED = { ...FIRST, 'x-stream-automatic-offset-tracking': true };

export const since = (epochMs: number) => ({ 'x-stream-offset': typed('timestamp', epochMs / 1000) });
export const offsetOf = (message: Message): number => message.properties.headers?.['x-stream-offset'];
export const range = (from: number, to: number) => Array.from({ length: to - from }, (_, index) => from + index);

/** Declares a stream, and fills it with these bodies. */
export async function streamWith(broker: Target, bodies: string[], args = {}): Promise<string> {
  const stream = await broker.queue({ ...STREAM, ...args });
  await append(broker, stream, bodies);
  return stream;
}

export async function append(broker: Target, stream: string, bodies: string[], headers?: object): Promise<void> {
  const channel = await broker.confirmChannel();
  send(channel, stream, bodies, { headers });
  await channel.waitForConfirms();
  await channel.close();
}

export interface Reader extends Inbox {
  readonly channel: Channel;
  offsets(): Promise<number[]>;
  /** Acks the latest delivery of each of these offsets. */
  ack(...offsets: number[]): Promise<void>;
}

/** A consumer on a channel of its own, which acks nothing by itself. */
export async function reader(
  broker: Target,
  stream: string,
  args: object = FIRST,
  { prefetch = 10_000, consumerTag = undefined as string | undefined } = {},
): Promise<Reader> {
  const channel = await broker.channel();
  await channel.prefetch(prefetch);
  const inbox = await broker.consume(channel, stream, { arguments: args, consumerTag });
  return {
    ...inbox,
    channel,
    offsets: async () => (await inbox.messages()).map(offsetOf),
    async ack(...offsets) {
      const messages = await inbox.messages();
      for (const offset of offsets) channel.ack(messages.findLast((each) => offsetOf(each) === offset) as Message);
      await broker.settle();
    },
  };
}
