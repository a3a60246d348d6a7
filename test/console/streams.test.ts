import { describe, expect } from 'vitest';
import { STREAM } from '../streams/support.ts';
import { numbered, send } from '../support/messages.ts';
import { noChromium, test } from './support.ts';

describe.skipIf(noChromium)('streams in the console (needs Chromium)', () => {
  test('a stream is read from an offset or a time and truncated, and a place is moved and deleted', async ({
    tab,
    channel,
  }) => {
    await channel.assertQueue('log', { arguments: STREAM });
    send(channel, 'log', numbered(50));
    await channel.waitForConfirms();
    await tab.api('PUT', `stream-places/~/log/group/billing`, { to: 5 });

    await tab.open('queues/~/log', { tab: 'messages' });
    await tab.sees('Offsets 0–19');
    await tab.press('Newer');
    await tab.sees('Offsets 20–39');
    await tab.fill({ Offset: '42' });
    await tab.press('Read');
    await tab.sees('Offsets 42–49');
    await tab.choose('Start at', 'time');
    await tab.fill({ 'Local time': '2001-01-01T00:00:01' });
    await tab.press('Read');
    await tab.sees('Offsets 0–19');

    await tab.press('Truncate');
    await tab.fill({ Offset: '10' });
    await tab.submit('Truncate stream');
    await tab.sees('Dropped 10 messages.');
    await tab.follow('Summary');
    await tab.sees('Overtaken', tab.row('billing'));
    await tab.press('Move billing');
    await tab.choose('Move to', 'last');
    await tab.submit('Move place');
    await tab.sees('to offset 49, with 1 message to read.');
    await tab.press('Delete billing');
    await tab.submit('Delete place');
    await tab.sees('No place is stored');
    expect((await channel.checkQueue('log')).messageCount).toBe(40);
  });
});
