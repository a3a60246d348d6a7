import assert from 'node:assert/strict';
import type { Channel } from 'amqplib';
import { type Activity, Ledger, repeat } from '../activity.ts';
import { idOf, send } from '../client.ts';

/** amqplib has no transactions, but it knows their frames. */
const TX = { select: 5_898_250, commit: 5_898_260, rollback: 5_898_270 };
const tx = (channel: Channel, method: keyof typeof TX) =>
  (channel as Channel & { rpc(method: number, fields: object, reply: number): Promise<unknown> }).rpc(
    TX[method],
    {},
    TX[method] + 1,
  );

interface Transaction {
  readonly input: string;
  readonly outputs: string[];
  state: 'open' | 'committing' | 'committed';
}

/** Each transaction acks one message and publishes several to two other queues. */
export function transactions(name: string): Activity {
  const inputs = new Ledger(name);
  const all: Transaction[] = [];
  const targets = [`${name}.left`, `${name}.right`] as const;
  return {
    queues: { [name]: {}, [targets[0]]: {}, [targets[1]]: { 'x-queue-type': 'quorum' } },

    async run(client, random) {
      const feeder = await client.confirmChannel();
      const work = async () => {
        const channel = await client.channel();
        await tx(channel, 'select');
        await repeat(1, async () => {
          const message = await channel.get(name);
          if (!message) return;
          const outputs = Array.from({ length: 2 + random.below(6) }, (_, n) => `${name}/${all.length}/${n}`);
          const transaction: Transaction = { input: idOf(client.check(message)), outputs, state: 'open' };
          all.push(transaction);
          for (const id of outputs) send(channel, '', random.pick(targets), id);
          channel.ack(message);
          if (random.oneIn(6)) return tx(channel, 'rollback');
          transaction.state = 'committing';
          await tx(channel, 'commit');
          transaction.state = 'committed';
        });
      };
      await Promise.all([repeat(4, () => inputs.publish(feeder, '', name)), work(), work()]);
    },

    async audit(client) {
      const outputs = (await Promise.all(targets.map((queue) => client.drain(queue)))).flat().map(idOf);
      const found = new Set(outputs);
      assert.equal(found.size, outputs.length, 'a transaction has published twice');
      const used: string[] = [];
      for (const { input, outputs, state } of all) {
        const count = outputs.filter((id) => found.has(id)).length;
        assert(count === 0 || count === outputs.length, `the transaction of ${outputs[0]} is partial`);
        assert(count > 0 || state !== 'committed', `the transaction of ${outputs[0]} was committed and is lost`);
        assert(count === 0 || state !== 'open', `the transaction of ${outputs[0]} was never committed`);
        if (count > 0) used.push(input);
      }
      inputs.assertKept([...used, ...(await client.drain(name)).map(idOf)]);
      return all.length;
    },
  };
}
