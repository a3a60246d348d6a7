import { describe, expect } from 'vitest';
import { confirmed, numbered, publish, returnsOf, text, typed } from '../support/messages.ts';
import { channelError } from '../support/refusals.ts';
import { leveretTest as test } from '../support/target.ts';
import { after, delayedExchange } from './delayed-exchange.ts';

const TEN_YEARS_MS = 315_360_000_000;

describe('declaring', () => {
  test.for([undefined, 'mystery', 'x-delayed-message', 5])(
    'an x-delayed-type of %j is 406',
    async (type, { broker }) => {
      const options = { arguments: { 'x-delayed-type': type } };
      const refusal = await broker.refusal((on) => on.assertExchange(broker.name(), 'x-delayed-message', options));
      expect(refusal).toEqual({
        ...channelError(406, 'exchange.declare'),
        text: expect.stringContaining('x-delayed-type'),
      });
    },
  );

  test.for([
    ['direct', 'a.b', {}, ['a.b']],
    ['topic', 'a.*', {}, ['a.b', 'a.c']],
    ['fanout', '', {}, ['a.b', 'a.c', 'z']],
    ['headers', '', { key: 'z' }, ['z']],
    ['x-consistent-hash', '1', {}, ['a.b', 'a.c', 'z']],
  ] as const)(
    'x-delayed-type %s decides the routing',
    async ([type, bindingKey, args, routed], { broker, channel }) => {
      const exchange = await broker.exchange('x-delayed-message', { arguments: { 'x-delayed-type': type } });
      const queue = await broker.boundQueue(exchange, bindingKey, args);
      for (const key of ['a.b', 'a.c', 'z']) publish(channel, exchange, key, key, after(100, { headers: { key } }));
      await broker.advance(100);
      expect(await broker.drain(queue)).toEqual(routed);
    },
  );
});

describe('when a message arrives', () => {
  test.for([1000, 30 * 86_400_000, TEN_YEARS_MS])(
    'a delay of %i ms is kept exactly',
    async (delayMs, { broker, channel }) => {
      const { exchange, queue } = await delayedExchange(broker);
      const properties = { messageId: 'm', correlationId: 'c', priority: 3 };
      publish(channel, exchange, 'key', 'a', after(delayMs, { ...properties, headers: { own: 'kept' } }));
      await broker.approach(delayMs);
      expect(await broker.count(queue)).toBe(0);
      await broker.cross();
      expect(await broker.drainMessages(queue)).toMatchObject([
        {
          fields: { exchange, routingKey: 'key', redelivered: false },
          properties: { ...properties, headers: { 'x-delay': -delayMs, own: 'kept' } },
        },
      ]);
    },
  );

  test('each comes at its own time, strings and floats count, and x-delay is negated', async ({ broker, channel }) => {
    const { exchange, queue } = await delayedExchange(broker);
    for (const delay of [600, '300', 100.5]) publish(channel, exchange, 'key', String(delay), after(delay));
    for (const [body, stepMs] of [
      ['100.5', 99],
      ['300', 198],
      ['600', 298],
    ] as const) {
      await broker.advance(stepMs);
      expect(await broker.count(queue)).toBe(0);
      await broker.advance(2);
      const messages = await broker.drainMessages(queue);
      expect(messages.map(text)).toEqual([body]);
      expect(Math.trunc(Number(messages[0].properties.headers?.['x-delay']))).toBe(-Math.trunc(Number(body)));
    }
  });

  test.for(['unsignedbyte', 'short', 'unsignedint', 'long', 'float'])(
    'x-delay may be a %s',
    async (type, { broker, channel }) => {
      const { exchange, queue } = await delayedExchange(broker);
      publish(channel, exchange, 'key', 'a', after(typed(type, 200)));
      await broker.approach(200);
      expect(await broker.count(queue)).toBe(0);
      await broker.cross();
      expect(await broker.drainMessages(queue)).toMatchObject([{ properties: { headers: { 'x-delay': -200 } } }]);
    },
  );

  test.for([undefined, 0, -500, 'soon'])(
    'with an x-delay of %j it is routed at once',
    async (delay, { broker, channel }) => {
      const { exchange, queue } = await delayedExchange(broker);
      publish(channel, exchange, 'key', 'a', after(delay));
      expect(await broker.drain(queue)).toEqual(['a']);
    },
  );

  test('a delay above the longest TTL is 406', async ({ broker }) => {
    const { exchange } = await delayedExchange(broker);
    const refusal = await broker.refusal((on) => publish(on, exchange, 'key', 'a', after(TEN_YEARS_MS + 1)));
    expect(refusal).toEqual({ ...channelError(406, 'basic.publish'), text: expect.stringContaining('x-delay') });
  });

  test('other exchanges ignore x-delay', async ({ broker, channel }) => {
    const queue = await broker.queue();
    publish(channel, '', queue, 'a', after(1000));
    expect(await broker.drainMessages(queue)).toMatchObject([{ properties: { headers: { 'x-delay': 1000 } } }]);
  });

  test('thousands come in due order, and in publishing order when due together', async ({ broker, channel }) => {
    const { exchange, queue } = await delayedExchange(broker);
    const delayOf = (body: string) => 1000 * (1 + ((Number(body) * 7919) % 500));
    const bodies = numbered(3000);
    for (const body of bodies) publish(channel, exchange, 'key', body, after(delayOf(body)));
    const inbox = await broker.consume(channel, queue, { noAck: true });
    await broker.advance(250_000);
    await expect.poll(inbox.bodies).toHaveLength(1500);
    await broker.advance(250_000);
    await expect.poll(inbox.bodies).toEqual(bodies.toSorted((a, b) => delayOf(a) - delayOf(b)));
  });

  test('its TTL starts when it reaches the queue', async ({ broker, channel }) => {
    const { exchange, queue } = await delayedExchange(broker);
    publish(channel, exchange, 'key', 'a', after(5000, { expiration: 1000 }));
    await broker.advance(5000);
    await broker.approach(1000);
    expect(await broker.count(queue)).toBe(1);
    await broker.cross();
    expect(await broker.count(queue)).toBe(0);
  });

  test('in a transaction it is scheduled by the commit', async ({ broker, raw }) => {
    const { exchange, queue } = await delayedExchange(broker);
    await raw.call(1, 'tx.select');
    for (const outcome of ['tx.rollback', 'tx.commit'] as const) {
      raw.publish(1, { exchange, routingKey: 'key' }, outcome, { headers: [['x-delay', 'I', 1000]] });
      await raw.call(1, outcome);
    }
    expect(await broker.count(queue)).toBe(0);
    await broker.advance(1000);
    expect(await broker.drain(queue)).toEqual(['tx.commit']);
  });
});

describe('where it goes', () => {
  test('it is routed by the bindings of the moment it is due, CC and BCC included', async ({ broker, channel }) => {
    const { exchange, queue: unbound } = await delayedExchange(broker);
    publish(channel, exchange, 'key', 'a', after(1000, { CC: 'cc', BCC: 'bcc' }));
    await channel.unbindQueue(unbound, exchange, 'key');
    const queues = await Promise.all(['key', 'cc', 'bcc'].map((key) => broker.boundQueue(exchange, key)));
    await broker.advance(1000);
    expect(await broker.count(unbound)).toBe(0);
    for (const queue of queues) {
      const headers = (await broker.drainMessages(queue)).map(({ properties }) => properties.headers);
      expect(headers).toEqual([{ 'x-delay': -1000, CC: ['cc'] }]);
    }
  });

  test('while it waits it is confirmed, not returned, and not given to the alternate exchange', async ({ broker }) => {
    const alternate = await broker.exchange('fanout');
    const caught = await broker.boundQueue(alternate);
    const { exchange, queue } = await delayedExchange(broker, { 'alternate-exchange': alternate });
    const channel = await broker.confirmChannel();
    const returned = returnsOf(channel);
    for (const key of ['key', 'unbound'])
      expect(await confirmed(channel, exchange, key, key, after(1000, { mandatory: true }))).toBe('ack');
    expect(await broker.count(caught)).toBe(0);
    await broker.advance(1000);
    expect([await broker.drain(queue), await broker.drain(caught), returned]).toEqual([['key'], ['unbound'], []]);
  });

  test('mandatory returns only an unroutable message that has no delay', async ({ broker, channel }) => {
    const { exchange } = await delayedExchange(broker);
    const returned = returnsOf(channel);
    publish(channel, exchange, 'unbound', 'delayed', after(1000, { mandatory: true }));
    publish(channel, exchange, 'unbound', 'undelayed', { mandatory: true });
    await broker.advance(1000);
    expect(returned.map(text)).toEqual(['undelayed']);
  });

  test('through a binding only that branch waits, each time', async ({ broker, channel }) => {
    const { exchange, queue } = await delayedExchange(broker);
    const source = await broker.exchange('fanout');
    const prompt = await broker.boundQueue(source);
    await channel.bindExchange(exchange, source, '');
    publish(channel, source, 'key', 'undelayed');
    for (const body of ['a', 'b']) publish(channel, source, 'key', body, after(1000));
    expect([await broker.drain(prompt), await broker.drain(queue)]).toEqual([['undelayed', 'a', 'b'], ['undelayed']]);
    await broker.advance(1000);
    expect([await broker.drain(prompt), await broker.drain(queue)]).toEqual([[], ['a', 'b']]);
  });

  test('a dead letter can be delayed', async ({ broker, channel }) => {
    const { exchange, queue } = await delayedExchange(broker);
    const full = await broker.queue({
      'x-max-length': 0,
      'x-dead-letter-exchange': exchange,
      'x-dead-letter-routing-key': 'key',
    });
    publish(channel, '', full, 'a', after(1000));
    expect(await broker.count(queue)).toBe(0);
    await broker.advance(1000);
    expect(await broker.drain(queue)).toEqual(['a']);
  });

  test('a second delayed exchange does not delay it again', async ({ broker, channel }) => {
    const [first, second] = [await delayedExchange(broker), await delayedExchange(broker)];
    await channel.bindExchange(second.exchange, first.exchange, 'key');
    publish(channel, first.exchange, 'key', 'a', after(1000));
    await broker.advance(1000);
    expect(await broker.drain(second.queue)).toEqual(['a']);
  });
});

describe('across a restart', () => {
  test('a persistent one arrives when due, once, and a transient one is gone', async ({ broker, channel }) => {
    const { exchange, queue } = await delayedExchange(broker);
    const large = 'large'.repeat(30_000);
    publish(channel, exchange, 'other', large, after(10_000, { BCC: 'key' }));
    publish(channel, exchange, 'key', 'transient', after(10_000, { persistent: false }));
    await broker.restart({ downtimeMs: 4000 });
    await broker.approach(6000);
    expect(await broker.count(queue)).toBe(0);
    await broker.cross();
    await broker.restart();
    expect(await broker.drain(queue)).toEqual([large]);
  });

  test('those that fell due meanwhile arrive in order, once the bindings are loaded', async ({ broker, channel }) => {
    const { exchange, queue } = await delayedExchange(broker);
    for (const delayMs of [300, 100, 9000, 200]) publish(channel, exchange, 'key', String(delayMs), after(delayMs));
    await broker.restart({ downtimeMs: 1000 });
    expect(await broker.drain(queue)).toEqual(['100', '200', '300']);
  });

  test.for([false, true])(
    'an exchange declared anew has none of the old one’s, restarted %s',
    async (restart, { broker, channel }) => {
      const { exchange, queue } = await delayedExchange(broker);
      publish(channel, exchange, 'key', 'old', after(1000));
      await broker.settle();
      await channel.deleteExchange(exchange);
      await channel.assertExchange(exchange, 'x-delayed-message', { arguments: { 'x-delayed-type': 'direct' } });
      await channel.bindQueue(queue, exchange, 'key');
      publish(channel, exchange, 'key', 'new', after(1000));
      if (restart) await broker.restart();
      await broker.advance(1000);
      expect(await broker.drain(queue)).toEqual(['new']);
    },
  );
});
