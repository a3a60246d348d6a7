import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { hasPostgres, type Postgres, sql, startPostgres } from '../support/postgres.ts';
import { Cluster, PATIENTLY } from './nodes.ts';

const QUEUE_COUNT = 10_000;
const FILE = { users: [{ name: 'ann' }], queues: Array.from({ length: QUEUE_COUNT }, (_, n) => ({ name: `q${n}` })) };

describe.skipIf(!hasPostgres)('an import in a cluster', () => {
  let postgres: Postgres;
  beforeAll(async () => {
    postgres = await startPostgres();
  });
  afterAll(() => postgres.dispose());

  test.for(['importer', 'owner'] as const)('is finished when the %s dies in the middle', async (victim) => {
    const cluster = await Cluster.start(postgres, ['a', 'b']);
    const { owner, other: importer } = await cluster.roles();
    const rowsWith = (text: string) =>
      sql(cluster.url, `select 1 from leveret.records where keyspace = 0 and position('${text}' in key) > 0`);
    importer.http('POST', '/definitions', FILE).catch(() => undefined);
    await vi.waitUntil(async () => (await rowsWith('"ann"')).length > 0, { ...PATIENTLY, interval: 1 });
    const [dying, survivor] = victim === 'owner' ? [owner, importer] : [importer, owner];
    dying.process.signal('SIGKILL');

    await vi.waitUntil(async () => (await rowsWith('pendingImport')).length === 0, PATIENTLY);
    await vi.waitFor(async () => {
      expect((await survivor.api('GET', '/overview')).object_totals.queues).toBe(QUEUE_COUNT);
    }, PATIENTLY);
  });
});
