import { hostname } from 'node:os';
import { expect, test } from 'vitest';
import { defaultNodeName, reachableAddress } from '../../src/server/cluster-address.ts';

test.each([
  [undefined, undefined, hostname(), 5672],
  ['0.0.0.0', undefined, hostname(), 5672],
  ['127.0.0.1', undefined, '127.0.0.1', 5672],
  ['127.0.0.1', 'node-1.example', 'node-1.example', 5672],
  [undefined, 'node_1:5800', 'node_1', 5800],
  [undefined, '::1', '::1', 5672],
  [undefined, '[::1]:5800', '::1', 5800],
])('listening on %s and advertising %s, a node is reached at %s, %i', (listening, advertise, host, port) => {
  expect(reachableAddress({ host: listening, port: 5672 }, advertise)).toEqual({ host, port });
});

test.each(['amqp://node', 'node:', 'node:0', 'node:65536', 'two words', '0.0.0.0', '::'])(
  '%s is refused',
  (advertise) => {
    expect(() => reachableAddress({ port: 5672 }, advertise)).toThrow('--advertise takes the host or host:port');
  },
);

test('nodes on one machine get different names', () => {
  const names = [5672, 5673, 0, 0].map((port) => defaultNodeName({ host: 'north', port }));
  expect(names.slice(0, 2)).toEqual(['leveret@north', 'leveret@north:5673']);
  expect(new Set(names).size).toBe(4);
});
