// Links of the real `leveret serve`: through crashes, between the nodes of a cluster, and over TLS.
import { execFileSync, spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Cluster, type Node } from '../cluster/nodes.ts';
import { basic, Client } from '../management/support.ts';
import { BrokerProcess } from '../support/broker-process.ts';
import { LEVERETCTL, output } from '../support/commands.ts';
import { fileWith, folderWith } from '../support/folders.ts';
import { hasPostgres, startPostgres } from '../support/postgres.ts';
import { eventually, LOCAL, numbers, Site } from './support.ts';

async function serve(args: string[] = []) {
  const broker = await BrokerProcess.start({ args });
  onTestFinished(() => broker.dispose());
  const api = new Client(() => `http://127.0.0.1:${broker.managementPort}`, { authorization: basic('guest') });
  return { broker, api };
}

const EVERYTHING = { count: 100_000, ackmode: 'ack_requeue_true' };
const payloads = (messages: { payload: string }[]) => messages.map(({ payload }) => payload);

test('a move within a vhost neither loses nor doubles a message through kills, and leveretctl manages it', async () => {
  const [{ broker, api }, feeder] = [await serve(), await Site.start()];
  await feeder.declare('from');
  await feeder.publish('', 'from', numbers(3000));
  await feeder.shovel('fill', { 'src-queue': 'from', 'dest-uri': broker.url, 'dest-queue': 'from' });
  await eventually(async () => expect(await feeder.count('from')).toBe(0));
  const ctl = (...words: string[]) =>
    output(process.execPath, [LEVERETCTL, '--data-dir', broker.dataDir, '-s', ...words]);
  const move = { ...LOCAL, 'src-queue': 'from', 'dest-queue': 'to' };
  // One message for each commit is slow enough for the kills to come in the middle.
  await ctl('set_parameter', 'shovel', 's', JSON.stringify({ ...move, 'src-prefetch-count': 1 }));
  for (let kills = 0; kills < 3; kills++) {
    await broker.restart('SIGKILL');
    await eventually(() => api.get('/queues/%2F/to'));
  }
  await api.put('/parameters/shovel/%2F/s', { value: move });
  await eventually(async () => expect((await api.get('/queues/%2F/from')).messages).toBe(0));
  expect(payloads(await api.post('/queues/%2F/to/get', EVERYTHING))).toEqual(numbers(3000));
  expect(await ctl('shovel_status', 'name', 'state', 'source')).toBe('s\trunning\tamqp:// from\n');
  await ctl('delete_shovel', 's');
  expect(await api.get('/parameters')).toEqual([]);
});

test.skipIf(spawnSync('openssl', ['version']).status !== 0)(
  'a link over TLS checks the certificate and its name',
  async () => {
    const folder = folderWith({});
    const request =
      'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=north -keyout key.pem -out cert.pem';
    execFileSync('openssl', request.split(' '), { cwd: folder, stdio: 'pipe' });
    const [cert, key] = [join(folder, 'cert.pem'), join(folder, 'key.pem')];
    const config = `listeners.ssl.default = 0\nssl_options.certfile = ${cert}\nssl_options.keyfile = ${key}`;
    const [{ broker }, site] = [await serve(['--config', fileWith(config)]), await Site.start()];
    const { port } = broker.output.map((line) => JSON.parse(line)).find(({ protocol }) => protocol === 'amqp/ssl');
    const outcomes = {
      '': { reason: expect.stringContaining('self-signed') },
      [`cacertfile=${cert}`]: { reason: expect.stringContaining('does not match') },
      [`cacertfile=${cert}.missing`]: { reason: expect.stringContaining('ENOENT') },
      [`cacertfile=${cert}&server_name_indication=north`]: { state: 'running' },
      'verify=verify_none': { state: 'running' },
    };
    for (const [options, status] of Object.entries(outcomes)) {
      await site.shovel('s', {
        'src-queue': 'q',
        'dest-uri': `amqps://127.0.0.1:${port}?${options}`,
        'dest-queue': 'q',
      });
      await eventually(async () => expect(await site.shovelStatus('s')).toMatchObject(status));
    }
  },
);

test.skipIf(!hasPostgres)(
  'in a cluster a link, static or not, reaches other nodes and moves with its vhost, and events come from all',
  async () => {
    const postgres = await startPostgres();
    onTestFinished(() => postgres.dispose());
    const advanced = `[{rabbitmq_shovel, [{shovels, [{static, [
      {source, [{uris, ["amqp:///shop"]}, {queue, <<"first">>},
        {declarations, [{'queue.declare', [{queue, <<"first">>}, durable]}]}]},
      {destination, [{uris, ["amqp:///shop"]}, {publish_fields, [{routing_key, <<"from">>}]}]}]}]}]}].`;
    const config = join(folderWith({ 'rabbitmq.conf': '', 'advanced.config': advanced }), 'rabbitmq.conf');
    const { owner, other } = await (await Cluster.start(postgres, ['a', 'b'], ['--config', config])).roles();
    const bothRunOn = ({ name: node }: Node) =>
      eventually(async () =>
        expect(await owner.api('GET', '/shovels?sort=name')).toMatchObject([
          { type: 'dynamic', state: 'running', node },
          { type: 'static', state: 'running', node },
        ]),
      );
    const publish = (node: Node, payload: string) =>
      node.api('POST', '/exchanges/shop/amq.default/publish', {
        routing_key: 'first',
        payload,
        properties: { delivery_mode: 2 },
      });
    const arrived = async () => [...new Set(payloads(await owner.api('POST', '/queues/%2F/to/get', EVERYTHING)))];
    await owner.api('PUT', '/vhosts/shop', {});
    await owner.api('PUT', '/vhosts/shop/owner', { node: other.name });
    await owner.api('PUT', '/queues/%2F/events', { durable: true });
    await owner.api('POST', '/bindings/%2F/e/amq.rabbitmq.event/q/events', { routing_key: 'shovel.#' });
    const value = {
      'src-uri': 'amqp:///shop',
      'src-queue': 'from',
      'dest-uri': 'amqp://',
      'dest-queue': 'to',
      'reconnect-delay': 0.1,
    };
    await owner.api('PUT', '/parameters/shovel/shop/s', { value });
    await bothRunOn(other);
    await publish(other, 'before');
    await eventually(async () => expect(await arrived()).toEqual(['before']));
    await eventually(async () => {
      const events = await owner.api('POST', '/queues/%2F/events/get', EVERYTHING);
      expect(events.at(-1).properties.headers).toMatchObject({ status: 'running', vhost: 'shop', node: other.name });
    });

    await other.process.stop('SIGKILL');
    await eventually(() => publish(owner, 'after'));
    await eventually(async () => expect(await arrived()).toEqual(['before', 'after']));
    await bothRunOn(owner);
  },
);
