import assert from 'node:assert/strict';
import { type Activity, Ledger, repeat } from '../activity.ts';
import { idOf, send } from '../client.ts';

/** A backlog that fans out, with transient messages among the persistent ones. */
export function confirms(name: string): Activity {
  const ledger = new Ledger(name);
  const [classic, quorum, priority] = [`${name}.classic`, `${name}.quorum`, `${name}.priority`];
  return {
    queues: { [classic]: {}, [quorum]: { 'x-queue-type': 'quorum' }, [priority]: { 'x-max-priority': 3 } },
    exchanges: { [name]: ['fanout'] },

    async run(client, random) {
      const channel = await client.confirmChannel();
      await repeat(1 + random.below(24), () => {
        if (random.oneIn(3)) send(channel, '', random.pick([classic, priority]), 'transient', { persistent: false });
        return ledger.publish(channel, name, '', { priority: random.below(4) });
      });
    },

    async audit(client) {
      const ids = (await client.drain(classic)).map(idOf);
      ledger.assertKept(ids);
      ledger.assertInOrder(ids);
      assert.deepEqual((await client.drain(quorum)).map(idOf), ids, 'a fan-out is partial');
      const byPriority = await client.drain(priority);
      const priorityOf = new Map(byPriority.map((message) => [idOf(message), message.properties.priority]));
      const expected = ids.toSorted((a, b) => priorityOf.get(b) - priorityOf.get(a));
      assert.deepEqual(byPriority.map(idOf), expected, 'the priority queue differs from the others');
      return ledger.confirmed.size;
    },
  };
}
