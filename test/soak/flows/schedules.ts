import { CLOCK_ERROR_MS, type Flow, whileOpen } from '../traffic.ts';

const PERIOD_MS = 2000;

/** A schedule fires once for each time. It may skip only the times that passed before a late firing. */
export const schedules: Flow = async (traffic) => {
  await traffic.declare(async (channel) => {
    await channel.assertExchange('schedules', 'x-delayed-message', { arguments: { 'x-delayed-type': 'fanout' } });
    await channel.assertQueue('ticks');
    await channel.bindQueue('ticks', 'schedules', '');
    const headers = { 'x-cron': `*/${PERIOD_MS / 1000} * * * * *` };
    channel.publish('schedules', '', Buffer.alloc(0), { persistent: true, messageId: 'tick', headers });
    await channel.checkQueue('ticks');
  });

  const firings = new Set<number>();
  let lastArrivalMs = Number.POSITIVE_INFINITY;
  await traffic.stayConnected('/', async ({ model }) => {
    const channel = traffic.watched(await model.createChannel());
    let previousMs = 0;
    await channel.consume('ticks', (message) => {
      if (!message) return;
      const timeMs = message.properties.headers?.['x-scheduled-for'];
      traffic.check(timeMs > previousMs, `schedules: ${timeMs} fired after ${previousMs}`);
      traffic.check(
        timeMs <= lastArrivalMs + PERIOD_MS + CLOCK_ERROR_MS,
        `schedules: the time before ${timeMs} was skipped`,
      );
      firings.add(timeMs);
      [previousMs, lastArrivalMs] = [timeMs, Date.now()];
      whileOpen(() => channel.ack(message));
    });
  });

  traffic.accounts.push({
    name: 'schedules',
    summary: () => `${firings.size} firings`,
    missing: () => ([...firings].some((timeMs) => timeMs > traffic.endMs) ? [] : ['a firing after the end']),
  });
};
