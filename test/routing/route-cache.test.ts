import { expect, test } from 'vitest';
import { RouteCache } from '../../src/broker/router/route-cache.ts';
import { Message } from '../../src/model/message.ts';

test('many keys that come in turn are all kept from their second use, and few that come once', () => {
  const topology = { version: 0, exchanges: new Map([['events', {}]]) };
  const cache = new RouteCache(topology, { hold() {}, release() {} });
  const messages = Array.from({ length: 60_000 }, (_, key) =>
    Message.from('events', `key.${key}`, {}, Buffer.alloc(0)),
  );
  const findAll = () => messages.map((message) => cache.find(message, undefined));
  const [first, second, third] = [findAll(), findAll(), findAll()];
  const shareKept = (before, after) => before.filter((route, at) => route === after[at]).length / messages.length;
  expect(shareKept(first, second)).toBeLessThan(0.3);
  // Addresses with one hash displace each other.
  expect(shareKept(second, third)).toBeGreaterThan(0.999);
});
