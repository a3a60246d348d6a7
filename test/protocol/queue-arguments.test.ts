import { expect } from 'vitest';
import { send, typed } from '../support/messages.ts';
import { channelError, theQueue } from '../support/refusals.ts';
import { test } from '../support/target.ts';

const TEN_YEARS_MS = 315_360_000_000;
const INTEGERS = ['x-message-ttl', 'x-expires', 'x-max-length', 'x-max-length-bytes', 'x-max-priority'];

test.for<[string, unknown]>([
  ...INTEGERS.flatMap((name) => [-1, '5', 5.5, null].map((value): [string, unknown] => [name, value])),
  ['x-message-ttl', TEN_YEARS_MS + 1],
  ['x-expires', 0],
  ['x-expires', TEN_YEARS_MS + 1],
  ['x-max-priority', 256],
  ['x-overflow', 'explode'],
  ['x-overflow', 1],
  ['x-dead-letter-routing-key', 'without an exchange'],
  ['x-single-active-consumer', 'yes'],
  ['x-queue-mode', 'eager'],
  ['x-queue-version', 3],
  ['x-queue-leader-locator', 'nearest'],
  ['x-queue-type', 'mystery'],
])('%s of %j is 406, names the argument and creates nothing', async ([name, value], { broker }) => {
  const queue = broker.name();
  expect(await broker.refusal((on) => on.assertQueue(queue, { arguments: { [name]: value } }))).toEqual(
    channelError(406, 'queue.declare', `invalid arg '${name}' for ${theQueue(queue)}: …`),
  );
  expect(await broker.exists('queue', queue)).toBe(false);
});

test('a dead-letter exchange that is not a string is 406', async ({ broker }) => {
  const queue = broker.name();
  expect(await broker.refusal((on) => on.assertQueue(queue, { arguments: { 'x-dead-letter-exchange': 1 } }))).toEqual(
    channelError(406, 'queue.declare', `invalid type 'byte' for arg 'x-dead-letter-exchange' in ${theQueue(queue)}`),
  );
});

test.for(['byte', 'unsignedbyte', 'short', 'unsignedshort', 'int', 'unsignedint', 'long'])(
  'an integer may be sent as %s',
  async (type, { broker, channel }) => {
    const queue = await broker.queue({ 'x-max-length': typed(type, 1) });
    send(channel, queue, ['a', 'b']);
    expect(await broker.drain(queue)).toEqual(['b']);
  },
);

test.for([
  { 'x-queue-mode': 'lazy' },
  { 'x-queue-mode': 'default' },
  { 'x-queue-version': 1 },
  { 'x-queue-version': 2 },
  { 'x-queue-master-locator': 'anything' },
  { 'x-queue-leader-locator': 'balanced' },
  { 'x-queue-leader-locator': 'client-local' },
  { 'x-ha-policy': 'all', 'x-unheard-of': [1] },
  { 'x-message-ttl': TEN_YEARS_MS, 'x-expires': TEN_YEARS_MS },
  { 'x-max-priority': 0 },
  { 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': '' },
])('%j is accepted and changes nothing here', async (args, { broker, channel }) => {
  const queue = await broker.queue(args);
  send(channel, queue, ['a', 'b']);
  expect(await broker.drain(queue)).toEqual(['a', 'b']);
});

test('an argument of quorum queues is 406 on a classic one', async ({ broker }) => {
  const [queue, name] = [broker.name(), 'x-quorum-initial-group-size'];
  expect(await broker.refusal((on) => on.assertQueue(queue, { arguments: { [name]: 1 } }))).toEqual(
    channelError(
      406,
      'queue.declare',
      `invalid arg '${name}' for ${theQueue(queue)} of queue type rabbit_classic_queue`,
    ),
  );
});

test('x-delivery-limit is accepted on a classic queue, where RabbitMQ refuses it', async ({ broker }) => {
  expect(await broker.refusal((on) => on.assertQueue(broker.name(), { arguments: { 'x-delivery-limit': 1 } }))).toEqual(
    broker.differs({
      leveret: undefined,
      rabbitmq: channelError(406, 'queue.declare', "invalid arg 'x-delivery-limit' …"),
    }),
  );
});
