import assert from 'node:assert/strict';
import { type Activity, Ledger, repeat } from '../activity.ts';
import { idOf } from '../client.ts';

/** Every message dies at once, and is replayed into a third queue. */
export function replays(name: string): Activity {
  const ledger = new Ledger(name);
  const [dead, revived] = [`${name}.dead`, `${name}.revived`];
  let movedCount = 0;
  return {
    queues: {
      [name]: { 'x-max-length': 0, 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': dead },
      [dead]: {},
      [revived]: {},
    },

    async run(client, random, replay) {
      if (!replay) return;
      const channel = await client.confirmChannel();
      await repeat(2, async () => {
        await Promise.all(Array.from({ length: 8 }, () => ledger.publish(channel, '', name)));
        const moved = await replay(dead, { to: revived, count: 1 + random.below(10) });
        movedCount += moved;
      });
    },

    async audit(client, eventually) {
      const [left, moved] = [await client.drain(dead), await client.drain(revived)];
      await eventually(() => ledger.assertKept([...left, ...moved].map(idOf)));
      assert(moved.length >= movedCount, `${movedCount - moved.length} replays were answered and are undone`);
      return movedCount;
    },
  };
}
