import { describe, expect } from 'vitest';
import { confirmed, typed } from '../support/messages.ts';
import { eventually, noChromium, test } from './support.ts';

describe.skipIf(noChromium)('values in the console (needs Chromium)', () => {
  test('64-bit integers and byte arrays in headers are exact', async ({ tab, channel }) => {
    await channel.assertQueue('inbox');
    await tab.open('queues/~/inbox', { tab: 'publish' });
    await tab.press('Add to Headers');
    await tab.fill({ Body: 'typed', Key: 'id', 'Value of the key': '12345678901234567890' });
    await tab.choose('Type of value', 'number');
    await tab.press('Publish message');
    await tab.sees('does not fit into 64 bits');
    await tab.fill({ 'Value of the key': '1234567890123456789' });
    await tab.press('Publish message');
    await tab.sees('1 queue took it');
    const headers = { raw: Buffer.from([0xff, 0, 0x41]), low: Buffer.from([1, 2]), digits: '3', at: typed('long', 3) };
    await confirmed(channel, '', 'inbox', 'sent', { headers });

    await tab.follow('Messages');
    for (const name of [/typed/, /sent/]) await tab.page.getByRole('button', { name }).click();
    await eventually(() => tab.page.locator('h3 + .facts dd').allInnerTexts()).toEqual([
      '1234567890123456789',
      'bytes ff 00 41',
      'bytes 01 02',
      '"3"',
      '3',
    ]);
  });

  test('publishing refuses what it would otherwise drop or mangle', async ({ tab, channel }) => {
    const refusal = async (text: string) => {
      await tab.press('Publish message');
      await tab.sees(text, tab.page.getByRole('alert'));
    };
    await channel.assertQueue('inbox');
    await tab.open('queues/~/inbox', { tab: 'publish' });
    await tab.fill({ Body: 'hello world' });
    await tab.page.getByLabel('Decode from base64').check();
    await refusal('is not base64');

    await tab.press('Add to Properties');
    await tab.fill({ Key: 'mesage_id' });
    await refusal('mesage_id is not one of the properties');
    await tab.press('Remove');

    for (const row of [0, 1]) {
      await tab.press('Add to Headers');
      await tab.page.getByLabel('Key', { exact: true }).nth(row).fill('twice');
    }
    await refusal('The key twice is given twice');
    expect(await channel.get('inbox')).toBe(false);
  });

  test('a queue shows its exact settings, its unknown arguments and its missing exchange', async ({ tab, channel }) => {
    const given = { 'x-message-ttl': 3_659_000, 'x-message-tll': 5, 'x-dead-letter-exchange': 'nowhere' };
    const huge = { 'x-max-length-bytes': typed('long', '1234567890123456789') };
    await channel.assertQueue('typo', { arguments: { ...given, ...huge } });
    await tab.open('queues/~/typo');

    await tab.sees('3,659,000 ms', tab.row('message-ttl'));
    await tab.sees('1234567890123456789', tab.row('max-length-bytes'));
    await tab.sees('Messages expire after 1 h 59 s.');
    await tab.sees('unknown argument', tab.row('x-message-tll'));
    expect(await tab.page.getByText('DLX missing').getAttribute('data-tone')).toBe('danger');
  });

  test.for(['.', '..'])('a queue named %s can be opened and deleted', async (name, { tab, channel }) => {
    for (const queue of [name, `${name};`]) await channel.assertQueue(queue);
    await tab.open('queues');
    await tab.follow(name);
    await tab.press('Delete');
    await tab.submit('Delete queue');
    expect(await tab.api('GET', 'queues/~?columns=name')).toEqual([{ name: `${name};` }]);
  });

  test('names that differ only in spaces look different, and a user may have any name', async ({ tab, channel }) => {
    for (const name of ['a b', 'a  b', ' a b', 'a b ', 'a\u00a0b']) await channel.assertQueue(name);
    await tab.open('queues');
    await eventually(() => tab.page.locator('tbody a').allInnerTexts()).toEqual([
      '␣a b',
      'a␣␣b',
      'a b',
      'a b␣',
      'a\\u{a0}b',
    ]);

    await tab.api('PUT', 'users/without-permissions', { password: 'secret', tags: 'monitoring' });
    await tab.open('users');
    await tab.follow('without-permissions');
    await tab.sees('monitoring', tab.page.locator('.page-heading'));
    await tab.press('Delete');
    await tab.submit('Delete user');
    expect(await tab.api('GET', 'users?columns=name')).toEqual([{ name: 'guest' }]);
  });
});
