import { describe, expect } from 'vitest';
import { confirmed, numbered, publish, returnsOf } from '../support/messages.ts';
import type { RawClient } from '../support/raw-client.ts';
import { channelError } from '../support/refusals.ts';
import { leveretTest, test } from '../support/target.ts';

/** Reads confirms until `count` publishes are settled, and fails on one whose own tag was not outstanding. */
async function verdicts(client: RawClient, count: number) {
  const outstanding = new Set(numbered(count).map((index) => Number(index) + 1));
  const result: string[] = [];
  while (outstanding.size > 0) {
    const { method, deliveryTag, multiple } = await client.next();
    expect(outstanding).toContain(deliveryTag);
    for (const tag of outstanding) {
      if (tag !== deliveryTag && !(multiple && tag < Number(deliveryTag))) continue;
      outstanding.delete(tag);
      result[tag - 1] = method;
    }
  }
  return result;
}

describe('mandatory', () => {
  test('an unroutable message comes back whole with 312, and is then acked', async ({ broker, raw }) => {
    const exchange = await broker.exchange('direct');
    const content = { properties: { messageId: 'm', deliveryMode: 2 }, body: Buffer.alloc(200_000, 'b') };
    await raw.call(1, 'confirm.select');
    raw.publish(1, { exchange, routingKey: 'key', mandatory: true }, content.body, content.properties);
    const returned = await raw.expect('basic.return');
    expect(returned).toMatchObject({ replyCode: 312, replyText: 'NO_ROUTE', exchange, routingKey: 'key' });
    expect(returned.content?.properties).toEqual(content.properties);
    expect(returned.content?.body.equals(content.body)).toBe(true);
    expect(await raw.next()).toMatchObject({ method: 'basic.ack', deliveryTag: 1 });
  });

  test('only a message that is both mandatory and unroutable comes back', async ({ broker, channel }) => {
    const [queue, missing] = [await broker.queue(), broker.name()];
    const returned = returnsOf(channel);
    publish(channel, '', missing, 'optional');
    publish(channel, '', queue, 'routed', { mandatory: true });
    publish(channel, '', missing, 'returned', { mandatory: true });
    await broker.settle();
    expect(returned.map(({ content }) => String(content))).toEqual(['returned']);
  });
});

describe('immediate', () => {
  test('with no consumer it is returned with 313, where RabbitMQ closes with 540', async ({ broker, raw }) => {
    const queue = await broker.queue();
    raw.publish(1, { routingKey: queue, immediate: true }, 'now');
    expect(await raw.next()).toMatchObject(
      broker.differs({
        leveret: { method: 'basic.return', replyCode: 313, replyText: 'NO_CONSUMERS', routingKey: queue },
        rabbitmq: { method: 'connection.close', replyCode: 540, replyText: 'NOT_IMPLEMENTED - immediate=true' },
      }),
    );
    expect(await broker.count(queue)).toBe(0);
  });

  leveretTest('only the queues with a consumer take it', async ({ broker, channel, raw }) => {
    const exchange = await broker.exchange('fanout');
    const [served, unserved] = [await broker.boundQueue(exchange), await broker.boundQueue(exchange)];
    const inbox = await broker.consume(channel, served);
    raw.publish(1, { exchange, immediate: true }, 'now');
    expect([await inbox.bodies(), await broker.drain(unserved), raw.unread()]).toEqual([['now'], [], []]);
  });

  leveretTest('unroutable and mandatory too, it is returned once with 312, and then acked', async ({ broker, raw }) => {
    await raw.call(1, 'confirm.select');
    raw.publish(1, { routingKey: broker.name(), immediate: true, mandatory: true }, 'now');
    await broker.settle();
    expect(raw.unread()).toMatchObject([{ method: 'basic.return', replyCode: 312 }, { method: 'basic.ack' }]);
  });
});

describe('user-id', () => {
  test('one’s own passes, and another’s is 406', async ({ broker, channel, raw }) => {
    const queue = await broker.queue();
    const { user } = raw.credentials;
    publish(channel, '', queue, 'own', { userId: user });
    expect(await broker.refusal((on) => publish(on, '', queue, 'forged', { userId: 'other' }), channel)).toEqual(
      channelError(406, 'basic.publish', `user_id property set to 'other' but authenticated user was '${user}'`),
    );
    expect(await broker.drain(queue)).toEqual(['own']);
  });
});

describe('confirms', () => {
  test('they count from 1 at the first confirm.select, and a second changes nothing', async ({ broker, raw }) => {
    const routingKey = await broker.queue();
    raw.publish(1, { routingKey }, 'unconfirmed');
    for (const deliveryTag of [1, 2]) {
      await raw.call(1, 'confirm.select');
      raw.publish(1, { routingKey }, 'confirmed');
      expect(await raw.next()).toMatchObject({ method: 'basic.ack', deliveryTag });
    }
  });

  test('persistent, transient, unroutable and refused publishes are each settled once', async ({ broker, raw }) => {
    const [queue, full] = [
      await broker.queue(),
      await broker.queue({ 'x-max-length': 0, 'x-overflow': 'reject-publish' }),
    ];
    const kinds = [
      { routingKey: queue, deliveryMode: 2, verdict: 'basic.ack' },
      { routingKey: full, deliveryMode: 2, verdict: 'basic.nack' },
      { routingKey: queue, deliveryMode: 1, verdict: 'basic.ack' },
      { routingKey: broker.name(), deliveryMode: 2, verdict: 'basic.ack' },
    ];
    const publishes = numbered(50).flatMap(() => kinds);
    await raw.call(1, 'confirm.select');
    for (const { routingKey, deliveryMode } of publishes) raw.publish(1, { routingKey }, 'x', { deliveryMode });
    expect(await verdicts(raw, publishes.length)).toEqual(publishes.map(({ verdict }) => verdict));
    expect(await broker.count(queue)).toBe(100);
    expect(raw.unread()).toEqual([]);
  });

  test('a publish is confirmed though its queue is deleted right behind it', async ({ broker }) => {
    const [channel, queue] = [await broker.confirmChannel(), await broker.queue()];
    const verdict = confirmed(channel, '', queue);
    await channel.deleteQueue(queue);
    expect(await verdict).toBe('ack');
  });

  test('a reopened channel gets none of its predecessor’s confirms', async ({ broker, raw }) => {
    const routingKey = await broker.queue();
    await raw.call(1, 'confirm.select');
    raw.publish(1, { routingKey }, 'x', { deliveryMode: 2 });
    raw.send(1, 'channel.close');
    while ((await raw.next()).method !== 'channel.close-ok');
    await raw.call(1, 'channel.open');
    await broker.settle();
    expect(raw.unread()).toEqual([]);
  });
});

test('a confirm that is due comes before the return of a later message', async ({ raw }) => {
  await raw.call(1, 'confirm.select');
  for (const mandatory of [false, true]) raw.publish(1, { routingKey: 'nowhere', mandatory }, 'lost');
  for (const method of ['basic.ack', 'basic.return', 'basic.ack'] as const) await raw.expect(method);
});
