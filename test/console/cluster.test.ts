import { afterAll, beforeAll, describe, expect } from 'vitest';
import { Cluster, type Node, PATIENTLY } from '../cluster/nodes.ts';
import { confirmed, numbered, send, take, text } from '../support/messages.ts';
import { hasPostgres, type Postgres, sql, startPostgres } from '../support/postgres.ts';
import { noChromium, Tab, test } from './support.ts';

const originOf = ({ process }: Node) => `http://127.0.0.1:${process.managementPort}`;

describe.skipIf(noChromium || !hasPostgres)('the console on a cluster (needs Chromium)', () => {
  let postgres: Postgres;
  beforeAll(async () => {
    postgres = await startPostgres();
  });
  afterAll(() => postgres.dispose());

  test('totals cover the vhosts of all nodes, and say so when one is down', async ({ browser }) => {
    const cluster = await Cluster.start(postgres, ['a', 'b']);
    const { owner, other } = await cluster.roles();
    await owner.api('PUT', '/vhosts/shop');
    await owner.api('PUT', '/vhosts/shop/owner', { node: other.name });
    for (const [vhost, count] of Object.entries({ '/': 2, shop: 5 })) {
      const channel = await (await owner.connect(vhost)).createConfirmChannel();
      await channel.assertQueue('orders');
      send(channel, 'orders', numbered(count));
      await channel.waitForConfirms();
    }
    const tab = await Tab.loggedIn(browser, originOf(owner), '');
    const ready = () => tab.page.locator('.stats > div', { hasText: 'Ready' }).getByRole('definition').innerText();
    await tab.open('overview');
    await tab.afterRefresh(ready).toBe('7\nin 2 queues');

    // No node can load a vhost whose records are damaged.
    await sql(cluster.url, "update leveret.records set value = value || 'x' where keyspace > 1");
    await other.process.stop();
    await tab.afterRefresh(ready).toBe('2\nin 1 queue');
    await tab.afterRefresh(() => tab.page.getByText('Vhost shop is down.').count()).toBe(1);
  });

  test('a replay and a cancellation made before a failover hold, and those opened before it work after', async ({
    browser,
  }) => {
    const cluster = await Cluster.start(postgres, ['a', 'b']);
    const { owner, other } = await cluster.roles();
    const channel = await (await owner.connect()).createConfirmChannel();
    await channel.assertQueue('dead');
    await channel.assertQueue('work', { deadLetterExchange: '', deadLetterRoutingKey: 'dead' });
    await channel.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'fanout' } });
    for (const id of ['first', 'second', 'third']) {
      await confirmed(channel, '', 'work', id);
      channel.reject(await take(channel, 'work'), false);
      await confirmed(channel, 'later', '', id, { messageId: id, headers: { 'x-delay': 3_600_000 } });
    }
    const [queueTab, delayedTab] = [
      await Tab.loggedIn(browser, originOf(other)),
      await Tab.loggedIn(browser, originOf(other)),
    ];
    const chooseOldest = async (id: string) => {
      await queueTab.page.getByRole('listitem').filter({ hasText: id }).getByRole('checkbox').check();
      await queueTab.press('Replay 1 selected');
      await delayedTab.row(id).getByRole('button', { name: 'Cancel' }).click();
    };
    const confirm = () => Promise.all([queueTab.submit('Replay'), delayedTab.submit('Cancel message')]);
    await queueTab.open('queues/~/dead', { tab: 'messages' });
    await delayedTab.open('delayed');
    await chooseOldest('first');
    await confirm();
    await chooseOldest('second');

    await owner.process.stop('SIGKILL');
    await expect.poll(async () => (await other.http('GET', '/queues/%2F/dead')).status, PATIENTLY).toBe(200);
    await confirm();

    const survivor = await (await other.connect()).createChannel();
    const bodies = [await take(survivor, 'work'), await take(survivor, 'work'), await take(survivor, 'dead')];
    expect(bodies.map(text)).toEqual(['first', 'second', 'third']);
    expect([await survivor.get('work'), await survivor.get('dead')]).toEqual([false, false]);
    expect((await other.api('GET', '/delayed/%2F/later')).items).toMatchObject([{ message_id: 'third' }]);
  });
});
