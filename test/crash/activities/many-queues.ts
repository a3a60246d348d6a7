import assert from 'node:assert/strict';
import { type Activity, Ledger, repeat } from '../activity.ts';
import { idOf } from '../client.ts';

const QUEUE_COUNT = 20;

/** So many queues change in each commit that they go through the journal. One of them is consumed meanwhile. */
export function manyQueues(name: string): Activity {
  const ledger = new Ledger(name);
  const [consumed, ...kept] = Array.from({ length: QUEUE_COUNT }, (_, n) => `${name}.${n}`) as [string, ...string[]];
  const acked: string[] = [];
  const surelyGone = new Set<string>();
  return {
    queues: Object.fromEntries([consumed, ...kept].map((queue) => [queue, {}])),
    exchanges: { [name]: ['fanout'] },

    async run(client, random) {
      const channel = await client.confirmChannel();
      let sureCount = acked.length;
      await client.consume(channel, consumed, (message) => {
        if (surelyGone.has(idOf(message))) client.faults.push(`${idOf(message)} came back after its ack was stored`);
        if (random.oneIn(4)) return;
        acked.push(idOf(message));
        channel.ack(message);
      });
      await repeat(1, async () => {
        const ackedBefore = acked.length;
        await ledger.publish(channel, name, '');
        while (sureCount < ackedBefore) surelyGone.add(acked[sureCount++] as string);
      });
    },

    async audit(client) {
      const [ids = [], ...others] = await Promise.all(kept.map(async (queue) => (await client.drain(queue)).map(idOf)));
      ledger.assertKept(ids);
      ledger.assertInOrder(ids);
      for (const each of others) assert.deepEqual(each, ids, 'a fan-out is partial');
      const left = (await client.drain(consumed)).map(idOf);
      ledger.assertKept(left, new Set(acked));
      for (const id of left) assert(!surelyGone.has(id), `${id} came back after its ack was stored`);
      return ledger.confirmed.size;
    },
  };
}
