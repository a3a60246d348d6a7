import { describe, expect } from 'vitest';
import { confirmed, numbered } from '../support/messages.ts';
import { eventually, noChromium, type Tab, test } from './support.ts';

const nodesOnMap = async (tab: Tab, filter = '') =>
  (await tab.page.locator(`.node${filter} .name`).allTextContents()).sort();

describe.skipIf(noChromium)('topology in the console (needs Chromium)', () => {
  test('a queue is created, bound, purged and deleted, and each confirmation names the loss', async ({
    tab,
    channel,
  }) => {
    await tab.open('exchanges');
    await tab.press('New exchange');
    await tab.fill({ Name: 'orders' });
    await tab.choose('Type', 'topic');
    await tab.submit('Create exchange');

    await tab.open('queues');
    await tab.sees('No queues yet');
    await tab.press('New queue');
    await tab.press('Max length');
    await tab.fill({ Name: 'billing', 'Value of x-max-length': 'ten' });
    await tab.press('Create queue');
    await tab.sees('The value of x-max-length must be a number');
    await tab.fill({ 'Value of x-max-length': '-1' });
    await tab.press('Create queue');
    await tab.sees(/invalid arg 'x-max-length'.*: -1 is negative/);
    await tab.fill({ 'Value of x-max-length': '10' });
    await tab.submit('Create queue');
    await channel.assertQueue('billing', { maxLength: 10 });

    await tab.follow('billing');
    await tab.follow('Bindings');
    await tab.press('Add binding');
    await tab.fill({ 'From exchange': 'orders', 'Routing key': 'order.#' });
    await tab.submit('Bind');
    for (const body of numbered(3)) await confirmed(channel, 'orders', 'order.paid', body);
    await tab.afterRefresh(() => tab.page.getByRole('definition').first().innerText()).toMatch(/^3\n/);

    await tab.press('Unbind');
    await tab.submit('Unbind');
    expect(await tab.api('GET', 'exchanges/~/orders/bindings/source')).toEqual([]);

    await tab.press('Delete');
    await tab.sees('its bindings and 3 messages will be lost');
    await tab.submit('Keep it');
    await tab.press('Purge');
    await tab.sees('3 messages will be lost');
    await tab.submit('Purge queue');
    expect((await channel.checkQueue('billing')).messageCount).toBe(0);

    await tab.press('Delete');
    await tab.submit('Delete queue');
    await tab.sees('No queues yet');
  });

  test('a policy shows its matches before it is saved, and a queue the source of each setting', async ({
    tab,
    channel,
  }) => {
    await channel.assertQueue('orders.new', { maxLength: 5 });
    await channel.assertQueue('mail');
    await tab.open('policies');
    await tab.press('New policy');
    await tab.press('Message TTL');
    await tab.fill({ Name: 'short', Pattern: '^orders\\.', 'Value of message-ttl': '60000' });
    await eventually(() => tab.card('Matches').innerText()).toMatch(
      /^1 match\s+orders\.new\s+gains message-ttl 60,000 ms$/,
    );
    expect(await tab.api('GET', 'policies/~')).toEqual([]);
    await tab.submit('Save policy');

    await tab.open('queues/~/orders.new');
    await tab.sees('policy short', tab.row('message-ttl'));
    await tab.sees('argument', tab.row('max-length'));
    await tab.page.getByText('TTL', { exact: true }).hover();
    expect(await tab.page.getByRole('tooltip').innerText()).toBe('Messages expire after 1 min. Set by a policy.');
  });

  test('the map lights the path of a routing key and marks a missing exchange', async ({ tab, channel }) => {
    await channel.assertExchange('orders', 'topic', { alternateExchange: 'spare' });
    await channel.assertExchange('spare', 'fanout');
    await channel.assertQueue('billing', { deadLetterExchange: 'nowhere' });
    await channel.assertQueue('unrouted');
    await channel.bindQueue('billing', 'orders', 'order.*');
    await channel.bindQueue('unrouted', 'spare', '');
    await tab.open('map');
    await eventually(() => nodesOnMap(tab, '.missing')).toEqual(['nowhere']);

    await tab.fill({ 'Routing key': 'order.paid' });
    await eventually(() => nodesOnMap(tab, '[data-lit=true]')).toEqual(['billing', 'orders']);
    await tab.fill({ 'Routing key': 'refund' });
    await eventually(() => nodesOnMap(tab, '[data-lit=true]')).toEqual(['orders', 'spare', 'unrouted']);
    expect(await tab.page.locator('.arrow[data-lit=true]').count()).toBe(2);
  });

  test('a large vhost is searched and paged, and its map shows one neighbourhood', async ({ tab, channel }) => {
    const names = numbered(200).map((number) => `q${number.padStart(3, '0')}`);
    await tab.api('POST', 'definitions/~', { queues: names.map((name) => ({ name, durable: true })) });
    await channel.bindQueue('q007', 'amq.direct', 'seven');
    await confirmed(channel, '', 'q123');
    const listed = () => tab.page.locator('tbody a').allInnerTexts();

    await tab.open('queues');
    await tab.press('Next page');
    await eventually(listed).toEqual(names.slice(50, 100));
    await tab.fill({ 'Search queues': 'q12' });
    await tab.press('Ready');
    await tab.page.reload();
    await eventually(listed).toHaveLength(10);
    expect((await listed())[0]).toBe('q123');

    await tab.open('queues', { page: '99' });
    await eventually(listed).toEqual(names.slice(0, 50));

    await tab.open('map');
    await tab.sees('too large to draw whole');
    await eventually(() => nodesOnMap(tab)).toEqual(['amq.direct', 'q007']);
    await tab.press('Find');
    await tab.fill({ Name: 'q199' });
    await tab.submit('Show');
    await eventually(() => nodesOnMap(tab)).toEqual(['q199']);
  });

  test('the map draws the many queues of one exchange as a grid, and lights a path into it', async ({ tab }) => {
    const names = numbered(140).map((number) => `worker-${number}`);
    await tab.api('POST', 'definitions/~', {
      exchanges: [{ name: 'jobs' }],
      queues: names.map((name) => ({ name, arguments: { 'x-dead-letter-exchange': '' } })),
      bindings: names.map((name) => ({
        source: 'jobs',
        destination: name,
        destination_type: 'queue',
        routing_key: name,
      })),
    });
    await tab.open('map');
    await eventually(() => nodesOnMap(tab, '.queue')).toEqual(names.toSorted());
    const boxes = await tab.page
      .locator('.node .outline')
      .evaluateAll((all) => all.map((box) => box.getBoundingClientRect().toJSON()));
    const overlapping = boxes.filter((a) =>
      boxes.some((b) => a !== b && a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom),
    );
    expect(overlapping).toEqual([]);
    const drawing = await tab.page.getByLabel('Topology').boundingBox();
    expect(drawing?.height).toBeLessThan((drawing?.width ?? 0) * 2);

    await tab.fill({ 'Routing key': 'worker-77' });
    await eventually(() => nodesOnMap(tab, '[data-lit=true]')).toEqual(['jobs', 'worker-77']);
    expect(await tab.page.locator('.arrow[data-lit=true] text').allTextContents()).toEqual([
      'worker-77',
      '140 bindings',
    ]);

    await tab.follow('exchange (default), direct');
    await tab.sees('Around the exchange');
    await eventually(() => nodesOnMap(tab, '.exchange')).toEqual(['(default)', 'jobs']);
  });

  test('exported definitions import again, and what is skipped is named', async ({ tab, channel }) => {
    await channel.assertQueue('billing');
    await tab.open('definitions');
    const definitions = JSON.parse((await tab.download('Download')).bytes.toString());
    await channel.deleteQueue('billing');

    definitions.queues.push({ name: 'amq.log', durable: true });
    const buffer = Buffer.from(`\uFEFF${JSON.stringify(definitions)}`);
    await tab.page.getByLabel('File').setInputFiles({ name: 'saved.json', mimeType: 'application/json', buffer });
    await tab.press('Import');

    await tab.sees('queues 1 written');
    await tab.sees('queue amq.log:');
    expect(await tab.api('GET', 'queues/~?columns=name')).toEqual([{ name: 'billing' }]);

    await tab.choose('Import into', tab.vhost);
    await tab.page.getByLabel('File').setInputFiles({
      name: 'again.json',
      mimeType: 'application/json',
      buffer: Buffer.from('{"queues": [{"name": "billing", "durable": false}]}'),
    });
    await tab.press('Import');
    await tab.sees('The file changed nothing');
    await tab.sees("it differs in 'durable'");
  });
});
