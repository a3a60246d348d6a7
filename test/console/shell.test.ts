import type { Request } from 'playwright-core';
import { describe, expect } from 'vitest';
import { confirmed } from '../support/messages.ts';
import { noChromium, test } from './support.ts';

describe.skipIf(noChromium)('the console as a whole (needs Chromium)', () => {
  test('the first load is under 150 kB, and leaves the graph library for later', async ({ visitor }) => {
    const requests: Request[] = [];
    visitor.page.on('request', (request) => requests.push(request));
    await visitor.open('overview');
    await visitor.logIn();
    await visitor.sees('No alarms');
    await visitor.page.evaluate(() => Promise.all([...document.fonts].map((font) => font.load())));
    const sizes = await Promise.all(requests.map((request) => request.sizes()));
    const totalBytes = sizes.reduce((sum, size) => sum + size.responseHeadersSize + size.responseBodySize, 0);

    expect(requests.filter((request) => request.resourceType() === 'script')).toHaveLength(1);
    expect(totalBytes).toBeGreaterThan(50_000);
    expect(totalBytes).toBeLessThan(150_000);
  });

  test('a refresh disturbs neither typing nor selected text', async ({ tab, channel }) => {
    await channel.assertQueue('inbox');
    await tab.open('queues/~/inbox', { tab: 'publish' });
    await tab.fill({ Body: 'half a sen' });
    await confirmed(channel, '', 'inbox');
    await tab.afterRefresh(() => tab.page.getByRole('definition').first().innerText()).toMatch(/^1\n/);
    await tab.page.keyboard.type('tence');
    expect(await tab.page.getByLabel('Body').inputValue()).toBe('half a sentence');

    await tab.open('queues');
    await tab.row('inbox').getByRole('link').selectText();
    await confirmed(channel, '', 'inbox');
    await tab.afterRefresh(() => tab.page.locator('[data-label=Ready]').innerText()).toBe('2');
    expect(await tab.page.evaluate(() => String(getSelection()))).toBe('inbox');
  });

  test('a queue can be created with the keyboard alone', async ({ tab }) => {
    await tab.open('queues');
    await tab.sees('No queues yet');
    for (const key of ['Tab', 'Enter', 'Tab', 'Enter']) await tab.page.keyboard.press(key);
    await tab.page.getByRole('dialog').waitFor();
    await tab.page.keyboard.type('typed\n');

    await tab.row('typed').waitFor();
    expect(await tab.page.locator(':focus').innerText()).toBe('New queue');
  });

  test('every view fits a phone and labels its controls', async ({ tab, channel }) => {
    await channel.assertQueue('a-queue-with-a-long-name-'.repeat(6));
    await tab.page.setViewportSize({ width: 360, height: 740 });
    await tab.open('overview');
    await tab.press('Menu');
    const views = await tab.page.getByRole('navigation', { name: 'Main' }).getByRole('link').allInnerTexts();
    expect(views).toEqual(expect.arrayContaining(['Overview', 'Definitions']));

    for (const view of views) {
      await tab.open(view.toLowerCase());
      await tab.page.getByRole('heading', { name: view, level: 1 }).waitFor();
      await tab.page.locator('.card :is(td, .empty, .facts, form, .node)').first().waitFor();
      expect(await tab.page.evaluate(() => document.documentElement.scrollWidth), view).toBe(360);
      const tree = await tab.page.locator('body').ariaSnapshot();
      expect(tree, view).not.toMatch(/- (button|link|textbox|searchbox|combobox|checkbox)(?! ")/);
    }
  });

  test('a long name and many badges leave every column of the queue list in sight', async ({ tab, channel }) => {
    const features = { messageTtl: 1000, maxLength: 10, maxPriority: 5, expires: 600_000, deadLetterExchange: 'dead' };
    await channel.assertQueue('orders.fulfilment.warehouse.rotterdam.retries', features);
    await tab.open('queues', { vhost: '' });
    await tab.row('rotterdam').waitFor();

    expect(await tab.page.locator('.table').evaluate((table) => table.scrollWidth - table.clientWidth)).toBe(0);
  });

  test('the chosen theme outlasts a reload', async ({ tab }) => {
    const background = () => tab.page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    await tab.open('queues');
    const light = await background();
    await tab.press('Dark theme');
    await tab.page.reload();
    await tab.page.getByRole('button', { name: 'Light theme' }).waitFor();
    expect(await background()).not.toBe(light);
  });

  test('a broker that stops answering is shown as lost until it answers again', async ({ tab, broker }) => {
    const lost = () => tab.page.getByText('The broker is not answering.').count();
    await tab.open('queues');
    await tab.sees('No queues yet');

    broker.signal('SIGSTOP');
    try {
      await tab.afterRefresh(lost).toBe(1);
    } finally {
      broker.signal('SIGCONT');
    }
    await tab.afterRefresh(lost).toBe(0);
  });
});
