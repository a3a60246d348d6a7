import { join } from 'node:path';
import { Command } from 'commander';
import { expect, test, vi } from 'vitest';
import { registerMigrate } from '../../src/cli/migrate.ts';
import { brokerWith } from '../compatibility/support.ts';
import { folderWith } from '../support/folders.ts';
import { protocolBroker } from '../support/protocol-broker.ts';

async function brokerIn(dataDir: string) {
  const broker = await protocolBroker({ dataDir });
  const channel = await broker.amqp();
  const peek = { count: 10, ackmode: 'ack_requeue_true', encoding: 'auto' };
  return {
    ...broker,
    session: () => broker.mqtt({ clientId: 'till', clean: false, properties: { sessionExpiryInterval: 600 } }),
    async appendAndAwait(body: string, shovelled: string[]) {
      channel.sendToQueue('log', Buffer.from(body), { persistent: true });
      const check = async () =>
        expect(await broker.api('POST', '/queues/%2F/to/get', peek)).toMatchObject(
          shovelled.map((payload) => ({ payload })),
        );
      await vi.waitFor(check, 30_000);
    },
  };
}

test("migrate carries over a stream, a shovel's place in it, an MQTT session and a retained message", async () => {
  const [from, to] = [folderWith(), join(folderWith(), 'new')];
  const before = await brokerIn(from);
  const subscriber = await before.session();
  await subscriber.subscribe('shop/#');
  await subscriber.disconnect();
  await (await before.mqtt()).publish('shop/door', 'open', { retain: true });
  await before.api('PUT', '/queues/%2F/log', { durable: true, arguments: { 'x-queue-type': 'stream' } });
  const source = { 'src-uri': 'amqp://', 'src-queue': 'log', 'src-consumer-args': { 'x-stream-offset': 'first' } };
  await before.api('PUT', '/parameters/shovel/%2F/s', {
    value: { ...source, 'dest-uri': 'amqp://', 'dest-queue': 'to' },
  });
  await before.appendAndAwait('first', ['first']);
  await before.server.close();

  const program = new Command();
  registerMigrate(program);
  await program.parseAsync(['migrate', '--from', from, '--to', to], { from: 'user' });

  const after = await brokerIn(to);
  expect(await (await after.session()).messages()).toEqual(['shop/door open']);
  const newcomer = await after.mqtt();
  await newcomer.subscribe('#');
  expect(await newcomer.next()).toMatchObject({ topic: 'shop/door', retain: true });
  await after.appendAndAwait('second', ['first', 'second']);
});

test('import_from tells of delayed and retained messages, and of durable STOMP subscriptions', async () => {
  const [{ ctl }, there] = [await brokerWith(), await protocolBroker()];
  const channel = await there.amqp();
  await channel.assertQueue('stomp-subscription-abc');
  await channel.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'fanout' } });
  channel.publish('later', '', Buffer.from('late'), { headers: { 'x-delay': 1000 } });
  await channel.waitForConfirms();
  const report = await ctl(`import_from ${there.server.managementUrl} --dry-run`);
  expect(report).toContain("queue 'stomp-subscription-abc': its STOMP subscriber gets a new, empty queue");
  expect(report).toContain("what waits in exchange 'later' in vhost '/' (1 messages)");
  expect(report).toContain("MQTT's retained messages: ");
});
