// What clients see when the real process is stopped or killed. These need dist/, which `npm test` builds.
import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { BrokerProcess, type ProcessOptions } from '../support/broker-process.ts';
import { folderWith } from '../support/folders.ts';
import { numbered } from '../support/messages.ts';
import { RawClient } from '../support/raw-client.ts';
import { connectionError } from '../support/refusals.ts';
import { leveretTest as test } from '../support/target.ts';

const persistent = { deliveryMode: 2 };

async function start(options?: ProcessOptions) {
  const server = await BrokerProcess.start(options);
  onTestFinished(() => server.dispose());
  return { server, client: await RawClient.connect(server.url) };
}

async function contents(server: BrokerProcess, queue: string) {
  const client = await RawClient.connect(server.url);
  const { messageCount } = await client.call(1, 'queue.declare', { queue, passive: true });
  await client.call(1, 'basic.consume', { queue, noAck: true });
  const messages = [];
  while (messages.length < Number(messageCount)) {
    const { content, redelivered } = await client.next();
    messages.push({ body: String(content?.body), redelivered });
  }
  client.destroy();
  return messages;
}

test.for(['SIGTERM', 'SIGINT'] as const)(
  '%s closes connections with 320, finishes the commit and exits 0',
  async (signal) => {
    const { server, client } = await start();
    await client.call(1, 'queue.declare', { queue: 'jobs', durable: true });
    client.publish(1, { routingKey: 'jobs' }, 'unconfirmed', persistent);
    await client.call(1, 'basic.qos');
    const exit = server.stop(signal);
    expect(await client.refusal()).toEqual(connectionError(320, 'none'));
    client.send(0, 'connection.close-ok');
    expect(await exit).toEqual({ code: 0, signal: null });

    await server.start();
    expect(await contents(server, 'jobs')).toEqual([{ body: 'unconfirmed', redelivered: false }]);
  },
);

test('kill -9 at the first confirm loses nothing confirmed, and all comes back as redelivered', async () => {
  const { server, client } = await start();
  await client.call(1, 'queue.declare', { queue: 'jobs', durable: true });
  await client.call(1, 'confirm.select');
  for (const body of numbered(3000)) client.publish(1, { routingKey: 'jobs' }, body, persistent);
  const first = await client.expect('basic.ack');
  await server.restart('SIGKILL');
  const confirmedCount = Math.max(...[first, ...client.unread()].map(({ deliveryTag }) => Number(deliveryTag)));

  const messages = await contents(server, 'jobs');
  expect(messages.length).toBeGreaterThanOrEqual(confirmedCount);
  expect(messages).toEqual(numbered(messages.length).map((body) => ({ body, redelivered: true })));
});

test('kill -9 at commit-ok keeps the transaction’s acks and publishes', async () => {
  const { server, client } = await start();
  for (const queue of ['input', 'output']) await client.call(1, 'queue.declare', { queue, durable: true });
  await client.call(1, 'tx.select');
  client.publish(1, { routingKey: 'input' }, 'job', persistent);
  await client.call(1, 'tx.commit');
  await client.call(1, 'basic.get', { queue: 'input' });
  client.send(1, 'basic.ack', { deliveryTag: 1 });
  client.publish(1, { routingKey: 'output' }, 'result', persistent);
  await client.call(1, 'tx.commit');
  await server.restart('SIGKILL');
  expect([await contents(server, 'input'), await contents(server, 'output')]).toMatchObject([[], [{ body: 'result' }]]);
});

test('kill -9 amid declarations keeps every one that was answered', async () => {
  const { server, client } = await start();
  for (const queue of numbered(200)) {
    client.send(1, 'queue.declare', { queue, durable: true });
    client.send(1, 'queue.bind', { queue, exchange: 'amq.fanout' });
  }
  for (const _ of numbered(2 * 10)) await client.next();
  await server.restart('SIGKILL');
  const boundCount = 10 + client.unread().filter(({ method }) => method === 'queue.bind-ok').length;

  const after = await RawClient.connect(server.url);
  after.publish(1, { exchange: 'amq.fanout' }, 'to all');
  for (const queue of numbered(boundCount)) expect(String((await after.get(queue)).body)).toBe('to all');
});

test('a data folder that the broker creates is private to its owner', async () => {
  const { server } = await start({ dataDir: join(folderWith(), 'data') });
  expect((await stat(server.dataDir)).mode & 0o777).toBe(0o700);
});
