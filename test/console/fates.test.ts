// What the console says has become of messages.
import { describe, expect } from 'vitest';
import { confirmed, numbered, send, take, text } from '../support/messages.ts';
import { eventually, FULL_ACCESS, noChromium, test } from './support.ts';

const DELAYED = { arguments: { 'x-delayed-type': 'direct' } };

describe.skipIf(noChromium)('the fate of messages in the console (needs Chromium)', () => {
  test('the tail shows what happens to the messages of one queue', async ({ tab, channel }) => {
    for (const queue of ['work', 'other']) await channel.assertQueue(queue);
    await tab.open('tail');
    await tab.fill({ Queue: 'work' });
    await tab.press('Follow');
    await tab.page.getByText('Waiting for events').waitFor();
    for (const queue of ['other', 'work']) await confirmed(channel, '', queue, 'x', { messageId: `<b>${queue}` });
    channel.ack(await take(channel, 'work'));
    await eventually(() => tab.page.locator('tbody .badge').allInnerTexts()).toEqual([
      'acked',
      'delivered',
      'enqueued',
      'routed',
      'published',
    ]);
    expect(await tab.page.locator('tbody tr').first().innerText()).toContain('<b>work');
  });

  test('a search finds an unacked message, which can be removed', async ({ tab, channel }) => {
    await channel.assertQueue('work');
    for (const body of ['poison', 'healthy']) await confirmed(channel, '', 'work', body);
    await take(channel, 'work');
    await tab.open('queues/~/work', { tab: 'messages', find: 'poison' });
    await tab.page.getByText('Searched 2 of 2 messages: 1 found.').waitFor();
    await tab.page.getByLabel('Select this page').check();
    await tab.press('Remove…');
    await tab.page.getByText('1 message will be lost.').waitFor();
    await tab.press('Remove');
    await tab.page.getByText('Searched 1 of 1 message: 0 found.').waitFor();
    expect(text(await take(channel, 'work'))).toBe('healthy');
  });

  test('all that a search matches can be exported and removed, beyond what is shown', async ({ tab, channel }) => {
    await channel.assertQueue('work');
    send(channel, 'work', [...numbered(120).map((number) => `poison ${number}`), 'healthy']);
    await channel.waitForConfirms();
    await tab.open('queues/~/work', { tab: 'messages', find: 'poison' });
    await tab.sees('the first 100 matches are shown');
    const lines = (await tab.download('Export matches')).bytes.toString().trimEnd().split('\n');
    expect([lines.length, JSON.parse(lines[119]).payload]).toEqual([120, 'poison 119']);

    await tab.page.getByLabel('Select all matches').check();
    await tab.press('Remove…');
    await tab.sees('120 messages will be lost.');
    await tab.submit('Remove');
    expect(text(await take(channel, 'work'))).toBe('healthy');
  });

  test('a search of delayed messages says how far it has come', async ({ tab, channel }) => {
    await channel.assertExchange('later', 'x-delayed-message', DELAYED);
    for (const id of ['needle', 'hay'])
      await confirmed(channel, 'later', '', id, { headers: { 'x-delay': 3_600_000 } });
    await tab.open('delayed', { find: 'needle' });
    await tab.sees('Searched 2 of 2 messages: 1 found.');
  });

  test('a message that never died can be moved aside', async ({ tab, channel }) => {
    for (const queue of ['work', 'aside']) await channel.assertQueue(queue);
    await confirmed(channel, '', 'work', 'poison');
    await tab.open('queues/~/work', { tab: 'messages' });
    await tab.page.getByLabel('Select this page').check();
    await tab.press('Move…');
    await tab.fill({ 'To queue': 'aside' });
    await tab.submit('Move');
    expect(text(await take(channel, 'aside'))).toBe('poison');
  });

  test('a publish names what each queue did, and counts those that the user may not read', async ({
    visitor: tab,
    channel,
  }) => {
    const queues = {
      full: { 'x-max-length': 0, 'x-overflow': 'reject-publish' },
      once: { 'x-message-deduplication': true },
      plain: {},
      secret: {},
    };
    for (const [name, settings] of Object.entries(queues)) {
      await channel.assertQueue(name, { arguments: settings });
      await channel.bindQueue(name, 'amq.fanout', '');
    }
    await confirmed(channel, '', 'once', 'first', { headers: { 'x-deduplication-header': 'a' } });
    await tab.addUser('sender', 'management', { ...FULL_ACCESS, read: '^(?!secret)' });
    await tab.startSession('sender');
    await tab.open('exchanges/~/amq.fanout', { tab: 'publish' });
    await tab.press('Add to Headers');
    await tab.fill({ Key: 'x-deduplication-header', 'Value of the key': 'a' });
    await tab.press('Publish message');

    await tab.sees('1 of 3 queues took it. It was routed to 1 queue that you may not read.');
    const listed = await tab.page.getByRole('list', { name: 'Queues' }).getByRole('listitem').allTextContents();
    expect(listed.sort()).toEqual(['full refused', 'once duplicate', 'plain took']);

    await tab.open('map', { from: 'amq.default', key: 'secret' });
    await tab.sees('It would reach 1 queue that you may not read.');
  });

  test('a publish through a deduplicating exchange is told as it was, not as the next would be', async ({
    tab,
    channel,
  }) => {
    await channel.assertExchange('once', 'x-message-deduplication', { arguments: { 'x-cache-size': 10 } });
    await channel.assertQueue('orders');
    await channel.bindQueue('orders', 'once', '');
    await tab.open('exchanges/~/once', { tab: 'publish' });
    await tab.press('Add to Headers');
    await tab.fill({ Key: 'x-deduplication-header', 'Value of the key': 'a' });
    await tab.press('Publish message');
    await tab.sees('1 queue took it.');
    expect(await tab.page.getByText('Args?').count()).toBe(0);
    expect(await tab.page.getByRole('list', { name: 'Routing steps' }).count()).toBe(0);
    await tab.press('Publish message');
    await tab.sees('A deduplicating exchange knows its header, and dropped it.');
  });

  test('the map knows an internal exchange and a delay', async ({ tab, channel }) => {
    await channel.assertExchange('inner', 'fanout', { internal: true });
    await channel.assertExchange('later', 'x-delayed-message', DELAYED);
    await channel.assertQueue('orders');
    await channel.bindQueue('orders', 'inner', '');
    await tab.open('map', { from: 'inner' });
    await tab.sees('A publish is refused, since the exchange is internal');
    await tab.open('map', { from: 'later', headers: '{"x-delay": 5}' });
    await tab.sees('It would reach a delayed exchange');
  });

  test('a delayed message that finds no queue is not called delivered', async ({ tab, channel }) => {
    await channel.assertExchange('later', 'x-delayed-message', DELAYED);
    for (const id of ['lost', 'twice', 'twice', 'gone']) {
      await confirmed(channel, 'later', '', id, { messageId: id, headers: { 'x-delay': 3_600_000 } });
    }
    const choose = (id: string, name: string) => tab.row(id).first().getByRole('button', { name }).click();
    await tab.open('delayed');
    await choose('lost', 'Deliver now');
    await tab.submit('Deliver now');
    await tab.sees('Delivered 0 messages. 1 reached no queue, and was dropped.');

    await choose('twice', 'Cancel');
    await tab.submit('Cancel message');
    await tab.sees('Cancelled 2 messages.');

    await choose('gone', 'Cancel');
    await tab.api('POST', 'delayed/~/later/gone/release');
    await tab.press('Cancel message');
    await tab.sees('It is no longer pending');
  });

  test('drops have exact totals, and a flood of one reason hides no other', async ({ tab, channel }) => {
    await channel.assertQueue('brief', { messageTtl: 0 });
    await confirmed(channel, '', 'brief', 'late');
    for (let key = 0; key < 1500; key++) channel.publish('amq.direct', `key-${key}`, Buffer.alloc(0));
    await channel.waitForConfirms();
    await tab.open('dropped');

    await tab.sees('Counted since');
    const totals = await tab.card('Totals').getByRole('button').allTextContents();
    expect(totals).toEqual(['All reasons 1,501', 'unroutable 1,500', 'expired 1']);
    await tab.press('expired 1');
    await eventually(() => tab.page.locator('[data-label=Queue]').allInnerTexts()).toEqual(['brief']);
  });

  test('a replay into another queue leaves what never died, whatever its headers claim', async ({ tab, channel }) => {
    await channel.assertQueue('dead');
    await channel.assertQueue('other', { maxLength: 1 });
    await channel.assertQueue('work', { messageTtl: 0, deadLetterExchange: '', deadLetterRoutingKey: 'dead' });
    await confirmed(channel, '', 'dead', 'alive', { headers: { 'x-death': [{ queue: 'work', reason: 'rejected' }] } });
    for (const body of ['first', 'second']) await confirmed(channel, '', 'work', body);
    await tab.open('queues/~/dead', { tab: 'messages' });
    await tab.sees('second');
    await tab.page.getByLabel('Select this page').check();
    await tab.sees('Replay 2 selected');

    await tab.press('Replay all…');
    await tab.fill({ 'Send to this queue instead': 'other' });
    await tab.submit('Replay');
    await tab.sees('Replayed 1 message. 1 stayed. Full: other.');
    expect([await take(channel, 'other'), await take(channel, 'dead')].map(text)).toEqual(['first', 'alive']);

    await tab.press('Delete');
    await tab.sees('The dead letters of 1 queue (work) can be routed to it');
  });

  test('a parked message is counted and shown, and a replay makes it ready', async ({ tab, channel }) => {
    await channel.assertQueue('jobs', { arguments: { 'x-queue-type': 'quorum' } });
    await confirmed(channel, '', 'jobs', 'poison');
    for (let delivery = 0; delivery <= 20; delivery++) channel.reject(await take(channel, 'jobs'));
    expect(await channel.get('jobs')).toBe(false);
    await tab.open('overview');
    await tab.sees('until replayed');
    await tab.open('queues');
    await tab.sees('1 parked', tab.row('jobs'));

    await tab.open('queues/~/jobs', { tab: 'messages' });
    await tab.sees('Parked', tab.card('Messages'));
    await tab.page.getByLabel('Select message 1').check();
    await tab.press('Replay 1 selected');
    await tab.submit('Replay');
    expect(text(await take(channel, 'jobs'))).toBe('poison');
  });

  test('a long body is shown and downloaded whole', async ({ tab, channel }) => {
    const body = `${'é'.repeat(40_000)}the end`;
    await channel.assertQueue('inbox');
    await confirmed(channel, '', 'inbox', body);
    await tab.open('queues/~/inbox', { tab: 'messages' });
    await tab.page.getByRole('button', { name: /ééé/ }).click();

    await tab.sees('The first 50,000 of 80,007 bytes');
    expect((await tab.download('Download')).bytes.toString()).toBe(body);
    await tab.press('Show all');
    await eventually(() => tab.page.locator('pre').textContent()).toBe(body);
  });

  test('a consumer shows its unacked messages, and closing its connection names what goes', async ({
    tab,
    channel,
  }) => {
    await channel.assertQueue('replies', { exclusive: true });
    await channel.prefetch(2);
    for (const body of ['a', 'b', 'c']) await confirmed(channel, '', 'replies', body);
    await channel.consume('replies', () => {});
    await tab.open('consumers');
    expect(await tab.row('checkout').locator('[data-label=Unacked]').innerText()).toBe('2');

    await tab.open('connections');
    await tab.row('checkout').getByRole('link').click();
    await tab.press('Close');
    await tab.sees('1 exclusive queue and 3 messages will be lost for good');
  });
});
