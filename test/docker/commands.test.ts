// The image's entry point and commands, run outside a container on a folder that stands in for its root.
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from 'amqplib';
import { expect, test } from 'vitest';
import { output, ROOT, run } from '../support/commands.ts';
import { fileWith, folderWith } from '../support/folders.ts';
import { LOOPBACK, serveWith } from '../support/scratch.ts';

const ENTRY_POINT = join(ROOT, 'docker/entrypoint.sh');

function container(files: Record<string, string> = {}, variables = {}) {
  const defaults = readFileSync(join(ROOT, 'docker/10-defaults.conf'), 'utf8').replace('15692', '0');
  const root = folderWith({ 'etc/rabbitmq/conf.d/10-defaults.conf': defaults, ...files });
  const path = `${join(ROOT, 'docker/bin')}:${process.env.PATH}`;
  return { root, env: { ...LOOPBACK, PATH: path, RABBITMQ_SYS_PREFIX: root, ...variables } };
}

test('a set-up made for RabbitMQ works, and its data is left alone', async () => {
  const rabbitData = 'var/lib/rabbitmq/mnesia/rabbit@host';
  const { root, env } = container(
    {
      'etc/rabbitmq/rabbitmq.conf': 'channel_max = 7',
      'etc/rabbitmq/definitions.json': '{"queues": [{"name": "orders", "vhost": "shop", "durable": true}]}',
      [`${rabbitData}/schema.DAT`]: 'theirs',
    },
    { RABBITMQ_DEFAULT_USER: 'app', RABBITMQ_DEFAULT_PASS: 'secret', RABBITMQ_DEFAULT_VHOST: 'shop' },
  );
  writeFileSync(join(root, 'etc/rabbitmq/conf.d/20.conf'), `load_definitions = ${root}/etc/rabbitmq/definitions.json`);
  const broker = await serveWith(ENTRY_POINT, ['rabbitmq-server'], { env });
  const exec = (command: string) => output('sh', ['-c', command], { env });

  const connection = await connect(`amqp://app:secret@127.0.0.1:${broker.port}/shop`);
  expect(await exec('rabbitmqctl -s list_queues -p shop')).toBe('orders\t0\n');
  expect(await exec('rabbitmqctl -s list_connections channel_max')).toBe('7\n');
  await connection.close();
  const checks = ['ping', 'status', 'check_running', 'check_port_connectivity', 'check_local_alarms'];
  await Promise.all(checks.map((check) => exec(`rabbitmq-diagnostics -q ${check}`)));

  // The broker is the container's first process, so it gets the signal of `docker stop`.
  expect(broker.pid).toBe(broker.child.pid);
  broker.child.kill('SIGTERM');
  expect(await broker.exit).toEqual([0, null]);
  await expect(exec('rabbitmq-diagnostics -q ping')).rejects.toThrow('ended with 69');

  expect(broker.lines.join()).toContain("holds RabbitMQ's own data");
  expect(readdirSync(join(root, 'var/lib/rabbitmq/mnesia'), { recursive: true })).toEqual([
    'rabbit@host',
    'rabbit@host/schema.DAT',
  ]);
  expect(existsSync(join(root, 'var/lib/rabbitmq/leveret'))).toBe(true);
});

test("the user's files beat the image's defaults, and the data goes where RabbitMQ's variable says", async () => {
  const volume = folderWith();
  const { env } = container({
    'etc/rabbitmq/conf.d/10-defaults.conf': 'prometheus.tcp.port = 0\nchannel_max = 1',
    'etc/rabbitmq/rabbitmq.conf': 'prometheus.tcp.listener = none\nchannel_max = 7',
    'etc/rabbitmq/rabbitmq-env.conf': `MNESIA_DIR=${volume}\r\n`,
  });
  const broker = await serveWith(ENTRY_POINT, ['rabbitmq-server'], { env });
  const connection = await connect(`amqp://127.0.0.1:${broker.port}`);
  expect(await output('sh', ['-c', 'rabbitmqctl -s list_connections channel_max'], { env })).toBe('7\n');
  await connection.close();
  expect(broker.lines.join()).not.toContain('prometheus');
  expect(existsSync(join(volume, 'leveret/data.mdb'))).toBe(true);
});

test('a login setting in advanced.config stops the start', async () => {
  const files = { 'etc/rabbitmq/advanced.config': '[{rabbit, [{auth_backends, [my_backend]}]}].' };
  expect(await run(ENTRY_POINT, ['rabbitmq-server'], container(files))).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/advanced\.config: auth_backends/),
  });
});

test.each([
  ['without definitions', '', 200],
  ['beside definitions', 'load_definitions = $(DEFINITIONS)', 401],
])('guest may come from another machine only as in RabbitMQ: %s', async (_, line, status) => {
  const DEFINITIONS = fileWith('{"queues": [{"name": "orders", "vhost": "/"}]}', 'definitions.json');
  const { env } = container({ 'etc/rabbitmq/rabbitmq.conf': line }, { DEFINITIONS });
  const { managementPort } = await serveWith(ENTRY_POINT, ['rabbitmq-server'], { env });
  const ask = async (headers: object) => {
    const options = { headers: { authorization: `Basic ${btoa('guest:guest')}`, ...headers } };
    return (await fetch(`http://127.0.0.1:${managementPort}/api/whoami`, options)).status;
  };
  expect([await ask({}), await ask({ 'x-forwarded-for': '192.0.2.7' })]).toEqual([200, status]);
});

test('flags alone go to serve, and the health check finds a broker in memory', async () => {
  const { env } = container();
  const broker = await serveWith(ENTRY_POINT, ['--in-memory'], { env });
  expect(await output('sh', ['-c', 'rabbitmqctl status'], { env })).toContain('Store: memory');
  expect(broker.lines.join()).not.toContain('Warning');
});

test('a start-up script enables plugins, starts the broker in the background and sets it up', async () => {
  const script = `rabbitmq-plugins enable --offline rabbitmq_management rabbitmq_delayed_message_exchange
    rabbitmq-server -detached >/dev/null
    trap 'rabbitmqctl -q stop' EXIT
    rabbitmqctl wait /var/lib/rabbitmq/pid --timeout 20
    rabbitmqctl -q add_vhost shop
    rabbitmqctl -s list_vhosts`;
  expect(await output(ENTRY_POINT, ['sh', '-ec', script], container())).toContain('shop\n');
});

test('enable, disable and set keep the list, which list -E -m gives as bare names', async () => {
  const { root, env } = container();
  const plugins = (words: string) => output(ENTRY_POINT, ['rabbitmq-plugins', ...words.split(' ')], { env });
  const saved = () => readFileSync(join(root, 'etc/rabbitmq/enabled_plugins'), 'utf8');
  await plugins('enable --offline rabbitmq_consistent_hash_exchange');
  expect(saved()).toBe('[rabbitmq_consistent_hash_exchange,rabbitmq_management,rabbitmq_prometheus].\n');
  await plugins('disable rabbitmq_prometheus');
  expect(await plugins('list -E -m')).toBe('rabbitmq_consistent_hash_exchange\nrabbitmq_management\n');
  await expect(plugins('is_enabled rabbitmq_prometheus')).rejects.toThrow('ended with 69');
  await expect(plugins('enable --online rabbitmq_prometheus')).rejects.toThrow('no broker answers');
  await plugins('set');
  expect(saved()).toBe('[].\n');
});

test('a running broker says which plugins run, whatever the list says', async () => {
  const { env } = container();
  await serveWith(ENTRY_POINT, ['rabbitmq-server'], { env });
  const plugins = (words: string) => output(ENTRY_POINT, ['rabbitmq-plugins', ...words.split(' ')], { env });
  expect(await plugins('disable --online rabbitmq_prometheus')).toContain(
    'rabbitmq_prometheus runs until the next start',
  );
  expect(await plugins('-s list prometheus$')).toContain('[ *] rabbitmq_prometheus ');
});

test('a plugin whose work is not built in fails, by name', async () => {
  expect(
    await run(ENTRY_POINT, ['rabbitmq-plugins', 'enable', 'rabbitmq_management', 'rabbitmq_top'], container()),
  ).toMatchObject({
    code: 69,
    stderr: expect.stringContaining('rabbitmq_top'),
  });
});
