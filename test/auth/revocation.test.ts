import { expect } from 'vitest';
import { ALL, type Api, test } from '../management/support.ts';

const ONLY_KEPT = { ...ALL, read: '^kept$' };

test.for([
  ['narrowed', ['lost'], (api: Api) => api.put('/permissions/%2F/ann', ONLY_KEPT)],
  [
    'imported',
    ['lost'],
    (api: Api) => api.post('/definitions', { permissions: [{ user: 'ann', vhost: '/', ...ONLY_KEPT }] }),
  ],
  ['cleared', ['kept', 'lost'], (api: Api) => api.delete('/permissions/%2F/ann')],
] as const)(
  'consumers that may no longer read are cancelled when permissions are %s',
  async ([, lost, change], { api, channel }) => {
    await api.user('ann', '', ALL);
    const consuming = await (await api.connect('ann')).createChannel();
    const cancelled: string[] = [];
    for (const queue of ['kept', 'lost']) {
      await channel.assertQueue(queue);
      await consuming.consume(queue, (message) => message === null && cancelled.push(queue));
    }
    await change(api);
    channel.sendToQueue('lost', Buffer.from('not for ann'));
    await channel.waitForConfirms();
    await consuming.prefetch(1);
    expect(cancelled).toEqual(lost);
    expect(await channel.checkQueue('lost')).toMatchObject({ messageCount: 1, consumerCount: 0 });
  },
);

test("a principal of another backend gets nothing from the table's user of the same name", async ({ api }) => {
  const { logins, authBackend } = api.server.broker;
  const peer = { host: '127.0.0.1', isLocal: true };
  const { principal } = await logins.logIn({ kind: 'password', username: 'guest', password: 'guest' }, peer);
  expect(await authBackend.authorize(principal, '/')).toBeDefined();
  expect(await authBackend.authorize({ ...principal, backend: 'ldap' }, '/')).toBeUndefined();
});
