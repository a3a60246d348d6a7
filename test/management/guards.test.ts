import { expect } from 'vitest';
import { confirmed } from '../support/messages.ts';
import { ALL, test } from './support.ts';

test.for([
  ['/queues/%2F/it', {}],
  ['/exchanges/%2F/it', {}],
  ['/policies/%2F/it', { pattern: '', definition: { 'max-length': 1 } }],
  ['/permissions/%2F/other', ALL],
  ['/topic-permissions/%2F/other', { exchange: 'amq.topic', ...ALL }],
] as const)('a PUT of %s can be made to only create, or to only change', async ([path, body], { api }) => {
  await api.user('other', '');
  const statuses = [];
  for (const header of ['if-match', 'if-none-match', 'if-none-match', 'if-match']) {
    statuses.push((await api.send('PUT', path, body, { [header]: '*' })).status);
  }
  expect(statuses).toEqual([404, 201, 412, 204]);
});

test.for(['/queues/%2F/it', '/queues/%2F/it/contents'])(
  'DELETE %s loses no more than if-at-most',
  async (path, { api, channel }) => {
    await channel.assertQueue('it');
    for (const body of ['one', 'two']) await confirmed(channel, '', 'it', body);
    expect(await api.status('DELETE', `${path}?if-at-most=1`)).toBe(412);
    expect((await api.send('DELETE', `${path}?if-at-most=2`)).headers.get('x-message-count')).toBe('2');
  },
);

test('the impact of a deletion is what the deletion then does', async ({ api, channel }) => {
  await channel.assertQueue('end');
  for (const name of ['near', 'far', 'busy']) await channel.assertExchange(name, 'fanout', { autoDelete: true });
  await channel.bindQueue('end', 'near', '');
  for (const source of ['far', 'busy']) await channel.bindExchange('near', source, '');
  await channel.bindExchange('amq.fanout', 'busy', '');

  const impact = await api.get('/queues/%2F/end/impact');
  expect(impact).toMatchObject({ bindings: 3, exchanges: [{ name: 'near' }, { name: 'far' }] });
  await api.delete('/queues/%2F/end');
  const statuses = ['near', 'far', 'busy'].map((name) => api.status('GET', `/exchanges/%2F/${name}`));
  expect(await Promise.all(statuses)).toEqual([404, 404, 200]);
});

test.for([
  ['aGk=', 200],
  ['aG\r\nk\n', 200],
  ['_-8', 200],
  ['hello', 400],
  ['a G k', 400],
  ['aGk=aGk=', 400],
] as const)('the base64 payload %j is answered with %i', async ([payload, status], { api }) => {
  const body = { routing_key: '', payload, payload_encoding: 'base64' };
  expect(await api.status('POST', '/exchanges/%2F/amq.direct/publish', body)).toBe(status);
});
