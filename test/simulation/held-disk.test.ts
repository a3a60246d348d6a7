// What a client hears while a commit is held up, and once it has gone through.
import { expect } from 'vitest';
import { confirmed } from '../support/messages.ts';
import type { RawClient } from '../support/raw-client.ts';
import { type GatedBroker, test } from './gated-broker.ts';

const PERSISTENT = { deliveryMode: 2 };
const KEYED = { ...PERSISTENT, headers: [['x-deduplication-header', 'S', 'key']] };

async function prepare(broker: GatedBroker) {
  const channel = await broker.channel();
  await channel.assertQueue('jobs', { arguments: { 'x-message-deduplication': true } });
  await channel.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'fanout' } });
  await confirmed(channel, '', 'jobs');
  const [client, other] = [await broker.raw(), await broker.raw()];
  /** Round trips on another connection give the broker its turns to answer. */
  const heard = async () => {
    for (let trips = 0; trips < 3; trips++) await other.call(1, 'basic.qos');
    return client.unread();
  };
  return { client, other, heard };
}

test.for<[string, (client: RawClient, other: RawClient) => unknown]>([
  ['a persistent message', (client) => client.publish(1, { routingKey: 'jobs' }, 'a', PERSISTENT)],
  [
    'a delayed message',
    (client) => client.publish(1, { exchange: 'later' }, 'a', { ...PERSISTENT, headers: [['x-delay', 'I', 1000]] }),
  ],
  [
    "a duplicate of another connection's message",
    async (client, other) => {
      other.publish(1, { routingKey: 'jobs' }, 'original', KEYED);
      await other.call(1, 'basic.qos');
      client.publish(1, { routingKey: 'jobs' }, 'duplicate', KEYED);
    },
  ],
])('the confirm of %s waits for the disk', async ([, publish], { broker }) => {
  const { client, other, heard } = await prepare(broker);
  await client.call(1, 'confirm.select');
  broker.gate.allow(0);
  await publish(client, other);
  expect(await heard()).toEqual([]);
  broker.gate.allow(Infinity);
  expect(await client.next()).toMatchObject({ method: 'basic.ack', deliveryTag: 1 });
});

test('the commit of a transaction that only acks waits for the disk', async ({ broker }) => {
  const { client, heard } = await prepare(broker);
  await client.call(1, 'tx.select');
  const { deliveryTag } = await client.call(1, 'basic.get', { queue: 'jobs' });
  broker.gate.allow(0);
  client.send(1, 'basic.ack', { deliveryTag });
  client.send(1, 'tx.commit');
  expect(await heard()).toEqual([]);
  broker.gate.allow(Infinity);
  await client.expect('tx.commit-ok');
});

test('a return is sent at once, and its confirm keeps its place and covers no earlier message', async ({ broker }) => {
  const { client, heard } = await prepare(broker);
  await client.call(1, 'confirm.select');
  broker.gate.allow(0);
  client.publish(1, { routingKey: 'jobs' }, 'stored', PERSISTENT);
  client.publish(1, { routingKey: 'nowhere', mandatory: true }, 'returned');
  expect(await heard()).toMatchObject([{ method: 'basic.return' }]);
  broker.gate.allow(Infinity);
  expect([await client.next(), await client.next()]).toMatchObject([
    { method: 'basic.ack', deliveryTag: 1, multiple: false },
    { method: 'basic.ack', deliveryTag: 2, multiple: false },
  ]);
});

test('a channel that is closed first sends the confirms that need no disk, and no others', async ({ broker }) => {
  const { client, heard } = await prepare(broker);
  await client.call(1, 'confirm.select');
  broker.gate.allow(0);
  client.publish(1, { routingKey: 'jobs' }, 'transient');
  client.publish(1, { routingKey: 'jobs' }, 'stored', PERSISTENT);
  client.publish(1, { exchange: 'missing' }, 'refused');
  expect(await heard()).toMatchObject([
    { method: 'basic.ack', deliveryTag: 1 },
    { method: 'channel.close', replyCode: 404 },
  ]);
});
