// The data sets are as they were written, and hold every kind of record.
import { createHash } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { StoreCheck } from '../../src/store/check/store.ts';
import { KIND } from '../../src/store/keys.ts';
import { ALL_KINDS } from '../../src/store/record-kinds.ts';
import { decodeJson } from '../../src/store/records.ts';
import { stateOf } from '../../src/store/segments/entry-state.ts';
import { decodeSegmentState } from '../../src/store/segments/state-format.ts';
import { hasPostgres, sql } from '../support/postgres.ts';
import { allRecords, copiesOf, fileOf, open, withEngine } from './support.ts';

test.for([
  ['format-1/data.mdb.gz', '5760c6e855c92687dbccdb7953d17ae6e22b55c8ddf8ee79d3e827acdf35d7af'],
  ['format-1/postgres.sql', '2a5f636dd3bdd2fc7d5f802307e913dcf275eab6bcd585c4e795cbc0a0ff1090'],
  ['format-1/crashed/data.mdb.gz', '42711cd3bdf1ad4bdde06e6aae4f2df8f7e74646c886cd8d7d82a636fdfe9e5f'],
  ['format-1/crashed/data.wal.gz', '3d613063e69e95d965199b792d99237868b82aa233bf30b8a7bc1bb71d5daf4f'],
  ['format-2/data.mdb.gz', '51c1e452fc88f3eeb1768634861462181ac6c1ffc3ab9dd7f931b3504f248fab'],
  ['format-2/postgres.sql', '1208860f3fab1ffada863973dceb0cb2b86a8326e6482c6c34f90ceb804ccb0e'],
] as const)('%s has never changed', ([path, hash]) => {
  expect(createHash('sha256').update(fileOf('.', path)).digest('hex')).toBe(hash);
});

const distinct = <T>(items: T[]) => [...new Set(items)].sort();

describe.for(['LMDB', 'PostgreSQL'] as const)('format 1 in %s', (store) => {
  if (store === 'PostgreSQL' && !hasPostgres) return void test.skip('needs PostgreSQL');
  const copy = copiesOf('format-1', store);

  test('holds every kind of record, catalog table, definition and stored state', async () => {
    const records = await withEngine(await copy(), allRecords);
    const inVhosts = records.filter(({ keyspaceId }) => keyspaceId !== 0);
    const payloads = (kind: number) => inVhosts.filter((record) => record.kind === kind).map(({ payload }) => payload);
    expect(distinct(inVhosts.map(({ kind }) => kind))).toEqual(
      distinct(ALL_KINDS.filter(({ feature }) => !feature).map(({ byte }) => byte)),
    );

    const rows = records.filter(({ keyspaceId, kind }) => keyspaceId === 0 && kind === KIND.definition);
    const tables = rows.map(({ key }) => key.toString('utf8', 1, key.indexOf(':')));
    expect(distinct(tables).join(' ')).toBe('abandonedKeyspace globalParameter permission topicPermission user vhost');

    const definitions = payloads(KIND.definition).map((payload) => decodeJson<{ kind: string }>(payload).kind);
    expect(distinct(definitions)).toEqual(['binding', 'exchange', 'policy', 'queue']);

    const stops = payloads(KIND.state).map((payload) => decodeJson<{ cleanStop: boolean }>(payload).cleanStop);
    expect(distinct(stops)).toEqual([false, true]);

    const states = payloads(KIND.segmentState).flatMap<number | string>(
      (payload) => decodeSegmentState(payload).entries?.map(({ entry }) => stateOf(entry)) ?? 'no slots',
    );
    expect(distinct(states)).toEqual([0, 2, 3, 4, 5, 6, 7, 'no slots']);
  });

  test('passes the check for damage', async () => {
    const check = new StoreCheck(store, () => expect.fail('a vhost has lost its entry'));
    for (const record of await withEngine(await copy(), allRecords)) await check.add(record.keyspaceId, [record]);
    expect(await check.finish([])).toMatchObject({ findings: [] });
  });

  test('a start frees the spilled pages, the keys of the deleted queue and the deleted vhost', async () => {
    const data = await copy();
    const count = async () => {
      const records = await withEngine(data, allRecords);
      const of = (kind: number) => records.filter((record) => record.kind === kind).length;
      const keyspaces = distinct(records.map(({ keyspaceId }) => keyspaceId)).length;
      return { keyspaces, sweeps: of(KIND.sweep), spilled: of(KIND.spilledPage), dedupCache: of(KIND.dedupKey) };
    };
    expect(await count()).toEqual({ keyspaces: 4, sweeps: 2, spilled: 1, dedupCache: 4 });
    const { server } = await open(data, 1_700_000_001_000);
    await expect.poll(() => server.broker.vhosts.abandonedKeyspaces.values(), { timeout: 20_000 }).toEqual([]);
    await server.idle();
    await server.close();
    expect(await count()).toEqual({ keyspaces: 3, sweeps: 0, spilled: 0, dedupCache: 3 });
  });

  if (store === 'LMDB') return;
  test('a new node expels the one that wrote it, takes its leases in a new epoch and keeps the secret', async () => {
    const data = (await copy()) as { store: string };
    const state = async () => ({
      secret: await sql(data.store, 'select secret from leveret.cluster'),
      lease: await sql(
        data.store,
        'select epoch::int, name from leveret.leases join leveret.nodes on id = holder where keyspace = 1',
      ),
    });
    const { secret, lease } = await state();
    expect(lease).toEqual([{ epoch: 1, name: 'leveret@one' }]);
    const { api } = await open(data, 1_700_000_001_000);
    const [{ name }, ...others] = await api.get('/nodes');
    expect([name, others]).toEqual([expect.not.stringMatching(/^leveret@one$/), []]);
    expect(await state()).toEqual({ secret, lease: [{ epoch: 2, name }] });
  });
});
