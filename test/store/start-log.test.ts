import { connect } from 'amqplib';
import { expect, onTestFinished, test } from 'vitest';
import { silentLogger } from '../../src/base/logger.ts';
import { PRODUCT_VERSION } from '../../src/model/product.ts';
import { launch } from '../../src/server/launch.ts';
import { copyRecords } from '../../src/store/kv/copy.ts';
import { MemoryEngine } from '../../src/store/kv/memory.ts';

async function start(engine: MemoryEngine) {
  const lines: object[] = [];
  const logger = { ...silentLogger, info: (fields: object) => lines.push(fields) };
  const server = await launch({ host: '127.0.0.1', port: 0 }, { engine, logger });
  onTestFinished(() => server.close());
  return { server, line: lines.find((fields) => 'version' in fields) };
}

test('the log says whether the store is new, was stopped cleanly or was recovered, and what it holds', async () => {
  const [engine, crashed] = [new MemoryEngine(), new MemoryEngine()];
  const { server, line } = await start(engine);
  expect(line).toEqual({ version: PRODUCT_VERSION, store: 'memory', state: 'new', vhosts: 1, queues: 0, messages: 0 });

  const channel = await (await connect(server.url)).on('error', () => {}).createConfirmChannel();
  await channel.assertQueue('orders');
  for (const body of ['one', 'two']) channel.sendToQueue('orders', Buffer.from(body), { persistent: true });
  await channel.waitForConfirms();
  await copyRecords(engine, crashed);
  await server.close();
  expect((await start(engine)).line).toMatchObject({ state: 'clean', queues: 1, messages: 2 });
  expect((await start(crashed)).line).toMatchObject({ state: 'recovered', queues: 1, messages: 2 });
});
