import { describe, expect } from 'vitest';
import { publish } from '../support/messages.ts';
import { channelError, theExchange } from '../support/refusals.ts';
import { test } from '../support/target.ts';

describe('declaring', () => {
  test.for([
    ['type', 'topic', {}, "received 'topic' but current is 'direct'"],
    ['durable', 'direct', { durable: false }, "received 'false' but current is 'true'"],
    ['auto_delete', 'direct', { autoDelete: true }, "received 'true' but current is 'false'"],
    ['internal', 'direct', { internal: true }, "received 'true' but current is 'false'"],
    [
      'alternate-exchange',
      'direct',
      { alternateExchange: 'a' },
      "received the value 'a' of type 'longstr' but current is none",
    ],
  ] as const)('another %s is 406', async ([name, type, options, detail], { broker }) => {
    const exchange = await broker.exchange('direct');
    expect(await broker.refusal((on) => on.assertExchange(exchange, type, options))).toEqual(
      channelError(406, 'exchange.declare', `inequivalent arg '${name}' for ${theExchange(exchange)}: ${detail}`),
    );
  });

  test('other arguments are not compared, and the bindings stay', async ({ broker, channel }) => {
    const exchange = await broker.exchange('fanout', { arguments: { colour: 'red' } });
    const queue = await broker.boundQueue(exchange);
    await channel.assertExchange(exchange, 'fanout', { arguments: { colour: 'blue' } });
    publish(channel, exchange, 'still bound');
    expect(await broker.drain(queue)).toEqual(['still bound']);
  });

  test('a passive declare looks at the name only', async ({ broker, raw }) => {
    const exchange = await broker.exchange('topic');
    const answer = await raw.call(1, 'exchange.declare', { exchange, type: 'nonsense', passive: true, internal: true });
    expect(answer.channel).toBe(1);
  });

  test('an unknown type is 406', async ({ broker }) => {
    expect(await broker.refusal((on) => on.assertExchange(broker.name(), 'mystery'))).toEqual(
      channelError(406, 'exchange.declare', "unknown exchange type 'mystery'"),
    );
  });

  test('an alternate exchange that is not a string is 406', async ({ broker }) => {
    const options = { arguments: { 'alternate-exchange': 5 } };
    expect(await broker.refusal((on) => on.assertExchange(broker.name(), 'direct', options))).toEqual(
      channelError(406, 'exchange.declare', "invalid type 'byte' for arg 'alternate-exchange' in …"),
    );
  });

  test('a missing exchange is 404 wherever it is named', async ({ broker }) => {
    const [missing, queue] = [broker.name(), await broker.queue()];
    const detail = `no ${theExchange(missing)}`;
    expect(await broker.refusal((on) => on.checkExchange(missing))).toEqual(
      channelError(404, 'exchange.declare', detail),
    );
    expect(await broker.refusal((on) => on.bindQueue(queue, missing, ''))).toEqual(
      channelError(404, 'queue.bind', detail),
    );
    expect(await broker.refusal((on) => publish(on, missing, ''))).toEqual(channelError(404, 'basic.publish', detail));
    expect(await broker.refusal((on) => on.bindExchange(missing, 'amq.direct', ''))).toEqual(
      channelError(404, 'exchange.bind', detail),
    );
    expect(await broker.refusal((on) => on.bindExchange('amq.direct', missing, ''))).toEqual(
      channelError(404, 'exchange.bind', detail),
    );
  });
});

describe('the broker’s own exchanges', () => {
  test.for([
    ['amq.direct', 'direct'],
    ['amq.fanout', 'fanout'],
    ['amq.topic', 'topic'],
    ['amq.headers', 'headers'],
    ['amq.match', 'headers'],
  ] as const)('%s may be redeclared as a durable %s', async ([exchange, type], { channel }) => {
    expect(await channel.assertExchange(exchange, type)).toEqual({ exchange });
  });

  test('a new amq. name is 403', async ({ broker }) => {
    expect(await broker.refusal((on) => on.assertExchange('amq.mine', 'direct'))).toEqual(
      channelError(403, 'exchange.declare', "exchange name 'amq.mine' contains reserved prefix 'amq.*'"),
    );
  });

  test.for(['amq.direct', 'amq.missing'])('deleting %s is 403', async (exchange, { broker }) => {
    expect(await broker.refusal((on) => on.deleteExchange(exchange))).toEqual(
      channelError(403, 'exchange.delete', `deletion of system ${theExchange(exchange)} not allowed`),
    );
  });

  test.for([
    ['exchange.declare', { type: 'direct', durable: true }],
    ['exchange.declare', { passive: true }],
    ['exchange.delete', {}],
    ['queue.bind', {}],
    ['queue.unbind', {}],
    ['exchange.bind', { source: 'amq.direct' }],
    ['exchange.bind', { destination: 'amq.direct' }],
    ['exchange.unbind', { destination: 'amq.direct' }],
  ] as const)('%s %o on the default exchange is 403', async ([method, fields], { broker, raw }) => {
    raw.send(1, method, { queue: await broker.queue(), ...fields });
    expect(await raw.refusal()).toEqual(channelError(403, method, 'operation not permitted on the default exchange'));
  });
});

describe('deleting', () => {
  test('deleting or unbinding what is not there succeeds', async ({ broker }) => {
    const [queue, exchange, missing] = [await broker.queue(), await broker.exchange('direct'), broker.name()];
    const refusal = await broker.refusal(async (on) => {
      await on.deleteExchange(missing);
      await on.unbindQueue(queue, exchange, 'key');
      await on.unbindQueue(queue, missing, 'key');
      await on.unbindQueue(missing, exchange, 'key');
      await on.unbindExchange(exchange, 'amq.direct', 'key');
      await on.unbindExchange(missing, exchange, 'key');
      await on.unbindExchange(exchange, missing, 'key');
    });
    expect(refusal).toBeUndefined();
  });

  test('if-unused counts only the bindings from the exchange', async ({ broker, channel }) => {
    const [source, destination] = [await broker.exchange('fanout'), await broker.exchange('fanout')];
    await channel.bindExchange(destination, source, '');
    expect(await broker.refusal((on) => on.deleteExchange(source, { ifUnused: true }))).toEqual(
      channelError(406, 'exchange.delete', `${theExchange(source)} in use`),
    );
    await channel.deleteExchange(destination, { ifUnused: true });
    await channel.deleteExchange(source, { ifUnused: true });
    expect(await broker.exists('exchange', source)).toBe(false);
  });

  test('a new exchange of the same name has no bindings, from it or to it', async ({ broker, channel }) => {
    const [source, exchange] = [await broker.exchange('fanout'), await broker.exchange('fanout')];
    const before = await broker.boundQueue(exchange);
    await channel.bindExchange(exchange, source, '');
    publish(channel, source, 'old');
    await channel.deleteExchange(exchange);
    await channel.assertExchange(exchange, 'fanout');
    const after = await broker.boundQueue(exchange);
    publish(channel, source, 'upstream');
    publish(channel, exchange, 'new');
    expect([await broker.drain(before), await broker.drain(after)]).toEqual([['old'], ['new']]);
  });

  test('an auto-delete exchange goes with the last binding from it', async ({ broker, channel }) => {
    const [exchange, queue] = [await broker.exchange('direct', { autoDelete: true }), await broker.queue()];
    await channel.unbindQueue(queue, exchange, 'never bound');
    await channel.bindExchange(exchange, 'amq.direct', exchange);
    await channel.unbindExchange(exchange, 'amq.direct', exchange);
    await channel.bindQueue(queue, exchange, 'a');
    await channel.bindQueue(queue, exchange, 'b');
    await channel.unbindQueue(queue, exchange, 'a');
    expect(await broker.exists('exchange', exchange)).toBe(true);
    await channel.unbindQueue(queue, exchange, 'b');
    expect(await broker.exists('exchange', exchange)).toBe(false);
  });

  test('deleting the destination cascades upstream', async ({ broker, channel }) => {
    const first = await broker.exchange('fanout', { autoDelete: true });
    const second = await broker.exchange('fanout', { autoDelete: true });
    await channel.bindExchange(second, first, '');
    await channel.deleteQueue(await broker.boundQueue(second));
    expect([await broker.exists('exchange', first), await broker.exists('exchange', second)]).toEqual([false, false]);
  });
});

describe('the identity of a binding', () => {
  const TYPES = ['direct', 'fanout', 'topic', 'headers'];

  test.for(TYPES)(
    'on %s, a repeat with its arguments in another order is the same one',
    async (type, { broker, channel }) => {
      const exchange = await broker.exchange(type);
      const queue = await broker.boundQueue(exchange, 'key', { a: 1, b: 2 });
      await channel.bindQueue(queue, exchange, 'key', { b: 2, a: 1 });
      publish(channel, exchange, 'key', 'bound', { headers: { a: 1, b: 2 } });
      await channel.unbindQueue(queue, exchange, 'key', { b: 2, a: 1 });
      publish(channel, exchange, 'key', 'unbound', { headers: { a: 1, b: 2 } });
      expect(await broker.drain(queue)).toEqual(['bound']);
    },
  );

  test.for(TYPES)('on %s, another key or other arguments make another one', async (type, { broker, channel }) => {
    const exchange = await broker.exchange(type);
    const queue = await broker.boundQueue(exchange, 'key', { a: 1 });
    await channel.bindQueue(queue, exchange, 'key', { a: 2 });
    await channel.unbindQueue(queue, exchange, 'key', { a: 2 });
    await channel.unbindQueue(queue, exchange, 'key');
    await channel.unbindQueue(queue, exchange, 'other', { a: 1 });
    publish(channel, exchange, 'key', 'bound', { headers: { a: 1 } });
    expect(await broker.drain(queue)).toEqual(['bound']);
  });
});
