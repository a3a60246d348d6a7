import assert from 'node:assert/strict';
import { type Activity, Ledger, repeat } from '../activity.ts';
import { idOf } from '../client.ts';

const HOUR_MS = 3_600_000;

/** Every message is requeued into a wait that outlasts the test, so none may be delivered a second time. */
export function retries(name: string): Activity {
  const ledger = new Ledger(name);
  const requeued: string[] = [];
  const surelyWaiting = new Set<string>();
  return {
    queues: { [name]: { 'x-delayed-retry-min': HOUR_MS, 'x-delayed-retry-type': 'returned' } },

    async run(client, random) {
      const channel = await client.confirmChannel();
      let sureCount = requeued.length;
      await client.consume(channel, name, (message) => {
        if (surelyWaiting.has(idOf(message))) client.faults.push(`${idOf(message)} did not wait for its retry`);
        requeued.push(idOf(message));
        channel.nack(message);
      });
      await repeat(1 + random.below(4), async () => {
        const requeuedBefore = requeued.length;
        await ledger.publish(channel, '', name);
        while (sureCount < requeuedBefore) surelyWaiting.add(requeued[sureCount++] as string);
      });
    },

    async audit(client) {
      const ready = (await client.drain(name)).map(idOf);
      ledger.assertKept(ready, new Set(requeued));
      for (const id of ready) assert(!surelyWaiting.has(id), `${id} did not wait for its retry`);
      const { messageCount } = await (await client.channel()).purgeQueue(name);
      const waiting = [...new Set(requeued)].filter((id) => !ready.includes(id));
      const confirmedCount = waiting.filter((id) => ledger.confirmed.has(id)).length;
      assert(messageCount >= confirmedCount, `${confirmedCount - messageCount} waiting messages are lost`);
      assert(messageCount <= waiting.length, `${messageCount - waiting.length} waiting messages are too many`);
      return ledger.confirmed.size;
    },
  };
}
