import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type ConfirmChannel, connect } from 'amqplib';
import { test as base, expect, onTestFinished } from 'vitest';
import { ManualClock } from '../../src/base/manual-clock.ts';
import type { ServerConfig } from '../../src/server/config/server-config.ts';
import { launch, type RunningServer } from '../../src/server/launch.ts';
import { reservePort } from '../support/ports.ts';

export const basic = (user: string, password = user) =>
  `Basic ${Buffer.from(`${user}:${password}`).toString('base64')}`;

/** The API as one user sees it. Each user's password is their name. */
export class Client {
  readonly #url: () => string;
  readonly #headers: Record<string, string>;

  constructor(url: () => string, headers: Record<string, string>) {
    this.#url = url;
    this.#headers = headers;
  }

  /** Text and bytes are sent as they are, and anything else as JSON. */
  async send(method: string, path: string, body?: unknown, headers: Record<string, string> = {}) {
    const isRaw = typeof body === 'string' || body instanceof Buffer || body instanceof FormData;
    const response = await fetch(`${this.#url()}/api${path}`, {
      method,
      headers: { ...this.#headers, ...headers },
      body: isRaw ? body : JSON.stringify(body),
    });
    const text = await response.text();
    return {
      status: response.status,
      headers: response.headers,
      text,
      body: text === '' ? undefined : JSON.parse(text),
    };
  }

  async status(method: string, path: string, body?: unknown) {
    return (await this.send(method, path, body)).status;
  }

  get = (path: string) => this.#succeed('GET', path);
  put = (path: string, body: unknown = {}) => this.#succeed('PUT', path, body);
  post = (path: string, body: unknown = {}) => this.#succeed('POST', path, body);
  delete = (path: string) => this.#succeed('DELETE', path);

  async #succeed(method: string, path: string, body?: unknown) {
    const answer = await this.send(method, path, body);
    expect(answer.status, `${method} ${path}: ${answer.body?.reason}`).toBeLessThan(300);
    return answer.body;
  }
}

/** A broker on LMDB whose clocks stand still, and its API as `guest`. */
export class Api extends Client {
  readonly messageClock = new ManualClock();
  readonly networkClock = new ManualClock();
  readonly #state: { server?: RunningServer };
  readonly #config: ServerConfig;

  constructor(config: ServerConfig) {
    const state: { server?: RunningServer } = {};
    super(() => `${state.server?.managementUrl}`, { authorization: basic('guest') });
    this.#state = state;
    this.#config = { host: '127.0.0.1', managementPort: 0, metricsPort: 0, ...config };
  }

  get server() {
    return this.#state.server as RunningServer;
  }

  async restart() {
    await this.#state.server?.close();
    this.#state.server = await launch(
      { port: await reservePort(), ...this.#config },
      {
        messageClock: this.messageClock,
        networkClock: this.networkClock,
      },
    );
  }

  with(headers: Record<string, string>) {
    return new Client(() => `${this.server.managementUrl}`, headers);
  }

  /** Creates a user, with these permissions in `/` if any are given. */
  async user(name: string, tags: string, permissions?: { configure?: string; write?: string; read?: string }) {
    await this.put(`/users/${name}`, { password: name, tags });
    if (permissions) await this.put(`/permissions/%2F/${name}`, { configure: '', write: '', read: '', ...permissions });
    return this.with({ authorization: basic(name) });
  }

  async connect(user = 'guest', vhost = '/') {
    const url = `amqp://${user}:${user}@127.0.0.1:${this.server.port}/${encodeURIComponent(vhost)}`;
    const connection = await connect(url, { clientProperties: { connection_name: `of ${user}` } });
    connection.on('error', () => undefined);
    onTestFinished(() => connection.close().catch(() => undefined));
    return connection;
  }

  async advance(clock: 'messageClock' | 'networkClock', ms: number) {
    await this.server.idle();
    this[clock].advance(ms);
    await this.server.idle();
  }
}

export const ALL = { configure: '.*', write: '.*', read: '.*' };

export const names = (items: { name: string }[]) => items.map(({ name }) => name);

export const test = base.extend<{ api: Api; channel: ConfirmChannel }>({
  api: async ({ task: _task }, use) => {
    const dataDir = await mkdtemp(join(tmpdir(), 'leveret-api-'));
    const api = new Api({ dataDir });
    await api.restart();
    await use(api);
    await api.server.close();
    await rm(dataDir, { recursive: true });
  },
  channel: async ({ api }, use) => {
    const connection = await connect(api.server.url);
    connection.on('error', () => undefined);
    const channel = await connection.createConfirmChannel();
    await use(channel.on('error', () => undefined));
    await connection.close().catch(() => undefined);
  },
});
