// One node in this process. Its side of the lease runs on the test's clock; the database keeps real time.
import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { connect } from 'amqplib';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { ManualClock } from '../../src/base/manual-clock.ts';
import { LEASE_MS } from '../../src/cluster/membership.ts';
import { Registry } from '../../src/cluster/registry.ts';
import { launch } from '../../src/server/launch.ts';
import { PostgresEngine } from '../../src/store/kv/postgres.ts';
import { hasPostgres, type Postgres, sql, startPostgres } from '../support/postgres.ts';
import { closing, PATIENTLY } from './nodes.ts';

const RENEWAL_INTERVAL_MS = 500;
const RETURN_GRACE_MS = 2000;
const { renew } = Registry.prototype;

describe.skipIf(!hasPostgres)('a lease', () => {
  let postgres: Postgres;
  beforeAll(async () => {
    postgres = await startPostgres();
  });
  afterAll(() => postgres.dispose());

  async function startNode(url: string) {
    const clock = new ManualClock();
    onTestFinished(() => void vi.restoreAllMocks());
    const timers = vi.spyOn(clock, 'at');
    const renewals = vi.spyOn(Registry.prototype, 'renew');
    const server = await launch({ host: '127.0.0.1', port: 0, store: url, nodeName: 'node' }, { leaseClock: clock });
    onTestFinished(() => server.close());
    return {
      clock,
      renewals,
      features: server.broker.context.features,
      served: () => server.broker.vhosts.get('/'),
      connect: async () => (await connect(server.url)).on('error', () => {}),
      /** Moves the clock on, and waits until the renewal that this starts has ended. */
      async renewAfter(durationMs = RENEWAL_INTERVAL_MS) {
        timers.mockClear();
        clock.advance(durationMs);
        const isNextPlanned = () =>
          timers.mock.calls.some(([dueAtMs]) => dueAtMs === clock.now() + RENEWAL_INTERVAL_MS);
        await vi.waitUntil(isNextPlanned, PATIENTLY);
      },
    };
  }

  /** A node that holds the default vhost for an hour, and answers nobody. */
  async function databaseWithRival() {
    const url = await postgres.newDatabase();
    await (await PostgresEngine.open(url)).close();
    const listener = createServer((socket) => socket.destroy());
    await once(listener.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void listener.close());
    const rival = new Registry(url, { id: crypto.randomUUID(), name: 'rival' }, 3_600_000, () => {});
    await rival.join({ host: '127.0.0.1', port: (listener.address() as AddressInfo).port, tls: false });
    await rival.claim(1, 0);
    await rival.close();
    return url;
  }

  test('is renewed again and again, and in the database for as long as the node counts on', async () => {
    const url = await postgres.newDatabase();
    const node = await startNode(url);
    const vhost = node.served() ?? expect.fail('it is not served');
    for (let round = 0; round < 2; round++) {
      const [{ before }] = await sql(url, 'select clock_timestamp()::text as before');
      await node.renewAfter(LEASE_MS - 1);
      const lasting = 'select from leveret.nodes where expires_at >= $1::timestamptz + $2::interval';
      expect(await sql(url, lasting, [before, `${LEASE_MS} ms`])).toHaveLength(1);
      expect(node.served() === vhost).toBe(true);
    }
  });

  test('that cannot be renewed ends on time, counted from the last request and not from its answer', async () => {
    const node = await startNode(await postgres.newDatabase());
    const closed = closing(await node.connect());
    node.renewals.mockRejectedValue(new Error('the database is away'));
    node.renewals.mockImplementationOnce(function (this: Registry) {
      node.clock.advance(1000);
      return renew.call(this);
    });
    await node.renewAfter();

    await node.renewAfter(LEASE_MS - 1000 - 1);
    expect(node.served()?.name).toBe('/');
    node.clock.advance(1);
    expect(node.served()?.name).toBeUndefined();
    expect(await closed).toMatchObject({ code: 320, message: expect.stringContaining('could not be renewed') });

    node.renewals.mockImplementation(renew);
    await node.renewAfter();
    await expect.poll(() => node.served()?.name, PATIENTLY).toBe('/');
  });

  test('ends as soon as its node learns that it was expelled, whatever its own clock says', async () => {
    const url = await postgres.newDatabase();
    const node = await startNode(url);
    const closed = closing(await node.connect());
    await sql(url, 'delete from leveret.nodes');
    await node.renewAfter();
    expect(await closed).toMatchObject({ code: 320, message: expect.stringContaining('could not be renewed') });
    await expect.poll(() => node.served()?.name, PATIENTLY).toBe('/');
  });

  test('of another node is taken over once it has run out, and no sooner', async () => {
    const url = await databaseWithRival();
    const node = await startNode(url);
    const [{ end }] = await sql(
      url,
      "update leveret.nodes set expires_at = clock_timestamp() + '1500 ms' where name = 'rival' returning expires_at::text as end",
    );
    await vi.waitUntil(() => node.renewAfter().then(node.served), PATIENTLY);
    expect(await sql(url, 'select clock_timestamp() > $1 as over', [end])).toEqual([{ over: true }]);
  });

  test('that ran out while the database was away is left to its holder for a while', async () => {
    const url = await databaseWithRival();
    const node = await startNode(url);
    node.renewals.mockRejectedValue(new Error('the database is away'));
    await node.renewAfter();
    await sql(url, "update leveret.nodes set expires_at = '-infinity'");
    node.renewals.mockImplementation(renew);
    await node.renewAfter();

    await node.renewAfter(RETURN_GRACE_MS - 1);
    expect(await sql(url, "select from leveret.nodes where name = 'rival'")).toHaveLength(1);
    await node.renewAfter();
    await expect.poll(() => node.served()?.name, PATIENTLY).toBe('/');
  });

  test('keeps a feature of the stored format from use while its holder lacks that feature', async () => {
    const url = await databaseWithRival();
    await sql(url, "update leveret.nodes set features = '{}'");
    const node = await startNode(url);
    expect(node.features.isAvailable('vhost-parameters')).toBe(false);
    expect(() => node.features.use('vhost-parameters')).toThrow(
      'PRECONDITION_FAILED - cannot use vhost parameters until these nodes are upgraded: rival',
    );
    await sql(url, "delete from leveret.nodes where name = 'rival'");
    await node.renewAfter();
    await expect.poll(() => node.features.isAvailable('vhost-parameters'), PATIENTLY).toBe(true);
  });
});
