import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect, onTestFinished } from 'vitest';
import { ManualClock } from '../../src/base/manual-clock.ts';
import type { ServerConfig } from '../../src/server/config/server-config.ts';
import { launch } from '../../src/server/launch.ts';
import type { Engine } from '../../src/store/kv/engine.ts';
import { folderWith } from '../support/folders.ts';
import { type Handshake, RawClient } from '../support/raw-client.ts';
import { bodyFrame, type Fields, headerFrame, methodFrame, type Table } from '../support/wire.ts';

export const MiB = 1024 * 1024;

setFlagsFromString('--expose-gc');
const collectGarbage: () => void = runInNewContext('gc');

/** What this process, and so the broker in it, holds on to. The second collection waits for the first one's sweep. */
export function retainedBytes(): number {
  collectGarbage();
  collectGarbage();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return heapUsed + arrayBuffers;
}

export function publishFrames(to: Fields, bodyBytes: number, properties: Fields = {}): Buffer {
  const frames = [methodFrame(1, 'basic.publish', to), headerFrame(1, bodyBytes, properties)];
  for (let left = bodyBytes; left > 0; left -= 100_000)
    frames.push(bodyFrame(1, Buffer.alloc(Math.min(left, 100_000))));
  return Buffer.concat(frames);
}

export const repeated = (bytes: Buffer, times: number): Buffer => Buffer.alloc(bytes.length * times, bytes);

/** A broker of the test's own, with a small message cache and one well-behaved client. */
export async function brokerWith(config: ServerConfig = {}, engine?: Engine) {
  const networkClock = new ManualClock();
  const settings = { host: '127.0.0.1', port: 0, dataDir: folderWith(), messageCacheBytes: 2 * MiB, ...config };
  const server = await launch(settings, { networkClock, ...(engine && { engine }) });
  const clients: RawClient[] = [];
  const keep = async (opening: Promise<RawClient>) => {
    const client = await opening;
    clients.push(client);
    return client;
  };
  onTestFinished(() => {
    for (const client of clients) client.destroy();
    return server.close();
  });
  const bystander = await keep(RawClient.connect(server.url));
  await bystander.call(1, 'queue.declare', { queue: 'bystander', exclusive: true });

  const expectServed = async () => {
    bystander.publish(1, { routingKey: 'bystander' }, 'still served');
    expect((await bystander.get('bystander')).body.toString()).toBe('still served');
  };
  const progress = () =>
    [...server.broker.clients.all].slice(1).map((each) => [each.transport.receivedBytes, each.output.sentBytes]);

  return {
    server,
    networkClock,
    bystander,
    expectServed,
    connect: (handshake?: Handshake) => keep(RawClient.connect(server.url, handshake)),
    dial: () => keep(RawClient.dial(server.url)),
    declare: (queue: string, given: Table = []) =>
      bystander.call(1, 'queue.declare', { queue, durable: true, arguments: given }),
    count: async (queue: string) =>
      (await bystander.call(1, 'queue.declare', { queue, passive: true })).messageCount as number,

    /** Serves the bystander until no byte moves on any other connection. */
    async standstill({ diskIsStuck = false } = {}): Promise<void> {
      for (let quietTrips = 0, last = ''; quietTrips < 20; quietTrips++) {
        if (diskIsStuck) await bystander.call(1, 'basic.qos');
        else await expectServed().then(server.idle);
        const now = progress().join();
        if (now !== last) quietTrips = 0;
        last = now;
      }
    },
  };
}
