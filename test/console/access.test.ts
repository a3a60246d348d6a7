import { once } from 'node:events';
import { describe, expect } from 'vitest';
import { eventually, noChromium, test } from './support.ts';

describe.skipIf(noChromium)('access to the console (needs Chromium)', () => {
  test('logging in leads to the view that was asked for, and logging out ends the session', async ({ visitor }) => {
    await visitor.open('queues');
    await visitor.logIn('guest', 'wrong');
    await visitor.page.getByRole('alert').waitFor();
    await visitor.logIn();
    await visitor.sees('No queues yet');

    const context = visitor.page.context();
    const cookies = await context.cookies();
    expect(cookies).toMatchObject([{ httpOnly: true, sameSite: 'Strict' }]);
    // A link or a form on another site can send the cookie at most, and not the console's header.
    expect((await context.request.get(`${visitor.origin}/api/queues`)).status()).toBe(401);

    await visitor.press('Log out');
    await visitor.sees('Log in to the console');
    await context.addCookies(cookies);
    await visitor.page.reload();
    await visitor.sees('Log in to the console');
  });

  test('a new user sees and is offered only what their tag and permission allow', async ({ tab, channel }) => {
    await channel.assertQueue('orders');
    await channel.assertQueue('payroll');
    await tab.open('users');
    await tab.press('New user');
    await tab.fill({ Name: 'guest', Password: 'support' });
    await tab.page.getByLabel('management').check();
    await tab.press('Create user');
    await tab.sees('The name guest is taken.');
    await tab.fill({ Name: 'support' });
    await tab.submit('Create user');
    await tab.follow('support');
    await tab.press('Add permission');
    await tab.choose('Vhost', tab.vhost);
    await tab.fill({ Configure: '', Write: '', Read: '^orders$' });
    await tab.submit('Save');
    await tab.press('Log out');
    await tab.logIn('support');

    await tab.sees('Ask an administrator for the administrator tag.');
    const menu = await tab.page.getByRole('navigation', { name: 'Main' }).innerText();
    expect(menu).toContain('Queues');
    expect(menu).not.toMatch(/Policies|Users|Vhosts|Nodes|Definitions/);
    await eventually(() => tab.page.getByLabel('Vhost shown').locator('option').allInnerTexts()).toEqual([
      'All vhosts',
      tab.vhost,
    ]);

    const offered = () => tab.page.locator('.page-heading button, .tab').allInnerTexts();
    await tab.open('queues/~/orders');
    await eventually(offered).toEqual(['Purge', 'Summary', 'Messages', 'Bindings']);
    await tab.open('queues/~/payroll');
    await eventually(offered).toEqual(['Summary', 'Bindings']);

    await tab.api('DELETE', 'users/support');
    await tab.afterRefresh(() => tab.page.getByRole('heading').first().innerText()).toBe('Log in to the console');
  });

  test('a vhost is created, limited, protected and deleted', async ({ tab }) => {
    await tab.open('vhosts');
    await tab.press('New vhost');
    await tab.fill({ Name: 'staging' });
    await tab.choose('Default queue type', 'quorum');
    await tab.submit('Create vhost');
    await tab.follow('staging');
    await tab.press('Edit limits');
    await tab.fill({ 'max-queues': '7' });
    await tab.submit('Save');
    expect(await tab.api('GET', 'vhosts/staging')).toMatchObject({ default_queue_type: 'quorum' });
    expect(await tab.api('GET', 'vhost-limits/staging')).toEqual([{ vhost: 'staging', value: { 'max-queues': 7 } }]);

    for (const [action, isProtected] of [
      ['Protect', true],
      ['Unprotect', false],
    ] as const) {
      await tab.press(action);
      await tab.submit(action);
      expect(await tab.api('GET', 'vhosts/staging')).toMatchObject({ protected_from_deletion: isProtected });
    }

    await tab.api('PUT', 'queues/staging/only', { durable: true });
    await tab.press('Delete');
    await tab.sees('Its 1 queue and 0 messages will be lost');
    await tab.submit('Delete vhost');
    expect(await tab.api('GET', 'vhosts/staging')).toBeUndefined();
  });

  test('a consumer leads to its channel and connection, which can be closed', async ({ tab, channel }) => {
    await channel.assertQueue('jobs');
    await channel.consume('jobs', () => {}, { consumerTag: 'worker' });
    await tab.open('consumers');
    await tab.row('worker').getByRole('link', { name: '127.0.0.1' }).click();
    await tab.card('Details').getByRole('link').click();
    await tab.sees('checkout', tab.page.getByRole('heading'));

    const closed = once(channel, 'close');
    await tab.press('Close');
    await tab.submit('Close connection');
    await closed;
    await tab.afterRefresh(() => tab.page.getByText('No client is connected').count()).toBe(1);
  });
});
