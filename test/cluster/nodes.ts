import { type ChannelModel, connect } from 'amqplib';
import { expect, onTestFinished, vi } from 'vitest';
import { BrokerProcess } from '../support/broker-process.ts';
import { type Postgres, sql } from '../support/postgres.ts';
import { Link } from './link.ts';

export const PATIENTLY = { timeout: 30_000, interval: 50 };

/** A real `leveret serve`, with a link of its own to the database. */
export class Node {
  readonly name: string;
  readonly process: BrokerProcess;
  readonly link: Link;

  constructor(name: string, process: BrokerProcess, link: Link) {
    this.name = name;
    this.process = process;
    this.link = link;
  }

  async connect(vhost = '/', login = 'guest:guest'): Promise<ChannelModel> {
    const url = `amqp://${login}@127.0.0.1:${this.process.port}/${encodeURIComponent(vhost)}`;
    return (await connect(url, { noDelay: true })).on('error', () => {});
  }

  async http(method: string, path: string, body?: object) {
    const response = await fetch(`http://127.0.0.1:${this.process.managementPort}/api${path}`, {
      method,
      headers: { authorization: `Basic ${btoa('guest:guest')}`, 'content-type': 'application/json' },
      body: body && JSON.stringify(body),
    });
    const text = await response.text();
    return { status: response.status, body: text === '' ? undefined : JSON.parse(text) };
  }

  /** Cuts it off from the database. It answers until its lease ends, which is too short for loading the API too. */
  async cutOff() {
    await this.api('GET', '/definitions');
    this.link.cut();
  }

  /** The body of a request that has to succeed. */
  async api(method: string, path: string, body?: object) {
    const answer = await this.http(method, path, body);
    expect(answer.status, JSON.stringify(answer.body)).toBeLessThan(300);
    return answer.body;
  }
}

/** Nodes on a new database. They end with the test. */
export class Cluster {
  readonly nodes: Node[] = [];
  readonly #postgres: Postgres;
  url: string;

  private constructor(postgres: Postgres, url: string) {
    this.#postgres = postgres;
    this.url = url;
  }

  /** Starts the nodes at the same moment. */
  static async start(postgres: Postgres, names = ['a', 'b', 'c'], args: string[] = []) {
    const cluster = new Cluster(postgres, await postgres.newDatabase());
    await Promise.all(names.map((name) => cluster.add(name, args)));
    return cluster;
  }

  async add(name: string, args: string[] = []) {
    const link = await Link.to(this.#postgres.port);
    const starting = BrokerProcess.start({
      args: ['--store', link.reroute(this.url), ...args],
      env: { RABBITMQ_NODENAME: name },
    });
    onTestFinished(async () => {
      await (await starting.catch(() => undefined))?.dispose();
      link.close();
    });
    const node = new Node(name, await starting, link);
    this.nodes.push(node);
    return node;
  }

  node(name: string) {
    return this.nodes.find((node) => node.name === name) ?? expect.fail(`There is no node ${name}`);
  }

  /** The node that holds the default vhost, and the others. */
  async roles() {
    const query = 'select name from leveret.leases join leveret.nodes on id = holder where keyspace = 1';
    const owner = this.node(await vi.waitUntil(async () => (await sql(this.url, query))[0]?.name, PATIENTLY));
    const others = this.nodes.filter((node) => node !== owner);
    return { owner, others, other: others[0] ?? expect.fail('There is one node only') };
  }
}

/** Resolves with the error that ends the connection. */
export const closing = (connection: ChannelModel) =>
  new Promise<Error & { code?: number }>((resolve) => connection.once('close', resolve));
