import type { Channel, Message } from 'amqplib';
import { describe, expect } from 'vitest';
import { publish, text } from '../support/messages.ts';
import { channelError } from '../support/refusals.ts';
import { type Target, leveretTest as test } from '../support/target.ts';
import { after, delayedExchange } from './delayed-exchange.ts';

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;

function schedule(channel: Channel, exchange: string, cron: string, body = 'job', headers = {}): void {
  publish(channel, exchange, 'key', body, { messageId: 'job', headers: { 'x-cron': cron, ...headers } });
}

const timeOf = (message: Message): number => message.properties.headers?.['x-scheduled-for'];
const firings = async (broker: Target, queue: string) => (await broker.drainMessages(queue)).map(timeOf);

/** Moves the clock to a full hour, and returns it. */
async function toFullHour(broker: Target): Promise<number> {
  await broker.advance(HOUR - (broker.now() % HOUR));
  return broker.now();
}

test('it is routed at each time, and a copy carries that time in place of the schedule', async ({
  broker,
  channel,
}) => {
  const { exchange, queue } = await delayedExchange(broker);
  const startMs = await toFullHour(broker);
  schedule(channel, exchange, '*/20 * * * * *', 'job', { kind: 'sales' });
  for (const waitsMs of [20_000, 40_000]) {
    await broker.approach(20_000);
    expect(await broker.count(queue)).toBe(0);
    await broker.cross();
    const copies = await broker.drainMessages(queue);
    expect(copies.map(({ properties }) => [properties.messageId, properties.headers])).toEqual([
      ['job', { kind: 'sales', 'x-scheduled-for': startMs + waitsMs }],
    ]);
  }
});

test('publishing it again replaces it, and a cancellation ends it', async ({ broker, channel }) => {
  const { exchange, queue } = await delayedExchange(broker);
  await toFullHour(broker);
  const instances = [channel, await broker.channel(await broker.connect())];
  for (const body of ['first', 'second']) {
    for (const instance of instances) schedule(instance, exchange, '* * * * *', body);
    await broker.advance(MINUTE);
  }
  schedule(channel, exchange, '*/5 * * * *', 'third');
  await broker.advance(3 * MINUTE);
  publish(channel, exchange, '', '', { headers: { 'x-delay-cancel': 'job' } });
  await broker.advance(HOUR);
  expect(await broker.drain(queue)).toEqual(['first', 'second', 'third']);
});

test.for([10, 100_000])(
  'with %i bytes, the times missed in a downtime give one firing',
  async (bytes, { broker, channel }) => {
    const { exchange, queue } = await delayedExchange(broker);
    const startMs = await toFullHour(broker);
    const body = 'x'.repeat(bytes);
    schedule(channel, exchange, '0 * * * *', body);
    schedule(await broker.restart({ downtimeMs: 5.5 * HOUR }), exchange, '0 * * * *', body);
    await broker.restart();
    await broker.advance(HOUR / 2);
    const copies = await broker.drainMessages(queue);
    expect(copies.map(timeOf)).toEqual([startMs + HOUR, startMs + 6 * HOUR]);
    expect(copies.map(text)).toEqual([body, body]);
  },
);

test('a daily job is neither skipped nor doubled by daylight saving time', async ({ broker, channel }) => {
  const { exchange, queue } = await delayedExchange(broker);
  const timesFrom = async (start: string) => {
    await broker.advance(Date.parse(start) - broker.now());
    for (let hours = 0; hours < 36; hours++) {
      // Around the change, an instance of the application starts every hour.
      if (hours === 0 || hours > 21)
        schedule(channel, exchange, '30 2 * * *', '', { 'x-cron-timezone': 'Europe/Berlin' });
      await broker.advance(hours < 30 ? HOUR : 5 * HOUR);
    }
    publish(channel, exchange, '', '', { headers: { 'x-delay-cancel': 'job' } });
    return (await firings(broker, queue)).map((atMs) => new Date(atMs).toISOString().slice(5, 16));
  };
  expect(await timesFrom('2100-03-27T00:10Z')).toEqual(['03-27T01:30', '03-28T01:00', '03-29T00:30']);
  expect(await timesFrom('2100-10-30T00:10Z')).toEqual(['10-30T00:30', '10-31T00:30', '11-01T01:30']);
});

test('through a binding, x-cron starts no schedule', async ({ broker, channel }) => {
  const { exchange, queue } = await delayedExchange(broker);
  const front = await broker.exchange('fanout');
  await channel.bindExchange(exchange, front, '');
  schedule(channel, front, '* * * * *');
  await broker.advance(HOUR);
  expect(await firings(broker, queue)).toEqual([undefined]);
});

describe('x-delay-replace', () => {
  const replacing = (delayMs: number, value: unknown = true) =>
    after(delayMs, { messageId: 'timer', headers: { 'x-delay-replace': value } });

  test('schedules whether or not one is pending, and takes its place', async ({ broker, channel }) => {
    const { exchange, queue } = await delayedExchange(broker);
    publish(channel, exchange, 'key', 'first', replacing(1000));
    await broker.advance(999);
    publish(channel, exchange, 'key', 'second', replacing(1000, 'true'));
    publish(channel, exchange, 'key', 'beside', replacing(1000, false));
    await broker.approach(1000);
    expect(await broker.count(queue)).toBe(0);
    await broker.cross();
    const messages = await broker.drainMessages(queue);
    expect(messages.map(text)).toEqual(['second', 'beside']);
    expect(messages[0]?.properties.headers).toEqual({ 'x-delay': -1000 });
  });

  test('without a delay it is routed at once, in place of the pending one', async ({ broker, channel }) => {
    const { exchange, queue } = await delayedExchange(broker);
    publish(channel, exchange, 'key', 'later', replacing(1000));
    publish(channel, exchange, 'key', 'now', replacing(0));
    await broker.advance(1000);
    expect(await broker.drain(queue)).toEqual(['now']);
  });
});

test.for([
  [{ 'x-cron': '* * * *' }, 'x-cron: it must be five fields'],
  [{ 'x-cron': '* * * * * * 2100' }, 'x-cron: it must be five fields'],
  [{ 'x-cron': 5 }, 'x-cron: it must be five fields'],
  [{ 'x-cron': '61 * * * *' }, 'x-cron: Invalid value for minute: 61'],
  [{ 'x-cron': '0 0 30 2 *' }, "x-cron: '0 0 30 2 *' names no time"],
  [{ 'x-cron': '* * * * *', 'x-cron-timezone': 'Mars/Olympus' }, 'x-cron-timezone: it must name a time zone'],
  [{ 'x-cron': '* * * * *', 'x-delay': 5 }, 'x-cron: it cannot be combined with x-delay'],
  [{ 'x-delay-replace': 1 }, 'x-delay-replace: it must be true or false'],
  [{ 'x-cron': '* * * * *' }, 'x-cron: the message needs a message-id'],
  [{ 'x-delay-replace': true }, 'x-delay-replace: the message needs a message-id'],
] as const)('%j is refused: %s', async ([headers, cause], { broker }) => {
  const { exchange } = await delayedExchange(broker);
  const messageId = cause.includes('message-id') ? undefined : 'job';
  expect(await broker.refusal((channel) => publish(channel, exchange, 'key', '', { messageId, headers }))).toEqual(
    channelError(406, 'basic.publish', `invalid ${cause}…`),
  );
});
