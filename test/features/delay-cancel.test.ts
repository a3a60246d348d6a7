import { describe, expect } from 'vitest';
import { confirmed, numbered, publish, returnsOf, text } from '../support/messages.ts';
import { leveretTest as test } from '../support/target.ts';
import { after, delayedExchange } from './delayed-exchange.ts';

const cancelling = (messageId: string) => ({ mandatory: true, headers: { 'x-delay-cancel': messageId } });

describe('cancelling', () => {
  test('it removes every pending message with that id on that exchange, and is not routed', async ({
    broker,
    channel,
  }) => {
    const [{ exchange, queue }, other] = [await delayedExchange(broker), await delayedExchange(broker)];
    publish(channel, exchange, 'key', 'soon', after(1000, { messageId: 'order-1' }));
    publish(channel, exchange, 'key', 'far off', after(86_400_000, { messageId: 'order-1' }));
    publish(channel, exchange, 'key', 'transient', after(1000, { messageId: 'order-1', persistent: false }));
    publish(channel, exchange, 'key', 'longer id', after(1000, { messageId: 'order-10' }));
    publish(channel, exchange, 'key', 'no id', after(1000));
    publish(channel, other.exchange, 'key', 'elsewhere', after(1000, { messageId: 'order-1' }));
    await broker.settle();

    const canceller = await broker.confirmChannel();
    const returned = returnsOf(canceller);
    expect(await confirmed(canceller, exchange, 'key', 'cancel', cancelling('order-1'))).toBe('ack');
    await broker.advance(86_400_000);
    expect([await broker.drain(queue), await broker.drain(other.queue), returned]).toEqual([
      ['longer id', 'no id'],
      ['elsewhere'],
      [],
    ]);
  });

  test('with mandatory it is returned if nothing was pending', async ({ broker }) => {
    const { exchange, queue } = await delayedExchange(broker);
    const channel = await broker.confirmChannel();
    const returned = returnsOf(channel);
    publish(channel, exchange, 'key', 'due', after(100, { messageId: 'due' }));
    publish(channel, exchange, 'key', 'pending', after(1000, { messageId: 'pending' }));
    await broker.advance(100);
    for (const id of ['unknown', 'due', 'pending', 'pending'])
      await confirmed(channel, exchange, 'key', id, cancelling(id));
    await confirmed(channel, exchange, 'key', 'optional', { ...cancelling('unknown'), mandatory: false });
    expect(returned.map(text)).toEqual(['unknown', 'due', 'pending']);
    expect(returned[0].fields).toMatchObject({ replyCode: 312 });
    expect(await broker.drain(queue)).toEqual(['due']);
  });

  test('it acts on what came before it, however closely, and not on what comes after', async ({ broker, channel }) => {
    const { exchange, queue } = await delayedExchange(broker);
    for (const messageId of numbered(100)) {
      publish(channel, exchange, 'key', 'before', after(1000, { messageId }));
      publish(channel, exchange, 'key', 'cancel', cancelling(messageId));
      publish(channel, exchange, 'key', messageId, after(1000, { messageId }));
    }
    await broker.advance(1000);
    expect(await broker.drain(queue)).toEqual(numbered(100));
  });

  test('it does not act through a binding or by dead-lettering', async ({ broker, channel }) => {
    const { exchange, queue } = await delayedExchange(broker);
    const source = await broker.exchange('fanout');
    const full = await broker.queue({ 'x-max-length': 0, 'x-dead-letter-exchange': exchange });
    await channel.bindExchange(exchange, source, '');
    publish(channel, exchange, 'key', 'pending', after(1000, { messageId: 'id' }));
    publish(channel, source, 'unbound', 'cancel', cancelling('id'));
    publish(channel, '', full, 'cancel', cancelling('id'));
    await broker.advance(1000);
    expect(await broker.drain(queue)).toEqual(['pending']);
  });

  test('on another kind of exchange the header is only a header', async ({ broker, channel }) => {
    const queue = await broker.queue();
    publish(channel, '', queue, 'a', cancelling('id'));
    expect(await broker.drainMessages(queue)).toMatchObject([{ properties: { headers: { 'x-delay-cancel': 'id' } } }]);
  });

  test.for([
    ['tx.commit', []],
    ['tx.rollback', ['pending']],
  ] as const)('in a transaction, %s leaves %j', async ([outcome, left], { broker, raw }) => {
    const { exchange, queue } = await delayedExchange(broker);
    raw.publish(1, { exchange, routingKey: 'key' }, 'pending', { messageId: 'id', headers: [['x-delay', 'I', 1000]] });
    await raw.call(1, 'tx.select');
    raw.publish(1, { exchange }, '', { headers: [['x-delay-cancel', 'S', 'id']] });
    await raw.call(1, outcome);
    await broker.advance(1000);
    expect(await broker.drain(queue)).toEqual(left);
  });

  test('it finds a message from before a restart, and holds over the next, even if sent as transient', async ({
    broker,
    channel,
  }) => {
    const { exchange, queue } = await delayedExchange(broker);
    const longId = 'é'.repeat(127);
    for (const messageId of [longId, 'kept'])
      publish(channel, exchange, 'key', messageId, after(3_600_000, { messageId }));
    publish(await broker.restart(), exchange, '', '', { ...cancelling(longId), persistent: false });
    await broker.restart({ downtimeMs: 3_600_000 });
    expect(await broker.drain(queue)).toEqual(['kept']);
  });
});

describe('rescheduling', () => {
  test.for([
    [500, false],
    [5000, false],
    [5000, true],
  ] as const)(
    'with x-delay %i it takes their place, less the cancel header, restarted %s',
    async ([delayMs, restart], { broker, channel }) => {
      const { exchange, queue } = await delayedExchange(broker);
      const returned = returnsOf(channel);
      for (const body of ['old', 'older']) publish(channel, exchange, 'key', body, after(1000, { messageId: 'id' }));
      await broker.advance(200);
      publish(channel, exchange, 'key', 'new', after(delayMs, { ...cancelling('id'), messageId: 'id' }));
      if (restart) await broker.restart();
      await broker.approach(delayMs);
      expect(await broker.count(queue)).toBe(0);
      await broker.cross();
      expect(await broker.count(queue)).toBe(1);
      await broker.advance(1000);
      const messages = await broker.drainMessages(queue);
      expect(messages.map((message) => [text(message), message.properties.headers])).toEqual([
        ['new', { 'x-delay': -delayMs }],
      ]);
      expect(returned).toEqual([]);
    },
  );

  test('it schedules nothing if nothing was pending', async ({ broker, channel }) => {
    const { exchange, queue } = await delayedExchange(broker);
    const returned = returnsOf(channel);
    publish(channel, exchange, 'key', 'too late', after(1000, cancelling('id')));
    await broker.advance(1000);
    expect([await broker.drain(queue), returned.map(text)]).toEqual([[], ['too late']]);
  });

  test('the replacement can be rescheduled and cancelled in its turn', async ({ broker, channel }) => {
    const { exchange, queue } = await delayedExchange(broker);
    for (const messageId of ['kept', 'cancelled']) {
      publish(channel, exchange, 'key', 'first', after(1000, { messageId }));
      for (const round of numbered(3))
        publish(
          channel,
          exchange,
          'key',
          `${messageId} ${round}`,
          after(1000, { ...cancelling(messageId), messageId }),
        );
    }
    publish(channel, exchange, '', '', cancelling('cancelled'));
    await broker.advance(1000);
    expect(await broker.drain(queue)).toEqual(['kept 2']);
  });
});
