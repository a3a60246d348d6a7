import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { connect as connectSocket } from 'node:net';
import { join } from 'node:path';
import { connect, type Message } from 'amqplib';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { openLink } from '../../src/cluster/peer-link.ts';
import { BrokerProcess } from '../support/broker-process.ts';
import { LEVERET, LEVERETCTL, output, run } from '../support/commands.ts';
import { fileWith, folderWith } from '../support/folders.ts';
import { hasPostgres, type Postgres, sql, startPostgres } from '../support/postgres.ts';
import { Link } from './link.ts';
import { Cluster, closing, type Node, PATIENTLY } from './nodes.ts';

const EVERYTHING = { configure: '.*', write: '.*', read: '.*' };

const ctl = ({ process: { dataDir } }: Node, ...args: string[]) =>
  run('node', [LEVERETCTL, ...args], { env: { LEVERET_DATA_DIR: dataDir } });

async function vhostsByNode(node: Node): Promise<Record<string, string[]>> {
  const nodes: { name: string; vhosts: string[] }[] = await node.api('GET', '/nodes');
  return Object.fromEntries(nodes.map(({ name, vhosts }) => [name, vhosts]));
}

async function publish(node: Node, queue: string, body: Buffer, vhost = '/') {
  const connection = await node.connect(vhost);
  const channel = await connection.createConfirmChannel();
  await channel.assertQueue(queue);
  channel.sendToQueue(queue, body, { persistent: true });
  await channel.waitForConfirms();
  await connection.close();
}

async function take(node: Node, queue: string, vhost = '/') {
  const channel = await (await node.connect(vhost)).createChannel();
  return ((await channel.get(queue, { noAck: true })) || expect.fail(`${queue} is empty`)) as Message;
}

describe.skipIf(!hasPostgres)('nodes that share a database', () => {
  let postgres: Postgres;
  beforeAll(async () => {
    postgres = await startPostgres();
  });
  afterAll(() => postgres.dispose());

  test('pass a client on to the owner, with its address, its tuning and its bytes', async () => {
    const { owner, other } = await (await Cluster.start(postgres, ['a', 'b'])).roles();
    const body = randomBytes(5_000_000);
    await publish(other, 'large', body);
    expect((await take(other, 'large')).content.equals(body)).toBe(true);

    const url = `${other.process.url}?heartbeat=7&frameMax=8192`;
    const client = await connect(url, { localAddress: '127.0.0.9', clientProperties: { connection_name: 'till' } });
    const closed = closing(client.on('error', () => {}));
    expect(await other.api('GET', '/connections')).toContainEqual(
      expect.objectContaining({
        node: owner.name,
        peer_host: '127.0.0.9',
        port: other.process.port,
        timeout: 7,
        frame_max: 8192,
        client_properties: expect.objectContaining({ connection_name: 'till' }),
      }),
    );
    await other.process.stop('SIGTERM');
    expect(await closed).toMatchObject({ code: 320, message: expect.stringContaining('shutdown') });
    await expect.poll(() => owner.api('GET', '/connections')).toEqual([]);
  });

  test('hold a publisher back when the owner does not read', async () => {
    const { owner, other } = await (await Cluster.start(postgres, ['a', 'b'])).roles();
    const connection = await other.connect();
    const channel = await connection.createConfirmChannel();
    expect((await ctl(owner, 'set_vm_memory_high_watermark', '0')).code).toBe(0);
    const blocked = once(connection, 'blocked');
    for (let count = 0; count < 64; count++) channel.sendToQueue('nowhere', Buffer.alloc(1_000_000));
    await blocked;
    const { stream } = connection.connection as unknown as { stream: { bytesWritten: number } };
    const written: number[] = [];
    const hasStalled = () => written.push(stream.bytesWritten) > 1 && written.at(-1) === written.at(-2);
    await expect.poll(hasStalled, { ...PATIENTLY, interval: 200 }).toBe(true);
    expect(stream.bytesWritten).toBeLessThan(48_000_000);
    await ctl(owner, 'set_vm_memory_high_watermark', '0.6');
    await channel.waitForConfirms();
  });

  test('know a user, a permission and a vhost as soon as one of them has answered', async () => {
    const cluster = await Cluster.start(postgres);
    const [a, b, c] = [cluster.node('a'), cluster.node('b'), cluster.node('c')];
    await a.api('PUT', '/vhosts/shop');
    await b.api('PUT', '/users/till', { password: 'secret', tags: '' });
    await expect(a.connect('shop', 'till:secret')).rejects.toThrow();
    await c.api('PUT', '/permissions/shop/till', EVERYTHING);
    const closed = await Promise.all(
      [a, b, c].map(async (node) => [closing(await node.connect('shop', 'till:secret'))]),
    );
    await a.api('DELETE', '/users/till');
    for (const error of await Promise.all(closed.flat())) expect(error.message).toContain("user 'till' is deleted");
    await expect(c.connect('shop', 'till:secret')).rejects.toThrow('403');
  });

  test('give a new or orphaned vhost to the node with fewest, and leave the rest where they are', async () => {
    const cluster = await Cluster.start(postgres);
    const [a, c] = [cluster.node('a'), cluster.node('c')];
    const counts = async () => Object.values(await vhostsByNode(a)).map(({ length }) => length);
    for (const name of ['v1', 'v2', 'v3', 'v4', 'v5']) await a.api('PUT', `/vhosts/${name}`);
    expect(await counts()).toEqual([2, 2, 2]);
    const before = await vhostsByNode(a);

    await c.process.stop('SIGTERM');
    await expect.poll(counts, PATIENTLY).toEqual([3, 3]);
    await c.process.start();
    expect(await vhostsByNode(c)).toEqual({
      a: expect.arrayContaining(before.a ?? []),
      b: expect.arrayContaining(before.b ?? []),
      c: [],
    });
  });

  test('move a vhost on request, with its messages, and answer for it from any node', async () => {
    const { owner, other } = await (await Cluster.start(postgres, ['a', 'b'])).roles();
    await publish(owner, 'orders', Buffer.from('one'));
    await other.api('PUT', '/policies/%2F/short', { pattern: 'orders', definition: { 'max-length': 5 } });
    await other.api('PUT', '/queues/%2F/orders/pause');
    const closed = closing(await other.connect());
    expect(await ctl(owner, 'move_vhost', '/', other.name)).toMatchObject({ code: 0 });
    expect(await closed).toMatchObject({ code: 320, message: expect.stringContaining('moving') });
    expect((await ctl(owner, 'cluster_status')).stdout).toContain(`${other.name}: /`);
    expect(await owner.api('GET', '/queues/%2F/orders')).toMatchObject({
      messages: 1,
      policy: 'short',
      state: 'paused',
    });
    await owner.api('PUT', '/queues/%2F/orders/resume');
    expect(await take(owner, 'orders')).toMatchObject({ content: Buffer.from('one'), fields: { redelivered: false } });
    expect((await ctl(owner, 'move_vhost', '/', 'z')).stderr).toContain("no node 'z' is running; there are a, b");
  });

  test('hand a vhost over with the dead letters of the clients that the move has closed', async () => {
    const { owner, other } = await (await Cluster.start(postgres, ['a', 'b'])).roles();
    const channel = await (await other.connect()).createConfirmChannel();
    await channel.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'fanout' } });
    const oneDelivery = { 'x-queue-type': 'quorum', 'x-delivery-limit': 0 };
    await channel.assertQueue('work', { deadLetterExchange: 'later', arguments: oneDelivery });
    channel.sendToQueue('work', Buffer.from('one'), { persistent: true, headers: { 'x-delay': 3_600_000 } });
    await channel.waitForConfirms();
    expect(await channel.get('work')).toMatchObject({ content: Buffer.from('one') });
    await owner.api('PUT', '/vhosts/%2F/owner', { node: other.name });
    await expect.poll(async () => (await other.api('GET', '/delayed/%2F/later')).total_count, PATIENTLY).toBe(1);
  });

  test("remove a deleted vhost's records, and start one of the same name empty", async () => {
    const cluster = await Cluster.start(postgres, ['a', 'b']);
    const { owner } = await cluster.roles();
    await owner.api('PUT', '/vhosts/shop');
    await publish(owner, 'orders', Buffer.from('one'), 'shop');
    await owner.api('DELETE', '/vhosts/shop');
    const used = 'select keyspace from leveret.records union select keyspace from leveret.leases order by 1';
    await expect.poll(() => sql(cluster.url, used), PATIENTLY).toEqual([{ keyspace: '0' }, { keyspace: '1' }]);
    await owner.api('PUT', '/vhosts/shop');
    expect(await owner.api('GET', '/queues/shop')).toEqual([]);
  });

  test('import the same definitions as they start together, and export them whole from any node', async () => {
    const names = ['v1', 'v2', 'v3', 'v4', 'v5'];
    const queues = names.map((vhost) => ({ vhost, name: 'orders', durable: true, auto_delete: false }));
    const file = fileWith(JSON.stringify({ vhosts: names.map((name) => ({ name })), queues }));
    const cluster = await Cluster.start(postgres, ['a', 'b', 'c'], ['--definitions', file]);
    for (const node of cluster.nodes) {
      const exported: { queues: { vhost: string }[] } = await node.api('GET', '/definitions');
      expect(exported.queues.map(({ vhost }) => vhost).sort()).toEqual(names);
    }
    expect(await sql(cluster.url, 'select from leveret.leases where keyspace > 1')).toHaveLength(names.length);
  });

  test('keep vhosts and their messages when a node that was cut off brings older changes to them', async () => {
    const { owner, other } = await (await Cluster.start(postgres, ['a', 'b'])).roles();
    await owner.api('PUT', '/vhosts/old');
    await publish(owner, 'orders', Buffer.from('one'), 'old');
    const statusOf = async (path: string) => (await other.http('GET', path)).status;
    await other.cutOff();
    const late = Promise.all([other.http('PUT', '/vhosts/new'), other.http('DELETE', '/vhosts/old')]);
    await expect.poll(() => statusOf('/vhosts/new/permissions')).toBe(200);
    await expect.poll(() => statusOf('/vhosts/old/permissions')).toBe(404);

    await Promise.all([owner.api('PUT', '/vhosts/new'), owner.api('PUT', '/vhosts/old', { description: 'in use' })]);
    await publish(owner, 'orders', Buffer.from('two'), 'new');
    other.link.mend();
    expect(await late).toMatchObject([
      { status: 409, body: { reason: expect.stringContaining('another node changed vhost ["new"]') } },
      { status: 409, body: { reason: expect.stringContaining('another node changed vhost ["old"]') } },
    ]);
    await expect.poll(() => statusOf('/health/checks/alarms'), PATIENTLY).toBe(200);
    expect(await other.api('GET', '/permissions/old/guest')).toMatchObject(EVERYTHING);
    expect((await take(other, 'orders', 'old')).content.toString()).toBe('one');
    expect((await take(other, 'orders', 'new')).content.toString()).toBe('two');
    expect(other.process.output.join()).toContain('its change stands');
  });

  test('leave a user their permissions when their deletion has lost to another change', async () => {
    const cluster = await Cluster.start(postgres, ['a', 'b']);
    const [a, b] = [cluster.node('a'), cluster.node('b')];
    await a.api('PUT', '/users/ann', { password: 'ann', tags: '' });
    await a.api('PUT', '/permissions/%2F/ann', EVERYTHING);
    const statusAtB = async () => (await b.http('GET', '/permissions/%2F/ann')).status;
    await expect.poll(statusAtB, PATIENTLY).toBe(200);
    b.link.cut();
    const late = b.http('DELETE', '/users/ann');
    await expect.poll(statusAtB, PATIENTLY).toBe(404);
    const early = a.api('PUT', '/users/ann', { password: 'ann', tags: 'monitoring' });
    const stored = "select from leveret.records where keyspace = 0 and encode(value, 'escape') like '%monitoring%'";
    await expect.poll(() => sql(cluster.url, stored), PATIENTLY).toHaveLength(1);
    b.link.mend();
    expect(await late).toMatchObject({ status: 409, body: { reason: expect.stringContaining('user ["ann"]') } });
    await early;
    for (const node of [a, b]) expect(await node.api('GET', '/permissions/%2F/ann')).toMatchObject(EVERYTHING);
  });

  test('tell only those whose change has lost to another, and apply an import after the winner', async () => {
    const cluster = await Cluster.start(postgres, ['a', 'b']);
    const [a, b] = [cluster.node('a'), cluster.node('b')];
    const user = (tags: string) => ({ password_hash: '', tags });
    const tagsAt = async (node: Node) => {
      const users: { name: string; tags: string[] }[] = await node.api('GET', '/users');
      return Object.fromEntries(users.map(({ name, tags }) => [name, tags.join()]));
    };
    await b.cutOff();
    const late = Promise.all([
      ...['contested', 'agreed', 'alone'].map((name) => b.http('PUT', `/users/${name}`, user('b'))),
      b.http('POST', '/definitions', { users: [{ name: 'imported', ...user('b') }] }),
    ]);
    await expect.poll(async () => Object.keys(await tagsAt(b)), PATIENTLY).toHaveLength(5);
    const early = Promise.all(
      Object.entries({ contested: 'a', agreed: 'b', imported: 'a' }).map(([name, tags]) =>
        a.api('PUT', `/users/${name}`, user(tags)),
      ),
    );
    const stored = "select from leveret.records where keyspace = 0 and encode(key, 'escape') like '%user:%'";
    await expect.poll(() => sql(cluster.url, stored), PATIENTLY).toHaveLength(4);
    b.link.mend();

    expect(await late).toMatchObject([
      { status: 409, body: { error: 'conflict', reason: expect.stringContaining('changed user ["contested"]') } },
      { status: 201 },
      { status: 201 },
      { status: 204 },
    ]);
    await early;
    for (const node of [a, b]) {
      expect(await tagsAt(node)).toMatchObject({ contested: 'a', agreed: 'b', alone: 'b', imported: 'b' });
    }
    await b.api('PUT', '/users/contested', user('b'));
    expect(await tagsAt(a)).toMatchObject({ contested: 'b' });
  });

  test('refuse a second node of the same name, and a caller without the secret', async () => {
    const cluster = await Cluster.start(postgres, ['a']);
    await expect(cluster.add('a')).rejects.toThrow("another node is running with the name 'a'");

    const { process } = cluster.node('a');
    const link = openLink(connectSocket(process.port, '127.0.0.1'), randomBytes(32));
    await expect(link).rejects.toThrow("does not know the cluster's secret");
    await expect.poll(() => process.output.join()).toContain("does not know the cluster's secret");
  });

  test("carry nothing of a client's traffic in the clear", async () => {
    const cluster = await Cluster.start(postgres, ['a']);
    const tap = await Link.to(cluster.node('a').process.port);
    onTestFinished(() => tap.close());
    const port = new URL(tap.reroute('amqp://127.0.0.1')).port;
    await sql(cluster.url, "update leveret.nodes set address = jsonb_set(address, '{port}', $1)", [port]);
    const other = await cluster.add('b');
    const seen = tap.record();
    await publish(other, 'orders', Buffer.from('a card number'));
    expect((await take(other, 'orders')).content.toString()).toBe('a card number');
    expect(seen()).toContain('LEVERET');
    expect(seen()).not.toMatch(/card number|orders|guest/);
  });

  test('stop when told to while the database does not answer, and say if something was not stored', async () => {
    const { owner, other } = await (await Cluster.start(postgres, ['a', 'b'])).roles();
    for (const { link } of [owner, other]) link.cut();
    const exits = await Promise.all([owner, other].map(({ process }) => process.stop('SIGTERM')));
    expect(exits.map(({ code }) => code)).toEqual([1, 0]);
  });

  test('keep running beside a damaged vhost, and name it', async () => {
    const cluster = await Cluster.start(postgres, ['a']);
    const node = cluster.node('a');
    await node.api('PUT', '/vhosts/shop');
    await publish(node, 'orders', Buffer.from('one'), 'shop');
    await node.process.stop();
    await sql(cluster.url, "update leveret.records set value = value || 'x' where keyspace > 1");
    await node.process.start();
    await publish(node, 'orders', Buffer.from('two'));
    expect(node.process.output.join()).toContain("is damaged: in vhost 'shop'");
  });

  test('talk over TLS where it is configured, also when it asks for certificates', async () => {
    const folder = folderWith({});
    const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=node';
    execFileSync('openssl', `${request} -keyout key.pem -out cert.pem`.split(' '), { cwd: folder, stdio: 'pipe' });
    const config = [
      'listeners.ssl.default = 127.0.0.1:0',
      'ssl_options.verify = verify_peer',
      `ssl_options.cacertfile = ${join(folder, 'cert.pem')}`,
      `ssl_options.certfile = ${join(folder, 'cert.pem')}`,
      `ssl_options.keyfile = ${join(folder, 'key.pem')}`,
    ];
    const cluster = await Cluster.start(postgres, ['a', 'b'], ['--config', fileWith(config.join('\n'))]);
    const { owner, other } = await cluster.roles();
    expect(await sql(cluster.url, "select from leveret.nodes where address->>'tls' = 'true'")).toHaveLength(2);
    writeFileSync(join(folder, 'key.pem'), 'half renewed');
    await publish(other, 'orders', Buffer.from('one'));
    expect((await take(owner, 'orders')).content.toString()).toBe('one');
  });

  test.each(['postgres:/leveret:hunter2@db/leveret', 'host=db password=hunter2', 'mysql://leveret:hunter2@db'])(
    'migrate does not take %s for a folder',
    async (store) => {
      const folder = folderWith({});
      const { code, stderr } = await run('node', [LEVERET, 'migrate', '--from', store, '--to', 'to'], { cwd: folder });
      expect([code, stderr]).toEqual([1, expect.stringContaining('a store is a data folder or a postgres:// URL')]);
    },
  );

  test('take over the data of a single broker, and give it back', async () => {
    const cluster = await Cluster.start(postgres, []);
    const folders = { first: join(folderWith({}), 'first'), second: join(folderWith({}), 'second') };
    const single = await BrokerProcess.start({ dataDir: folders.first });
    const channel = await (await connect(single.url)).on('error', () => {}).createConfirmChannel();
    await channel.assertQueue('orders');
    for (const body of ['one', 'two']) channel.sendToQueue('orders', Buffer.from(body), { persistent: true });
    await channel.waitForConfirms().finally(() => single.stop());

    await output('node', [LEVERET, 'migrate', '--from', folders.first, '--to', cluster.url]);
    const node = await cluster.add('a');
    expect((await take(node, 'orders')).content.toString()).toBe('one');
    const back = [LEVERET, 'migrate', '--from', cluster.url, '--to', folders.second];
    expect((await run('node', back)).stderr).toContain('is in use by a');
    await node.process.stop();
    await output('node', back);

    const again = await BrokerProcess.start({ dataDir: folders.second });
    const reader = await (await connect(again.url)).on('error', () => {}).createChannel();
    expect(await reader.get('orders').finally(() => again.stop())).toMatchObject({ content: Buffer.from('two') });
  });
});
