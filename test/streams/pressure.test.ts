import { connect, type Message } from 'amqplib';
import { expect, onTestFinished, test } from 'vitest';
import type { StreamQueue } from '../../src/queue/stream/stream-queue.ts';
import { launch } from '../../src/server/launch.ts';
import { bodyOf, idOf, publish } from '../crash/client.ts';
import { Random } from '../crash/random.ts';
import { laggingEngine } from '../model/lagging-engine.ts';
import { offsetOf, STREAM } from './support.ts';

const COUNT = 1200;

test.for(['1', '2'])('with hardly any cache, readers miss only what retention took (seed %s)', async (seed) => {
  const random = new Random(seed);
  const engine = laggingEngine(Number(seed));
  const server = await launch({ host: '127.0.0.1', port: 0, messageCacheBytes: 60_000 }, { engine });
  onTestFinished(() => server.close());
  const connection = await connect(server.url, { noDelay: true });
  onTestFinished(() => connection.close());
  const channel = await connection.createConfirmChannel();
  await channel.assertQueue('log', { arguments: { ...STREAM, 'x-max-length-bytes': 400_000 } });

  const readers: number[][] = [];
  const faults: string[] = [];
  const join = async (): Promise<void> => {
    const offsets: number[] = [];
    const onMessage = (message: Message | null) => {
      if (!message) return;
      const offset = offsetOf(message);
      const isRight = idOf(message) === `${seed}.${offset}` && message.content.equals(bodyOf(idOf(message)));
      if (!isRight || offset <= (offsets.at(-1) ?? -1)) faults.push(`${idOf(message)} came as ${offset}`);
      offsets.push(offset);
      channel.ack(message);
    };
    readers.push(offsets);
    await channel.prefetch(random.pick([1, 5, 200]));
    await channel.consume('log', onMessage, { arguments: { 'x-stream-offset': random.pick(['first', 'last', '1h']) } });
  };
  for (let sent = 0; sent < COUNT; ) {
    const burst = Math.min(1 + random.below(60), COUNT - sent);
    await Promise.all(Array.from({ length: burst }, () => publish(channel, '', 'log', `${seed}.${sent++}`)));
    if (random.oneIn(5)) await join();
  }

  await expect.poll(() => new Set(readers.map((each) => each.at(-1)))).toEqual(new Set([COUNT - 1]));
  expect(faults).toEqual([]);
  const vhost = server.broker.vhosts.get('/');
  const gaps = readers.reduce((sum, offsets) => sum + COUNT - (offsets[0] ?? 0) - offsets.length, 0);
  const stream = vhost?.topology.queues.get('log') as StreamQueue;
  expect(gaps).toBeLessThanOrEqual(stream.readers.overtakings.messages);
  expect(vhost?.drops.totals.damaged).toBe(0);
});
