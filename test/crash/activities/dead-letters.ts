import assert from 'node:assert/strict';
import { type Activity, Ledger, repeat } from '../activity.ts';
import { idOf } from '../client.ts';

/** Every way to die, and a retry's wait. Whenever the cut comes, a message is in one place. */
export function deadLetters(name: string): Activity {
  const ledger = new Ledger(name);
  const diesTo = (queue: string) => ({ 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': queue });
  const [full, rejecting, retrying, recycling, expiring, dead] = [
    `${name}.full`,
    `${name}.rejecting`,
    `${name}.retrying`,
    `${name}.recycling`,
    `${name}.expiring`,
    `${name}.dead`,
  ];
  const sources = {
    [full]: { ...diesTo(expiring), 'x-max-length': 20 },
    [rejecting]: diesTo(dead),
    [retrying]: { ...diesTo(dead), 'x-delayed-retry-min': 10, 'x-delivery-limit': 2 },
    [recycling]: { ...diesTo(dead), 'x-queue-type': 'quorum', 'x-delivery-limit': -1 },
    [expiring]: { ...diesTo(dead), 'x-message-ttl': 60 },
  };
  return {
    queues: { ...sources, [dead]: {} },

    async run(client, random) {
      const channel = await client.confirmChannel();
      await channel.prefetch(30);
      await client.consume(channel, retrying, (message) => channel.nack(message));
      await client.consume(channel, recycling, (message) => channel.nack(message, false, random.oneIn(2)));
      await client.consume(channel, rejecting, (message) => random.oneIn(8) && channel.nack(message, true, false));
      await repeat(4 + random.below(20), () => {
        const options = random.oneIn(3) ? { expiration: random.below(60) } : {};
        return ledger.publish(channel, '', random.pick(Object.keys(sources)), options);
      });
    },

    async audit(client, eventually) {
      const living = await Promise.all(Object.keys(sources).map((queue) => client.drain(queue)));
      const letters = await client.drain(dead);
      await eventually(() => ledger.assertKept([...living.flat(), ...letters].map(idOf)));
      for (const letter of letters) {
        const counts = letter.properties.headers?.['x-death']?.map(({ count }) => count) ?? [];
        assert.equal(Math.max(...counts), 1, `${idOf(letter)} has not died once in each queue`);
      }
      return ledger.confirmed.size;
    },
  };
}
