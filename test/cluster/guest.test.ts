import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { connect } from 'amqplib';
import { expect, onTestFinished, test } from 'vitest';
import { hashPassword } from '../../src/broker/auth/passwords.ts';
import { launch } from '../../src/server/launch.ts';
import { hasPostgres, startPostgres } from '../support/postgres.ts';

test.skipIf(!hasPostgres)('a remote guest is refused, though nodes reach each other over loopback', async () => {
  const postgres = await startPostgres();
  onTestFinished(() => postgres.dispose());
  const start = async (nodeName: string) => {
    const server = await launch({ host: '127.0.0.1', port: 0, store: postgres.url(), nodeName });
    onTestFinished(() => server.close());
    return server;
  };
  const [owner, other] = [await start('owner'), await start('other')];
  owner.broker.users.put('till', hashPassword('guest'));
  owner.broker.permissions.set({ user: 'till', vhost: '/', configure: '.*', write: '.*', read: '.*' });
  await owner.broker.saved();

  // All of 127.0.0.0/8 counts as local, so the sockets of this door only claim another address.
  const door = createServer((socket) => {
    other.node.app.amqp.accept(Object.defineProperty(socket, 'remoteAddress', { value: '192.0.2.7' }));
  });
  await once(door.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void door.close());
  const fromAfar = (user: string) => connect(`amqp://${user}:guest@127.0.0.1:${(door.address() as AddressInfo).port}`);

  await expect(fromAfar('guest')).rejects.toThrow('403');
  const admitted = [await fromAfar('till'), await connect(other.url)];
  expect([...owner.broker.clients.all].map(({ info }) => [info.user, info.peerHost])).toEqual([
    ['till', '192.0.2.7'],
    ['guest', '127.0.0.1'],
  ]);
  await Promise.all(admitted.map((connection) => connection.close()));
});
