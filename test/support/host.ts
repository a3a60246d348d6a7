// Where the broker under test runs: at AMQP_URL if that is set, and otherwise in this process.
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { BrokerSettings } from '../../src/model/broker-settings.ts';

export const EXTERNAL_URL = process.env.AMQP_URL;

export interface RestartOptions {
  /** How far the message clock moves while the broker is down. */
  downtimeMs?: number;
  /** They hold until the next restart or the end of the test. */
  settings?: Partial<BrokerSettings>;
}

export interface Host {
  readonly url: string;
  /** How close before a deadline a test can stand, and how long after it the effect may take. */
  readonly precision: { readonly beforeMs: number; readonly afterMs: number };
  now(): number;
  idle(): Promise<void>;
  advance(clock: 'message' | 'network', ms: number): Promise<void>;
  restart(options: RestartOptions): Promise<void>;
  close(): Promise<void>;
}

/** An empty store, in PostgreSQL if TEST_STORE=postgres: the options that select it, and how to remove it. */
async function createStore(): Promise<{ options: { dataDir: string } | { store: string }; remove(): Promise<void> }> {
  if (process.env.TEST_STORE === 'postgres') {
    const postgres = await (await import('./postgres.ts')).startPostgres();
    return { options: { store: postgres.url() }, remove: () => postgres.dispose() };
  }
  const dataDir = await mkdtemp(join(tmpdir(), 'leveret-test-'));
  return { options: { dataDir }, remove: () => rm(dataDir, { recursive: true }) };
}

async function inProcessHost(): Promise<Host> {
  const { launch } = await import('../../src/server/launch.ts');
  const { ManualClock } = await import('../../src/base/manual-clock.ts');
  const store = await createStore();
  const clocks = { message: new ManualClock(), network: new ManualClock() };
  const start = (settings?: Partial<BrokerSettings>) =>
    launch(
      { host: '127.0.0.1', port: 0, ...store.options, ...settings },
      { messageClock: clocks.message, networkClock: clocks.network },
    );
  let broker = await start();
  return {
    get url() {
      return broker.url;
    },
    precision: { beforeMs: 1, afterMs: 0 },
    now: () => clocks.message.now(),
    idle: () => broker.idle(),
    advance: async (clock, ms) => clocks[clock].advance(ms),
    async restart({ downtimeMs = 0, settings }) {
      await broker.close();
      clocks.message.advance(downtimeMs);
      broker = await start(settings);
    },
    async close() {
      await broker.close();
      await store.remove();
    },
  };
}

/** Another broker shows neither its clock nor its work, so here, and only here, the tests sleep. */
function externalHost(url: string): Host {
  return {
    url,
    precision: { beforeMs: 600, afterMs: 100 },
    now: Date.now,
    idle: () => sleep(40),
    advance: (_clock, ms) => sleep(ms),
    restart: () => Promise.reject(new Error('Only a leveretTest can restart the broker')),
    close: async () => {},
  };
}

export async function startHost(): Promise<Host> {
  return EXTERNAL_URL ? externalHost(EXTERNAL_URL) : inProcessHost();
}
