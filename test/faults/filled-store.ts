import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { silentLogger } from '../../src/base/logger.ts';
import { ManualClock } from '../../src/base/manual-clock.ts';
import { hashPassword } from '../../src/broker/auth/passwords.ts';
import type { ServerConfig } from '../../src/server/config/server-config.ts';
import { launch } from '../../src/server/launch.ts';
import type { Engine } from '../../src/store/kv/engine.ts';
import { Client, idOf, publish } from '../crash/client.ts';
import { folderWith } from '../support/folders.ts';

export const ORDERS = Array.from({ length: 80 }, (_, n) => `order-${n}`);
export const DELAYED = Array.from({ length: 10 }, (_, n) => `delayed-${n}`);
const DELAY_MS = 60_000;
const FILLED_AT_MS = 1_800_000_000_000;

export type Store = { dataDir: string } | { engine: Engine };

/** `errors` holds what it has logged, and any fatal fault. */
export async function startOn(store: Store, config: ServerConfig = {}) {
  const errors: object[] = [];
  const clocks = { messageClock: new ManualClock(FILLED_AT_MS), networkClock: new ManualClock() };
  const logger = { ...silentLogger, error: (fields: object, message: string) => errors.push({ ...fields, message }) };
  const onFatal = (fatal: unknown) => errors.push({ fatal });
  const server = await launch(
    { host: '127.0.0.1', port: 0, ...config, ...('dataDir' in store && store) },
    { ...clocks, logger, onFatal, ...('engine' in store && store) },
  );
  onTestFinished(() => server.close().catch(() => undefined));
  return { server, errors, ...clocks };
}

/** Leaves `ORDERS` in the queue `orders`, `DELAYED` on their way to it, and a record of nearly every kind. */
export async function fill(store: Store): Promise<void> {
  const { server } = await startOn(store);
  const channel = await (await Client.connect(server.url)).confirmChannel();
  await channel.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'fanout' } });
  await channel.assertQueue('orders', { arguments: { 'x-message-deduplication': true } });
  await channel.bindQueue('orders', 'later', '');
  await channel.purgeQueue('orders');
  await publish(channel, '', 'orders', 'consumed', { headers: { 'x-deduplication-header': 'key' } });
  await Promise.all([
    ...ORDERS.map((id) => publish(channel, '', 'orders', id)),
    ...DELAYED.map((id) => publish(channel, 'later', '', id, { messageId: id, headers: { 'x-delay': DELAY_MS } })),
  ]);
  await channel.get('orders', { noAck: true });
  await server.close();
}

export async function filledFolder() {
  const dataDir = folderWith();
  await fill({ dataDir });
  return { dataDir, file: join(dataDir, 'data.mdb') };
}

/** Starts a broker and takes every message of every queue, the delayed ones too. A wrong body is among `errors`. */
export async function readAll(store: Store) {
  const { server, errors, messageClock } = await startOn(store);
  const { broker } = server;
  messageClock.advance(DELAY_MS);
  await server.idle();
  // The damage may have taken the user, or the vhost's name.
  broker.users.put('reader', { tags: [], ...hashPassword('reader') });
  const queues = new Map<string, string[]>();
  let damagedCount = 0;
  for (const vhost of broker.vhosts.loaded()) {
    broker.permissions.set({ user: 'reader', vhost: vhost.name, configure: '', write: '', read: '.*' });
    const client = await Client.connect(
      `amqp://reader:reader@127.0.0.1:${server.port}/${encodeURIComponent(vhost.name)}`,
    );
    for (const queue of vhost.topology.queues.keys()) queues.set(queue, (await client.drain(queue)).map(idOf));
    await client.close();
    errors.push(...client.faults.map((fault) => ({ fault })));
    damagedCount += vhost.drops.totals.damaged;
  }
  await server.close();
  return { queues, errors, damagedCount };
}
