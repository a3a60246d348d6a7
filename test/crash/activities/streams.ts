import assert from 'node:assert/strict';
import type { Message } from 'amqplib';
import { FIRST, offsetOf, STREAM } from '../../streams/support.ts';
import { type Activity, Ledger, repeat } from '../activity.ts';
import { idOf } from '../client.ts';

/** A stream with a group that reads it, and a copy of it whose retention is always at work. */
export function streams(name: string): Activity {
  const ledger = new Ledger(name);
  const short = `${name}.short`;
  const group = { ...FIRST, 'x-stream-group': 'workers' };
  const seenAt = new Map<number, string>();
  /** Commits keep their order, so an ack is on disk once a later publish on its channel is confirmed. */
  let surelyAckedBelow = 0;
  let ackedBelow = 0;
  return {
    queues: { [name]: STREAM, [short]: { ...STREAM, 'x-max-length-bytes': 30_000 } },
    exchanges: { [name]: ['fanout'] },

    async run(client, random) {
      const channel = await client.confirmChannel();
      let ackedHereBelow = 0;
      const onMessage = (message: Message) => {
        const [offset, id] = [offsetOf(message), idOf(message)];
        if ((seenAt.get(offset) ?? id) !== id) client.faults.push(`offset ${offset} names two messages`);
        if (offset < surelyAckedBelow) client.faults.push(`${id} came back after its ack was stored`);
        if (seenAt.has(offset) && !message.fields.redelivered) client.faults.push(`${id} is not marked redelivered`);
        seenAt.set(offset, id);
        channel.ack(message);
        ackedHereBelow = offset + 1;
        ackedBelow = Math.max(ackedBelow, ackedHereBelow);
      };
      await channel.prefetch(random.pick([1, 20]));
      await client.consume(channel, name, onMessage, { arguments: group });
      await repeat(1 + random.below(16), async () => {
        const before = ackedHereBelow;
        await ledger.publish(channel, name, '');
        surelyAckedBelow = Math.max(surelyAckedBelow, before);
      });
    },

    async audit(client, eventually) {
      const channel = await client.confirmChannel();
      const lastId = await ledger.publish(channel, name, '');
      await channel.prefetch(100);
      const readAll = async (queue: string, args: object) => {
        const messages: Message[] = [];
        const take = (message: Message) => messages.push(message) && channel.ack(message);
        await client.consume(channel, queue, take, { arguments: args });
        await eventually(() => assert.equal(messages.map(idOf).at(-1), lastId, `${queue} is not read to its end`));
        return messages;
      };
      const all = await readAll(name, FIRST);
      const ids = all.map(idOf);
      ledger.assertKept(ids);
      ledger.assertInOrder(ids);
      assert.deepEqual(all.map(offsetOf), [...ids.keys()], 'the offsets have gaps');
      for (const [offset, id] of seenAt) assert.equal(ids[offset], id, `offset ${offset} names two messages`);
      for (const each of await readAll(short, FIRST))
        assert.equal(idOf(each), ids[offsetOf(each)], 'a fan-out is partial');
      const resumedAt = offsetOf((await readAll(name, group))[0] as Message);
      assert(resumedAt >= surelyAckedBelow && resumedAt <= ackedBelow, `the group resumes at ${resumedAt}`);
      return ledger.confirmed.size;
    },
  };
}
