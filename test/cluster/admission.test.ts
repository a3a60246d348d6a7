import { once } from 'node:events';
import { connect } from 'amqplib';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { hashPassword } from '../../src/broker/auth/passwords.ts';
import type { ServerConfig } from '../../src/server/config/server-config.ts';
import { launch } from '../../src/server/launch.ts';
import { hasPostgres, type Postgres, startPostgres } from '../support/postgres.ts';

const ALL = { user: 'ann', vhost: '/', configure: '.*', write: '.*', read: '.*' };

describe.skipIf(!hasPostgres)('a forwarded client', () => {
  let postgres: Postgres;
  beforeAll(async () => {
    postgres = await startPostgres();
  });
  afterAll(() => postgres.dispose());

  async function twoNodes(ownerConfig: ServerConfig = {}) {
    const start = async (config: ServerConfig) => {
      const server = await launch({ host: '127.0.0.1', port: 0, managementPort: 0, store: postgres.url(), ...config });
      onTestFinished(() => server.close());
      return server;
    };
    const owner = await start({ nodeName: 'owner', ...ownerConfig });
    const other = await start({ nodeName: 'other' });
    const addAnn = () => {
      other.broker.users.put('ann', hashPassword('ann'));
      other.broker.permissions.set(ALL);
      return other.broker.saved();
    };
    const connectAnn = async (port = other.port) =>
      (await connect(`amqp://ann:ann@127.0.0.1:${port}`)).on('error', () => undefined);
    await addAnn();
    return { owner, other, addAnn, connectAnn };
  }

  test("obeys the owner's connection_max, while the full owner still answers other nodes", async () => {
    const { owner, other, connectAnn } = await twoNodes({ maxConnections: 2 });
    const outcomes = await Promise.allSettled(Array.from({ length: 6 }, () => connectAnn()));
    const admitted = outcomes.flatMap((outcome) => (outcome.status === 'fulfilled' ? [outcome.value] : []));
    expect(admitted).toHaveLength(2);
    await expect(connectAnn(owner.port)).rejects.toThrow();

    const headers = { authorization: `Basic ${btoa('guest:guest')}` };
    expect(await (await fetch(`${other.managementUrl}/api/connections`, { headers })).json()).toHaveLength(2);
    await admitted[0].close();
    await expect.poll(() => connectAnn().catch(() => undefined)).toBeDefined();
  });

  test("counts towards its user's limit together with the owner's own clients", async () => {
    const { owner, connectAnn } = await twoNodes();
    const headers = { authorization: `Basic ${btoa('guest:guest')}` };
    await fetch(`${owner.managementUrl}/api/user-limits/ann/max-connections`, {
      method: 'PUT',
      headers,
      body: '{"value":2}',
    });
    await connectAnn();
    await connectAnn(owner.port);
    for (const port of [undefined, owner.port]) await expect(connectAnn(port)).rejects.toThrow();
  });

  test('loses its consumer, and then its connection, by changes made on another node', async () => {
    const { other, addAnn, connectAnn } = await twoNodes();
    const connection = await connectAnn();
    const channel = await connection.createChannel();
    const received: unknown[] = [];
    await channel.assertQueue('orders');
    await channel.consume('orders', (message) => received.push(message));
    other.broker.permissions.set({ ...ALL, read: '' });
    await other.broker.saved();
    await expect.poll(() => received).toEqual([null]);

    // In one commit, so the owner never sees the name missing.
    const closed = once(connection, 'close');
    other.broker.users.delete('ann');
    await addAnn();
    expect(String(await closed)).toContain("user 'ann' is deleted");
  });
});
