import type { Channel } from 'amqplib';
import { expect } from 'vitest';
import { confirmed, publish, returnsOf, send } from '../support/messages.ts';
import { channelError } from '../support/refusals.ts';
import { type Target, test } from '../support/target.ts';

const REPLY_TO = 'amq.rabbitmq.reply-to';

/** Sends a request, and returns the address that the responder sees. */
async function request(broker: Target, channel: Channel) {
  const queue = await broker.queue();
  const inbox = await broker.consume(channel, REPLY_TO, { noAck: true });
  send(channel, queue, 'request', { replyTo: REPLY_TO, correlationId: 'c' });
  const [{ properties }] = await broker.drainMessages(queue);
  expect(properties).toMatchObject({
    replyTo: expect.stringMatching(/^amq\.rabbitmq\.reply-to\..+\..+=$/),
    correlationId: 'c',
  });
  return { inbox, address: properties.replyTo as string };
}

test('replies reach the requester that asked, as many as are sent', async ({ broker, channel }) => {
  const [one, other] = [await request(broker, channel), await request(broker, await broker.confirmChannel())];
  const responder = await broker.channel(await broker.connect());
  send(responder, one.address, ['first', 'second']);
  send(responder, other.address, 'third');
  expect([await one.inbox.bodies(), await other.inbox.bodies()]).toEqual([['first', 'second'], ['third']]);
  expect((await one.inbox.at(1)).fields).toMatchObject({ deliveryTag: 2, exchange: '', routingKey: one.address });
});

test('the address is a queue with one consumer until the requester leaves', async ({ broker, channel }) => {
  const { address, inbox } = await request(broker, channel);
  const responder = await broker.confirmChannel();
  const returned = returnsOf(responder);
  expect(await responder.checkQueue(address)).toEqual({ queue: address, messageCount: 0, consumerCount: 1 });
  expect(await confirmed(responder, '', address, 'in time', { mandatory: true })).toBe('ack');
  expect(await inbox.bodies()).toEqual(['in time']);
  expect(returned).toEqual([]);

  await channel.cancel(inbox.consumerTag);
  expect(await broker.exists('queue', address)).toBe(false);
  expect(await confirmed(responder, '', address, 'too late')).toBe('ack');
});

test('a closed channel’s address is gone', async ({ broker, channel }) => {
  const { address } = await request(broker, channel);
  await channel.close();
  expect(await broker.exists('queue', address)).toBe(false);
});

test('the bare name can be declared, passively or not', async ({ channel }) => {
  const answer = { queue: REPLY_TO, messageCount: 0, consumerCount: 1 };
  expect([await channel.checkQueue(REPLY_TO), await channel.assertQueue(REPLY_TO)]).toEqual([answer, answer]);
});

test('a reply consumer cannot acknowledge', async ({ broker }) => {
  expect(await broker.refusal((on) => broker.consume(on, REPLY_TO))).toEqual(
    channelError(406, 'basic.consume', 'reply consumer cannot acknowledge'),
  );
});

test('a channel has one reply consumer at a time', async ({ broker, channel }) => {
  const consume = (on: Channel) => broker.consume(on, REPLY_TO, { noAck: true });
  await channel.cancel((await consume(channel)).consumerTag);
  await consume(channel);
  expect(await broker.refusal(consume, channel)).toEqual(
    channelError(406, 'basic.consume', 'reply consumer already set'),
  );
});

test('a request needs the reply consumer on its own channel', async ({ broker, channel }) => {
  await broker.consume(channel, REPLY_TO, { noAck: true });
  expect(await broker.refusal((on) => publish(on, '', 'anywhere', '', { replyTo: REPLY_TO }))).toEqual(
    channelError(406, 'basic.publish', 'fast reply consumer does not exist'),
  );
});
