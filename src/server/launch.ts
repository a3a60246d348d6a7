import { once } from 'node:events';
import { type AddressInfo, createServer, type Server } from 'node:net';
import { AmqpServer } from '../amqp/server.ts';
import { type Clock, systemClock } from '../base/clock.ts';
import { type Logger, silentLogger } from '../base/logger.ts';
import { Broker } from '../broker/broker.ts';
import { type BrokerSettings, DEFAULT_SETTINGS } from '../model/broker-settings.ts';
import type { Engine } from '../store/engines/engine.ts';
import { MemoryEngine } from '../store/engines/memory.ts';
import { causeOf, OperatorError } from './operator-error.ts';
import { type Address, AMQP_PORT, formatAddress, type ServerConfig } from './server-config.ts';

export interface LaunchOptions {
  readonly messageClock?: Clock;
  readonly networkClock?: Clock;
  readonly logger?: Logger;
  /** Instead of the one that the configuration names. */
  readonly engine?: Engine;
  /** Hears of a fault after which the broker must not go on. By default the fault is thrown, uncaught. */
  readonly onFatal?: (error: unknown) => void;
}

export interface RunningServer {
  readonly port: number;
  readonly url: string;
  readonly broker: Broker;
  /** Resolves when no work is under way in the background. */
  idle(): Promise<void>;
  close(): Promise<void>;
}

const LISTEN_BACKLOG = 4096;

export async function launch(config: ServerConfig, options: LaunchOptions = {}): Promise<RunningServer> {
  const { messageClock = systemClock, networkClock = systemClock, logger = silentLogger, onFatal = rethrow } = options;
  const settings: BrokerSettings = { ...DEFAULT_SETTINGS, ...config };
  const engine = options.engine ?? (await openEngine(config, networkClock));
  const broker = new Broker({ settings, engine, messageClock, networkClock, log: logger, onFatal });
  const amqp = new AmqpServer(broker);
  const listener = createServer((socket) => amqp.accept(socket));
  let closing: Promise<void> | undefined;
  const close = async (): Promise<void> => {
    listener.close();
    const stopped = broker.stop();
    await stopped.finally(() => Promise.all([amqp.close(), engine.close()]));
  };
  try {
    await broker.start();
    await listen(listener, { host: config.host, port: config.port ?? AMQP_PORT });
  } catch (error) {
    await close().catch(() => undefined);
    throw error;
  }
  const { port } = listener.address() as AddressInfo;
  const credentials = `${encodeURIComponent(settings.defaultUser)}:${encodeURIComponent(settings.defaultPassword)}`;
  return {
    port,
    url: `amqp://${credentials}@${formatAddress({ host: config.host ?? '127.0.0.1', port })}`,
    broker,
    idle: () => broker.context.tasks.idle(),
    close: () => (closing ??= close()),
  };
}

async function openEngine({ dataDir, inMemory }: ServerConfig, clock: Clock): Promise<Engine> {
  if (inMemory || dataDir === undefined) return new MemoryEngine();
  const { openLmdb } = await import('../store/engines/lmdb.ts');
  return openLmdb(dataDir, clock);
}

async function listen(server: Server, address: Address): Promise<void> {
  try {
    await once(server.listen({ ...address, backlog: LISTEN_BACKLOG }), 'listening');
  } catch (error) {
    throw new OperatorError(`cannot listen on ${formatAddress(address)}: ${causeOf(error)}`);
  }
}

function rethrow(error: unknown): never {
  throw error;
}
