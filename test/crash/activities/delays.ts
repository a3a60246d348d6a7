import assert from 'node:assert/strict';
import type { ConfirmChannel } from 'amqplib';
import { type Activity, repeat } from '../activity.ts';
import { idOf, publish } from '../client.ts';

const SHORT_MS = 60;
const LONG_MS = 3_600_000;

/** `due` and `replaced` have arrived in the queue, as the original or as the message that took its place. */
type Fate = 'absent' | 'pending' | 'due' | 'replaced';

/** Resolves with whether anything was pending. With `delayMs` it is a reschedule. */
export async function cancel(
  channel: ConfirmChannel,
  exchange: string,
  id: string,
  delayMs?: number,
): Promise<boolean> {
  let wasPending = true;
  const onReturn = ({ properties }: { properties: { messageId: string } }) => {
    if (properties.messageId === id) wasPending = false;
  };
  const headers = { 'x-delay-cancel': id, ...(delayMs && { 'x-delay': delayMs }) };
  channel.setMaxListeners(0).on('return', onReturn);
  await publish(channel, exchange, '', delayMs ? `${id}/new` : 'cancel', { messageId: id, mandatory: true, headers });
  channel.off('return', onReturn);
  return wasPending;
}

/** Delayed messages, of which some are cancelled or rescheduled, often just as they fall due. */
export function delays(name: string): Activity {
  const possibleFates = new Map<string, Fate[]>();
  return {
    queues: { [name]: {} },
    exchanges: { [name]: ['x-delayed-message', { arguments: { 'x-delayed-type': 'fanout' } }] },

    async run(client, random) {
      const channel = await client.confirmChannel();
      await repeat(2 + random.below(10), async () => {
        const id = `${name}#${possibleFates.size}`;
        const delayMs = random.oneIn(3) ? LONG_MS : 1 + random.below(SHORT_MS);
        const leftAlone = delayMs === LONG_MS ? 'pending' : 'due';
        possibleFates.set(id, ['absent', leftAlone]);
        await publish(channel, name, '', id, { messageId: id, headers: { 'x-delay': delayMs } });
        possibleFates.set(id, [leftAlone]);
        if (random.oneIn(2)) return;

        const newDelayMs = random.oneIn(2) ? 1 + random.below(SHORT_MS) : undefined;
        const changed = newDelayMs ? 'replaced' : 'absent';
        possibleFates.set(id, [leftAlone, changed]);
        possibleFates.set(id, [(await cancel(channel, name, id, newDelayMs)) ? changed : 'due']);
      });
    },

    async audit(client, eventually) {
      const channel = await client.confirmChannel();
      const messages = await client.drain(name);
      // They leave in due order, so this one is the last of the short ones.
      await publish(channel, name, '', 'last', { headers: { 'x-delay': SHORT_MS + 10 } });
      await eventually(() => assert(messages.map(idOf).includes('last'), 'a delayed message does not arrive'));
      const arrived = messages.map(idOf);
      const check = async ([id, possible]: [string, Fate[]]) => {
        const fates: Fate[] = (await cancel(channel, name, id)) ? ['pending'] : [];
        for (const each of arrived)
          if (each === id || each === `${id}/new`) fates.push(each === id ? 'due' : 'replaced');
        assert(fates.length <= 1, `${id} is ${fates.join(' and ')}`);
        assert(possible.includes(fates[0] ?? 'absent'), `${id} is ${fates[0] ?? 'lost'}, not ${possible.join(' or ')}`);
      };
      // A channel cancels one message at a time, but need not wait for the confirm in between.
      await Promise.all([...possibleFates].map(check));
      return possibleFates.size;
    },
  };
}
