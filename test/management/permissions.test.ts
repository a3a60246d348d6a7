// Permissions that are set through the API, as an AMQP client meets them.
import type { ConfirmChannel, Options } from 'amqplib';
import { describe, expect } from 'vitest';
import { confirmed } from '../support/messages.ts';
import { ALL, type Api, test } from './support.ts';

type Action = (channel: ConfirmChannel) => Promise<unknown>;

/** The broker's reason for closing the channel, or 'allowed'. */
async function outcome(api: Api, action: Action, user = 'ann', vhost = '/') {
  const channel = await (await api.connect(user, vhost)).createConfirmChannel();
  let reason = 'allowed';
  channel.on('error', ({ message }) => {
    reason = message;
  });
  await action(channel).catch((error) => reason === 'allowed' && Promise.reject(error));
  return reason;
}

const allBut = (name: string) => `^(?!${name.replace('.', '\\.')}$)`;
const toTopic = (key: string, options?: Options.Publish): Action => {
  return (channel) => confirmed(channel, 'amq.topic', key, '', options);
};

test.for<[string, string[], Action]>([
  ['queue.declare', ['configure new'], (on) => on.assertQueue('new')],
  [
    'queue.declare with a dead-letter exchange',
    ['configure new', 'read new', 'write x'],
    (on) => on.assertQueue('new', { deadLetterExchange: 'x' }),
  ],
  ['queue.delete', ['configure q'], (on) => on.deleteQueue('q')],
  ['queue.purge', ['read q'], (on) => on.purgeQueue('q')],
  ['queue.bind', ['write q', 'read x'], (on) => on.bindQueue('q', 'x', '')],
  ['queue.unbind', ['write q', 'read x'], (on) => on.unbindQueue('q', 'x', '')],
  ['exchange.declare', ['configure new'], (on) => on.assertExchange('new', 'direct')],
  [
    'exchange.declare with an alternate exchange',
    ['configure new', 'read new', 'write x'],
    (on) => on.assertExchange('new', 'direct', { alternateExchange: 'x' }),
  ],
  ['exchange.delete', ['configure x'], (on) => on.deleteExchange('x')],
  ['exchange.bind', ['write later', 'read x'], (on) => on.bindExchange('later', 'x', '')],
  ['exchange.unbind', ['write later', 'read x'], (on) => on.unbindExchange('later', 'x', '')],
  ['basic.get', ['read q'], (on) => on.get('q')],
  ['basic.consume', ['read q'], (on) => on.consume('q', () => undefined)],
  ['basic.publish', ['write x'], (on) => confirmed(on, 'x', '')],
  ['basic.publish to the default exchange', ['write amq.default'], (on) => confirmed(on, '', 'q')],
  [
    'cancelling a delayed message',
    ['write later', 'read later'],
    (on) => confirmed(on, 'later', '', '', { headers: { 'x-delay-cancel': 'id' } }),
  ],
])('%s needs %j, and no more', async ([, needs, action], { api, channel }) => {
  await channel.assertQueue('q');
  await channel.assertExchange('x', 'direct');
  await channel.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'direct' } });
  const pairs = needs.map((need) => need.split(' ') as [string, string]);
  for (const [access, name] of pairs) {
    await api.user('ann', '', { ...ALL, [access]: allBut(name) });
    expect(await outcome(api, action)).toMatch(new RegExp(`403.* ${access} access to \\w+ '${name}' in vhost '/'`));
  }
  await api.user('ann', '', Object.fromEntries(pairs.map(([access, name]) => [access, `^${name}$`])));
  expect(await outcome(api, action)).toBe('allowed');
});

test("only an impersonator may publish with another user's name", async ({ api }) => {
  await api.user('ann', 'administrator', ALL);
  expect(await outcome(api, toTopic('', { userId: 'guest' }))).toContain("user_id property set to 'guest'");
  await api.user('ann', 'impersonator', ALL);
  expect(await outcome(api, toTopic('', { userId: 'guest' }))).toBe('allowed');
});

describe('topic permissions', () => {
  async function restrict(api: Api, user: string, write: string, read = write) {
    await api.user(user, '', ALL);
    await api.put(`/topic-permissions/%2F/${user}`, { exchange: 'amq.topic', write, read });
  }

  test('write covers the routing key, CC and BCC', async ({ api }) => {
    await restrict(api, 'ann', '^own', '.*');
    expect(await outcome(api, toTopic('own', { CC: 'own.copy', BCC: 'own.blind' }))).toBe('allowed');
    for (const action of [toTopic('other'), toTopic('own', { CC: 'other' }), toTopic('own', { BCC: 'other' })]) {
      expect(await outcome(api, action)).toContain("write access to topic 'other' in exchange 'amq.topic'");
    }
  });

  test('read covers the binding key', async ({ api, channel }) => {
    await channel.assertQueue('q');
    await restrict(api, 'ann', '.*', '^own');
    expect(await outcome(api, (on) => on.bindQueue('q', 'amq.topic', 'own.#'))).toBe('allowed');
    expect(await outcome(api, (on) => on.bindQueue('q', 'amq.topic', '#'))).toContain("read access to topic '#'");
  });

  test('they hold for one user, in one vhost, on one exchange', async ({ api, channel }) => {
    await restrict(api, 'ann', '^own');
    await channel.assertExchange('events', 'topic');
    await api.put('/vhosts/shop');
    await api.put('/permissions/shop/ann', ALL);
    expect(await outcome(api, toTopic('other'), 'guest')).toBe('allowed');
    expect(await outcome(api, toTopic('other'), 'ann', 'shop')).toBe('allowed');
    expect(await outcome(api, (on) => confirmed(on, 'events', 'other'))).toBe('allowed');
  });

  test('{username} and {vhost} stand for the names, letter for letter', async ({ api }) => {
    await restrict(api, 'a.b', '^{vhost}{username}$');
    expect(await outcome(api, toTopic('/a.b'), 'a.b')).toBe('allowed');
    expect(await outcome(api, toTopic('/axb'), 'a.b')).toContain("write access to topic '/axb'");
  });

  test('they go with their user, and with their vhost', async ({ api }) => {
    await restrict(api, 'ann', '^own');
    await api.put('/vhosts/shop');
    await api.put('/topic-permissions/shop/guest', { exchange: 'amq.topic', write: '', read: '' });
    await api.delete('/users/ann');
    expect(await api.get('/topic-permissions')).toMatchObject([{ user: 'guest', vhost: 'shop' }]);
    await api.delete('/vhosts/shop');
    expect(await api.get('/topic-permissions')).toEqual([]);
  });
});
