import { once } from 'node:events';
import type { ChannelModel } from 'amqplib';
import { expect, test } from 'vitest';
import { inspectConfig, loadConfig } from '../../src/server/config/load-config.ts';
import { basic, names } from '../management/support.ts';
import { fileWith } from '../support/folders.ts';
import { brokerWith } from './support.ts';

async function refusalOf(connection: ChannelModel, request: Promise<unknown>) {
  const [[error]] = await Promise.all([once(connection, 'error'), request.catch(() => undefined)]);
  return error.message;
}

const NEW_VHOSTS = `
  default_limits.vhosts.1.pattern = ^shop
  default_limits.vhosts.1.max_queues = 2
  default_limits.vhosts.2.pattern = .*
  default_limits.vhosts.2.max_connections = 50
  default_policies.operator.cap.vhost_pattern = ^shop
  default_policies.operator.cap.queue_pattern = ^q
  default_policies.operator.cap.max_length = 7
  default_policies.operator.cap.message_ttl = 1m30s
  default_users.watch.vhost_pattern = ^shop
  default_users.watch.password = watch
  default_users.watch.tags = monitoring
  default_users.watch.write = ^$`;

test('a new vhost gets the limits, operator policies and users whose patterns match, once', async () => {
  const { api, ctl } = await brokerWith(NEW_VHOSTS);
  await api.put('/vhosts/shop');
  await api.put('/queues/shop/q');
  expect(await api.get('/vhost-limits')).toEqual([
    { vhost: '/', value: { 'max-connections': 50 } },
    { vhost: 'shop', value: { 'max-queues': 2 } },
  ]);
  expect((await api.get('/queues/shop/q')).effective_policy_definition).toEqual({
    'max-length': 7,
    'message-ttl': 90_000,
  });
  expect(await api.get('/users/watch/permissions')).toMatchObject([{ vhost: 'shop', write: '^$', read: '.*' }]);
  await api.connect('watch', 'shop');

  await ctl('clear_operator_policy -p shop cap');
  await ctl('add_vhost shop');
  await api.restart();
  expect(await api.get('/operator-policies')).toEqual([]);
});

test("an imported vhost gets them too, and the file's own policy of that name wins", async () => {
  const { api } = await brokerWith(NEW_VHOSTS);
  const value = { pattern: '.*', definition: { 'max-length': 1 } };
  const parameters = [{ component: 'operator_policy', vhost: 'shop2', name: 'cap', value }];
  await api.post('/definitions', { vhosts: [{ name: 'shop1', description: null }, { name: 'shop2' }], parameters });
  const lengths = (await api.get('/operator-policies')).map(({ vhost, definition }) => [
    vhost,
    definition['max-length'],
  ]);
  expect(lengths).toEqual([
    ['shop1', 7],
    ['shop2', 1],
  ]);
});

test("such entries are read from Erlang's terms too, and one without a pattern stops the start", () => {
  const terms =
    '[{rabbit, [{default_limits, [{vhosts, [{<<"a">>, [{<<"pattern">>, "x"}, {<<"max-queues">>, 3}]}]}]}]}].';
  const { config } = loadConfig(new Map([['config', fileWith(terms, 'rabbitmq.config')]]), {});
  expect(config.defaultVhostLimits).toEqual({ a: { vhostPattern: 'x', 'max-queues': 3 } });
  const { findings } = inspectConfig(new Map([['config', fileWith('default_users.ann.tags = x')]]), {});
  expect(findings.at(-1)?.why).toContain('default_users.ann needs a vhost_pattern');
});

test('passwords follow the configured rule and hash, over HTTP and in definitions', async () => {
  const { api } = await brokerWith(`password_hashing_module = rabbit_password_hashing_sha512
    credential_validator.validation_backend = rabbit_credential_validator_min_password_length
    credential_validator.min_length = 8`);
  expect((await api.send('PUT', '/users/ann', { password: 'short' })).body.reason).toContain('at least 8 characters');
  expect(await api.status('POST', '/definitions', { users: [{ name: 'bob', password: 'short' }] })).toBe(400);
  await api.user('longname', 'management');
  expect(await api.get('/users')).toMatchObject([
    { name: 'guest' },
    { hashing_algorithm: 'rabbit_password_hashing_sha512' },
  ]);
  await api.with({ authorization: basic('longname') }).get('/whoami');
});

test('vhost_max refuses a vhost too many, and a whole import that has one', async () => {
  const { api } = await brokerWith('vhost_max = 2');
  expect(await api.status('POST', '/definitions', { vhosts: [{ name: 'a' }, { name: 'b' }] })).toBe(400);
  await api.put('/vhosts/c');
  expect((await api.send('PUT', '/vhosts/d')).body.reason).toContain('vhost limit of 2');
  expect(names(await api.get('/vhosts'))).toEqual(['/', 'c']);
});

test('operator policies can be kept to the local socket', async () => {
  const { api, ctl } = await brokerWith('management.restrictions.operator_policy_changes.disabled = true');
  await ctl(['set_operator_policy', 'cap', '.*', '{"max-length":1}']);
  const policy = { pattern: '.*', definition: { 'max-length': 2 } };
  expect(await api.status('PUT', '/operator-policies/%2F/cap', policy)).toBe(405);
  expect(await api.status('DELETE', '/parameters/operator_policy/%2F/cap')).toBe(405);
});

test('the overview has the tags, the memory limit follows an override, and logins are counted', async () => {
  const { api, ctl } = await brokerWith(
    'node_tags.zone = a\ncluster_tags.env = test\ntotal_memory_available_override_value = 10GB',
  );
  expect(await api.get('/overview')).toMatchObject({ node_tags: { zone: 'a' }, cluster_tags: { env: 'test' } });
  expect((await api.get('/node')).mem_limit).toBe(6e9);
  await api.connect();
  await expect(api.connect('nobody')).rejects.toThrow();
  expect(await ctl('-s list_node_auth_attempt_stats')).toContain('amqp091\t2\t1\t1\n');
});

test('the limits of channels and consumers hold, and a consumer gets the default prefetch', async () => {
  const { api } = await brokerWith(
    'channel_max_per_node = 1\nconsumer_max_per_channel = 1\ndefault_consumer_prefetch = {false,5}',
  );
  const first = await api.connect();
  const channel = await first.createChannel();
  const second = await api.connect();
  expect(await refusalOf(second, second.createChannel())).toContain('limit of (1)');
  await channel.assertQueue('q');
  await channel.consume('q', () => undefined);
  expect(await api.get('/consumers')).toMatchObject([{ prefetch_count: 5 }]);
  expect(
    await refusalOf(
      first,
      channel.consume('q', () => undefined),
    ),
  ).toContain('maximum (1) of consumers');
});

test('the interceptors stamp a publish, and overwrite only where told to', async () => {
  const { api } = await brokerWith(`message_interceptors.incoming.set_header_timestamp.overwrite = false
    message_interceptors.incoming.set_header_routing_node.overwrite = true`);
  await api.put('/queues/%2F/q');
  for (const properties of [
    { type: 'bare' },
    { timestamp: 7, headers: { 'x-routed-by': 'me', timestamp_in_ms: 7000 } },
  ]) {
    await api.post('/exchanges/%2F/amq.default/publish', { routing_key: 'q', payload: '', properties });
  }
  const nowMs = Math.floor(api.messageClock.wallNow());
  const got = await api.post('/queues/%2F/q/get', { count: 2, ackmode: 'ack_requeue_false' });
  expect(got.map(({ properties }) => properties)).toEqual([
    {
      type: 'bare',
      timestamp: Math.floor(nowMs / 1000),
      headers: { timestamp_in_ms: nowMs, 'x-routed-by': 'leveret@localhost' },
    },
    { timestamp: 7, headers: { timestamp_in_ms: 7000, 'x-routed-by': 'leveret@localhost' } },
  ]);
});

test('with relaxed checks, a client may take a quorum queue for a classic one', async () => {
  const { api } = await brokerWith('quorum_queue.property_equivalence.relaxed_checks_on_redeclaration = true');
  await api.put('/queues/%2F/q', { durable: true, arguments: { 'x-queue-type': 'quorum' } });
  expect(
    await api.status('PUT', '/queues/%2F/q', { auto_delete: true, arguments: { 'x-queue-type': 'classic' } }),
  ).toBe(204);
  expect(await api.status('PUT', '/queues/%2F/q', { arguments: { 'x-max-length': 1 } })).toBe(400);
});
