import { describe, expect } from 'vitest';
import { send, take } from '../support/messages.ts';
import { noChromium, test } from './support.ts';

describe.skipIf(noChromium)('deliveries in the console (needs Chromium)', () => {
  test('a queue is paused and resumed, and shows what its groups wait for', async ({ tab, channel }) => {
    await channel.assertQueue('orders', { arguments: { 'x-group-by': 'header:customer' } });
    for (const customer of ['hazel', 'hazel', 'fiver']) send(channel, 'orders', 'order', { headers: { customer } });
    await take(channel, 'orders');

    await tab.open('queues/~/orders', { tab: 'groups' });
    await tab.sees('An ack', tab.row('hazel'));
    await tab.press('Pause');
    await tab.submit('Pause queue');
    await tab.sees('The queue: paused', tab.row('fiver'));
    expect(await channel.get('orders')).toBe(false);
    await tab.press('Resume');
    await tab.submit('Resume queue');
    await tab.sees('A free consumer', tab.row('fiver'));
  });

  test('a recurring message is made, run and removed', async ({ tab, channel }) => {
    await channel.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'fanout' } });
    await channel.assertQueue('reports');
    await channel.bindQueue('reports', 'later', '');

    await tab.open('delayed');
    await tab.press('New recurring message');
    await tab.fill({ 'Message id': 'yearly', 'Cron expression': '0 0 1 1 *', Body: 'report' });
    await tab.submit('Schedule message');
    await tab.sees('0 0 1 1 * (UTC)', tab.row('yearly'));
    await tab.press('Run now');
    await tab.submit('Run now');
    await tab.sees('Delivered 1 message.');
    expect(String((await take(channel, 'reports')).content)).toBe('report');
    await tab.press('Cancel');
    await tab.submit('Cancel message');
    await tab.sees('Nothing is pending');
  });
});
