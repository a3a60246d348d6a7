// Opens a copy of a data set. The files themselves are only ever read.
import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { connect, type Message } from 'amqplib';
import { afterAll, beforeAll, onTestFinished } from 'vitest';
import { ManualClock } from '../../src/base/manual-clock.ts';
import type { ServerConfig } from '../../src/server/config/server-config.ts';
import { launch } from '../../src/server/launch.ts';
import { ALL_KEYS, type Engine } from '../../src/store/kv/engine.ts';
import { openExistingLmdb } from '../../src/store/kv/lmdb.ts';
import { withStoppedPostgres } from '../../src/store/kv/postgres-offline.ts';
import { verifyChecksum } from '../../src/store/records.ts';
import { basic, Client } from '../management/support.ts';
import { folderWith } from '../support/folders.ts';
import { text } from '../support/messages.ts';
import { type Postgres, sql, startPostgres } from '../support/postgres.ts';
import type { Store } from './write-data-set.ts';

export type StoreName = 'LMDB' | 'PostgreSQL';

export const fileOf = (set: string, name: string) => readFileSync(new URL(`${set}/${name}`, import.meta.url));

/** Call in a `describe`. Returns a function that makes a new copy of the set. */
export function copiesOf(set: string, store: StoreName): () => Promise<Store> {
  if (store === 'LMDB') {
    return async () => ({ dataDir: folderWith({ 'data.mdb': gunzipSync(fileOf(set, 'data.mdb.gz')) }) });
  }
  let postgres: Postgres;
  beforeAll(async () => {
    postgres = await startPostgres();
  });
  afterAll(() => postgres.dispose());
  return async () => {
    const url = await postgres.newDatabase();
    await sql(url, fileOf(set, 'postgres.sql').toString());
    // The lease of the node that wrote it is over, whatever this machine's clock says.
    await sql(url, "update leveret.nodes set expires_at = '2000-01-01'");
    return { store: url };
  };
}

/** Reads a copy on which no broker runs. */
export async function withEngine<T>(copy: Store, read: (engine: Engine) => Promise<T>): Promise<T> {
  if ('store' in copy) return withStoppedPostgres(copy.store, read);
  const engine = await openExistingLmdb(copy.dataDir);
  return read(engine).finally(() => engine.close());
}

export async function allRecords(engine: Engine) {
  const all = [];
  for (const keyspaceId of await engine.keyspaceIds()) {
    for (const { key, value } of await engine.keyspace(keyspaceId).range({ ...ALL_KEYS, limit: 10_000 })) {
      all.push({ keyspaceId, kind: key[0], key, value, payload: verifyChecksum(key, value) });
    }
  }
  return all;
}

/** Starts a broker whose message clock stands at `nowMs`. */
export async function open(copy: Store, nowMs: number, config: ServerConfig = {}) {
  const messageClock = new ManualClock(nowMs);
  const server = await launch({ host: '127.0.0.1', port: 0, managementPort: 0, ...copy, ...config }, { messageClock });
  onTestFinished(() => server.close());

  async function channelAs(user: string, vhost: string) {
    const connection = await connect(`amqp://${user}:${user}@127.0.0.1:${server.port}/${encodeURIComponent(vhost)}`);
    const channel = await connection.on('error', () => undefined).createConfirmChannel();
    return channel.on('error', () => undefined);
  }
  const channel = await channelAs('guest', '/');
  const apiAs = (user: string) => new Client(() => `${server.managementUrl}`, { authorization: basic(user) });

  async function settle() {
    await channel.checkExchange('amq.direct');
    await server.idle();
  }

  async function drainMessages(queue: string, on = channel) {
    await settle();
    const messages: Message[] = [];
    for (;;) {
      const message = await on.get(queue, { noAck: true });
      if (!message) return messages;
      messages.push(message);
    }
  }

  async function advanceTo(timeMs: number) {
    await settle();
    messageClock.advance(timeMs - messageClock.now());
  }

  const drain = async (queue: string) => (await drainMessages(queue)).map(text);
  return { server, channel, channelAs, api: apiAs('guest'), apiAs, drainMessages, drain, advanceTo };
}
