import { setTimeout } from 'node:timers/promises';
import { Publisher, Receiver } from '../clients.ts';
import { Ledger } from '../ledger.ts';
import { CLOCK_ERROR_MS, type Flow } from '../traffic.ts';

/** At this rate and with these delays, enough messages are pending for the archive to take some. */
const PER_SECOND = 55;
const LONGEST_DELAY_MS = 300_000;

/** No message comes early, and none comes whose cancellation was confirmed before it was due. */
export const delays: Flow = async (traffic) => {
  const ledger = new Ledger(traffic, 'delays', { bodyBytes: 600 });
  await traffic.declare(async (channel) => {
    await channel.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'direct' } });
    await channel.assertQueue('due');
    await channel.bindQueue('due', 'later', 'due');
  });

  const cancelled = new Set<string>();
  await new Receiver(traffic, ledger).follow('due', ({ id, message, ack }) => {
    const earlyMs = message.properties.headers?.dueMs - Date.now();
    ledger.check(earlyMs <= CLOCK_ERROR_MS, `${id} came ${earlyMs} ms early`);
    ledger.check(!cancelled.has(id), `${id} came although it was cancelled`);
    ack();
  });

  const publisher = await Publisher.start(traffic);
  traffic.atRate(PER_SECOND, async () => {
    const message = ledger.next('timer');
    const delayMs = 1 + traffic.random.below(Math.min(LONGEST_DELAY_MS, traffic.remainingMs));
    const dueMs = Date.now() + delayMs;
    await publisher.publish('later', 'due', message, { 'x-delay': delayMs, dueMs });
    if (!traffic.random.oneIn(20)) return;
    await setTimeout(1000 * traffic.random.below(delayMs / 1000));
    await publisher.publish('later', '', { id: 'cancel', body: Buffer.alloc(0) }, { 'x-delay-cancel': message.id });
    if (Date.now() < dueMs - CLOCK_ERROR_MS) cancelled.add(message.id);
    ledger.finish(message.id);
  });
};
