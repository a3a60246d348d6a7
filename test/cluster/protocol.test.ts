// What nodes say to each other, spelled out without the product's code. A rolling upgrade mixes releases, so
// everything here has to keep passing as it is.
import { createHmac } from 'node:crypto';
import { connect } from 'node:net';
import { connect as connectTls } from 'node:tls';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { hasPostgres, type Postgres, sql, startPostgres } from '../support/postgres.ts';
import { Cluster, PATIENTLY } from './nodes.ts';

const GUEST = {
  name: 'guest',
  tags: ['administrator'],
  backend: 'internal',
  claims: { userId: 'default', passwordChanges: 1 },
};

const SESSION = {
  principal: GUEST,
  name: '192.0.2.7:50000 -> 192.0.2.1:5672',
  user: 'guest',
  vhost: '/',
  authMechanism: 'PLAIN',
  tls: false,
  host: '192.0.2.1',
  port: 5672,
  peerHost: '192.0.2.7',
  peerPort: 50_000,
  channelMax: 9,
  frameMaxBytes: 8192,
  heartbeatSeconds: 30,
  connectedAtMs: 1_700_000_000_000,
  clientProperties: 'AAAAAA==',
};

/** Sends one request to the cluster's only node. */
async function ask(cluster: Cluster, request: object) {
  const [{ id, address, secret }] = await sql(cluster.url, 'select * from leveret.nodes, leveret.cluster');
  const plain = connect(address.port, address.host);
  await new Promise((resolve) => plain.write('LEVERET\x02', resolve));
  const psk = createHmac('sha256', secret).update(`link to ${id}`).digest();
  const socket = connectTls({
    socket: plain,
    pskCallback: () => ({ identity: 'leveret', psk }),
    checkServerIdentity: () => undefined,
  });
  onTestFinished(() => void socket.destroy());
  let received = Buffer.alloc(0);
  socket.on('data', (bytes) => {
    received = Buffer.concat([received, bytes]);
  });
  const read = async (count: number) => {
    await expect.poll(() => received.length, PATIENTLY).toBeGreaterThanOrEqual(count);
    const bytes = received.subarray(0, count);
    received = received.subarray(count);
    return bytes;
  };

  const json = Buffer.from(JSON.stringify({ caller: 'another release', ...request }));
  const length = Buffer.alloc(4);
  length.writeUInt32BE(json.length);
  socket.write(Buffer.concat([length, json]));
  return { answer: JSON.parse((await read((await read(4)).readUInt32BE())).toString()), read };
}

describe.skipIf(!hasPostgres)('a node of another release', () => {
  let postgres: Postgres;
  beforeAll(async () => {
    postgres = await startPostgres();
  });
  afterAll(() => postgres.dispose());

  test('is answered, and told when a call is unknown', async () => {
    const cluster = await Cluster.start(postgres, ['a']);
    const call = async (name: string, ...args: unknown[]) => (await ask(cluster, { call: name, args })).answer;
    expect(await call('serves', '/', 'a later argument')).toEqual({ result: true });
    expect(await call('serves', 'nowhere')).toEqual({ result: false });
    expect(await call('catchUp')).toEqual({});
    expect(await call('constructor')).toEqual({ failure: "its release does not know the call 'constructor'" });

    const request = { route: 'GET /exchanges/:vhost/:name', principal: GUEST, query: {}, headers: {} };
    const question = { kind: 'route', request: { ...request, params: { vhost: '/', name: 'amq.topic' } } };
    const { result } = await call('manage', JSON.stringify(question));
    expect(JSON.parse(result)).toMatchObject({ result: { status: 200, body: { type: 'topic' } } });
  });

  test('can hand a client over and dismiss it', async () => {
    const cluster = await Cluster.start(postgres, ['a']);
    const node = cluster.node('a');
    expect((await ask(cluster, { session: { ...SESSION, vhost: 'nowhere' } })).answer).toEqual({ result: false });
    const { answer, read } = await ask(cluster, { session: SESSION });
    expect(answer).toEqual({ result: true });
    expect((await read(13)).toString('hex')).toBe('01000000000005000a002900ce'); // connection.open-ok
    expect(await node.api('GET', '/connections')).toMatchObject([
      {
        name: SESSION.name,
        user: 'guest',
        auth_mechanism: 'PLAIN',
        ssl: false,
        host: '192.0.2.1',
        port: 5672,
        peer_host: '192.0.2.7',
        peer_port: 50_000,
        channel_max: 9,
        frame_max: 8192,
        timeout: 30,
        connected_at: SESSION.connectedAtMs,
      },
    ]);
    await ask(cluster, { call: 'dismiss', args: [[SESSION.name]] });
    expect((await read(13)).subarray(7).toString('hex')).toBe('000a00320140'); // connection.close with 320
  });

  test('is kept apart if it does not encrypt its links, whichever of the two runs first', async () => {
    const cluster = await Cluster.start(postgres, ['a']);
    const joinAsOld = () =>
      sql(
        cluster.url,
        `insert into leveret.nodes (id, name, version, address, expires_at)
          values (gen_random_uuid(), 'old', '0.1.0', '{"host":"127.0.0.1","port":1,"tls":false}', 'infinity')`,
      );
    await expect(joinAsOld()).rejects.toThrow(
      'Stop all old nodes, then start the upgraded ones. Running the other release: a',
    );
    await cluster.node('a').process.stop();
    await joinAsOld();
    await expect(cluster.add('b')).rejects.toThrow('Running the other release: old');
  });

  test('may have added columns to the tables', async () => {
    const cluster = await Cluster.start(postgres, ['a']);
    for (const table of ['cluster', 'nodes', 'leases', 'records', 'shared_changes']) {
      await sql(cluster.url, `alter table leveret.${table} add later text`);
    }
    await (await cluster.add('b')).api('PUT', '/vhosts/shop');
    expect(await cluster.node('a').api('GET', '/health/checks/virtual-hosts')).toEqual({ status: 'ok' });
  });
});
