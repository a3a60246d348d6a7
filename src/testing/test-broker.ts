import { isDate } from 'node:util/types';
import { systemClock } from '../base/clock.ts';
import { ManualClock } from '../base/manual-clock.ts';
import { hashPassword } from '../broker/auth/passwords.ts';
import type { Broker } from '../broker/broker.ts';
import { DEFAULT_SETTINGS } from '../model/broker-settings.ts';
import {
  checkArgument,
  checkOptions,
  DEFINITIONS,
  type Expectation,
  LOGGER,
  PORT,
  protocolExpectations,
  TEXT,
} from '../server/config/check-options.ts';
import type { ProtocolUrls } from '../server/config/protocol-options.ts';
import { launch, type RunningServer } from '../server/launch.ts';
import { ALL_KEYS, type Engine } from '../store/kv/engine.ts';
import type { Arrivals } from './arrivals.ts';
import { queuedIn, toTestMessage } from './messages.ts';
import { explainMissingMessage } from './missing-message.ts';
import { Probe } from './probe.ts';
import { Quiescence } from './quiescence.ts';
import type { TestBroker, TestBrokerOptions, TestClock, TestMessage, WaitOptions } from './types.ts';
import { UnackedWait } from './unacked-wait.ts';

const DEFAULT_TIMEOUT_MS = 2000;
const DEFAULT_SETTLE_TIMEOUT_MS = 1000;
const LONGEST_TIMEOUT_MS = 2 ** 31 - 1;
/** A segment stores its time as 32 bits of seconds. */
const LATEST_START_MS = Date.UTC(2100, 0);
const BLOCKED_BY_TEST = Symbol('blocked by the test');

const DURATION: Expectation = {
  words: 'a number from 0 up',
  fits: (value) => typeof value === 'number' && Number.isFinite(value) && value >= 0,
};
const COUNT: Expectation = {
  words: 'a whole number from 0 up',
  fits: (value) => DURATION.fits(value) && Number.isInteger(value),
};
const MOMENT: Expectation = {
  words: 'a date from 1970 to 2099, or its milliseconds since the epoch',
  fits: (value) =>
    (isDate(value) || typeof value === 'number') && Number(value) >= 0 && Number(value) < LATEST_START_MS,
};
const FUNCTION: Expectation = { words: 'a function', fits: (value) => typeof value === 'function' };

/** Starts the real broker in memory, on loopback, with a clock that the test moves. */
export async function startTestBroker(options: TestBrokerOptions = {}): Promise<TestBroker> {
  checkOptions('startTestBroker', options, {
    definitions: DEFINITIONS,
    port: PORT,
    managementPort: PORT,
    ...protocolExpectations(options),
    now: MOMENT,
    logger: LOGGER,
    settleTimeoutMs: DURATION,
  });
  const { now = systemClock.now(), logger, settleTimeoutMs = DEFAULT_SETTLE_TIMEOUT_MS, ...serverOptions } = options;
  const messageClock = new ManualClock(Math.floor(Number(now)));
  const probe = new Probe();
  const onBroker = (broker: Broker): void => probe.watch(broker);
  // `url` logs in as guest, whatever other users the definitions bring.
  const config = { ...serverOptions, host: '127.0.0.1', port: options.port ?? 0, seedDefaults: true };
  const server = await launch(config, { messageClock, logger, onBroker });
  keepGuestLogin(server.broker);
  return Object.assign(new RunningTestBroker(server, messageClock, probe, settleTimeoutMs), server.protocolUrls);
}

/** Definitions may give guest another password. */
function keepGuestLogin({ users }: Broker): void {
  users.put(DEFAULT_SETTINGS.defaultUser, hashPassword(DEFAULT_SETTINGS.defaultPassword));
}

class RunningTestBroker implements Omit<TestBroker, keyof ProtocolUrls> {
  readonly url: string;
  readonly port: number;
  readonly managementUrl: string | undefined;
  readonly clock: TestClock;
  readonly #server: RunningServer;
  readonly #probe: Probe;
  readonly #arrivals: Arrivals;
  readonly #quiescence = new Quiescence();
  readonly #unackedWait: UnackedWait;
  #lastStep: Promise<unknown> = Promise.resolve();
  #isClosed = false;

  constructor(server: RunningServer, clock: ManualClock, probe: Probe, settleTimeoutMs: number) {
    this.url = server.url;
    this.port = server.port;
    this.managementUrl = server.managementUrl;
    this.clock = {
      now: () => clock.now(),
      advance: (durationMs) => this.#step(() => this.#advance(clock, durationMs)),
    };
    this.#server = server;
    this.#probe = probe;
    this.#arrivals = probe.arrivals;
    this.#unackedWait = new UnackedWait(settleTimeoutMs);
  }

  idle(): Promise<void> {
    return this.#step(() => this.#awaitConsumers());
  }

  async messages(queueName: string, options: { vhost?: string } = {}): Promise<TestMessage[]> {
    checkArgument('messages', 'the queue', queueName, TEXT);
    checkOptions('messages', options, { vhost: TEXT });
    const { vhost: vhostName = '/' } = options;
    return this.#step(async ({ vhosts }) => {
      const vhost = vhosts.get(vhostName);
      const queue = vhost?.topology.queues.get(queueName);
      if (!vhost || !queue) throw new Error(`There is no queue '${queueName}' in vhost '${vhostName}'`);
      return (await queuedIn(queue)).map(toTestMessage);
    });
  }

  async waitForMessage(queue: string, options: WaitOptions = {}): Promise<TestMessage> {
    checkArgument('waitForMessage', 'the queue', queue, TEXT);
    checkOptions('waitForMessage', options, { vhost: TEXT, timeoutMs: DURATION, match: FUNCTION });
    const { vhost = '/', timeoutMs = DEFAULT_TIMEOUT_MS, match = (): boolean => true } = options;
    await this.#step(() => undefined);
    const wanted = { vhost, queue, match };
    const message = await this.#arrivals.next(wanted, Math.min(timeoutMs, LONGEST_TIMEOUT_MS));
    if (message) return message;
    const lines = explainMissingMessage(this.#server.broker, [...this.#arrivals.recent], wanted);
    throw new Error([`No message reached queue '${queue}' within ${timeoutMs} ms.`, ...lines].join('\n'));
  }

  nackNextPublishes(count = 1): Promise<void> {
    return this.#step(() => {
      checkArgument('nackNextPublishes', 'the count', count, COUNT);
      this.#probe.refusalsToCome = count;
    });
  }

  dropConnections(): Promise<void> {
    return this.#disturb(() => this.#server.node.app.servers.dropAll());
  }

  blockPublishers(): Promise<void> {
    return this.#disturb(({ alarms }) =>
      alarms.raise(BLOCKED_BY_TEST, { resource: 'memory', reason: 'low on memory' }),
    );
  }

  unblockPublishers(): Promise<void> {
    return this.#disturb(({ alarms }) => alarms.clear(BLOCKED_BY_TEST));
  }

  restart(): Promise<void> {
    return this.#step(async () => {
      await this.#server.node.stopApp();
      await this.#startAgain();
    });
  }

  reset(): Promise<void> {
    return this.#step(async ({ engine }) => {
      await this.#server.node.stopApp();
      await empty(engine);
      await this.#startAgain();
    });
  }

  close(): Promise<void> {
    this.#isClosed = true;
    return this.#lastStep.then(() => {
      this.#arrivals.failWaits('the test broker was closed');
      return this.#server.close();
    });
  }

  /** Steps run in the order of their calls, each after the broker has taken in what clients sent before it. */
  #step<Result>(action: (broker: Broker) => Result | Promise<Result>): Promise<Result> {
    if (this.#isClosed) return Promise.reject(new Error('The test broker is closed'));
    const result = this.#lastStep.then(() => this.#quiesce()).then(() => action(this.#server.broker));
    this.#lastStep = result.catch(() => undefined);
    return result;
  }

  #disturb(fault: (broker: Broker) => void): Promise<void> {
    return this.#step((broker) => {
      fault(broker);
      return this.#quiesce();
    });
  }

  #quiesce(): Promise<void> {
    return this.#quiescence.reach(this.#server.node.app);
  }

  #awaitConsumers(): Promise<void> {
    return this.#unackedWait.settled(this.#server.broker, () => this.#quiesce());
  }

  /** Stops at every deadline, since what happens there may set an earlier one than the next. */
  async #advance(clock: ManualClock, durationMs: number): Promise<void> {
    checkArgument('advance', 'the time', durationMs, DURATION);
    const endMs = clock.now() + durationMs;
    await this.#awaitConsumers();
    while (clock.nextDueAtMs <= endMs) {
      clock.advance(Math.max(0, clock.nextDueAtMs - clock.now()));
      await this.#quiesce();
      await this.#awaitConsumers();
    }
    clock.advance(endMs - clock.now());
  }

  /** After a restart, `waitForMessage` finds only the messages that are still in their queues. */
  async #startAgain(): Promise<void> {
    await this.#server.node.startApp();
    keepGuestLogin(this.#server.broker);
    this.#arrivals.forget();
    for (const vhost of this.#server.broker.vhosts.loaded()) {
      for (const queue of vhost.topology.queues.values()) {
        for (const message of await queuedIn(queue)) this.#arrivals.add(vhost.name, queue.name, message);
      }
    }
  }
}

async function empty(engine: Engine): Promise<void> {
  for (const id of await engine.keyspaceIds()) {
    const keyspace = engine.keyspace(id);
    const keys = await keyspace.keys({ ...ALL_KEYS, limit: Infinity });
    await keyspace.commit(keys.map((key) => ({ key, value: undefined })));
  }
}
