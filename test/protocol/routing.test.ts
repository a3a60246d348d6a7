import { describe, expect } from 'vitest';
import { confirmed, numbered, publish, returnsOf, typed } from '../support/messages.ts';
import { channelError, theExchange } from '../support/refusals.ts';
import { leveretTest, test } from '../support/target.ts';

describe('direct and fanout', () => {
  test('direct matches the whole key, and fanout ignores it', async ({ broker, channel }) => {
    const [direct, fanout] = [await broker.exchange('direct'), await broker.exchange('fanout')];
    const queues = [
      await broker.boundQueue(direct, 'a'),
      await broker.boundQueue(direct, '#'),
      await broker.boundQueue(fanout, 'z'),
    ];
    for (const exchange of [direct, fanout]) for (const key of ['a', 'A', '', '#']) publish(channel, exchange, key);
    expect(await Promise.all(queues.map((queue) => broker.drain(queue)))).toEqual([['a'], ['#'], ['a', 'A', '', '#']]);
  });

  test.for(['direct', 'topic', 'fanout'])(
    'a %s route follows each change of bindings',
    async (type, { broker, channel }) => {
      const [source, exchange, queue] = [
        await broker.exchange(type),
        await broker.exchange(type),
        await broker.queue(),
      ];
      await channel.bindExchange(exchange, source, 'key');
      publish(channel, source, 'key', 'before');
      await channel.bindQueue(queue, exchange, 'key');
      publish(channel, source, 'key', 'during');
      await channel.unbindExchange(exchange, source, 'key');
      publish(channel, source, 'key', 'after');
      expect(await broker.drain(queue)).toEqual(['during']);
    },
  );

  test('the default exchange follows queues as they come', async ({ broker, channel }) => {
    const queue = broker.name();
    publish(channel, '', queue, 'before');
    await channel.assertQueue(queue);
    publish(channel, '', queue, 'after');
    expect(await broker.drain(queue)).toEqual(['after']);
  });
});

describe('topic', () => {
  const KEYS = ['', '.', 'a', 'a.', 'a*', 'ab', 'a.b', 'a.*', 'a.x.b', 'a.b.c', '#'];

  test.for<[string, string[]]>([
    ['#', KEYS],
    ['#.#', KEYS],
    ['', ['']],
    ['*', ['a', 'a*', 'ab', '#']],
    ['*.*', ['.', 'a.', 'a.b', 'a.*']],
    ['#.*', KEYS.slice(1)],
    ['a.*', ['a.', 'a.b', 'a.*']],
    ['a.#', ['a', 'a.', 'a.b', 'a.*', 'a.x.b', 'a.b.c']],
    ['a.#.b.#', ['a.b', 'a.x.b', 'a.b.c']],
    ['#.b', ['a.b', 'a.x.b']],
    ['a*', ['a*']],
    ['a.b', ['a.b']],
    ['a', ['a']],
  ])('the pattern %j matches %j', async ([pattern, matches], { broker, channel }) => {
    const exchange = await broker.exchange('topic');
    const queue = await broker.boundQueue(exchange, pattern);
    for (const key of KEYS) publish(channel, exchange, key);
    expect(await broker.drain(queue)).toEqual(matches);
  });

  leveretTest('a pattern of many # does not take exponential time', async ({ broker, channel }) => {
    const exchange = await broker.exchange('topic');
    const queue = await broker.boundQueue(exchange, `${'#.a.'.repeat(50)}z`);
    for (const end of ['y', 'z']) publish(channel, exchange, 'a.'.repeat(120) + end, end);
    expect(await broker.drain(queue)).toEqual(['z']);
  });
});

describe('headers', () => {
  const MESSAGES = {
    none: undefined,
    a: { a: 1 },
    ab: { a: 1, b: 'two' },
    wide: { a: typed('long', 1) },
    float: { a: typed('double', 1) },
    text: { a: '1' },
    x: { 'x-c': true },
    ax: { a: 1, 'x-c': true },
  };
  const ALL = Object.keys(MESSAGES);

  test.for<[Record<string, unknown>, string[]]>([
    [{ a: 1, b: 'two' }, ['ab']],
    [{ 'x-match': 'all', a: 1, 'x-c': true }, ['a', 'ab', 'wide', 'ax']],
    [{ 'x-match': 'any', b: 'two', a: '1', 'x-c': true }, ['ab', 'text']],
    [{ 'x-match': 'all-with-x', a: 1, 'x-c': true }, ['ax']],
    [{ 'x-match': 'any-with-x', b: 'two', 'x-c': true }, ['ab', 'x', 'ax']],
    [{}, ALL],
    [{ 'x-match': 'all-with-x' }, ALL],
    [{ 'x-match': 'any' }, []],
    [{ a: null }, ['a', 'ab', 'wide', 'float', 'text', 'ax']],
    [{ a: typed('double', 1) }, ['float']],
  ])('the binding %j matches %j', async ([binding, matches], { broker, channel }) => {
    const exchange = await broker.exchange('headers');
    const queue = await broker.boundQueue(exchange, 'ignored', binding);
    for (const [body, headers] of Object.entries(MESSAGES)) publish(channel, exchange, 'key', body, { headers });
    expect(await broker.drain(queue)).toEqual(matches);
  });

  test.for(['most', 1])('x-match %j is 406', async (mode, { broker }) => {
    const [exchange, queue] = [await broker.exchange('headers'), await broker.queue()];
    expect(await broker.refusal((on) => on.bindQueue(queue, exchange, '', { 'x-match': mode }))).toEqual(
      channelError(406, 'queue.bind', 'Invalid x-match field …'),
    );
  });

  test('a headers exchange further down is asked for each message', async ({ broker, channel }) => {
    const [source, exchange] = [await broker.exchange('direct'), await broker.exchange('headers')];
    const queue = await broker.boundQueue(exchange, '', { wanted: true });
    await channel.bindExchange(exchange, source, 'key');
    for (const body of numbered(4))
      publish(channel, source, 'key', body, { headers: { wanted: Number(body) % 2 === 1 } });
    expect(await broker.drain(queue)).toEqual(['1', '3']);
  });
});

describe('between exchanges', () => {
  test('several paths and a cycle give one copy, with the first exchange and key', async ({ broker, channel }) => {
    const [first, second] = [await broker.exchange('topic'), await broker.exchange('fanout')];
    const queue = await broker.boundQueue(first, '#');
    await channel.bindQueue(queue, first, '*');
    await channel.bindQueue(queue, second, '');
    await channel.bindExchange(first, first, '#');
    await channel.bindExchange(second, first, '#');
    await channel.bindExchange(first, second, '');
    publish(channel, second, 'key');
    expect(await broker.drainMessages(queue)).toMatchObject([{ fields: { exchange: second, routingKey: 'key' } }]);
  });

  test('an internal exchange refuses publishers but serves the broker', async ({ broker, channel }) => {
    const internal = await broker.exchange('fanout', { internal: true });
    const queue = await broker.boundQueue(internal);
    expect(await broker.refusal((on) => publish(on, internal, 'refused'))).toEqual(
      channelError(403, 'basic.publish', `cannot publish to internal ${theExchange(internal)}`),
    );
    const source = await broker.exchange('direct', { alternateExchange: internal });
    await channel.bindExchange(internal, source, 'destination');
    publish(channel, source, 'destination');
    publish(channel, source, 'alternate');
    publish(channel, '', await broker.queue({ 'x-dead-letter-exchange': internal, 'x-max-length': 0 }), 'dead letter');
    expect(await broker.drain(queue)).toEqual(['destination', 'alternate', 'dead letter']);
  });
});

describe('alternate exchanges', () => {
  const mandatory = { mandatory: true };

  test('a chain of them takes what no binding matches, which satisfies mandatory', async ({ broker, channel }) => {
    const last = await broker.exchange('fanout');
    const middle = await broker.exchange('direct', { alternateExchange: last });
    const first = await broker.exchange('direct', { alternateExchange: middle });
    const queues = [
      await broker.boundQueue(first, 'a'),
      await broker.boundQueue(middle, 'b'),
      await broker.boundQueue(last),
    ];
    const returned = returnsOf(channel);
    for (const key of ['a', 'b', 'c']) publish(channel, first, key, key, mandatory);
    for (const [index, routingKey] of ['a', 'b', 'c'].entries()) {
      expect(await broker.drainMessages(queues[index])).toMatchObject([{ fields: { exchange: first, routingKey } }]);
    }
    expect(returned).toEqual([]);
  });

  test('each exchange on the path uses its own', async ({ broker, channel }) => {
    const alternate = await broker.exchange('fanout');
    const [source, inner] = [
      await broker.exchange('fanout'),
      await broker.exchange('direct', { alternateExchange: alternate }),
    ];
    const [direct, caught] = [await broker.boundQueue(source), await broker.boundQueue(alternate)];
    await channel.bindExchange(inner, source, '');
    publish(channel, source, 'key');
    expect([await broker.drain(direct), await broker.drain(caught)]).toEqual([['key'], ['key']]);
  });

  test('a binding to an exchange that routes nowhere bypasses it', async ({ broker, channel }) => {
    const alternate = await broker.exchange('fanout');
    const caught = await broker.boundQueue(alternate);
    const source = await broker.exchange('direct', { alternateExchange: alternate });
    await channel.bindExchange(await broker.exchange('fanout'), source, 'key');
    const returned = returnsOf(channel);
    publish(channel, source, 'key', 'lost', mandatory);
    expect(await broker.drain(caught)).toEqual([]);
    expect(returned).toHaveLength(1);
  });

  test('a missing one is no error, a cycle stops, and one declared later is used', async ({ broker }) => {
    const channel = await broker.confirmChannel();
    const alternate = broker.name();
    const source = await broker.exchange('direct', { alternateExchange: alternate });
    const returned = returnsOf(channel);
    await confirmed(channel, source, 'key', 'missing', mandatory);
    await channel.assertExchange(alternate, 'direct', { alternateExchange: source });
    await confirmed(channel, source, 'key', 'cycle', mandatory);
    const queue = await broker.boundQueue(alternate, 'key');
    await confirmed(channel, source, 'key', 'found', mandatory);
    expect(returned.map(({ content }) => String(content))).toEqual(['missing', 'cycle']);
    expect(await broker.drain(queue)).toEqual(['found']);
  });
});

describe('CC and BCC', () => {
  test.for(['direct', 'topic'])(
    'on %s they are further keys, and BCC is stripped',
    async (type, { broker, channel }) => {
      const exchange = await broker.exchange(type);
      const queues = [
        await broker.boundQueue(exchange, 'to'),
        await broker.boundQueue(exchange, 'cc'),
        await broker.boundQueue(exchange, 'bcc'),
      ];
      publish(channel, exchange, 'to', 'copied', { headers: { CC: ['cc', 'to', 7], BCC: ['bcc'], other: 1 } });
      for (const queue of queues) {
        const copies = (await broker.drainMessages(queue)).map(({ fields, properties }) => [
          fields.routingKey,
          properties.headers,
        ]);
        expect(copies).toEqual([['to', { CC: ['cc', 'to', 7], other: 1 }]]);
      }
      publish(channel, exchange, 'to', 'plain');
      expect(await Promise.all(queues.map((queue) => broker.drain(queue)))).toEqual([['plain'], [], []]);
    },
  );

  test('on the default exchange they name queues', async ({ broker, channel }) => {
    const [cc, bcc] = [await broker.queue(), await broker.queue()];
    publish(channel, '', broker.name(), 'copied', { CC: cc, BCC: bcc });
    expect([await broker.drain(cc), await broker.drain(bcc)]).toEqual([['copied'], ['copied']]);
  });

  test('BCC is stripped from a return', async ({ broker, channel }) => {
    const returned = returnsOf(channel);
    publish(channel, await broker.exchange('direct'), 'to', 'lost', { mandatory: true, CC: 'cc', BCC: 'bcc' });
    await broker.settle();
    expect(returned.map(({ properties }) => properties.headers)).toEqual([{ CC: ['cc'] }]);
  });

  test.for(['CC', 'BCC'])('a %s that is not an array is 406', async (name, { broker }) => {
    expect(await broker.refusal((on) => publish(on, 'amq.direct', 'to', '', { headers: { [name]: 'key' } }))).toEqual(
      channelError(406, 'basic.publish', 'invalid message: …'),
    );
  });
});
