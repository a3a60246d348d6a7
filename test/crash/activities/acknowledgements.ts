import assert from 'node:assert/strict';
import { type Activity, Ledger, repeat } from '../activity.ts';
import { idOf } from '../client.ts';

/** A consumer that acks most messages, requeues some and holds on to others. */
export function acknowledgements(name: string): Activity {
  const ledger = new Ledger(name);
  const delivered = new Set<string>();
  const acked: string[] = [];
  /** Commits keep their order, so an ack is on disk once a later publish on its channel is confirmed. */
  const surelyGone = new Set<string>();
  return {
    queues: { [name]: {} },

    async run(client, random) {
      const channel = await client.confirmChannel();
      let sureCount = acked.length;
      await channel.prefetch(random.pick([0, 3, 50]));
      await client.consume(channel, name, (message) => {
        const id = idOf(message);
        if (surelyGone.has(id)) client.faults.push(`${id} came back after its ack was stored`);
        if (delivered.has(id) && !message.fields.redelivered) client.faults.push(`${id} is not marked redelivered`);
        delivered.add(id);
        if (random.oneIn(12)) return;
        if (random.oneIn(6)) return channel.nack(message);
        acked.push(id);
        channel.ack(message);
      });
      await repeat(1 + random.below(16), async () => {
        const ackedBefore = acked.length;
        await ledger.publish(channel, '', name);
        while (sureCount < ackedBefore) surelyGone.add(acked[sureCount++] as string);
      });
    },

    async audit(client) {
      const messages = await client.drain(name);
      ledger.assertKept(messages.map(idOf), new Set(acked));
      ledger.assertInOrder(messages.map(idOf));
      for (const message of messages) {
        const id = idOf(message);
        assert(!surelyGone.has(id), `${id} came back after its ack was stored`);
        assert(message.fields.redelivered || !delivered.has(id), `${id} is not marked redelivered`);
      }
      return ledger.confirmed.size;
    },
  };
}
