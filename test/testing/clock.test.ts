import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'amqplib';
import { expect, onTestFinished, test, vi } from 'vitest';
import { startTestBroker, type TestBrokerOptions } from '../../src/testing/index.ts';

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
/** So that a busy machine cannot make a handler miss the wait. */
const PATIENT = { settleTimeoutMs: 20_000 };

async function brokerWithQueue(options: TestBrokerOptions, args = {}) {
  const broker = await startTestBroker(options);
  onTestFinished(() => broker.close());
  const channel = await (await connect(broker.url)).on('error', () => undefined).createChannel();
  await channel.assertQueue('jobs', { arguments: args });
  return { broker, channel };
}

test('an advance waits for a handler that awaits, so every retry is made at its time', async () => {
  const { broker, channel } = await brokerWithQueue(PATIENT, { 'x-delayed-retry-min': 1000, 'x-delivery-limit': 3 });
  const startMs = broker.clock.now();
  const attemptsAtMs: number[] = [];
  await channel.consume('jobs', async (message) => {
    await sleep(5);
    attemptsAtMs.push(broker.clock.now() - startMs);
    if (message) channel.nack(message);
  });
  channel.sendToQueue('jobs', Buffer.from('job'));
  await broker.clock.advance(2 * HOUR);
  expect(attemptsAtMs).toEqual([0, 1000, 3000, 6000]);
  expect((await channel.checkQueue('jobs')).consumerCount).toBe(1);
});

test('idle() resolves when a chain of handlers has ended, and moves no clock', async () => {
  const { broker, channel } = await brokerWithQueue({ ...PATIENT, now: 5000 });
  const handled: number[] = [];
  await channel.consume('jobs', async (message) => {
    await sleep(5);
    handled.push(Number(message?.content));
    if (handled.length < 3) channel.sendToQueue('jobs', Buffer.from(String(handled.length)));
    if (message) channel.ack(message);
  });
  channel.sendToQueue('jobs', Buffer.from('0'));
  await broker.idle();
  expect([handled, broker.clock.now()]).toEqual([[0, 1, 2], 5000]);
});

test('a schedule follows the clock from `now`, and a consumer that never acks is given up on', async () => {
  const { broker, channel } = await brokerWithQueue({ now: new Date('2030-01-01T00:00:30Z'), settleTimeoutMs: 300 });
  await channel.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'fanout' } });
  await channel.bindQueue('jobs', 'later', '');
  const times: number[] = [];
  await channel.consume('jobs', (message) => times.push(message?.properties.headers?.['x-scheduled-for']));
  channel.publish('later', '', Buffer.alloc(0), { messageId: 'job', headers: { 'x-cron': '*/5 * * * * *' } });
  // With a wait at each of the 240 firings, this would outlast the test.
  await broker.clock.advance(20 * MINUTE);
  expect([times.length, times[0]]).toEqual([240, Date.parse('2030-01-01T00:00:35Z')]);
});

test('a timeout says what waits for the clock or is held back', async () => {
  const { broker, channel } = await brokerWithQueue({}, { 'x-delayed-retry-min': 1000, 'x-rate-limit': 1 });
  await channel.consume('jobs', (message) => message && channel.nack(message));
  for (const body of ['first', 'second']) channel.sendToQueue('jobs', Buffer.from(body));
  const failure = await broker.waitForMessage('done', { timeoutMs: 1 }).catch((error) => error.message);
  expect(failure).toContain("Waiting for a retry until the clock is advanced:\n  1 in queue 'jobs'");
  expect(failure).toContain("Held back:\n  1 in queue 'jobs', which is rate-limited");
});

test('the logger gets the log, and a bad `now` is refused', async () => {
  const logger = { debug: vi.fn(), info: vi.fn(), warn: vi.fn(), error: vi.fn() };
  const { channel } = await brokerWithQueue({ logger });
  await channel.deleteQueue('jobs');
  expect(logger.info).toHaveBeenCalledWith(expect.objectContaining({ queue: 'jobs' }), 'Queue deleted');
  for (const now of ['2030-01-01', new Date(Number.NaN), -1, 1e18]) {
    await expect(startTestBroker({ now })).rejects.toThrow('now must be');
  }
});
