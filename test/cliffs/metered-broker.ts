import type { Options } from 'amqplib';
import { onTestFinished } from 'vitest';
import { ManualClock } from '../../src/base/manual-clock.ts';
import { Pacer } from '../../src/base/pacer.ts';
import { launch } from '../../src/server/launch.ts';
import type { Engine } from '../../src/store/kv/engine.ts';
import { Client } from '../crash/client.ts';

export const CACHE_BYTES = 1024 * 1024;
/** The pacer's time passes by work alone, so a slice is the same amount of work on every machine. */
const MS_PER_UNIT = 0.02;

/** A broker that counts a unit of work for each message that is offered to a queue, delivered, dead-lettered or dropped. */
export async function meteredBroker(engine?: Engine) {
  const messageClock = new ManualClock();
  const counts = { offers: 0, deliveries: 0, mostWorkInTurn: 0, mostCachedBytes: 0 };
  const sum = (totals: Record<string, number>) => Object.values(totals).reduce((a, b) => a + b);
  let work = () => 0;
  const server = await launch(
    { host: '127.0.0.1', port: 0, messageCacheBytes: CACHE_BYTES },
    { engine, messageClock, pacer: new Pacer(() => work() * MS_PER_UNIT) },
  );
  const vhost = server.broker.vhosts.get('/');
  vhost.observers.add({ offered: () => counts.offers++, delivered: () => counts.deliveries++ });
  work = () => counts.offers + counts.deliveries + sum(vhost.drops.totals) + sum(vhost.deadLetters.totals);

  let workBefore = 0;
  let turn = setImmediate(function endTurn() {
    counts.mostWorkInTurn = Math.max(counts.mostWorkInTurn, work() - workBefore);
    counts.mostCachedBytes = Math.max(counts.mostCachedBytes, server.broker.context.cache.usedBytes);
    workBefore = work();
    turn = setImmediate(endTurn);
  });
  onTestFinished(() => {
    clearImmediate(turn);
    return server.close();
  });
  const channel = await (await Client.connect(server.url)).confirmChannel();

  /** Waits until the broker has done all that the client has caused. */
  async function settle() {
    for (let before = -1; before !== work(); await server.idle()) {
      before = work();
      await channel.checkExchange('amq.direct');
    }
  }

  let serial = 0;
  return {
    server,
    vhost,
    channel,
    counts,
    messageClock,
    work,
    settle,
    async advance(ms: number) {
      messageClock.advance(ms);
      await settle();
    },
    /** In small confirmed batches, so that a turn's work is the broker's own. Each body is a rising number. */
    async publish(count: number, exchange: string, key: string, options: Options.Publish = {}) {
      for (let left = count; left > 0; left--) {
        const headers = { group: serial % 50, 'x-deduplication-header': serial % 1500, ...options.headers };
        channel.publish(exchange, key, Buffer.from(String(serial++)), { ...options, headers }, () => undefined);
        if (left % 100 === 1) await channel.checkExchange('amq.direct');
      }
      await settle();
    },
  };
}

export type MeteredBroker = Awaited<ReturnType<typeof meteredBroker>>;
