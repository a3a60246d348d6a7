import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { GetMessage, Options } from 'amqplib';
import { onTestFinished, vi } from 'vitest';
import type { ServerConfig } from '../../src/server/config/server-config.ts';
import { Link } from '../cluster/link.ts';
import { Api } from '../management/support.ts';

const sites = new Set<Site>();

/** A broker on LMDB whose clocks stand still. Other brokers reach it over a cable that a test can cut. */
export class Site extends Api {
  cable = undefined as unknown as Link;

  static async start(config: ServerConfig = {}) {
    const dataDir = await mkdtemp(join(tmpdir(), 'leveret-link-'));
    const site = new Site({ dataDir, ...config });
    site.cable = await Link.to(0);
    await site.restart();
    sites.add(site);
    onTestFinished(async () => {
      sites.delete(site);
      site.cable.close();
      await site.server.close();
      await rm(dataDir, { recursive: true });
    });
    return site;
  }

  get uri() {
    return this.cable.reroute('amqp://guest:guest@127.0.0.1');
  }

  override async restart() {
    await super.restart();
    this.cable.targetPort = this.server.port;
  }

  async channel(vhost = '/') {
    return (await (await this.connect('guest', vhost)).createConfirmChannel()).on('error', () => {});
  }

  declare(queue: string, given: object = {}, vhost = '%2F') {
    return this.put(`/queues/${vhost}/${queue}`, { durable: true, arguments: given });
  }

  async publish(exchange: string, key: string, bodies: readonly string[], options: Options.Publish = {}, vhost = '/') {
    const channel = await this.channel(vhost);
    for (const body of bodies) channel.publish(exchange, key, Buffer.from(body), { persistent: true, ...options });
    await channel.waitForConfirms();
    await channel.close();
  }

  async count(queue: string, vhost = '%2F'): Promise<number> {
    return (await this.get(`/queues/${vhost}/${encodeURIComponent(queue)}`)).messages;
  }

  async take(queue: string, vhost = '/') {
    const channel = await this.channel(vhost);
    const messages: GetMessage[] = [];
    for (;;) {
      const message = await channel.get(queue, { noAck: true });
      if (!message) return messages;
      messages.push(message);
    }
  }

  /** What the queue holds, which stays there. */
  async bodies(queue: string, vhost = '%2F'): Promise<string[]> {
    const request = { count: 100_000, ackmode: 'ack_requeue_true', encoding: 'auto' };
    return (await this.post(`/queues/${vhost}/${queue}/get`, request)).map(
      ({ payload }: { payload: string }) => payload,
    );
  }

  shovel(name: string, value: object) {
    return this.put(`/parameters/shovel/%2F/${name}`, { value: { ...LOCAL, 'reconnect-delay': 0.02, ...value } });
  }

  shovelStatus(name: string) {
    return this.get(`/shovels/vhost/%2F/${name}`);
  }
}

export const LOCAL = { 'src-uri': 'amqp://', 'dest-uri': 'amqp://' };

export const numbers = (count: number, from = 0) => Array.from({ length: count }, (_, index) => String(from + index));

/** Repeats a check until it passes. Each attempt moves the network clocks on a little, so that links try again. */
export function eventually<Result>(check: () => Promise<Result> | Result, stepMs = 20) {
  const attempt = () => {
    for (const site of sites) site.networkClock.advance(stepMs);
    return check();
  };
  return vi.waitFor(attempt, { timeout: 30_000, interval: 5 });
}
