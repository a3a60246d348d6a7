import pg from 'pg';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { Registry } from '../../../src/cluster/registry.ts';
import { OwnershipLost, StoreUnusable } from '../../../src/store/kv/engine.ts';
import { refusalCode } from '../../../src/store/kv/postgres/connections.ts';
import { describeUrl } from '../../../src/store/kv/postgres/parameters.ts';
import { PostgresEngine } from '../../../src/store/kv/postgres.ts';
import { withStoppedPostgres } from '../../../src/store/kv/postgres-offline.ts';
import { Link } from '../../cluster/link.ts';
import { hasPostgres, type Postgres, sql, startPostgres } from '../../support/postgres.ts';
import { engineContract } from './contract.ts';
import { everything, pages, put, remove } from './support.ts';

const ADDRESS = { host: '127.0.0.1', port: 0, tls: false };

test.each([
  ['postgres://app:p@ss:word@db:5433/shop', 'postgres://app@db:5433/shop'],
  ['postgresql://db:5433/shop?password=p@ss', 'postgresql://db:5433/shop'],
  ['postgres://app@site:secret@[::1]/shop?sslmode=verify-full', 'postgres://app@site@[::1]/shop'],
  ['postgres:///shop?host=/run/postgresql', 'postgres:///shop'],
])('%s is shown as %s', (url, shown) => expect(describeUrl(url)).toBe(shown));

test.each([
  'postgres://app:12/34@db/shop',
  'postgres://app:12#34@db',
  'postgres://app:12?34@db',
  'postgres://a,b/shop',
])('%s is refused and not quoted', (url) => expect(() => describeUrl(url)).toThrow(/^a database URL has the form/));

describe.skipIf(!hasPostgres)('on PostgreSQL', () => {
  let postgres: Postgres;
  let url: string;
  beforeAll(async () => {
    postgres = await startPostgres();
    url = await postgres.newDatabase();
  });
  afterAll(() => postgres.dispose());

  const emptyDatabase = () => sql(url, 'drop schema if exists leveret cascade');
  const expireNodes = () => sql(url, "update leveret.nodes set expires_at = '-infinity'");

  async function startNode(through = url) {
    const engine = await PostgresEngine.open(through);
    const self = { id: engine.nodeId, name: engine.nodeId };
    const registry = new Registry(through, self, 60_000, () => {});
    onTestFinished(() => engine.close().then(() => registry.close()));
    const take = async (id: number) => {
      const lease = await registry.claim(id, (await registry.view()).leases.get(id)?.epoch ?? 0);
      if (lease) engine.adopt(lease);
      return lease && engine.keyspace(id);
    };
    const hold = async (id: number) => (await take(id)) ?? expect.fail('the lease is taken');
    return { engine, registry, take, hold };
  }

  engineContract(async () => {
    await emptyDatabase();
    return async () => {
      const { engine, hold } = await startNode();
      for (const id of [1, 2, 3, 10, 256, 2 ** 32 - 1]) await hold(id);
      return engine;
    };
  });

  test('nodes that start together make one schema and share one secret', async () => {
    await emptyDatabase();
    const nodes = await Promise.all([1, 2, 3, 4, 5].map(() => startNode()));
    expect(new Set(nodes.map(({ engine }) => engine.secret.toString('hex'))).size).toBe(1);
  });

  test('a newer schema and a missing database are refused, without the password', async () => {
    await startNode();
    await sql(url, 'update leveret.cluster set schema_version = 2');
    const place = `cannot use the database postgres://leveret@127.0.0.1:${postgres.port}`;
    await expect(PostgresEngine.open(url)).rejects.toThrow(
      new StoreUnusable(`${place}/test1: its schema has version 2, and this Leveret reads 1`),
    );
    await expect(PostgresEngine.open(`${postgres.url('nowhere')}?password=hunter2`)).rejects.toThrow(
      new StoreUnusable(`${place}/nowhere: database "nowhere" does not exist`),
    );
  });

  test.each([
    ['off', 'on'],
    ['local', 'on'],
    ['remote_apply', 'remote_apply'],
  ])('synchronous_commit=%s commits with %s', async (asked, used) => {
    await emptyDatabase();
    const { hold } = await startNode(`${url}?options=-c%20synchronous_commit%3D${asked}`);
    await sql(url, "alter table leveret.records add setting text default current_setting('synchronous_commit')");
    await (await hold(1)).commit([put('a', '1')]);
    expect(await sql(url, 'select setting from leveret.records')).toEqual([{ setting: used }]);
  });

  test('a lease cannot be taken until it has expired, and then the old owner can neither commit nor read', async () => {
    await emptyDatabase();
    const [first, second] = [await startNode(), await startNode()];
    await first.registry.join(ADDRESS);
    const deposed = await first.hold(1);
    await deposed.commit([put('a', 'first')]);
    expect(await second.registry.expelExpired()).toEqual([]);
    expect(await second.take(1)).toBeUndefined();

    await expireNodes();
    expect(await second.registry.expelExpired()).toEqual([first.engine.nodeId]);
    const current = await second.hold(1);
    await expect(deposed.commit([put('a', 'late')])).rejects.toThrow(OwnershipLost);
    await expect(deposed.commit(pages(600))).rejects.toThrow(OwnershipLost);
    await expect(deposed.get(Buffer.from('absent'))).rejects.toThrow(OwnershipLost);
    await expect(deposed.keys(everything)).rejects.toThrow(OwnershipLost);
    expect(await current.range(everything)).toEqual([put('a', 'first')]);
  });

  test('a node that has claimed a lease anew can neither commit nor release under the old epoch', async () => {
    await emptyDatabase();
    const { engine, registry, hold } = await startNode();
    await registry.join(ADDRESS);
    const stale = await hold(1);
    expect(await registry.claim(1, 1)).toMatchObject({ epoch: 2 });
    await expect(stale.commit([put('a', 'late')])).rejects.toThrow(OwnershipLost);
    await registry.release(1, 1);
    expect((await registry.view()).leases.get(1)).toMatchObject({ holder: engine.nodeId, epoch: 2 });
  });

  test('a claim that rests on an old view is refused, even if the lease is free', async () => {
    await emptyDatabase();
    const [first, second] = [await startNode(), await startNode()];
    await first.hold(1);
    await first.registry.release(1, 1);
    expect(await second.registry.claim(1, 0)).toBeUndefined();
    expect(await second.registry.claim(1, 1)).toMatchObject({ epoch: 2 });
  });

  test('a commit that turns up after a later one is refused', async () => {
    await emptyDatabase();
    const keyspace = await (await startNode()).hold(1);
    await keyspace.commit([put('a', 'kept')]);
    await sql(url, 'update leveret.leases set commit_number = 3 where keyspace = 1');
    await expect(keyspace.commit([put('a', 'stray')])).rejects.toThrow(OwnershipLost);
    expect(await keyspace.range(everything)).toEqual([put('a', 'kept')]);
  });

  test("a frozen owner's open transaction does not block the takeover", async () => {
    await emptyDatabase();
    const [first, second] = [await startNode(), await startNode()];
    await first.registry.join(ADDRESS);
    await first.hold(1);
    const frozen = new pg.Client({ connectionString: url, application_name: `leveret ${first.engine.nodeId}` });
    await frozen.on('error', () => {}).connect();
    await frozen.query('begin; select from leveret.leases for update');
    await expireNodes();
    await second.registry.expelExpired();
    expect(await second.take(1)).toBeDefined();
  });

  test('a commit whose answer is lost is settled under its number', async () => {
    await emptyDatabase();
    const link = await Link.to(postgres.port);
    onTestFinished(() => link.close());
    const keyspace = await (await startNode(link.reroute(url))).hold(1);
    await keyspace.commit([put('a', '1')]);
    link.loseAnswerTo('in doubt');
    await keyspace.commit([put('b', 'in doubt')]);
    expect(link.hasLostAnswer).toBe(true);
    await keyspace.commit([put('c', '3')]);
    expect(await keyspace.range(everything)).toEqual([put('a', '1'), put('b', 'in doubt'), put('c', '3')]);
    expect(await sql(url, 'select commit_number::int as n from leveret.leases where keyspace = 1')).toEqual([{ n: 3 }]);
  });

  test('a write to the shared keyspace yields to a change that its node has not read', async () => {
    await emptyDatabase();
    const [first, second] = [(await startNode()).engine, (await startNode()).engine];
    await first.keyspace(0).commit([put('kept', 'first'), put('gone', 'first'), put('spared', 'first')]);
    await first.keyspace(0).commit([remove('gone')]);
    await second.keyspace(0).commit([put('kept', 'late'), put('gone', 'late'), remove('spared'), put('new', 'late')]);
    expect(await first.keyspace(0).range(everything)).toEqual([
      put('kept', 'first'),
      put('new', 'late'),
      put('spared', 'first'),
    ]);

    second.shared.readNumber = 1;
    await second.keyspace(0).commit([put('kept', 'read'), put('gone', 'unread'), remove('spared'), remove('new')]);
    expect(await first.keyspace(0).range(everything)).toEqual([put('kept', 'read')]);
  });

  test('old deletions in the shared keyspace are forgotten, and no other change is', async () => {
    await emptyDatabase();
    const shared = (await startNode()).engine.keyspace(0);
    await shared.commit([put('kept', '1'), remove('old')]);
    await sql(url, 'update leveret.leases set commit_number = 19998');
    await shared.commit([remove('recent')]);
    await shared.commit([]);
    const keys = await sql(url, "select encode(key, 'escape') as key from leveret.shared_changes order by 1");
    expect(keys).toEqual([{ key: 'kept' }, { key: 'recent' }]);
  });

  test('no node starts during a migration, and one that fails leaves nothing', async () => {
    await emptyDatabase();
    const migration = withStoppedPostgres(url, async (engine) => {
      await engine.keyspace(1).commit([put('a', '1')]);
      await PostgresEngine.open(url);
    });
    await expect(migration).rejects.toThrow('`leveret migrate` or a starting node has it locked');
    expect(await sql(url, "select from pg_namespace where nspname = 'leveret'")).toEqual([]);
  });

  test('a database that lets nobody in is tried again, and a full disk is reported', () => {
    const failure = (code: string) => Object.assign(new pg.DatabaseError('', 0, 'error'), { code });
    const passing = ['28P01', '3D000', '55000', '55P03', '57P03', '25006', '53300'];
    expect([...passing, '53100', 'XX001'].flatMap((code) => refusalCode(failure(code)) ?? [])).toEqual([
      '53100',
      'XX001',
    ]);
  });

  test('an owner does not build on a database that has lost a confirmed commit', async () => {
    await emptyDatabase();
    const keyspace = await (await startNode()).hold(1);
    await keyspace.commit([put('a', '1')]);
    await sql(url, 'update leveret.leases set commit_number = 0');
    await expect(keyspace.commit([put('b', '2')])).rejects.toThrow(OwnershipLost);
  });

  test('a commit of several statements that the server refuses leaves nothing, and can be repeated', async () => {
    await emptyDatabase();
    const keyspace = await (await startNode()).hold(1);
    await sql(url, "alter table leveret.records add constraint no_room check (key <> 'page000599')");
    await expect(keyspace.commit(pages(600))).rejects.toThrow('no_room');
    expect(await keyspace.keys(everything)).toEqual([]);
    await sql(url, 'alter table leveret.records drop constraint no_room');
    await keyspace.commit(pages(600));
    expect(await keyspace.keys(everything)).toHaveLength(600);
  });
});
