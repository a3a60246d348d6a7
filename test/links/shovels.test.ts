import { describe, expect, test } from 'vitest';
import { ALL, names } from '../management/support.ts';
import { eventually, LOCAL, numbers, Site } from './support.ts';

const QUEUES = { 'src-queue': 'from', 'dest-queue': 'to' };

/** The broker that runs the shovel is its source, its destination, both or neither. */
async function ends(kind: 'local' | 'push' | 'pull' | 'between') {
  const runner = await Site.start();
  const other = kind === 'local' ? runner : await Site.start();
  const source = kind === 'push' ? runner : other;
  const destination = kind === 'pull' ? runner : other;
  const uris = {
    'src-uri': source === runner ? 'amqp://' : source.uri,
    'dest-uri': destination === runner ? 'amqp://' : destination.uri,
  };
  return { runner, source, destination, start: (value: object = QUEUES) => runner.shovel('s', { ...uris, ...value }) };
}

describe.each(['local', 'push', 'pull'] as const)('%s', (kind) => {
  test('moves a backlog and what follows in order, with properties, header types and long bodies', async () => {
    const { runner, source, destination, start } = await ends(kind);
    await source.declare('from');
    await source.publish('', 'from', numbers(1500));
    await start();
    await eventually(async () => expect(await destination.count('to')).toBe(1500));
    expect(await destination.bodies('to')).toEqual(numbers(1500));
    await destination.delete('/queues/%2F/to/contents');

    const headers = { at: { '!': 'timestamp', value: 7 }, raw: Buffer.of(255), list: [1, { a: true }] };
    const long = 'x'.repeat(400_000);
    await source.publish('', 'from', [long, ''], { headers, messageId: 'm', priority: 3, userId: 'guest' });
    await eventually(async () => expect(await source.count('from')).toBe(0));
    const [first, second] = await destination.take('to');
    expect([`${first?.content}`, `${second?.content}`]).toEqual([long, '']);
    expect(first?.properties).toMatchObject({ headers, messageId: 'm', priority: 3, userId: 'guest', deliveryMode: 2 });
    expect(await runner.shovelStatus('s')).toMatchObject({
      state: 'running',
      forwarded: 1502,
      pending: 0,
      src_queue: 'from',
    });
  });

  test('a cancellation that finds nothing pending in a delayed exchange does not hold up what follows', async () => {
    const { runner, source, destination, start } = await ends(kind);
    await destination.put('/exchanges/%2F/later', {
      type: 'x-delayed-message',
      arguments: { 'x-delayed-type': 'fanout' },
    });
    await source.declare('from');
    await source.publish('', 'from', ['', ''], { headers: { 'x-delay-cancel': 'gone' } });
    await source.publish('', 'from', ['next'], { headers: { 'x-delay': 1000 } });
    await start({ 'src-queue': 'from', 'dest-exchange': 'later' });
    await eventually(async () => expect(await runner.shovelStatus('s')).toMatchObject({ forwarded: 3 }));
    expect(await destination.get('/delayed/%2F/later')).toMatchObject({ total_count: 1 });

    await source.publish('', 'from', ['unroutable'], { messageId: 'm', headers: { 'x-delay-replace': true } });
    await eventually(async () => expect((await runner.shovelStatus('s')).reason).toContain('no route'));
  });

  test('an unroutable message stays at its source, unharmed by a delivery limit, until it has a route', async () => {
    const { runner, source, destination, start } = await ends(kind);
    await source.declare('from', { 'x-queue-type': 'quorum', 'x-delivery-limit': 1 });
    await source.publish('', 'from', numbers(50));
    await destination.declare('to');
    await start({ 'src-queue': 'from', 'dest-exchange': 'amq.direct', 'dest-exchange-key': 'k' });
    const returns = async () => (await destination.get('/overview')).message_stats.return_unroutable;
    await eventually(async () => expect(await returns()).toBeGreaterThan(3));
    const reason = "the destination has no route for the message for exchange 'amq.direct' with routing key 'k'";
    await eventually(async () => expect(await runner.shovelStatus('s')).toMatchObject({ state: 'blocked', reason }), 0);
    expect(await source.count('from')).toBe(50);

    await destination.post('/bindings/%2F/e/amq.direct/q/to', { routing_key: 'k' });
    await eventually(async () => expect(await source.count('from')).toBe(0), 100);
    expect(await destination.bodies('to')).toEqual(numbers(50));
    expect(await runner.shovelStatus('s')).toMatchObject({ state: 'running', last_error: reason });
  });

  test('queue-length ends only when all have got into a destination that refuses by turns, in order', async () => {
    const { runner, source, destination, start } = await ends(kind);
    await source.declare('from');
    await source.publish('', 'from', numbers(300));
    await destination.declare('to', { 'x-max-length': 40, 'x-overflow': 'reject-publish' });
    await start({ ...QUEUES, 'src-delete-after': 'queue-length' });
    await eventually(async () =>
      expect(await runner.shovelStatus('s')).toMatchObject({ state: 'blocked', remaining: 260 }),
    );
    await source.publish('', 'from', ['later']);

    const got: string[] = [];
    const channel = await destination.channel();
    await channel.prefetch(3);
    await channel.consume('to', (message) => message && got.push(`${message.content}`) && channel.ack(message));
    await eventually(async () => expect(await runner.get('/parameters/shovel')).toEqual([]), 50);
    await eventually(() => expect(got).toEqual(numbers(300)));
    expect(await source.bodies('from')).toEqual(['later']);
    expect(await runner.get('/shovels')).toEqual([]);
  });

  test("waits out the destination's alarm", async () => {
    const { runner, source, destination, start } = await ends(kind);
    await source.declare('from');
    await source.publish('', 'from', numbers(20));
    destination.server.broker.alarms.raise('disk', { resource: 'disk', reason: 'low on disk' });
    await start();
    const reason = 'the destination blocks publishers: low on disk';
    await eventually(async () => expect(await runner.shovelStatus('s')).toMatchObject({ state: 'blocked', reason }));
    expect(await destination.count('to')).toBe(0);
    destination.server.broker.alarms.clear('disk');
    await eventually(async () => expect(await source.count('from')).toBe(0));
    expect(await destination.bodies('to')).toEqual(numbers(20));
  });
});

test.each(['push', 'pull', 'between'] as const)('%s: cut cables lose nothing and keep the order', async (kind) => {
  const { runner, source, destination, start } = await ends(kind);
  const { cable } = kind === 'push' ? destination : source;
  await source.declare('from');
  await source.publish('', 'from', numbers(2000));
  await destination.declare('to');
  await start({ ...QUEUES, 'src-prefetch-count': 50 });
  for (const reached of [100, 600]) {
    await eventually(async () => expect(await destination.count('to')).toBeGreaterThan(reached));
    cable.cut();
    await eventually(async () => expect((await runner.shovelStatus('s')).state).not.toBe('running'), 5000);
    cable.mend();
  }
  await eventually(async () => expect(await source.count('from')).toBe(0));
  expect([...new Set(await destination.bodies('to'))]).toEqual(numbers(2000));
});

test('a count goes on after a restart, and takes no more than it was given', async () => {
  const site = await Site.start();
  await site.declare('from');
  await site.publish('', 'from', numbers(4));
  await site.shovel('s', { ...QUEUES, 'src-delete-after': 10 });
  await eventually(async () => expect((await site.shovelStatus('s')).remaining).toBe(6));
  await site.restart();
  await site.publish('', 'from', numbers(20, 4));
  await eventually(async () => expect(await site.get('/shovels')).toEqual([]));
  expect(await site.bodies('to')).toEqual(numbers(10));
  expect((await site.take('from')).map(({ fields }) => fields.redelivered)).toEqual(Array(14).fill(false));
});

test('queue-length waits for the messages that wait for a retry, and ends at once on an empty queue', async () => {
  const site = await Site.start();
  await site.declare('from', { 'x-delayed-retry-min': 60_000 });
  await site.publish('', 'from', numbers(2));
  const channel = await site.channel();
  channel.nack((await channel.get('from')) || expect.fail());
  await channel.close();
  await site.shovel('s', { ...QUEUES, 'src-delete-after': 'queue-length' });
  await eventually(async () => expect((await site.shovelStatus('s')).remaining).toBe(1));
  await site.advance('messageClock', 60_000);
  await eventually(async () => expect(await site.get('/shovels')).toEqual([]));
  expect(await site.bodies('to')).toEqual(['1', '0']);

  await site.shovel('s', { ...QUEUES, 'src-delete-after': 'queue-length' });
  await eventually(async () => expect(await site.get('/parameters')).toEqual([]));
});

test("an exchange's messages wait while the shovel is away, and its buffer goes with it even if the source is away then", async () => {
  const { runner, source, start } = await ends('pull');
  await start({ 'src-exchange': 'amq.topic', 'src-exchange-key': 'a.*', 'dest-queue': 'to' });
  await eventually(async () => expect((await runner.shovelStatus('s')).state).toBe('running'));
  await runner.server.close();
  await source.publish('amq.topic', 'a.b', ['kept']);
  await runner.restart();
  await eventually(async () => expect(await runner.bodies('to')).toEqual(['kept']));

  await source.server.close();
  await runner.delete('/shovels/vhost/%2F/s');
  await runner.restart();
  await source.restart();
  await eventually(async () => expect(await source.get('/queues')).toEqual([]), 1000);
});

test('adds the headers and properties that it is asked to, and keeps the address if it names none', async () => {
  const { source, destination, start } = await ends('pull');
  for (const site of [source, destination]) {
    await site.declare('q');
    await site.post('/bindings/%2F/e/amq.topic/q/q', { routing_key: '#' });
  }
  await source.publish('amq.topic', 'key', ['a'], { appId: 'old', type: 'kept' });
  const additions = { 'dest-add-forward-headers': true, 'add-timestamp-header': true };
  await start({ 'src-queue': 'q', ...additions, 'dest-publish-properties': { app_id: 'new', delivery_mode: 1 } });
  await eventually(async () => expect(await destination.count('q')).toBe(1));
  const [message] = await destination.take('q');
  expect(message?.fields).toMatchObject({ exchange: 'amq.topic', routingKey: 'key' });
  expect(message?.properties).toMatchObject({ appId: 'new', type: 'kept', deliveryMode: 1 });
  expect(message?.properties.headers).toEqual({
    'x-shovelled': [
      {
        'shovelled-by': 'leveret',
        'shovel-type': 'dynamic',
        'shovel-name': 's',
        'shovel-vhost': '/',
        'src-uri': source.uri.replace('guest:guest@', ''),
        'dest-uri': 'amqp://',
        'src-queue': 'q',
      },
    ],
    'x-shovelled-timestamp': expect.any(Number),
  });
});

test('holds a bounded number of bytes for a destination that does not answer, whatever its prefetch', async () => {
  const { runner, source, destination, start } = await ends('push');
  await start();
  await eventually(async () => expect((await runner.shovelStatus('s')).state).toBe('running'));
  destination.cable.cut();
  await source.publish('', 'from', Array(48).fill('x'.repeat(1024 * 1024)), { persistent: false });
  await source.server.idle();
  expect((await runner.shovelStatus('s')).pending).toBe(32);
});

test('a predeclared queue is waited for, and reconnect-delay 0 waits for a restart', async () => {
  const site = await Site.start();
  await site.shovel('s', { ...QUEUES, 'src-predeclared': true, 'reconnect-delay': 0 });
  const reason = "source amqp://: queue 'from' has not been declared yet";
  await eventually(async () => expect(await site.shovelStatus('s')).toMatchObject({ state: 'terminated', reason }));
  await site.declare('from');
  await site.advance('networkClock', 60_000);
  expect((await site.shovelStatus('s')).state).toBe('terminated');
  await site.delete('/shovels/vhost/%2F/s/restart');
  await eventually(async () => expect((await site.shovelStatus('s')).state).toBe('running'));
  expect(await site.status('DELETE', '/shovels/vhost/%2F/other/restart')).toBe(404);
  const metrics = await (
    await fetch(`${site.server.managementUrl}/metrics`, { headers: { authorization: `Basic ${btoa('guest:guest')}` } })
  ).text();
  expect(metrics).toContain('leveret_link_up{vhost="/",link="s",kind="shovel"} 1\n');
  expect(metrics).toContain('leveret_link_failures_total{vhost="/",link="s",kind="shovel"} 1\n');
});

describe('rights', () => {
  const value = (more: object = {}) => ({ value: { ...LOCAL, ...QUEUES, 'reconnect-delay': 0.02, ...more } });

  test('a shovel may do only what its creator may, when it is made and from then on, also after an export', async () => {
    const site = await Site.start();
    await site.put('/vhosts/closed');
    const ann = await site.user('ann', 'policymaker', { ...ALL, read: '^from$' });
    const refusal = async (more: object) =>
      (await ann.send('PUT', '/parameters/shovel/%2F/s', value(more))).body.reason;
    expect(await refusal({ 'src-queue': 'secret' })).toBe(
      "read access to queue 'secret' in vhost '/' refused for user 'ann'",
    );
    expect(await refusal({ 'dest-uri': 'amqp:///closed' })).toBe("user 'ann' has no access to a vhost 'closed'");
    expect(await refusal({ 'dest-uri': 'amqps://127.0.0.1:1?keyfile=server.key' })).toMatch(/^only an administrator/);
    expect(await ann.status('PUT', '/parameters/vhost-limits/%2F/limits', { value: {} })).toBe(401);
    expect(await ann.status('GET', '/shovels')).toBe(401);

    await ann.put('/parameters/shovel/%2F/s', value());
    await eventually(async () => expect((await site.shovelStatus('s')).state).toBe('running'));
    await site.publish('', 'from', ['signed'], { userId: 'guest' });
    await eventually(async () =>
      expect((await site.shovelStatus('s')).last_error).toMatch(/user_id property set to 'guest'/),
    );
    await site.put('/permissions/%2F/ann', { ...ALL, read: '' });
    await eventually(async () => expect((await site.shovelStatus('s')).reason).toMatch(/read access to queue 'from'/));
    expect([await site.count('from'), await site.count('to')]).toEqual([1, 0]);

    const copy = await Site.start();
    await copy.post('/definitions', await site.get('/definitions'));
    await eventually(async () => expect((await copy.shovelStatus('s')).reason).toMatch(/refused for user 'ann'/));
  });

  test('a password shows in no status, error or event, and in the parameter only to its creator and administrators', async () => {
    const [site, other] = [await Site.start(), await Site.start()];
    await site.declare('events');
    await site.post('/bindings/%2F/e/amq.rabbitmq.event/q/events', { routing_key: '#' });
    const [ann, bob] = [await site.user('ann', 'policymaker', ALL), await site.user('bob', 'policymaker', ALL)];
    const uri = `${other.uri.replace(':guest@', ':s3cret@')}?password=s3cret`;
    const mistyped = await ann.send('PUT', '/parameters/shovel/%2F/s', value({ 'dest-uri': 'amqp://u:s3cret/x@host' }));
    await ann.put('/parameters/shovel/%2F/s', value({ 'dest-uri': [uri] }));
    await eventually(async () =>
      expect((await site.shovelStatus('s')).reason).toMatch(/ACCESS_REFUSED - Login was refused/),
    );
    const events = await site.take('events');
    expect(events.map(({ fields }) => fields.routingKey)).toEqual(
      expect.arrayContaining(['parameter.set', 'shovel.worker.status']),
    );
    const shown = [
      mistyped.body,
      await site.get('/shovels'),
      await bob.get('/parameters'),
      await site.get('/connections'),
      events,
    ];
    expect(mistyped.status).toBe(400);
    expect(JSON.stringify(shown)).not.toContain('s3cret');
    for (const reader of [ann, site]) expect((await reader.get('/parameters'))[0].value['dest-uri']).toEqual([uri]);
  });
});

test('a wrong definition is refused with the key at fault', async () => {
  const site = await Site.start();
  const cases: [object, string][] = [
    [{ 'src-uri': undefined }, 'src-uri: is required'],
    [{ 'src-uri': 'http://host' }, 'src-uri: expected a URI like'],
    [{ 'dest-uri': 'amqp://host:70000' }, "dest-uri: the URI's port"],
    [{ 'dest-uri': 'amqp://host/%zz' }, "dest-uri: the URI's vhost has a %"],
    [{ 'src-queue': undefined }, 'give one of src-queue and src-exchange'],
    [{ 'dest-exchange': 'x' }, 'give only one of dest-queue and dest-exchange'],
    [{ 'src-qeue': 'x' }, 'src-qeue'],
    [{ 'src-protocol': 'amqp10' }, 'no AMQP 1.0'],
    [{ 'ack-mode': 'no-ack', 'src-delete-after': 3 }, 'cannot be a count'],
    [{ 'dest-publish-properties': { headers: {} } }, 'headers'],
  ];
  for (const [change, reason] of cases) {
    const answer = await site.send('PUT', '/parameters/shovel/%2F/s', { value: { ...LOCAL, ...QUEUES, ...change } });
    expect([answer.status, answer.body.reason]).toEqual([400, expect.stringContaining(reason)]);
  }
  expect(await site.get('/parameters')).toEqual([]);
});

test('an import starts shovels once their queues exist, and skips one that needs AMQP 1.0', async () => {
  const site = await Site.start();
  const shovel = (name: string, more: object) => ({
    vhost: 'a',
    component: 'shovel',
    name,
    value: { ...QUEUES, ...more },
  });
  const report = await site.post('/definitions', {
    vhosts: [{ name: 'a' }, { name: 'b' }],
    parameters: [
      shovel('across', { 'src-uri': 'amqp:///a', 'dest-uri': 'amqp:///b' }),
      shovel('newer', { ...LOCAL, 'dest-protocol': 'amqp10' }),
    ],
    queues: [{ vhost: 'b', name: 'to', arguments: { 'x-queue-type': 'quorum' } }],
  });
  expect(names(report.skipped)).toEqual(['newer']);
  await eventually(async () =>
    expect(await site.get('/shovels/a')).toMatchObject([{ name: 'across', state: 'running' }]),
  );
  expect((await site.get('/queues/b/to')).type).toBe('quorum');
});

test('a shovel from a stream skips nothing while it is blocked, and keeps its place through a restart', async () => {
  const site = await Site.start();
  await site.declare('from', { 'x-queue-type': 'stream' });
  await site.publish('', 'from', numbers(5));
  await site.declare('to');
  await site.shovel('s', {
    'src-queue': 'from',
    'src-consumer-args': { 'x-stream-offset': 'first' },
    'dest-exchange': 'amq.fanout',
  });
  await eventually(async () => expect((await site.shovelStatus('s')).state).toBe('blocked'));
  await site.post('/bindings/%2F/e/amq.fanout/q/to');
  await eventually(async () => expect(await site.count('to')).toBe(5));
  await site.restart();
  await site.publish('', 'from', ['5']);
  await eventually(async () => expect(await site.bodies('to')).toEqual(numbers(6)));
});
