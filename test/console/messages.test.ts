import { describe, expect } from 'vitest';
import { confirmed, take, text } from '../support/messages.ts';
import { eventually, noChromium, test } from './support.ts';

describe.skipIf(noChromium)('messages in the console (needs Chromium)', () => {
  test('a published message reaches amqplib with its properties, and the page says where it went', async ({
    tab,
    channel,
  }) => {
    await channel.assertExchange('orders', 'topic');
    await channel.assertQueue('billing');
    await channel.bindQueue('billing', 'orders', 'order.*');
    await tab.open('exchanges/~/orders', { tab: 'publish' });

    await tab.press('Add to Headers');
    await tab.fill({ 'Routing key': 'order.paid', Body: '{"total": "12 €"}', Key: 'attempt', 'Value of the key': '3' });
    await tab.choose('Type of value', 'number');
    await tab.press('message_id');
    await tab.fill({ 'Value of message_id': 'order-1' });
    await tab.press('Publish message');

    await tab.sees('1 queue took it');
    await tab.sees('order.* matched, for the queue billing');
    const message = await take(channel, 'billing');
    expect(text(message)).toBe('{"total": "12 €"}');
    expect(message.properties).toMatchObject({ messageId: 'order-1', deliveryMode: 2, headers: { attempt: 3 } });

    await tab.fill({ 'Routing key': 'refund' });
    await tab.press('Publish message');
    await tab.sees('It reached no queue');
    await tab.open('dropped');
    await tab.sees('unroutable', tab.row('refund'));
  });

  test('a message passes from a TTL queue to its dead-letter queue, and only the selected one is replayed', async ({
    tab,
    channel,
  }) => {
    await channel.assertQueue('dead');
    await channel.assertQueue('work', { deadLetterExchange: '', deadLetterRoutingKey: 'dead' });
    await confirmed(channel, '', 'work', 'still here');
    await tab.open('queues');
    const ready = (queue: string) => tab.row(queue).locator('[data-label=Ready]').innerText();
    await eventually(() => ready('work')).toBe('1');

    await tab.api('PUT', 'policies/~/ttl', { pattern: '^work$', definition: { 'message-ttl': 1 } });
    await tab.api('DELETE', 'queues/~/work/contents');
    await tab.api('DELETE', 'queues/~/dead/contents');
    for (const body of ['first', 'second']) await confirmed(channel, '', 'work', body);
    await tab.afterRefresh(() => Promise.all([ready('work'), ready('dead')])).toEqual(['0', '2']);
    await tab.api('DELETE', 'policies/~/ttl');

    await tab.follow('dead');
    await tab.follow('Messages');
    await tab.page.getByRole('button', { name: /second/ }).click();
    await tab.sees('Expired in work', tab.page.getByRole('list', { name: 'Death history' }));
    await tab.page.getByLabel('Select message 2').check();
    await tab.press('Replay 1 selected');
    await tab.submit('Replay');

    await tab.sees(/^Replayed 1 message\.$/);
    expect(text(await take(channel, 'work'))).toBe('second');
    expect(await channel.get('work')).toBe(false);
    expect(text(await take(channel, 'dead'))).toBe('first');
  });

  test('browsing formats JSON and binary, turns pages and takes nothing out', async ({ tab, channel }) => {
    await channel.assertQueue('inbox');
    channel.sendToQueue('inbox', Buffer.from('{"id":9007199254740993}'));
    channel.sendToQueue('inbox', Buffer.from([0xff, 0x00, 0x41]), { headers: { 'x-death': [null, 'forged', {}] } });
    for (let index = 3; index <= 21; index++) channel.sendToQueue('inbox', Buffer.from(`number ${index}`));
    await channel.waitForConfirms();
    await tab.open('queues/~/inbox', { tab: 'messages' });

    await tab.page.getByRole('button', { name: /"id"/ }).click();
    await tab.page.getByRole('button', { name: /binary/ }).click();
    await eventually(() => tab.page.locator('pre').allInnerTexts()).toEqual([
      '{\n  "id": 9007199254740993\n}',
      expect.stringMatching(/^0000 {2}ff 00 41 +\.\.A$/),
    ]);
    await tab.press('Next page');
    await tab.sees('number 21');

    expect((await take(channel, 'inbox')).fields).toMatchObject({ redelivered: false, messageCount: 20 });
  });

  test('a delayed message can be cancelled, and another delivered now', async ({ tab, channel }) => {
    await channel.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'fanout' } });
    await channel.assertQueue('timeouts');
    await channel.bindQueue('timeouts', 'later', '');
    for (const id of ['order/1', 'order/2']) {
      await confirmed(channel, 'later', 'expire', id, { messageId: id, headers: { 'x-delay': 3_600_000 } });
    }
    await tab.open('delayed');

    await tab.row('order/1').getByRole('button', { name: 'Cancel' }).click();
    await tab.submit('Cancel message');
    await tab.row('order/2').getByRole('button', { name: 'Deliver now' }).click();
    await tab.submit('Deliver now');

    await tab.sees('Nothing is pending');
    expect(text(await take(channel, 'timeouts'))).toBe('order/2');
    expect(await channel.get('timeouts')).toBe(false);
  });

  test('markup in names, keys, headers and bodies stays text', async ({ tab, channel }) => {
    const markup = (what: string) => `<i id="injected">${what}</i> #?%&/`;
    const [exchange, queue, key] = [markup('x'), markup('q'), markup('key')];
    await channel.assertExchange(exchange, 'direct');
    await channel.assertQueue(queue, { deadLetterExchange: markup('dlx') });
    await channel.bindQueue(queue, exchange, key);
    await confirmed(channel, exchange, key, markup('body'), { headers: { [markup('name')]: markup('value') } });
    const seesAsText = async (...texts: string[]) => {
      for (const each of texts) await tab.sees(each);
      expect(await tab.page.locator('#injected').count()).toBe(0);
    };

    await tab.open('queues');
    await tab.page.getByText('DLX', { exact: true }).hover();
    await seesAsText(queue, markup('dlx'));
    await tab.follow(queue);
    await tab.follow('Messages');
    await tab.page.getByRole('button', { name: /body/ }).click();
    await seesAsText(markup('body'), markup('name'), markup('value'), key);
    await tab.follow(exchange);
    await tab.follow('Show on map');
    await seesAsText('<i id="injected">q</i>', '<i id="injected">key</i>');
    await tab.open(`queues/~/${encodeURIComponent(markup('absent'))}`);
    await tab.sees('Not Found. It was deleted', tab.page.getByRole('alert'));
    await seesAsText(markup('absent'));
  });
});
