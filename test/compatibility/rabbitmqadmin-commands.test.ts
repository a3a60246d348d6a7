// The commands of rabbitmqadmin 2.35, with its flags, in an order in which each finds what it needs.
import { expect, test } from 'vitest';
import { folderWith } from '../support/folders.ts';
import { admin, brokerWith } from './support.ts';

/** A command, what it lists or the route that shows its effect, and what that matches. `GONE` is a 404. */
type Row = [command: string, listed: object] | [command: string, route: string, shown: object];

const GONE = { error: 'Object Not Found' };
const NODE = '--node leveret@localhost';
const TLS_FILES = ['ca-certificate-bundle', 'client-certificate-file', 'client-private-key-file']
  .map((file, at) => `--node-local-${file}-path /${at}.pem`)
  .join(' ');
const VERIFYING = 'amqp://?verify=verify_peer&cacertfile=/0.pem&certfile=/1.pem&keyfile=/2.pem';
const SHOVEL = '/parameters/shovel/v/s';
const UPSTREAM = '/parameters/federation-upstream/v/up';
const UNTRUSTING = expect.not.objectContaining({ 'trust-user-id': true });
const named = (...names: string[]) => names.map((name) => ({ name }));

function policyRows(group: string): Row[] {
  const route = `/${group.replace('_', '-')}/v/p`;
  return [
    [`${group} declare --name p --pattern ^q --applies-to queues --definition {"expires":9}`, route, { pattern: '^q' }],
    [`${group} patch --name p --definition {"max-length":1}`, route, { definition: { expires: 9, 'max-length': 1 } }],
    [
      `${group} update_definition --name p --definition-key expires --new-value 8`,
      route,
      { definition: { expires: 8 } },
    ],
    [
      `${group} update_definitions_of_all_in --definition-key message-ttl --new-value 7`,
      route,
      { definition: { 'message-ttl': 7 } },
    ],
    [
      `${group} delete_definition_keys_from_all_in --definition-keys expires,max-length`,
      route,
      { definition: expect.not.objectContaining({ expires: 8 }) },
    ],
    [`${group} list`, named('p')],
    [`${group} list_in --apply-to queues`, named('p')],
    [`${group} list_in --apply-to exchanges`, []],
    [`${group} list_matching_object --name q1 --type queues`, named('p')],
    [`${group} list_conflicting_in`, []],
    [`${group} delete --name p`, route, GONE],
  ];
}

const rowsFor = (folder: string): Row[] => [
  ['vhosts declare --name v --default-queue-type quorum --description d --tracing', '/vhosts/v', { tracing: true }],
  ['vhosts list', named('/', 'v')],
  ['vhosts enable_deletion_protection --name v', '/vhosts/v', { protected_from_deletion: true }],
  ['vhosts disable_deletion_protection --name v', '/vhosts/v', { protected_from_deletion: false }],
  ['vhost_limits declare --name max-queues --value 9', '/vhost-limits/v', [{ value: { 'max-queues': 9 } }]],
  ['vhost_limits list', [{ vhost: 'v' }]],
  ['vhost_limits delete --name max-queues', '/vhost-limits/v', []],

  [
    'users declare --name ann --password ann --hashing-algorithm SHA512 --tags monitoring',
    '/users/ann',
    { tags: ['monitoring'], hashing_algorithm: 'rabbit_password_hashing_sha512' },
  ],
  ['users list', named('ann', 'guest')],
  ['permissions declare --user ann --configure ^a --read ^b --write ^c', '/permissions/v/ann', { read: '^b' }],
  ['permissions list', expect.arrayContaining([expect.objectContaining({ user: 'ann' })])],
  ['users permissions', expect.arrayContaining([expect.objectContaining({ user: 'ann' })])],
  ['permissions delete --username ann', '/permissions/v/ann', GONE],
  ['user_limits declare --username ann --name max-channels --value 3', '/user-limits/ann', [{ user: 'ann' }]],
  ['user_limits list --username ann', [{ value: { 'max-channels': 3 } }]],
  ['users limits --user guest', []],
  ['user_limits delete --username ann --name max-channels', '/user-limits/ann', []],
  ['users delete --name ann', '/users/ann', GONE],
  ['users delete --name ann --idempotently', '/users/ann', GONE],

  ['connections list --page 1 --page-size 5', [{ user: 'guest' }]],
  ['connections list_of_user -u guest', [{ user: 'guest' }]],
  ['users connections --username guest', [{ user: 'guest' }]],
  ['channels list', [{ number: 1 }]],
  ['list consumers', []],
  ['connections close --name absent --idempotently', '/connections', [{ user: 'guest' }]],
  ['connections close_of_user -u guest', '/connections', []],

  ['exchanges declare --name x --type fanout --durable true --auto-delete false', '/exchanges/v/x', { type: 'fanout' }],
  ['exchanges list', expect.arrayContaining([expect.objectContaining({ name: 'x' })])],
  ['queues declare --name q', '/queues/v/q', { type: 'classic', durable: true }],
  [
    'bindings declare --source x --destination-type queue --destination q --routing-key k --arguments {"a":1}',
    '/bindings/v/e/x/q/q',
    [{ routing_key: 'k', arguments: { a: 1 } }],
  ],
  ['bindings list', [{ source: '' }, { source: 'x' }]],
  ['publish message -e x -m hello -p {"priority":2}', '/queues/v/q', { messages: 1 }],
  ['get messages -q q -c 1 -a ack_requeue_true', [{ payload: 'hello', properties: { priority: 2 } }]],
  ['queues show --name q --columns name,messages', [{ name: 'q', messages: 1 }]],
  ['queues purge --name q', '/queues/v/q', { messages: 0 }],
  ['queues rebalance', '/queues/v', named('q')],
  [
    'exchanges unbind --source x --destination-type queue --destination q --routing-key k --arguments {"a":1}',
    '/bindings/v/e/x/q/q',
    [],
  ],
  ['exchanges delete --name x', '/exchanges/v/x', GONE],
  [
    'streams declare --name log --expiration 1D --max-length-bytes 9000 --stream-max-segment-size-bytes 5000',
    '/queues/v/log',
    { type: 'stream', arguments: { 'x-max-age': '1D', 'x-max-length-bytes': 9000 } },
  ],
  ['streams show --name log', [{ type: 'stream' }]],
  [`definitions export_from_vhost --file ${folder}/v.json`, '/queues/v', named('log', 'q')],
  ['streams delete --name log', '/queues/v/log', GONE],
  [`definitions import_into_vhost --file ${folder}/v.json`, '/queues/v/log', { type: 'stream' }],
  ...policyRows('policies'),
  ...policyRows('operator_policies'),

  ['global_parameters set --name g --value {"a":1}', '/global-parameters/g', { value: { a: 1 } }],
  ['global_parameters list', expect.arrayContaining([{ name: 'g', value: { a: 1 } }])],
  ['global_parameters clear --name g', '/global-parameters/g', GONE],
  ['parameters set --component federation-upstream --name up --value {"uri":"amqp://"}', UPSTREAM, { name: 'up' }],
  ['parameters list_all', named('up')],
  ['parameters list --component shovel', []],
  ['parameters list_in --component federation-upstream', named('up')],
  ['parameters clear --component federation-upstream --name up', UPSTREAM, GONE],
  [
    'federation declare_upstream --name up --uri amqp:// --trust-user-id true --queue-name 7 --bind-using-nowait true',
    UPSTREAM,
    { value: { 'trust-user-id': true, queue: '7' } },
  ],
  [
    'federation declare_upstream_for_exchanges --name up --uri amqp:// --max-hops 2 --ttl 9 --message-ttl 8 --queue-type quorum --resource-cleanup-mode never --channel-use-mode single',
    UPSTREAM,
    { value: { 'max-hops': 2, expires: 9, 'message-ttl': 8 } },
  ],
  ['federation declare_upstream --name up --uri amqp://', UPSTREAM, { value: UNTRUSTING }],
  [`federation enable_tls_peer_verification_for_all_upstreams ${TLS_FILES}`, UPSTREAM, { value: { uri: VERIFYING } }],
  ['federation list_all_links', []],
  ['federation delete_upstream --name up', UPSTREAM, GONE],
  [
    'shovels declare_amqp091 -n s --source-uri amqp:// --destination-uri amqp:// --source-exchange amq.topic --source-exchange-routing-key # --destination-queue to --predeclared-destination --publish-properties {"priority":1}',
    SHOVEL,
    { value: { 'src-exchange-key': '#', 'dest-predeclared': true, 'dest-publish-properties': { priority: 1 } } },
  ],
  ['shovels list', named('s')],
  ['-V / shovels list_all', named('s')],
  ...Object.entries({ source: 'src-uri', destination: 'dest-uri' }).flatMap(([end, key]): Row[] => [
    [`shovels enable_tls_peer_verification_for_all_${end}_uris ${TLS_FILES}`, SHOVEL, { value: { [key]: VERIFYING } }],
    [
      `shovels disable_tls_peer_verification_for_all_${end}_uris`,
      SHOVEL,
      { value: { [key]: expect.stringContaining('verify=verify_none') } },
    ],
  ]),
  ['shovels delete --name s', SHOVEL, GONE],

  ['show overview', [{ cluster_name: 'leveret' }]],
  ['show endpoint', [{ endpoint: expect.any(String) }]],
  ['nodes list', named('leveret@localhost')],
  [`nodes memory_breakdown_in_bytes ${NODE}`, [{ total: expect.anything() }]],
  [`nodes memory_breakdown_in_percent ${NODE}`, [{ total: 100 }]],
  ['plugins list_all', [{ enabled_plugins: expect.any(Array) }]],
  [`plugins list_on_node ${NODE}`, [{ enabled_plugins: expect.any(Array) }]],
  [`auth_attempts stats ${NODE}`, expect.arrayContaining([expect.objectContaining({ protocol: 'amqp091' })])],
  ['feature_flags list', expect.arrayContaining([expect.objectContaining({ name: 'quorum_queue' })])],
  ['deprecated_features list', expect.any(Array)],
  ['deprecated_features list_used', []],
  ['vhosts delete --name v', '/vhosts/v', GONE],
];

test('each command of the second syntax does what it says', async () => {
  const { api } = await brokerWith('', { nodeName: 'leveret@localhost', clusterName: 'leveret' });
  await (await api.connect()).createChannel();
  for (const [command, route, shown] of rowsFor(folderWith())) {
    const printed = await admin(`-V v -f raw_json ${command}`).catch((error) => {
      expect.soft(error, command).toBeUndefined();
      return '{}';
    });
    if (!shown) expect.soft(JSON.parse(printed), command).toMatchObject(route as object);
    else
      await expect
        .poll(async () => (await api.send('GET', `${route}`)).body, { message: command })
        .toMatchObject(shown);
  }
});

test('the checks and the feature flags pass, or fail with the reason', async () => {
  const { api } = await brokerWith();
  const checks = ['local_alarms', 'cluster_wide_alarms', 'node_is_quorum_critical', 'deprecated_features_in_use'];
  for (const check of [...checks, `port_listener --port ${api.server.port}`, 'protocol_listener --protocol amqp']) {
    expect(await admin(`health_check ${check}`), check).toBe('health check passed\n');
  }
  await expect(admin('health_check protocol_listener --protocol mqtt')).rejects.toThrow('listener');
  expect(await admin('feature_flags enable --name quorum_queue')).toContain('enabled');
  expect(await admin('feature_flags enable_all')).toContain('enabled');
  await expect(admin('feature_flags enable --name absent')).rejects.toThrow();
});
