import assert from 'node:assert/strict';
import { type Activity, repeat } from '../activity.ts';
import { publish } from '../client.ts';

/** A schedule for every second is published over and over. It exists once, and no time fires twice. */
export function recurring(name: string): Activity {
  let confirmedCount = 0;
  return {
    queues: { [name]: {} },
    exchanges: { [name]: ['x-delayed-message', { arguments: { 'x-delayed-type': 'fanout' } }] },

    async run(client) {
      const channel = await client.confirmChannel();
      await repeat(2, async () => {
        await publish(channel, name, '', name, { messageId: 'job', headers: { 'x-cron': '* * * * * *' } });
        confirmedCount++;
      });
    },

    async audit(client) {
      const channel = await client.confirmChannel();
      let wasPending = true;
      channel.on('return', () => {
        wasPending = false;
      });
      await publish(channel, name, '', name, { mandatory: true, headers: { 'x-delay-cancel': 'job' } });
      assert(wasPending || confirmedCount === 0, 'the schedule is lost');
      const times = (await client.drain(name)).map(({ properties }) => properties.headers?.['x-scheduled-for']);
      assert.deepEqual(times, [...new Set(times)].sort(), 'a time has fired twice, or out of order');
      return confirmedCount;
    },
  };
}
