import { describe, expect } from 'vitest';
import { numbered, send } from '../support/messages.ts';
import { eventually, noChromium, test } from './support.ts';

describe.skipIf(noChromium)('destructive steps in the console (needs Chromium)', () => {
  test.for([
    ['Purge', 'Purge queue', 'Purged 55 messages'],
    ['Delete', 'Delete queue', 'with 55 messages'],
  ])(
    '%s counts when it opens, and asks again if more has arrived',
    async ([button, action, done], { tab, channel }) => {
      const arrive = (count: number) => {
        send(channel, 'orders', numbered(count));
        return channel.waitForConfirms();
      };
      await channel.assertQueue('orders');
      await tab.open('queues/~/orders');
      await tab.sees('Oldest message');
      await arrive(5);
      await tab.press(button);
      await tab.sees('5 messages will be lost', tab.dialog);
      // The moment must still lie ahead when the page hears of it. The refresh that falls due waits for a frame.
      await tab.page.clock.pauseAt(Date.now() + 9000);

      await arrive(45);
      await tab.press(action);
      await tab.sees('Nothing was done');
      await tab.page.clock.resume();
      await tab.sees('50 messages will be lost', tab.dialog);
      expect((await channel.checkQueue('orders')).messageCount).toBe(50);

      await arrive(5);
      await tab.dialog.getByLabel('Go ahead even if more arrives').check();
      await tab.submit(action);
      await tab.sees(done);
    },
  );

  test('deleting an exchange or a binding names all that goes with it', async ({ tab, channel }) => {
    await channel.assertExchange('hub', 'topic', { autoDelete: true });
    await channel.assertExchange('front', 'topic', { alternateExchange: 'hub' });
    await channel.assertQueue('work', { deadLetterExchange: 'hub' });
    await channel.bindExchange('hub', 'front', '#');
    await channel.bindQueue('work', 'hub', '.');
    await tab.open('exchanges/~/hub', { tab: 'bindings' });

    await tab.press('Delete');
    await tab.sees('1 binding from it and 1 binding to it will be lost');
    await tab.sees('hub is the dead-letter exchange of 1 queue (work)');
    await tab.sees('hub is the alternate exchange of 1 exchange (front)');
    await tab.submit('Keep it');

    await tab.row('work').getByRole('button', { name: 'Unbind' }).click();
    await tab.sees('The auto-delete exchange hub loses its last binding');
    await tab.submit('Unbind');
    expect(await tab.api('GET', 'exchanges/~/hub')).toBeUndefined();
  });

  test('adding a permission replaces none, and removing a topic permission removes one', async ({ tab }) => {
    const narrow = { configure: '', write: '^a$', read: '^a$' };
    await tab.api('PUT', 'users/narrow', { password: 'narrow' });
    await tab.api('PUT', 'permissions/~/narrow', narrow);
    for (const exchange of ['', 'amq.topic']) {
      await tab.api('PUT', 'topic-permissions/~/narrow', { exchange, write: `^in${exchange}`, read: '' });
    }
    await tab.open('users/narrow');
    await tab.press('Add permission');
    await tab.choose('Vhost', tab.vhost);
    await tab.press('Save');
    await tab.sees('Edit that one instead');
    await tab.submit('Cancel');
    expect(await tab.api('GET', 'permissions/~/narrow')).toMatchObject(narrow);

    await tab
      .card('Topic permissions')
      .getByRole('row')
      .filter({ hasNotText: 'amq.topic' })
      .getByLabel('Remove')
      .click();
    await tab.submit('Remove');
    expect(await tab.api('GET', 'topic-permissions/~/narrow')).toMatchObject([{ exchange: 'amq.topic' }]);
  });

  test.for([
    ['users', 'Edit user'],
    ['users', 'Edit limits'],
    ['vhosts', 'Edit vhost'],
    ['vhosts', 'Edit limits'],
  ])('saving does not bring back one of the %s that was deleted behind "%s"', async ([list, button], { tab }) => {
    await tab.api('PUT', `${list}/brief`, {});
    await tab.open(`${list}/brief`);
    await tab.press(button);
    await tab.api('DELETE', `${list}/brief`);
    await tab.press('Save');
    await tab.sees('It was deleted meanwhile');
    expect(await tab.api('GET', `${list}/brief`)).toBeUndefined();
  });

  test('saving a dialog does not undo what someone else changed behind it', async ({ tab }) => {
    await tab.addUser('leaver', 'monitoring,administrator');
    await tab.open('users/leaver');
    await tab.press('Edit user');
    await tab.api('PUT', 'users/leaver', { tags: '' });
    await tab.fill({ Password: 'another' });
    await tab.submit('Save');
    expect(await tab.api('GET', 'users/leaver')).toMatchObject({ tags: [] });

    await tab.open('vhosts/~');
    await tab.press('Edit vhost');
    await tab.api('PUT', 'vhosts/~', { default_queue_type: 'quorum' });
    await tab.fill({ Description: 'The shop' });
    await tab.submit('Save');
    expect(await tab.api('GET', 'vhosts/~')).toMatchObject({ description: 'The shop', default_queue_type: 'quorum' });
  });

  test('saving limits, a permission or a policy keeps what someone else changed in it', async ({ tab }) => {
    await tab.open('vhosts/~');
    await tab.press('Edit limits');
    await tab.api('PUT', 'vhost-limits/~/max-queues', { value: 9 });
    await tab.fill({ 'max-connections': '3' });
    await tab.submit('Save');
    expect((await tab.api('GET', 'vhost-limits/~'))[0].value).toEqual({ 'max-connections': 3, 'max-queues': 9 });

    await tab.press('Edit');
    await tab.api('PUT', 'permissions/~/guest', { configure: '.*', write: '^theirs', read: '.*' });
    await tab.fill({ Read: '^mine' });
    await tab.submit('Save');
    expect(await tab.api('GET', 'permissions/~/guest')).toMatchObject({ write: '^theirs', read: '^mine' });

    await tab.api('PUT', 'policies/~/p', { pattern: 'a', definition: { expires: 9000, 'max-length': 1 } });
    await tab.open('policies');
    await tab.press('Edit p');
    await tab.api('PUT', 'policies/~/p', { pattern: 'b', definition: { 'max-length': 1, 'message-ttl': 5 } });
    await tab.fill({ 'Value of max-length': '2' });
    await tab.submit('Save policy');
    const { pattern, definition } = await tab.api('GET', 'policies/~/p');
    expect([pattern, definition]).toEqual(['b', { 'max-length': 2, 'message-ttl': 5 }]);
  });

  test('deleting a queue names the shovels that use it', async ({ tab, channel }) => {
    await channel.assertQueue('orders');
    const here = `amqp:///${encodeURIComponent(tab.vhost)}`;
    const value = { 'src-uri': here, 'src-queue': 'inbox', 'dest-uri': here, 'dest-queue': 'orders' };
    await tab.api('PUT', 'parameters/shovel/~/mover', { value });
    await tab.open('queues/~/orders');
    await tab.press('Delete');
    await tab.sees('It is used by 1 shovel (mover).', tab.dialog);
  });

  test('a vhost that holds less than was shown is deleted without a second question', async ({ tab, channel }) => {
    await channel.assertQueue('orders', { arguments: { 'x-queue-type': 'stream' } });
    send(channel, 'orders', numbered(3));
    await channel.waitForConfirms();
    await tab.open('vhosts/~');
    await tab.press('Delete');
    await tab.sees('Its 1 queue and 3 messages', tab.dialog);
    await channel.deleteQueue('orders');
    await tab.submit('Delete vhost');
    expect(await tab.api('GET', 'vhosts/~')).toBeUndefined();
  });

  test('an exclusive queue offers no step that the broker would refuse', async ({ tab, channel }) => {
    await channel.assertQueue('replies', { exclusive: true });
    await tab.open('queues/~/replies');
    await tab.sees('Only its own connection');
    expect(await tab.page.getByRole('button', { name: /Purge|Delete/ }).count()).toBe(0);
    expect(await tab.page.getByRole('link', { name: 'Messages' }).count()).toBe(0);
  });

  test('limits are saved together or not at all', async ({ tab }) => {
    await tab.open('vhosts/~');
    await tab.press('Edit limits');
    await tab.fill({ 'max-connections': '3', 'max-queues': '99999999999999999999' });
    await tab.press('Save');
    await tab.sees('max-queues', tab.page.getByRole('alert'));
    expect(await tab.api('GET', 'vhost-limits/~')).toEqual([]);
  });

  test('the last administrator is warned before untagging or deleting themselves', async ({ tab }) => {
    await tab.open('users/guest');
    await tab.press('Edit user');
    await tab.dialog.getByLabel('administrator').uncheck();
    await tab.sees('guest is the last administrator');
    await tab.press('Save');
    await tab.submit('Cancel');
    expect(await tab.api('GET', 'users/guest')).toMatchObject({ tags: ['administrator'] });

    await tab.press('Delete');
    await tab.sees('guest is the last administrator');
    await tab.sees('This is your own user');
  });

  test('a sent deletion cannot be kept, and its late answer leaves another dialog open', async ({ tab, channel }) => {
    await channel.assertQueue('slow');
    await tab.open('queues/~/slow');
    await tab.press('Delete');
    const sent = tab.holdNext('DELETE');
    await tab.press('Delete queue');
    const letThrough = await sent;
    await eventually(() => tab.dialog.getByRole('button', { name: 'Keep it' }).isDisabled()).toBe(true);

    await tab.submit('Stop waiting');
    await tab.open('exchanges');
    await tab.press('New exchange');
    await letThrough();
    await tab.sees('Deleted slow');
    expect(await tab.dialog.getByRole('heading').innerText()).toBe('New exchange');
    expect(tab.page.url()).toContain('#/exchanges');
  });
});
