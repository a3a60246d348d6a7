import { expect } from 'vitest';
import type { RawClient } from '../support/raw-client.ts';
import { leveretTest, type Target, test } from '../support/target.ts';
import type { Fields, Table } from '../support/wire.ts';

async function roundTrip(broker: Target, raw: RawClient, properties: Fields) {
  const queue = await broker.queue();
  raw.publish(1, { routingKey: queue }, 'body', properties);
  return (await raw.get(queue)).properties;
}

const EVERY_TYPE: Table = [
  ['a', 't', true],
  ['b', 'b', -128],
  ['c', 'B', 255],
  ['d', 's', -32_768],
  ['e', 'u', 65_535],
  ['f', 'I', -(2 ** 31)],
  ['g', 'i', 2 ** 32 - 1],
  ['h', 'l', -(2n ** 63n)],
  ['i', 'f', 1.5],
  ['j', 'd', -0.1],
  ['k', 'D', Buffer.of(2, 0, 0, 1, 58)],
  ['l', 'S', 'žluťoučký'],
  ['m', 'S', Buffer.of(0xff, 0, 0xfe)],
  ['n', 'x', Buffer.of(1, 2, 3)],
  ['o', 'T', 1_700_000_000],
  ['p', 'A', [['b', 1], ['S', 'two'], ['A', []], ['V']]],
  [
    'q',
    'F',
    [
      ['z', 'I', 1],
      ['a', 'F', []],
    ],
  ],
  ['r', 'V'],
];

test('headers keep every field type, value and nested order', async ({ broker, raw }) => {
  expect(await roundTrip(broker, raw, { headers: EVERY_TYPE })).toEqual({ headers: EVERY_TYPE });
});

test('they keep them through dead-lettering, which rewrites the table', async ({ broker, raw }) => {
  const { queue, dead } = await broker.deadLettering({ 'x-max-length': 0 });
  raw.publish(1, { routingKey: queue }, 'body', { headers: EVERY_TYPE });
  await broker.settle();
  const headers = (await raw.get(dead)).properties.headers as Table;
  expect(headers.filter(([name]) => !name.startsWith('x-'))).toEqual(EVERY_TYPE);
});

test('every field type is accepted in arguments', async ({ broker, raw }) => {
  const queue = broker.name();
  expect(await raw.call(1, 'queue.declare', { queue, durable: true, arguments: EVERY_TYPE })).toMatchObject({ queue });
});

test('the type L is read as a 64-bit integer', async ({ broker, raw }) => {
  const { headers } = await roundTrip(broker, raw, { headers: [['n', 'L', 5]] });
  expect(headers).toEqual([['n', broker.differs({ leveret: 'L', rabbitmq: 'l' }), 5]]);
});

leveretTest('floats that are not numbers pass untouched', async ({ broker, raw }) => {
  const headers = [
    ['a', 'd', Number.NaN],
    ['b', 'f', Number.NaN],
    ['c', 'd', Number.POSITIVE_INFINITY],
  ];
  expect(await roundTrip(broker, raw, { headers })).toEqual({ headers });
});

test('headers come in the publisher’s order, where RabbitMQ sorts them', async ({ broker, raw }) => {
  const [z, a, again] = [
    ['z', 'b', 1],
    ['a', 'b', 2],
    ['z', 'b', 3],
  ];
  const { headers } = await roundTrip(broker, raw, { headers: [z, a, again] });
  expect(headers).toEqual(broker.differs({ leveret: [z, a, again], rabbitmq: [a, z] }));
});

test('all fourteen properties arrive unchanged', async ({ broker, raw }) => {
  const properties = {
    contentType: 'application/json',
    contentEncoding: 'gzip',
    headers: [['__proto__', 'S', 'data']],
    deliveryMode: 2,
    priority: 200,
    correlationId: 'c'.repeat(255),
    replyTo: 'replies',
    expiration: '60000',
    messageId: 'm-1',
    timestamp: 2n ** 63n,
    type: 'order.placed',
    userId: raw.credentials.user,
    appId: 'shop',
    clusterId: 'unused',
  };
  expect(await roundTrip(broker, raw, properties)).toEqual(properties);
});

test.for([
  ['absent properties stay absent', {}],
  ['empty properties stay empty', { contentType: '', headers: [], priority: 0, messageId: '', timestamp: 0 }],
  ['an unknown delivery mode is kept', { deliveryMode: 7 }],
] as const)('%s', async ([, properties], { broker, raw }) => {
  expect(await roundTrip(broker, raw, properties)).toEqual(properties);
});

leveretTest('properties and headers are the same after a restart', async ({ broker, raw }) => {
  const queue = await broker.queue();
  const properties = { deliveryMode: 2, headers: EVERY_TYPE.toReversed(), contentType: '', timestamp: 1 };
  raw.publish(1, { routingKey: queue }, 'body', properties);
  await broker.restart();
  expect(await (await broker.raw()).get(queue)).toEqual({ properties, body: Buffer.from('body') });
});
