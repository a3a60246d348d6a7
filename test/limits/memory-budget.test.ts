// What the broker holds for messages outside its queues must not keep a memory alarm up.
import { describe, expect, test } from 'vitest';
import { Client } from '../crash/client.ts';
import { startOn } from '../faults/filled-store.ts';
import { folderWith } from '../support/folders.ts';
import { take, text } from '../support/messages.ts';
import { MiB } from './support.ts';

const HOUR_MS = 3_600_000;

async function brokerWithSmallCache() {
  const started = await startOn({ dataDir: folderWith() }, { messageCacheBytes: MiB });
  const channel = await (await Client.connect(started.server.url)).confirmChannel();
  return { ...started, channel, cache: started.server.broker.context.cache };
}

test('delayed exchanges share the message cache, and lose neither a message nor their order by it', async () => {
  const { server, messageClock, channel, cache } = await brokerWithSmallCache();
  const exchanges = Array.from({ length: 17 }, (_, number) => `later-${number}`);
  const sent: string[] = [];
  await channel.assertQueue('due');
  for (const exchange of exchanges) {
    await channel.assertExchange(exchange, 'x-delayed-message', { arguments: { 'x-delayed-type': 'fanout' } });
    for (let number = 0; number < 100; number++) {
      const body = `${exchange} ${number}`;
      if (exchange === exchanges[0]) sent.push(body);
      channel.publish(exchange, '', Buffer.from(body.padEnd(3000)), { headers: { 'x-delay': HOUR_MS } });
    }
    await channel.waitForConfirms();
  }
  await server.idle();
  expect(cache.usedBytes).toBeGreaterThan(0);
  expect(cache.usedBytes).toBeLessThanOrEqual(MiB);

  await channel.bindQueue('due', exchanges[0], '');
  messageClock.advance(HOUR_MS);
  await server.idle();
  for (const body of sent) expect(text(await take(channel, 'due')).trimEnd()).toBe(body);
});

describe('deduplication keys', () => {
  const KEYS = 4000;

  async function brokerWithKeys() {
    const broker = await brokerWithSmallCache();
    const { channel, cache } = broker;
    const publish = (key: number) =>
      channel.sendToQueue('once', Buffer.alloc(0), { persistent: true, headers: { 'x-deduplication-header': key } });
    await channel.assertQueue('once', { arguments: { 'x-message-deduplication': true, 'x-cache-ttl': HOUR_MS } });
    for (let key = 0; key < KEYS; key++) publish(key);
    await channel.waitForConfirms();
    await channel.purgeQueue('once');
    const isKnown = async (key: number) => {
      publish(key);
      await channel.waitForConfirms();
      return (await channel.purgeQueue('once')).messageCount === 0;
    };
    return { ...broker, isKnown, keyBytes: () => [...cache.sheddable].reduce((sum, { bytes }) => sum + bytes, 0) };
  }

  test('leave memory when they run out, though nothing more is published', async () => {
    const { server, messageClock, keyBytes } = await brokerWithKeys();
    messageClock.advance(HOUR_MS - 1);
    await server.idle();
    expect(keyBytes()).toBeGreaterThan(KEYS);
    messageClock.advance(1);
    await server.idle();
    expect(keyBytes()).toBe(0);
  });

  test('are forgotten under a memory alarm, the oldest first', async () => {
    const { server, isKnown, keyBytes } = await brokerWithKeys();
    const bytesBefore = keyBytes();
    server.broker.resources.setMemoryLimit({ bytes: 1 });
    await server.idle();
    server.broker.resources.setMemoryLimit({ bytes: 2 ** 50 });
    expect(keyBytes()).toBeLessThan(bytesBefore);
    expect([await isKnown(0), await isKnown(KEYS - 1)]).toEqual([false, true]);
  });
});
