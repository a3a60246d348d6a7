import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { systemClock } from '../../src/base/clock.ts';
import { silentLogger } from '../../src/base/logger.ts';
import { PeerCalls } from '../../src/cluster/peer-calls.ts';
import { PEER_HEADER } from '../../src/cluster/peer-link.ts';

test('a node learns that the caller of a long request has left', async () => {
  const signals: AbortSignal[] = [];
  const peers = new PeerCalls({
    ownId: 'a',
    secret: Buffer.alloc(32),
    certificate: () => ({}),
    clock: systemClock,
    log: silentLogger,
    adopt() {},
    calls: (left) => ({ manage: () => new Promise(() => signals.push(left)) }),
  });
  const server = createServer((socket) =>
    socket.once('readable', () => peers.accept(socket, socket.read(PEER_HEADER.length))),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    peers.close();
    server.close();
  });
  const address = { host: '127.0.0.1', port: (server.address() as AddressInfo).port };
  const caller = new AbortController();
  const call = peers.callUntil(caller.signal, { id: 'a', name: 'a', address }, 'manage', '{}');
  await expect.poll(() => signals.map(({ aborted }) => aborted)).toEqual([false]);
  caller.abort();
  await expect(call).rejects.toThrow('aborted');
  await expect.poll(() => signals[0].aborted).toBe(true);
});
