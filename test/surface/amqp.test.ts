import { connect } from 'amqplib';
import { expect, onTestFinished, test } from 'vitest';
import { textField } from '../../src/codec/field-values.ts';
import { EXCHANGE_SETTINGS, EXCHANGE_TYPES } from '../../src/model/exchange-settings.ts';
import { QUEUE_SETTINGS, STREAM_SETTINGS } from '../../src/model/queue-settings.ts';
import type { Setting } from '../../src/model/settings.ts';
import { STREAM_CONSUMER_SETTINGS } from '../../src/queue/stream/consumer-arguments.ts';
import { startTestBroker } from '../../src/testing/index.ts';
import { choicesOf, expectPinned } from './pinned.ts';

async function start() {
  const broker = await startTestBroker();
  onTestFinished(() => broker.close());
  const connection = await connect(broker.url);
  onTestFinished(() => connection.close());
  return { broker, connection, channel: await connection.createConfirmChannel() };
}

const argumentsOf = (settings: Setting[]) =>
  settings.flatMap(({ argument, parse }) => [argument, ...choicesOf(argument, (text) => parse(textField(text)))]);

test('arguments, policy keys and what the broker tells a client about itself stay', async () => {
  const [queues, exchanges] = [Object.values<Setting>(QUEUE_SETTINGS), Object.values<Setting>(EXCHANGE_SETTINGS)];
  const { serverProperties } = (await start()).connection.connection;
  expectPinned('amqp.txt', [
    ['queue arguments', argumentsOf(queues)],
    ['stream arguments', argumentsOf(Object.values<Setting>(STREAM_SETTINGS))],
    ['stream consumer arguments', Object.values(STREAM_CONSUMER_SETTINGS).map(({ argument }) => argument)],
    ['exchange arguments', argumentsOf(exchanges)],
    ['exchange types', EXCHANGE_TYPES],
    ['policy keys', [...queues, ...exchanges, STREAM_SETTINGS.maxAge].flatMap(({ policy }) => policy ?? [])],
    ['server properties', Object.keys(serverProperties)],
    ['capabilities', Object.keys(serverProperties.capabilities ?? {})],
  ]);
});

// No table lists the headers, so each is pinned by what it does.

test('x-delay holds a message back, and x-delay-cancel removes it', async () => {
  const { broker, channel } = await start();
  await channel.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'fanout' } });
  await channel.assertQueue('due');
  await channel.bindQueue('due', 'later', '');
  for (const messageId of ['paid', 'unpaid']) {
    channel.publish('later', '', Buffer.from(''), { messageId, headers: { 'x-delay': 1000 } });
  }
  channel.publish('later', '', Buffer.from(''), { headers: { 'x-delay-cancel': 'paid' } });
  await channel.waitForConfirms();
  expect(await broker.messages('due')).toEqual([]);
  await broker.clock.advance(1000);
  expect(await broker.messages('due')).toMatchObject([
    { properties: { messageId: 'unpaid', headers: { 'x-delay': -1000 } } },
  ]);
});

test('x-deduplication-header tells a duplicate', async () => {
  const { broker, channel } = await start();
  await channel.assertQueue('once', { arguments: { 'x-message-deduplication': true } });
  for (const key of ['a', 'a', 'b']) {
    channel.sendToQueue('once', Buffer.from(key), { headers: { 'x-deduplication-header': key } });
  }
  expect((await broker.messages('once')).map(({ body }) => String(body))).toEqual(['a', 'b']);
});

test('x-delivery-count counts returns, and a dead letter tells its history', async () => {
  const { broker, channel } = await start();
  await channel.assertQueue('dead');
  await channel.assertQueue('work', {
    deadLetterExchange: '',
    deadLetterRoutingKey: 'dead',
    arguments: { 'x-delivery-limit': 1 },
  });
  channel.sendToQueue('work', Buffer.from(''));
  const counts: unknown[] = [];
  await channel.consume('work', (delivery) => {
    counts.push(delivery?.properties.headers?.['x-delivery-count']);
    if (delivery) channel.reject(delivery, true);
  });
  const { properties } = await broker.waitForMessage('dead');
  expect(counts).toEqual([undefined, 1]);
  expect(properties.headers).toMatchObject({
    'x-death': [{ queue: 'work', reason: 'delivery_limit', count: 1, exchange: '', 'routing-keys': ['work'] }],
    'x-first-death-queue': 'work',
    'x-first-death-reason': 'delivery_limit',
    'x-first-death-exchange': '',
    'x-last-death-queue': 'work',
    'x-last-death-reason': 'delivery_limit',
    'x-last-death-exchange': '',
  });
});
