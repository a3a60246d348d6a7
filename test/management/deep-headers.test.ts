// A table may nest 64 deep, and the broker's own messages wrap such tables in further ones.
import { expect } from 'vitest';
import { confirmed } from '../support/messages.ts';
import { test } from './support.ts';

const nested = (depth: number): object => (depth === 1 ? { leaf: 1 } : { inner: nested(depth - 1) });

test.for([63, 64])('an event about arguments that nest %i deep is published', async (depth, { api, channel }) => {
  await channel.assertQueue('events');
  await channel.bindQueue('events', 'amq.rabbitmq.event', 'queue.created');
  await channel.assertQueue('deep', { arguments: nested(depth) });
  await api.server.idle();
  expect(await channel.get('events')).toMatchObject({ properties: { headers: { name: 'deep' } } });
});

test.for([62, 63, 64])(
  'the trace of headers that nest %i deep can be dead-lettered',
  async (depth, { api, channel }) => {
    await channel.assertQueue('dead');
    await channel.assertQueue('traces', { messageTtl: 1, deadLetterExchange: '', deadLetterRoutingKey: 'dead' });
    await channel.bindQueue('traces', 'amq.rabbitmq.trace', 'publish.#');
    await api.put('/vhosts/%2F', { tracing: true });
    await confirmed(channel, 'amq.fanout', '', 'deep', { headers: nested(depth) });
    await api.advance('messageClock', 1);
    const trace = await channel.get('dead');
    expect(trace && 'headers' in trace.properties.headers.properties).toBe(depth === 62);
  },
);
