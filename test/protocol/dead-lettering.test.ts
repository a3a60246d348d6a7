import { describe, expect } from 'vitest';
import { confirmed, deaths, numbered, publish, send, take, text } from '../support/messages.ts';
import { leveretTest, test } from '../support/target.ts';
import type { Table } from '../support/wire.ts';

const into = (queue: string) => ({ 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': queue });

describe('what a dead letter looks like', () => {
  test('x-death and its companions have exact names and types', async ({ broker, channel, raw }) => {
    const { queue, dead } = await broker.deadLettering();
    const exchange = await broker.exchange('direct');
    await channel.bindQueue(queue, exchange, 'key');
    publish(channel, exchange, 'key', 'a', { CC: 'cc', BCC: 'bcc', expiration: '60000' });
    channel.reject(await take(channel, queue), false);
    await broker.settle();

    const { properties } = await raw.get(dead);
    expect(properties).not.toHaveProperty('expiration');
    const [cc, [name, type, entries], ...companions] = (properties.headers as Table).toSorted();
    expect([cc, name, type]).toEqual([['CC', 'A', [['S', 'cc']]], 'x-death', 'A']);
    expect((entries as [string, Table][]).map(([entryType, entry]) => [entryType, entry.toSorted()])).toEqual([
      [
        'F',
        [
          ['count', 'l', 1],
          ['exchange', 'S', exchange],
          ['original-expiration', 'S', '60000'],
          ['queue', 'S', queue],
          ['reason', 'S', 'rejected'],
          [
            'routing-keys',
            'A',
            [
              ['S', 'key'],
              ['S', 'cc'],
            ],
          ],
          ['time', 'T', expect.closeTo(broker.now() / 1000, -1)],
        ],
      ],
    ]);
    expect(companions).toEqual(
      ['first', 'last'].flatMap((which) => [
        [`x-${which}-death-exchange`, 'S', exchange],
        [`x-${which}-death-queue`, 'S', queue],
        [`x-${which}-death-reason`, 'S', 'rejected'],
      ]),
    );
  });

  test('it comes from the dead-letter exchange, not redelivered, with its other properties', async ({
    broker,
    channel,
  }) => {
    const { queue, dead, dlx } = await broker.deadLettering();
    const properties = {
      messageId: 'm',
      priority: 3,
      contentType: 'text/plain',
      timestamp: 5,
      headers: { own: 'kept' },
    };
    const body = 'large'.repeat(50_000);
    send(channel, queue, body, properties);
    channel.nack(await take(channel, queue));
    channel.nack(await take(channel, queue), false, false);
    const [letter] = await broker.drainMessages(dead);
    expect(letter).toMatchObject({
      fields: { exchange: dlx, routingKey: queue, redelivered: false },
      properties: { ...properties, deliveryMode: 2 },
    });
    expect(text(letter)).toBe(body);
    expect(letter.properties.headers?.['x-death']?.[0]).not.toHaveProperty('original-expiration');
  });

  test.for([
    ['expired', { 'x-message-ttl': 0 }],
    ['maxlen', { 'x-max-length': 0 }],
  ] as const)('the reason can be %s', async ([reason, args], { broker, channel }) => {
    const { queue, dead } = await broker.deadLettering(args);
    send(channel, queue, 'a');
    expect((await broker.drainMessages(dead)).map(deaths)).toEqual([[[queue, reason, 1]]]);
  });

  test('it does not expire again in the next queue', async ({ broker, channel }) => {
    const { queue, dead } = await broker.deadLettering();
    send(channel, queue, 'a', { expiration: '100' });
    for (const _ of numbered(2)) await broker.advance(200);
    expect(await broker.drainMessages(dead)).toMatchObject([
      { properties: { expiration: undefined, headers: { 'x-death': [{ 'original-expiration': '100' }] } } },
    ]);
  });

  test('another queue’s copy is not touched', async ({ broker, channel }) => {
    const [{ queue }, other] = [await broker.deadLettering({ 'x-max-length': 0 }), await broker.queue()];
    send(channel, queue, 'a', { BCC: other, expiration: '60000' });
    const [copy] = await broker.drainMessages(other);
    expect([copy.fields.exchange, copy.properties.expiration, deaths(copy)]).toEqual(['', '60000', undefined]);
  });
});

describe('where it goes', () => {
  test('with no key of its own, the original key, CC and BCC all route', async ({ broker, channel }) => {
    const dlx = await broker.exchange('direct');
    const queue = await broker.queue({ 'x-dead-letter-exchange': dlx, 'x-max-length': 0 });
    const targets = [
      await broker.boundQueue(dlx, queue),
      await broker.boundQueue(dlx, 'cc'),
      await broker.boundQueue(dlx, 'bcc'),
    ];
    send(channel, queue, 'a', { CC: 'cc', BCC: 'bcc' });
    expect(await Promise.all(targets.map((target) => broker.drain(target)))).toEqual([['a'], ['a'], ['a']]);
  });

  test.for(['dead', ''])('the key %j alone routes, and the CC header stays', async (key, { broker, channel }) => {
    const dlx = await broker.exchange('direct');
    const queue = await broker.queue({
      'x-dead-letter-exchange': dlx,
      'x-dead-letter-routing-key': key,
      'x-max-length': 0,
    });
    const [dead, copied] = [await broker.boundQueue(dlx, key), await broker.boundQueue(dlx, 'cc')];
    send(channel, queue, 'a', { CC: 'cc' });
    expect(await broker.drainMessages(dead)).toMatchObject([
      { fields: { routingKey: key }, properties: { headers: { CC: ['cc'] } } },
    ]);
    expect(await broker.count(copied)).toBe(0);
  });

  test('a headers exchange can route on the death', async ({ broker, channel }) => {
    const dlx = await broker.exchange('headers');
    const dead = await broker.boundQueue(dlx, '', {
      'x-match': 'all-with-x',
      'x-first-death-reason': 'maxlen',
      own: 1,
    });
    const queue = await broker.queue({ 'x-dead-letter-exchange': dlx, 'x-max-length': 0 });
    for (const own of [1, 2]) send(channel, queue, String(own), { headers: { own } });
    expect(await broker.drain(dead)).toEqual(['1']);
  });

  test('a missing exchange drops it, and a later one’s alternate is used', async ({ broker, channel }) => {
    const [dlx, alternate] = [broker.name(), await broker.exchange('fanout')];
    const [queue, caught] = [
      await broker.queue({ 'x-dead-letter-exchange': dlx, 'x-max-length': 0 }),
      await broker.boundQueue(alternate),
    ];
    send(channel, queue, 'dropped');
    await broker.settle();
    await channel.assertExchange(dlx, 'direct', { alternateExchange: alternate });
    send(channel, queue, 'caught');
    expect(await broker.drain(caught)).toEqual(['caught']);
  });

  test('a full target with reject-publish drops it in silence', async ({ broker }) => {
    const full = await broker.queue({ 'x-max-length': 1, 'x-overflow': 'reject-publish' });
    const [queue, channel] = [await broker.queue({ ...into(full), 'x-max-length': 0 }), await broker.confirmChannel()];
    for (const body of ['a', 'b']) expect(await confirmed(channel, '', queue, body)).toBe('ack');
    expect([await broker.drain(full), await broker.drain(queue)]).toEqual([['a'], []]);
  });

  test('a nack of many keeps their order', async ({ broker, channel }) => {
    const { queue, dead } = await broker.deadLettering();
    send(channel, queue, numbered(20));
    channel.nack(await (await broker.consume(channel, queue)).at(19), true, false);
    expect(await broker.drain(dead)).toEqual(numbered(20));
  });

  test('a purge and a deletion dead-letter nothing', async ({ broker, channel }) => {
    const { queue, dead } = await broker.deadLettering();
    send(channel, queue, ['held', 'purged']);
    const held = await take(channel, queue);
    await channel.purgeQueue(queue);
    send(channel, queue, 'deleted');
    await channel.deleteQueue(queue);
    channel.reject(held, false);
    expect(await broker.count(dead)).toBe(0);
  });

  leveretTest('a chain of 2,000 queues is followed to its end', async ({ broker, channel, raw }) => {
    const last = await broker.queue();
    let next = last;
    for (const _ of numbered(2000)) {
      const queue = broker.name();
      const args = [
        ['x-dead-letter-exchange', 'S', ''],
        ['x-dead-letter-routing-key', 'S', next],
        ['x-max-length', 'b', 1],
      ];
      raw.send(1, 'queue.declare', { queue, arguments: args, nowait: true });
      raw.publish(1, { routingKey: queue }, next === last ? 'pushed out' : 'pushed on');
      next = queue;
    }
    await raw.call(1, 'basic.qos');
    send(channel, next, 'pusher');
    expect(await broker.drain(last)).toEqual(['pushed out']);
  });
});

describe('loops', () => {
  test('five rounds through a retry queue survive, with one entry for each queue and reason', async ({
    broker,
    channel,
  }) => {
    const work = broker.name();
    const retry = await broker.queue({ ...into(work), 'x-message-ttl': 20 });
    await broker.queue(into(retry), work);
    send(channel, work, 'a', { headers: { own: 'kept' } });
    for (const _ of numbered(5)) {
      channel.reject(await take(channel, work), false);
      await broker.advance(20);
    }
    const [letter] = await broker.drainMessages(work);
    expect(deaths(letter)).toEqual([
      [retry, 'expired', 5],
      [work, 'rejected', 5],
    ]);
    expect(letter.properties.headers).toMatchObject({
      own: 'kept',
      'x-first-death-queue': work,
      'x-first-death-reason': 'rejected',
      'x-last-death-queue': retry,
      'x-last-death-reason': 'expired',
    });
  });

  test('a repeat moves its entry to the front and keeps the time of the first', async ({ broker, channel }) => {
    const first = broker.name();
    const second = await broker.queue(into(first));
    await broker.queue(into(second), first);
    send(channel, first, 'a');
    const letters = [];
    for (const queue of [first, second, first, second]) {
      await broker.advance(queue === first ? 1100 : 0);
      letters.push(await take(channel, queue));
      channel.nackAll(false);
    }
    expect(deaths(letters[3])).toEqual([
      [first, 'rejected', 2],
      [second, 'rejected', 1],
    ]);
    const [once, twice] = [letters[1], letters[3]].map(({ properties }) => properties.headers?.['x-death']?.[0].time);
    expect(twice).toEqual(once);
  });

  test.for([{ 'x-message-ttl': 0 }, { 'x-max-length': 0 }])(
    'a loop of %j drops the copy that returns, and no other',
    async (args, { broker, channel }) => {
      const { queue, dead, dlx } = await broker.deadLettering(args);
      const before = await broker.queue({ ...into(queue), ...args });
      await channel.bindQueue(before, dlx, '');
      await channel.bindQueue(queue, dlx, '');
      send(channel, before, 'a');
      const reason = 'x-max-length' in args ? 'maxlen' : 'expired';
      expect((await broker.drainMessages(dead)).map(deaths)).toEqual([
        [
          [queue, reason, 1],
          [before, reason, 1],
        ],
      ]);
    },
  );

  test('a rejection long ago does not keep a loop of the broker’s own alive', async ({ broker, channel }) => {
    const { queue, dead, dlx } = await broker.deadLettering({ 'x-message-ttl': 0 });
    await channel.bindQueue(queue, dlx, '');
    const start = await broker.queue(into(queue));
    send(channel, start, 'a');
    channel.reject(await take(channel, start), false);
    expect(await broker.count(dead)).toBe(1);
  });

  test('a republished x-death is delivered as sent and goes on counting, where RabbitMQ starts again', async ({
    broker,
    channel,
  }) => {
    const { queue, dead } = await broker.deadLettering();
    const earlier = await broker.queue({ ...into(queue), 'x-max-length': 0 });
    send(channel, earlier, 'a');
    await broker.settle();
    channel.reject(await take(channel, queue), false);
    const [{ properties }] = await broker.drainMessages(dead);

    send(channel, queue, 'a', { headers: properties.headers });
    const republished = await take(channel, queue);
    expect(republished.properties.headers).toEqual(properties.headers);
    channel.reject(republished, false);
    const [letter] = await broker.drainMessages(dead);
    expect([deaths(letter), letter.properties.headers?.['x-first-death-queue']]).toEqual(
      broker.differs({
        leveret: [
          [
            [queue, 'rejected', 2],
            [earlier, 'maxlen', 1],
          ],
          earlier,
        ],
        rabbitmq: [[[queue, 'rejected', 1]], queue],
      }),
    );
  });

  test('the loop guard looks only at deaths since the last publish', async ({ broker, channel }) => {
    const { queue: first, dead } = await broker.deadLettering({ 'x-message-ttl': 0 });
    const second = await broker.queue({ ...into(first), 'x-message-ttl': 0 });
    let headers = {};
    for (const round of [1, 2, 3]) {
      send(channel, second, 'a', { headers });
      const [letter] = await broker.drainMessages(dead);
      const count = broker.differs({ leveret: round, rabbitmq: 1 });
      expect(deaths(letter)).toEqual([
        [first, 'expired', count],
        [second, 'expired', count],
      ]);
      headers = { ...letter.properties.headers };
    }
  });

  test.for(['text', [1, 'two'], [{ queue: 5, count: 'many' }]].map((value) => ({ value })))(
    'a malformed x-death of $value does no harm',
    async ({ value }, { broker, channel }) => {
      const { queue, dead } = await broker.deadLettering({ 'x-max-length': 0 });
      send(channel, queue, 'a', { headers: { 'x-death': value } });
      expect(deaths((await broker.drainMessages(dead))[0])?.[0]).toEqual([queue, 'maxlen', 1]);
    },
  );
});
