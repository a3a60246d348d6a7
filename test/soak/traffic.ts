import { setTimeout } from 'node:timers/promises';
import { type Channel, type ChannelModel, connect } from 'amqplib';
import { Random } from '../crash/random.ts';
import type { Deployment } from './deployment.ts';
import { type Issuer, TOKEN_LIFETIME_S } from './issuer.ts';

/** Two processes agree on the time to within this. */
export const CLOCK_ERROR_MS = 20;
const TICK_MS = 500;
const RECONNECT_MS = 500;
const FAULTS_SHOWN = 50;
/** The broker closes a connection with these when its vhost moves or cannot be reached. */
const FAILOVER_CODES = [320, 541];

/** One kind of traffic, with its own queues and its own checks. */
export type Flow = (traffic: Traffic) => Promise<void>;

/** What a flow has done, and what the broker still owes it. */
export interface Account {
  readonly name: string;
  summary(): string;
  missing(): string[];
}

export interface Connection {
  readonly model: ChannelModel;
  closedAtMs?: number;
}

export interface TrafficOptions {
  durationMs: number;
  scale: number;
  seed: string;
  say(line: string): void;
}

/** What the flows share: connections that come back, a beat to publish to, and the count of broken promises. */
export class Traffic {
  faultCount = 0;
  readonly accounts: Account[] = [];
  readonly deployment: Deployment;
  readonly issuer: Issuer;
  readonly random: Random;
  /** When publishing ends, and the queues are used up. */
  readonly endMs: number;
  isOver = false;
  readonly #options: TrafficOptions;
  readonly #beats: (() => void)[] = [];
  readonly #timer = setInterval(() => {
    for (const beat of this.#beats) beat();
  }, TICK_MS);

  constructor(deployment: Deployment, issuer: Issuer, options: TrafficOptions) {
    this.deployment = deployment;
    this.issuer = issuer;
    this.random = new Random(options.seed);
    this.endMs = Date.now() + options.durationMs;
    this.#options = options;
  }

  get remainingMs() {
    return Math.max(0, this.endMs - Date.now());
  }

  check(isKept: boolean, fault: string) {
    if (!isKept && ++this.faultCount <= FAULTS_SHOWN)
      this.#options.say(`FAULT at ${new Date().toISOString()}: ${fault}`);
  }

  /** Calls `action` this often, times the scale, until publishing ends. All flows act together, which crowds the commits. */
  atRate(perSecond: number, action: () => void) {
    this.every(1000 / perSecond / this.#options.scale, () => this.remainingMs > 0 && action());
  }

  every(periodMs: number, action: () => void) {
    let owed = 0;
    this.#beats.push(() => {
      for (owed += TICK_MS / periodMs; owed >= 1; owed--) action();
    });
  }

  async connect(vhost: string, token: string) {
    const { port } = this.random.pick(this.deployment.nodes);
    const address = { hostname: '127.0.0.1', port, vhost, username: 'soak', password: token };
    return (await connect(address, { noDelay: true })).on('error', ({ code, message }) => {
      this.check(typeof code !== 'number' || FAILOVER_CODES.includes(code), message);
    });
  }

  /** Calls `use` with a connection to any node, and again whenever that is lost. Resolves after the first call. */
  stayConnected(vhost: string, use: (connection: Connection) => Promise<unknown>) {
    return new Promise<void>((resolve) => {
      const useOnce = async () => {
        const model = await this.connect(vhost, await this.issuer.token());
        const connection: Connection = { model };
        const renew = async () => model.updateSecret(Buffer.from(await this.issuer.token()), 'renewal');
        const renewal = setInterval(() => renew().catch(() => {}), (TOKEN_LIFETIME_S * 1000) / 3).unref();
        await new Promise((closed) => {
          model.once('close', () => {
            connection.closedAtMs = Date.now();
            closed(clearInterval(renewal));
          });
          // A failure that leaves the connection open is a channel's, which `watched` reports.
          use(connection).then(resolve, () => {});
        });
      };
      void (async () => {
        while (!this.isOver) await useOnce().then(undefined, () => setTimeout(RECONNECT_MS));
      })();
    });
  }

  watched<C extends Channel>(channel: C): C {
    return channel.on('error', (error) => this.check(false, error.message));
  }

  /** Declares a flow's queues, once: they must not need it again. */
  async declare(declarations: (channel: Channel) => Promise<unknown>, vhost = '/') {
    const model = await this.connect(vhost, await this.issuer.token());
    await declarations(await model.createChannel());
    await model.close();
  }

  async api(method: string, path: string, body?: object) {
    const { managementPort } = this.random.pick(this.deployment.nodes);
    const response = await fetch(`http://127.0.0.1:${managementPort}/api${path}`, {
      method,
      headers: { authorization: `Bearer ${await this.issuer.token()}`, 'content-type': 'application/json' },
      body: body && JSON.stringify(body),
    });
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${text}`);
    return text;
  }

  stop() {
    this.isOver = true;
    clearInterval(this.#timer);
  }
}

/** amqplib throws on a channel that is closing. */
export function whileOpen(action: () => void) {
  try {
    action();
  } catch (error) {
    if ((error as Error).name !== 'IllegalOperationError') throw error;
  }
}
