import { once } from 'node:events';
import { connect } from 'amqplib';
import { expect, test } from 'vitest';
import { names } from '../management/support.ts';
import { brokerWith } from './support.ts';

/** Says what the usual health check of RabbitMQ's image says. */
const HEALTH_CHECK = `
  { true, up } = { rabbit:is_booted(node()), up },
  { [], calm } = { rabbit:alarms(), calm },
  [] /= rabbit_networking:active_listeners(),
  healthy.`;

test('eval answers a health check, which fails during an alarm and after stop_app', async () => {
  const { ctl } = await brokerWith();
  expect(await ctl(['eval', HEALTH_CHECK])).toBe('healthy\n');
  await ctl('set_disk_free_limit 9000000GB');
  await expect(ctl(['eval', HEALTH_CHECK])).rejects.toThrow('{badmatch,{[{disk,leveret@localhost}],calm}}');
  await ctl('deactivate_free_disk_space_monitoring');
  expect(await ctl(['eval', HEALTH_CHECK])).toBe('healthy\n');
  await ctl('stop_app');
  await expect(ctl(['eval', HEALTH_CHECK])).rejects.toThrow('{badmatch,{false,up}}');
  expect(await ctl('is_running --formatter json')).toBe('{"result":false}\n');
});

test('eval and environment show the settings in force, and eval refuses every other call', async () => {
  const { ctl } = await brokerWith('consumer_timeout = 5000\ndefault_pass = hidden');
  expect(await ctl(['eval', 'application:get_env(rabbit, consumer_timeout).'])).toBe('{ok,5000}\n');
  expect(await ctl('environment')).toContain('{consumer_timeout,5000},');
  expect(await ctl('report')).not.toContain('hidden');
  for (const source of ['os:cmd("id").', 'X = 1.', 'constructor().', `${'{'.repeat(10_000)}.`, 'ok. ok.']) {
    await expect(ctl(['eval', source])).rejects.toThrow('Leveret runs no Erlang');
  }
});

test('the feature flags are on, and another cannot be enabled', async () => {
  const { api, ctl } = await brokerWith();
  expect(await api.get('/feature-flags')).toContainEqual(
    expect.objectContaining({ name: 'quorum_queue', state: 'enabled' }),
  );
  expect(await ctl('-q list_feature_flags')).toContain('\nuser_limits\tenabled\n');
  await ctl('enable_feature_flag all');
  await ctl('enable_feature_flag quorum_queue');
  await expect(ctl('enable_feature_flag khepri_db')).rejects.toThrow("does not have the feature flag 'khepri_db'");
});

test('suspended listeners turn new clients away and keep the others', async () => {
  const { api, ctl } = await brokerWith();
  const early = await api.connect();
  await ctl('suspend_listeners');
  await expect(connect(api.server.url)).rejects.toThrow();
  expect(await api.status('GET', '/health/checks/ready-to-serve-clients')).toBe(503);
  await early.createChannel();
  await ctl('resume_listeners');
  await api.connect();
});

test('a drained node closes its clients, says that it is under maintenance, and is revived', async () => {
  const { api, ctl } = await brokerWith();
  const closed = once(await api.connect(), 'close');
  const isUnderMaintenance = async () => JSON.parse(await ctl('status --formatter json')).is_under_maintenance;
  await ctl('drain');
  await closed;
  expect(await isUnderMaintenance()).toBe(true);
  await ctl('revive');
  expect(await isUnderMaintenance()).toBe(false);
  await api.connect();
});

test('reset needs a stopped broker, and leaves what a new one has, also after a restart', async () => {
  const { api, ctl } = await brokerWith();
  await api.put('/queues/%2F/orders', { durable: true });
  await ctl('add_vhost shop');
  await ctl('add_user ann secret');
  await ctl('set_cluster_name old');
  await expect(ctl('reset')).rejects.toThrow('stop it with stop_app first');
  await ctl('stop_app');
  await ctl('reset');
  await api.restart();
  const lists = await Promise.all(['/vhosts', '/users', '/queues'].map(api.get));
  expect(lists.map(names)).toEqual([['/'], ['guest'], []]);
  expect(await api.get('/cluster-name')).toEqual({ name: 'leveret' });
  await api.connect();
});

test('the health checks about replicas pass, and that of the size of the cluster counts nodes', async () => {
  const { api, ctl } = await brokerWith('cluster_formation.target_cluster_size_hint = 3');
  await ctl('check_if_node_is_quorum_critical');
  await ctl('check_for_quorum_queues_without_an_elected_leader .* --across-all-vhosts');
  await ctl('check_if_metadata_store_is_initialized_with_data');
  await expect(ctl('has_reached_target_cluster_size')).rejects.toThrow('1 of 3 nodes run');
  expect(await api.status('GET', '/health/checks/quorum-queues-without-elected-leaders/vhost/none/')).toBe(404);
  expect(await api.status('GET', '/health/checks/certificate-expiration/1/hours')).toBe(400);
});

test('facts come in the forms that scripts read', async () => {
  const { api, ctl } = await brokerWith();
  expect([await ctl('version'), await ctl('-q server_version'), await api.get('/version')]).toEqual([
    '4.2.0\n',
    '4.2.0\n',
    '4.2.0',
  ]);
  expect(await ctl('status')).toContain('\nRabbitMQ version: 4.2.0\n');
  expect(await ctl('-s listeners')).toContain(`port: ${api.server.port}, protocol: amqp\n`);
  expect(await ctl('memory_breakdown --unit mb')).toMatch(/^other_proc: [\d.]+ mb \([\d.]+%\)$/m);

  await api.put('/users/ann', { password_hash: (await ctl('hash_password secret')).trim(), tags: '' });
  await ctl('authenticate_user ann secret');
  await ctl(['set_policy', 'old', '^a', '{"ha-mode":"all","max-length":1}']);
  await ctl(['set_policy', 'new', '^ab', '{"max-length":2}', '--priority', '1']);
  expect(await ctl('-s list_policies_that_match abc')).toMatch(/^\/\tnew\t.*\n\/\told\t.*\n$/);
  expect(await ctl('-s list_policies_with_classic_queue_mirroring')).toMatch(/^\/\told\t.*\n$/);
});

test("NServiceBus's checks at its start pass: statistics, streams and the delivery limit that its policy sets", async () => {
  const { api } = await brokerWith();
  expect(await api.get('/overview')).toMatchObject({ rabbitmq_version: '4.2.0', disable_stats: false });
  expect(names(await api.get('/feature-flags'))).toContain('stream_queue');
  await api.put('/queues/%2F/q', { durable: true, arguments: { 'x-queue-type': 'quorum' } });
  expect((await api.get('/queues/%2F/?page=1&page_size=10')).items).toMatchObject([{ delivery_limit: 20 }]);
  for (const [limit, shown] of [
    [100_000, 100_000],
    [-1, 'unlimited'],
  ]) {
    await api.put('/policies/%2F/p', {
      pattern: '^q$',
      'apply-to': 'quorum_queues',
      definition: { 'delivery-limit': limit },
    });
    expect(await api.get('/queues/%2F/q')).toMatchObject({ delivery_limit: shown, policy: 'p' });
  }
});
