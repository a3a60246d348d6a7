import { describe, expect } from 'vitest';
import { numbered } from '../support/messages.ts';
import { eventually, FULL_ACCESS, noChromium, test } from './support.ts';

describe.skipIf(noChromium)('finding the way in the console (needs Chromium)', () => {
  test('a user who loses their last tag is told so at the login form', async ({ visitor: tab }) => {
    await tab.addUser('leaver', 'management');
    await tab.startSession('leaver');
    await tab.open('overview');
    await tab.sees('No alarms');
    await tab.api('PUT', 'users/leaver', { tags: '' });
    await tab.afterRefresh(() => tab.page.getByText('no longer has a tag').count()).toBe(1);
    await tab.logIn();
    await tab.sees('No alarms');
  });

  test('a list jumps to any page, and is as it was left after a deletion', async ({ tab }) => {
    const names = numbered(151).map((number) => `q${number.padStart(3, '0')}`);
    await tab.api('POST', 'definitions/~', { queues: [...names, 'other'].map((name) => ({ name })) });
    const first = () => tab.page.locator('tbody a').first().innerText();
    await tab.open('queues', { q: 'q', sort: 'name', order: 'down' });
    await tab.fill({ 'Go to page': '2' });
    await tab.page.keyboard.press('Enter');
    await eventually(first).toBe('q100');
    await tab.press('First page');
    await eventually(first).toBe('q150');
    await tab.press('Last page');

    await tab.follow('q000');
    await tab.press('Delete');
    await tab.submit('Delete queue');
    await eventually(first).toBe('q050');
    expect(await tab.page.getByLabel('Search queues').inputValue()).toBe('q');
  });

  test('the vhost picker follows changes, and offers a monitor only what they can open', async ({ visitor: tab }) => {
    const offered = () => tab.page.getByLabel('Vhost shown').locator('option').allInnerTexts();
    await tab.addUser('watcher', 'monitoring', FULL_ACCESS);
    await tab.startSession('watcher');
    await tab.open('queues');
    await eventually(offered).toEqual(['All vhosts', tab.vhost]);
    await tab.api('PUT', 'vhosts/added');
    await tab.api('PUT', 'permissions/added/watcher', FULL_ACCESS);
    await tab.afterRefresh(offered).toEqual(['All vhosts', 'added', tab.vhost]);
  });

  test('a connection is found by its name and closed with a reason', async ({ tab, connection }) => {
    await tab.open('connections');
    await tab.fill({ 'Search by name or address': 'nobody' });
    await tab.sees('Nothing matches');
    await tab.fill({ 'Search by name or address': 'checko' });
    await tab.row('checkout').getByRole('link').click();
    await tab.sees('running');
    const address = tab.page.url();

    const closed = new Promise<Error>((resolve) => connection.once('close', resolve));
    await tab.press('Close');
    await tab.fill({ Reason: 'Rollout – 50% done' });
    await tab.submit('Close connection');
    expect((await closed).message).toContain('Rollout – 50% done');
    await tab.page.goto(address);
    await tab.afterRefresh(() => tab.page.locator('.page-heading .status').innerText()).toBe('closed');
  });

  test('the map of a large vhost traces from any exchange, shows the reached queue and keeps the key', async ({
    tab,
  }) => {
    const names = numbered(400).map((number) => `q${number}`);
    const binding = (source: string, name: string) => ({
      source,
      destination: name,
      destination_type: 'queue',
      routing_key: name,
    });
    await tab.api('POST', 'definitions/~', {
      exchanges: [{ name: 'jobs' }, { name: 'aside', type: 'headers' }],
      queues: names.map((name) => ({ name })),
      bindings: names.map((name) => binding('jobs', name)),
    });
    await tab.open('map');
    await tab.sees('too large to draw whole');
    await tab.fill({ 'Routing key': 'q399' });
    const reached = tab.page.locator('.node.queue[data-lit=true]');
    await eventually(async () => {
      const [box, frame] = [await reached.boundingBox(), await tab.page.locator('.map').boundingBox()];
      return box && frame && box.y >= frame.y && box.y + box.height <= frame.y + frame.height;
    }).toBe(true);
    const missedKey = tab.page.locator('.arrow[data-lit=false] text').first();
    expect(await missedKey.evaluate((text) => getComputedStyle(text.closest('.arrow') as Element).opacity)).toBe('1');

    await reached.click();
    await tab.sees('Around the queue');
    expect(await tab.page.getByLabel('Routing key').inputValue()).toBe('q399');

    await tab.choose('Publish to', 'aside');
    await tab.sees('It would reach no queue');
    await tab.fill({ 'Headers, as JSON': '{format: pdf}' });
    await tab.sees('The headers are not valid JSON');
    await eventually(() => tab.page.locator('[data-lit]').count()).toBe(0);
  });
});
