import { describe, expect } from 'vitest';
import { eventually, noChromium, test } from './support.ts';

describe.skipIf(noChromium)('what the console reports (needs Chromium)', () => {
  test('a policy preview says what each queue gains and loses', async ({ tab, channel }) => {
    const changes = async () => (await tab.card('Matches').getByRole('listitem').innerText()).replace(/\s+/g, ' ');
    await channel.assertQueue('orders');
    await tab.api('PUT', 'policies/~/rival', {
      pattern: '',
      'apply-to': 'queues',
      priority: 1,
      definition: { 'max-length': 9 },
    });
    await tab.api('PUT', 'policies/~/ttl', { pattern: '^orders$', priority: 2, definition: { 'message-ttl': 1000 } });
    await tab.open('policies');
    await tab.press('Edit ttl');

    await tab.fill({ Priority: '0' });
    await eventually(changes).toBe('orders gets rival gains max-length 9 loses message-ttl 1,000 ms');
    await tab.fill({ Priority: '2' });
    await eventually(changes).toBe('orders');

    await tab.press('Add to Definition');
    await tab.dialog.getByLabel('Key', { exact: true }).last().fill('dead-letter-strategy');
    await tab.fill({ 'Value of the key': 'at-least-once' });
    await eventually(changes).toContain('gets rival, since dead-letter-strategy is not for classic queues');
    await tab.dialog.getByLabel('Remove').last().click();

    await tab.press('Dead-letter exchange');
    await tab.fill({ 'Value of dead-letter-exchange': 'nowhere' });
    await tab.sees('The exchange nowhere does not exist', tab.card('Matches'));
    await tab.submit('Save policy');
    await tab.sees(/Saved ttl.*nowhere does not exist/);

    await tab.press('Delete ttl');
    await tab.sees('gains max-length 9', tab.dialog);
  });

  test("a policy's alternate exchange shows on exchanges, not on queues", async ({ tab, channel }) => {
    await channel.assertExchange('orders', 'topic');
    await channel.assertQueue('orders');
    await tab.api('PUT', 'policies/~/ae', { pattern: '^orders$', definition: { 'alternate-exchange': 'amq.fanout' } });
    const badges = () => tab.row('orders').locator('.badge').allInnerTexts();
    await tab.open('queues');
    await eventually(badges).toEqual(['D']);
    await tab.open('exchanges');
    await eventually(badges).toEqual(['D', 'AE']);

    await tab.open('exchanges/~/orders', { tab: 'bindings' });
    await tab.sees('go to its alternate exchange, amq.fanout');
  });

  test('creating what exists is refused', async ({ tab, channel }) => {
    await channel.assertQueue('orders');
    await channel.bindQueue('orders', 'amq.direct', 'key');
    await tab.open('queues');
    await tab.press('New queue');
    await tab.fill({ Name: 'orders' });
    await tab.press('Create queue');
    await tab.sees('The queue orders exists already');

    await tab.open('queues/~/orders', { tab: 'bindings' });
    await tab.press('Add binding');
    await tab.fill({ 'From exchange': 'amq.direct', 'Routing key': 'key' });
    await tab.press('Bind');
    await tab.sees('This binding exists already');
  });

  test('an empty list says what the user may not see', async ({ visitor: tab, channel }) => {
    await channel.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'fanout' } });
    await tab.addUser('viewer', 'management', { configure: '', write: '', read: '' });
    await tab.startSession('viewer');
    for (const [view, words] of [
      ['connections', 'You have no connections'],
      ['channels', 'You have no open channels'],
      ['delayed', 'You may read no delayed exchange'],
      ['dropped', 'You are shown only'],
    ]) {
      await tab.open(view);
      await tab.sees(words);
    }
    await tab.api('DELETE', 'permissions/~/viewer');
    await tab.open('queues', { vhost: '' });
    await tab.afterRefresh(() => tab.page.getByText('You have access to no vhost').count()).toBe(1);
  });

  test('an import that ends the login still shows its report', async ({ visitor: tab }) => {
    await tab.addUser('importer', 'administrator');
    await tab.startSession('importer');
    await tab.open('definitions', { vhost: '' });
    const file = {
      users: [{ name: 'importer', password: 'another', tags: 'administrator' }],
      parameters: [{ vhost: '/', component: 'unheard-of', name: 'old', value: {} }],
    };
    const buffer = Buffer.from(JSON.stringify(file));
    await tab.page.getByLabel('File').setInputFiles({ name: 'saved.json', mimeType: 'application/json', buffer });
    await tab.press('Import');

    await tab.sees('Your password was changed.');
    await tab.sees('The file was imported');
    await tab.sees('For the broker: users 1');
    await tab.sees('old:');
  });

  test('the two kinds of export have different file names', async ({ tab }) => {
    await tab.open('definitions', { vhost: '' });
    const names = [];
    for (const scope of ['', '/']) {
      await tab.page.getByLabel('Export from').selectOption(scope);
      names.push((await tab.download('Download')).name);
    }
    expect(names).toEqual(['definitions-broker.json', 'definitions-vhost-_2F.json']);
  });
});
