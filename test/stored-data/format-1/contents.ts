// What the clients did to the broker that wrote this data set.
import { createHash } from 'node:crypto';
import { connect } from 'amqplib';
import type { RunningServer } from '../../../src/server/launch.ts';
import { publish, send, take } from '../../support/messages.ts';
import { RawClient } from '../../support/raw-client.ts';
import { BINDINGS, EVERY_PROPERTY, EVERY_TYPE, EXCHANGES, LARGE_BODY, LONG_KEY, QUEUES } from './values.ts';

const ALL = { configure: '.*', write: '.*', read: '.*' };

function user(name: string, algorithm: string, more: object) {
  const salt = Buffer.from('salt');
  const hash = Buffer.concat([salt, createHash(algorithm).update(salt).update(name).digest()]);
  const hashing_algorithm = `rabbit_password_hashing_${algorithm}`;
  return { name, password_hash: hash.toString('base64'), hashing_algorithm, ...more };
}

const DEFINITIONS = {
  users: [
    user('ann', 'sha256', { tags: ['management', 'policymaker'], limits: { 'max-connections': 5, 'max-channels': 9 } }),
    user('bob', 'sha512', { tags: ['monitoring'] }),
    user('eve', 'md5', { tags: ['management'] }),
    { name: 'CN=zoë', password_hash: '', tags: [] },
  ],
  vhosts: [
    { name: 'shop', metadata: { description: 'The shop', tags: ['eu', 'live'], default_queue_type: 'quorum' } },
    { name: 'deleted' },
  ],
  permissions: [
    { user: 'guest', vhost: 'shop', ...ALL },
    { user: 'guest', vhost: 'deleted', ...ALL },
    { user: 'ann', vhost: 'shop', configure: '^ann-', write: '^amq\\.topic$', read: '' },
  ],
  topic_permissions: [{ user: 'ann', vhost: 'shop', exchange: 'amq.topic', write: '^{username}\\.', read: '^news' }],
  global_parameters: [
    { name: 'cluster_name', value: 'format-1' },
    { name: 'owner', value: { team: 'post', floors: [1, 2] } },
  ],
  parameters: [
    { vhost: 'shop', component: 'vhost-limits', name: 'limits', value: { 'max-connections': 20, 'max-queues': 30 } },
    {
      vhost: 'shop',
      component: 'operator_policy',
      name: 'cap',
      value: { pattern: '.*', 'apply-to': 'queues', priority: 1, definition: { 'max-length': 50 } },
    },
  ],
  policies: [
    {
      vhost: 'shop',
      name: 'limit',
      pattern: '^orders$',
      'apply-to': 'quorum_queues',
      priority: 7,
      definition: { 'delivery-limit': 3 },
    },
  ],
  exchanges: EXCHANGES,
  queues: [
    ...Object.entries(QUEUES).map(([name, given]) => ({ vhost: '/', name, durable: true, arguments: given })),
    { vhost: '/', name: 'dropped', durable: true, arguments: { 'x-message-deduplication': true } },
    { vhost: 'shop', name: 'orders', durable: true },
    { vhost: 'deleted', name: 'forgotten', durable: true },
  ],
  bindings: BINDINGS,
};

export async function request({ managementUrl }: RunningServer, method: string, path: string, body: object) {
  const headers = { authorization: `Basic ${btoa('guest:guest')}` };
  const response = await fetch(`${managementUrl}/api${path}`, { method, headers, body: JSON.stringify(body) });
  if (!response.ok) throw new Error(await response.text());
}

export async function channelTo({ url }: RunningServer, vhost = '%2F') {
  return (await connect(`${url}/${vhost}`)).on('error', () => undefined).createConfirmChannel();
}

export async function declareAll(server: RunningServer) {
  await request(server, 'POST', '/definitions', DEFINITIONS);
  await request(server, 'PUT', '/vhosts/shop', { tracing: true });
  const raw = await RawClient.connect(server.url);
  await raw.call(1, 'queue.declare', { queue: 'größe', durable: true, autoDelete: true, arguments: EVERY_TYPE });
  await raw.call(1, 'queue.bind', { queue: 'größe', exchange: 'headers', arguments: EVERY_TYPE });
  raw.destroy();
}

export async function publishAll(server: RunningServer) {
  const raw = await RawClient.connect(server.url);
  // A transaction puts its messages into one page.
  await raw.call(1, 'tx.select');
  raw.publish(1, { routingKey: 'plain' }, 'every property', EVERY_PROPERTY);
  raw.publish(1, { routingKey: 'plain' }, '', { deliveryMode: 2 });
  raw.publish(1, { routingKey: 'plain' }, Buffer.from([0, 0xce, 0xff]), { deliveryMode: 2 });
  for (const body of ['acked', 'unacked', 'requeued', 'transient', 'ready']) {
    raw.publish(1, { routingKey: 'mixed' }, body, { deliveryMode: body === 'transient' ? 1 : 2 });
  }
  await raw.call(1, 'tx.commit');
  raw.destroy();

  const channel = await channelTo(server);
  channel.ack(await take(channel, 'mixed'));
  await take(channel, 'mixed');
  for (let returns = 0; returns < 2; returns++) channel.nack(await take(channel, 'mixed'));

  for (const priority of [0, 9, 4]) send(channel, 'priorities', `priority ${priority}`, { priority });
  send(channel, 'deadlines', 'by the queue');
  send(channel, 'deadlines', 'by itself', { expiration: 30_000 });
  send(channel, 'retries', 'waiting');
  channel.nack(await take(channel, 'retries'));
  publish(channel, 'fanout', 'wide', LARGE_BODY, { messageId: 'large' });
  send(channel, 'blind', 'with a blind copy', { BCC: 'hidden' });
  send(channel, 'loop-1', 'has died once', { CC: 'copy' });
  for (const key of ['short', 42, LONG_KEY]) {
    send(channel, 'once', `key ${key}`, { headers: { 'x-deduplication-header': key } });
  }
  send(channel, 'dropped', 'dropped', { headers: { 'x-deduplication-header': 'short' } });
  send(channel, 'spilled', 'transient', { persistent: false });
  send(channel, 'purged', 'before the purge');
  send(channel, 'leaving', ['rejected', 'over its limit']);
  send(channel, 'held', 'expired', { expiration: 1000 });
  send(channel, 'to-the-back', ['first', 'second']);

  const delay = (body: string, delayMs: number, more = {}) =>
    publish(channel, 'later', 'key', body, { headers: { 'x-delay': delayMs }, ...more });
  delay(LARGE_BODY, 20_000, { messageId: 'in pieces' });
  delay('without an id', 10_000);
  delay('to be cancelled', 15_000, { messageId: 'cancel me' });
  delay('transient', 12_000, { persistent: false });
  await channel.waitForConfirms();

  const shop = await channelTo(server, 'shop');
  send(shop, 'orders', ['delivered', 'normal']);
  await take(shop, 'orders');
  send(shop, 'orders', 'urgent', { priority: 9, persistent: false });
  await shop.waitForConfirms();

  const deleted = await channelTo(server, 'deleted');
  send(deleted, 'forgotten', 'forgotten');
  await deleted.waitForConfirms();
}

/** After `stall` the broker reads and frees nothing, so each of these stays half done. */
export async function beginUnfinishedWork(server: RunningServer, stall: () => void) {
  const channel = await channelTo(server);
  const [rejected, overLimit] = [await take(channel, 'leaving'), await take(channel, 'leaving')];
  const first = await take(channel, 'to-the-back');
  await server.idle();
  stall();
  channel.reject(rejected, false);
  channel.reject(overLimit, true);
  channel.reject(first, true);
  await channel.deleteQueue('dropped');
  await channel.purgeQueue('purged');
  send(channel, 'purged', 'after the purge');
  await channel.waitForConfirms();
}
