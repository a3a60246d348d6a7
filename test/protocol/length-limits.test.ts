import { describe, expect } from 'vitest';
import { confirmed, deaths, returnsOf, send, take } from '../support/messages.ts';
import { leveretTest, type Target, test } from '../support/target.ts';

async function verdicts(broker: Target, queue: string, bodies: string[]) {
  const channel = await broker.confirmChannel();
  return Promise.all(
    bodies.map((body) => confirmed(channel, '', queue, body, { headers: { padding: 'not counted' } })),
  );
}

describe('drop-head', () => {
  test.for([{ 'x-max-length': 2 }, { 'x-max-length-bytes': 4 }, { 'x-max-length': 9, 'x-max-length-bytes': 5 }])(
    '%j drops the oldest, and acks every publish',
    async (args, { broker }) => {
      const { queue, dead } = await broker.deadLettering(args);
      expect(await verdicts(broker, queue, ['aa', 'bb', 'cc', 'dd'])).toEqual(['ack', 'ack', 'ack', 'ack']);
      expect([await broker.drain(queue), await broker.drain(dead)]).toEqual([
        ['cc', 'dd'],
        ['aa', 'bb'],
      ]);
    },
  );

  test.for(['x-max-length', 'x-max-length-bytes'])(
    '%s counts ready messages only, so a requeue can overflow',
    async (name, { broker, channel }) => {
      const { queue, dead } = await broker.deadLettering({ [name]: 1 });
      send(channel, queue, 'a');
      const held = await take(channel, queue);
      send(channel, queue, 'b');
      expect(await broker.count(dead)).toBe(0);
      channel.nack(held);
      expect([await broker.drain(queue), await broker.drain(dead)]).toEqual([['b'], ['a']]);
    },
  );

  test('a length of 0 still feeds a consumer with room', async ({ broker, channel }) => {
    const queue = await broker.queue({ 'x-max-length': 0 });
    await channel.prefetch(2);
    const inbox = await broker.consume(channel, queue);
    send(channel, queue, ['a', 'b', 'c']);
    expect([await inbox.bodies(), await broker.count(queue)]).toEqual([['a', 'b'], 0]);
  });

  test('a message above the byte limit empties the queue, itself included', async ({ broker, channel }) => {
    const { queue, dead } = await broker.deadLettering({ 'x-max-length-bytes': 4 });
    send(channel, queue, ['a', 'b', 'too long']);
    expect([await broker.drain(queue), await broker.drain(dead)]).toEqual([[], ['a', 'b', 'too long']]);
  });
});

describe('reject-publish', () => {
  const rejecting = { 'x-overflow': 'reject-publish' };

  test('it nacks what would not fit, dead-letters nothing, and takes more once there is room', async ({ broker }) => {
    const { queue, dead } = await broker.deadLettering({ ...rejecting, 'x-max-length': 2, 'x-max-length-bytes': 4 });
    expect(await verdicts(broker, queue, ['aaa', 'bb', 'c', ''])).toEqual(['ack', 'nack', 'ack', 'nack']);
    expect([await broker.drain(queue), await broker.drain(dead)]).toEqual([['aaa', 'c'], []]);
    expect(await verdicts(broker, queue, ['dddd'])).toEqual(['ack']);
  });

  test('one full queue does not spoil a fan-out, and the message is not returned', async ({ broker }) => {
    const [full, other] = [await broker.queue({ ...rejecting, 'x-max-length': 0 }), await broker.queue()];
    const channel = await broker.confirmChannel();
    const returned = returnsOf(channel);
    expect(await confirmed(channel, '', full, 'shared', { CC: other })).toBe('nack');
    expect(await confirmed(channel, '', full, 'alone', { mandatory: true })).toBe('nack');
    expect([await broker.drain(full), await broker.drain(other), returned]).toEqual([[], ['shared'], []]);
  });

  test('a requeue may exceed the limit', async ({ broker, channel }) => {
    const queue = await broker.queue({ ...rejecting, 'x-max-length': 1 });
    send(channel, queue, 'a');
    const held = await take(channel, queue);
    send(channel, queue, 'b');
    channel.nack(held);
    expect(await broker.drain(queue)).toEqual(['a', 'b']);
  });

  test('reject-publish-dlx also dead-letters the newcomer as maxlen', async ({ broker }) => {
    const { queue, dead } = await broker.deadLettering({ 'x-overflow': 'reject-publish-dlx', 'x-max-length': 1 });
    expect(await verdicts(broker, queue, ['a', 'b'])).toEqual(['ack', 'nack']);
    expect((await broker.drainMessages(dead)).map(deaths)).toEqual([[[queue, 'maxlen', 1]]]);
    expect(await broker.drain(queue)).toEqual(['a']);
  });

  test('on a quorum queue the limit is exact, where RabbitMQ admits one more', async ({ broker }) => {
    const queue = await broker.queue({ ...rejecting, 'x-max-length': 1, 'x-queue-type': 'quorum' });
    const results = [];
    for (const body of ['a', 'b', 'c']) results.push(...(await verdicts(broker, queue, [body])));
    expect(results).toEqual(broker.differs({ leveret: ['ack', 'nack', 'nack'], rabbitmq: ['ack', 'ack', 'nack'] }));
  });

  leveretTest('a message that expires in the middle makes room', async ({ broker, channel }) => {
    const queue = await broker.queue({ ...rejecting, 'x-max-length': 2, 'x-max-length-bytes': 2 });
    send(channel, queue, 'a');
    send(channel, queue, 'b', { expiration: 1000 });
    await broker.advance(1000);
    expect(await verdicts(broker, queue, ['c', 'd'])).toEqual(['ack', 'nack']);
  });

  leveretTest.for(['x-max-length', 'x-max-length-bytes'])(
    '%s counts what was there before a restart',
    async (name, { broker }) => {
      const queue = await broker.queue({ ...rejecting, [name]: 3 });
      await verdicts(broker, queue, ['a', 'b']);
      await broker.restart();
      expect(await verdicts(broker, queue, ['c', 'd'])).toEqual(['ack', 'nack']);
    },
  );
});
