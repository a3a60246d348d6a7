import assert from 'node:assert/strict';
import type { Channel, Message } from 'amqplib';
import { ARCHIVE_FROM_COUNT, ARCHIVE_FROM_DELAY_MS } from '../../../src/store/delays/pending-delays.ts';
import { type Activity, repeat } from '../activity.ts';
import type { Client } from '../client.ts';
import { Random } from '../random.ts';
import { cancel } from './delays.ts';

const LONG_MS = 3_600_000;
/** A burst overflows a message cache of this size, and by then has enough messages to be written as a run. */
export const ARCHIVE_CACHE_BYTES = 1024 * 1024;
const BURST_MESSAGES = 330;
const BODY_BYTES = 2500;
const AUDIT_CHANNELS = 32;

const bodyOf = (id: string) => Buffer.alloc(BODY_BYTES, id);

/** So many messages are delayed that new ones go to the archive. Some are cancelled there, and some fall due if time jumps. */
export function archive(name: string): Activity {
  const sent: string[] = [];
  const confirmed: string[] = [];
  const perhapsCancelled = new Set<string>();
  const cancelled = new Set<string>();

  function schedule(channel: Channel, random: Random): string {
    const id = `${name}#${sent.length}`;
    sent.push(id);
    const delayMs = random.oneIn(2) ? LONG_MS : ARCHIVE_FROM_DELAY_MS + random.below(500);
    const options = { persistent: true, messageId: id, headers: { 'x-delay': delayMs } };
    channel.publish(name, '', bodyOf(id), options);
    return id;
  }

  async function burst(client: Client, random: Random, length = BURST_MESSAGES) {
    const channel = await client.confirmChannel();
    const ids = Array.from({ length }, () => schedule(channel, random));
    await channel.waitForConfirms();
    confirmed.push(...ids);
  }

  return {
    queues: { [name]: {} },
    exchanges: { [name]: ['x-delayed-message', { arguments: { 'x-delayed-type': 'fanout' } }] },

    async prepare(client) {
      const channel = await client.confirmChannel();
      const options = { persistent: true, headers: { 'x-delay': LONG_MS } };
      for (let count = 0; count < ARCHIVE_FROM_COUNT; count++) channel.publish(name, '', Buffer.alloc(0), options);
      await channel.waitForConfirms();
      // The second stays in the intake.
      for (const length of [BURST_MESSAGES, 1]) await burst(client, new Random(name), length);
    },

    async run(client, random) {
      const channel = await client.confirmChannel();
      if (random.oneIn(4)) await burst(client, random);
      await repeat(1, async () => {
        const ids = [schedule(channel, random), schedule(channel, random)];
        await channel.waitForConfirms();
        confirmed.push(...ids);
        const id = random.pick(random.oneIn(3) ? ids : confirmed);
        if (perhapsCancelled.has(id)) return;
        perhapsCancelled.add(id);
        if (await cancel(channel, name, id)) cancelled.add(id);
        else perhapsCancelled.delete(id);
      });
    },

    async audit(client) {
      // A channel cancels one message at a time.
      const channels = await Promise.all(Array.from({ length: AUDIT_CHANNELS }, () => client.confirmChannel()));
      const werePending = await Promise.all(
        sent.map((id, index) => cancel(channels[index % AUDIT_CHANNELS], name, id)),
      );
      const [channel] = channels;
      const arrived: Message[] = [];
      await channel.consume(name, (message) => message && arrived.push(message), { noAck: true });
      while ((await channel.checkQueue(name)).messageCount > 0);
      const found = new Set(sent.filter((_, index) => werePending[index]));
      for (const { content, properties } of arrived) {
        assert(!found.has(properties.messageId), `${properties.messageId} is there twice`);
        assert(content.equals(bodyOf(properties.messageId)), `the body of ${properties.messageId} is damaged`);
        found.add(properties.messageId);
      }
      for (const id of confirmed) assert(found.has(id) || perhapsCancelled.has(id), `${id} was confirmed and is lost`);
      for (const id of cancelled) assert(!found.has(id), `${id} is back after its cancellation`);
      return cancelled.size;
    },
  };
}
