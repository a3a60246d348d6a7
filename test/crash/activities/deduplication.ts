import type { ConfirmChannel } from 'amqplib';
import { type Activity, Ledger, repeat } from '../activity.ts';
import { idOf, publish } from '../client.ts';

/** A publisher that resends at random. A key without its message loses it, and a message without its key doubles. */
export function deduplication(name: string): Activity {
  const ledger = new Ledger(name);
  const sendOnce = async (channel: ConfirmChannel, id: string) => {
    await publish(channel, '', name, id, { headers: { 'x-deduplication-header': id } });
    ledger.confirmed.add(id);
  };
  return {
    queues: { [name]: { 'x-message-deduplication': true, 'x-cache-size': 100_000 } },

    async run(client, random) {
      // On two channels, so that a duplicate's confirm can overtake the original's.
      const channels = [await client.confirmChannel(), await client.confirmChannel()];
      await repeat(2 + random.below(8), () => {
        const resent = random.oneIn(3) ? random.pick(ledger.sent.slice(-8)) : undefined;
        return sendOnce(random.pick(channels), resent ?? ledger.nextId());
      });
    },

    async audit(client, eventually) {
      const messages = await client.drain(name);
      ledger.assertKept(messages.map(idOf));
      const channel = await client.confirmChannel();
      await Promise.all(ledger.sent.map((id) => sendOnce(channel, id)));
      await eventually(() => ledger.assertKept(messages.map(idOf)));
      return ledger.sent.length;
    },
  };
}
