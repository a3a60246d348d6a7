import { describe, expect } from 'vitest';
import { eventually, noChromium, test } from './support.ts';

describe.skipIf(noChromium)('links in the console (needs Chromium)', () => {
  test('a shovel is made, shows why it is stuck, and is restarted and deleted', async ({ tab, channel }) => {
    await channel.assertQueue('orders');
    channel.sendToQueue('orders', Buffer.from('one'));
    await tab.open('links');
    await tab.press('New shovel');
    await tab.choose('Destination type', 'exchange');
    await tab.fill({ Name: 'mover', 'Source queue': 'orders', 'Destination exchange': 'amq.fanout' });
    await tab.submit('Create shovel');
    await tab.afterRefresh(() => tab.row('mover').innerText()).toMatch(/blocked.*has no route/s);

    await channel.assertQueue('archive');
    await channel.bindQueue('archive', 'amq.fanout', '');
    await tab.press('Restart mover');
    await eventually(async () => (await channel.checkQueue('archive')).messageCount).toBe(1);
    await tab.press('Delete mover');
    await tab.sees('What it has not moved stays in orders.');
    await tab.submit('Delete shovel');
    await tab.sees('No shovels');
  });

  test('an upstream is made without showing its password, and its links end with it', async ({ tab, broker }) => {
    // A broker without a name gives itself one at its first link, which then waits 5 seconds to reconnect.
    await tab.api('PUT', 'cluster-name', { name: 'north' });
    await tab.api('PUT', 'policies/~/fed', { pattern: '^amq.topic$', definition: { 'federation-upstream': 'hub' } });
    await tab.open('links');
    await tab.press('New upstream');
    await tab.fill({ Name: 'hub', URI: broker.url });
    await tab.submit('Create upstream');
    await tab.afterRefresh(() => tab.card('Federation links').innerText()).toMatch(/amq\.topic.*running/s);
    expect(await tab.page.getByRole('main').innerText()).not.toContain('guest:guest');
    await tab.open('queues', { vhost: '/' });
    await tab.sees('federation: amq.topic -> north');
    expect(await tab.page.getByText('Args?').count()).toBe(0);
    await tab.open('links');
    await tab.press('Delete hub');
    await tab.sees('This ends 1 link.');
    await tab.submit('Delete upstream');
    await tab.afterRefresh(() => tab.page.getByText('No federation links').count()).toBe(1);
  });
});
