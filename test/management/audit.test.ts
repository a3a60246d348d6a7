import { expect, onTestFinished, test } from 'vitest';
import { silentLogger } from '../../src/base/logger.ts';
import { launch } from '../../src/server/launch.ts';
import { ALL, basic, Client } from './support.ts';

test('administrative acts are logged with who did them, and refused ones and secrets are not', async () => {
  const lines: Record<string, unknown>[] = [];
  const log = { ...silentLogger, info: (fields: object, message: string) => void lines.push({ message, ...fields }) };
  const definitions = { queues: [{ name: 'first' }] };
  const server = await launch(
    { host: '127.0.0.1', port: 0, managementPort: 0, inMemory: true, definitions },
    { logger: log },
  );
  onTestFinished(() => server.close());
  expect(lines).toContainEqual(expect.objectContaining({ message: 'Definitions imported', user: '(start-up)' }));
  const api = new Client(() => `${server.managementUrl}`, { authorization: basic('guest') });

  const policy = { pattern: '', definition: { 'max-length': 5 } };
  const acts: [string, object | undefined, string, object][] = [
    ['PUT /users/ann', { password: 'secret' }, 'User created', { targetUser: 'ann', passwordSet: true }],
    ['PUT /vhosts/shop', {}, 'Vhost created', { vhost: 'shop' }],
    ['PUT /permissions/shop/ann', ALL, 'Permissions set', { targetUser: 'ann', vhost: 'shop', ...ALL }],
    ['PUT /user-limits/ann/max-channels', { value: 3 }, 'Limit set', { targetUser: 'ann', value: 3 }],
    ['PUT /policies/shop/cap', policy, 'Policy set', { policy: 'cap', ...policy }],
    ['DELETE /policies/shop/cap', undefined, 'Policy removed', { policy: 'cap' }],
    ['PUT /global-parameters/key', { value: 'secret' }, 'Global parameter set', { parameter: 'key' }],
    ['POST /definitions/shop', definitions, 'Definitions imported', { vhosts: [{ name: 'shop' }] }],
    ['GET /definitions', undefined, 'Definitions exported', {}],
    ['POST /users/bulk-delete', { users: ['ann', 'nobody'] }, 'User deleted', { targetUser: 'ann' }],
  ];
  for (const [request, body, message, fields] of acts) {
    const [method, path] = request.split(' ');
    await api.send(method, path, body);
    expect(lines.at(-1)).toMatchObject({ message, user: 'guest', ...fields });
  }

  await api.post('/exchanges/shop/amq.default/publish', { routing_key: 'first', payload: '' });
  await api.delete('/vhosts/shop');
  expect(await api.status('DELETE', '/vhosts/nowhere')).toBe(404);
  expect(lines.at(-1)).toEqual({ message: 'Vhost deleted', user: 'guest', vhost: 'shop', messages: 1 });
  expect(JSON.stringify(lines)).not.toContain('secret');
});
