import type { Message } from 'amqplib';
import { type Activity, Ledger, repeat } from '../activity.ts';
import { idOf } from '../client.ts';

const GROUP_COUNT = 4;

/** No message is delivered while another of its group is in hand, or before an earlier one that was confirmed is acked. */
export function groups(name: string): Activity {
  const ledgers = Array.from({ length: GROUP_COUNT }, (_, group) => new Ledger(`${name}/${group}`));
  const acked = new Set<string>();
  const groupOf = (message: Message): number => message.properties.headers?.group;
  return {
    queues: { [name]: { 'x-group-by': 'header:group' } },

    async run(client, random) {
      const channel = await client.confirmChannel();
      const inHand = new Set<number>();
      await client.consume(channel, name, (message) => {
        const [id, group] = [idOf(message), groupOf(message)];
        const { sent, confirmed } = ledgers[group] as Ledger;
        const skipped = sent.slice(0, sent.indexOf(id)).find((each) => confirmed.has(each) && !acked.has(each));
        if (skipped) client.faults.push(`${id} came before ${skipped} was acked`);
        if (inHand.has(group)) client.faults.push(`${id} came while another of its group was unacked`);
        inHand.add(group);
        const settle = () => {
          inHand.delete(group);
          if (random.oneIn(4)) return channel.nack(message);
          acked.add(id);
          channel.ack(message);
        };
        // The round trip gives the broker time to send what it should not.
        channel
          .checkQueue(name)
          .then(settle)
          .catch(() => undefined);
      });
      await repeat(1 + random.below(4), () => {
        const group = random.below(GROUP_COUNT);
        return (ledgers[group] as Ledger).publish(channel, '', name, { headers: { group } });
      });
    },

    async audit(client) {
      const left = await client.drain(name);
      for (const [group, ledger] of ledgers.entries()) {
        const ids = left.filter((message) => groupOf(message) === group).map(idOf);
        ledger.assertKept(ids, acked);
        ledger.assertInOrder(ids);
      }
      return ledgers.reduce((sum, { confirmed }) => sum + confirmed.size, 0);
    },
  };
}
