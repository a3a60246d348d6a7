import { describe, expect, test } from 'vitest';
import { frameText, StompClient } from '../support/packet-client.ts';
import { protocolBroker } from '../support/protocol-broker.ts';

describe('connecting', () => {
  test.for([
    ['1.0,1.1,1.2', '1.2'],
    ['1.1', '1.1'],
    ['1.0', '1.0'],
  ])('a client of %s gets version %s, and is guest without a login', async ([accepted, version]) => {
    const broker = await protocolBroker();
    const { connected } = await broker.stomp({ 'accept-version': accepted as string, host: 'localhost' });
    expect(connected).toMatchObject({ command: 'CONNECTED', headers: { version, 'heart-beat': '0,0' } });
    expect(await broker.api('GET', '/connections')).toMatchObject([
      { protocol: `STOMP ${version}`, user: 'guest', vhost: '/' },
    ]);
  });

  test.for([
    [{ login: 'guest', passcode: 'wrong' }, 'Access refused for user "guest"'],
    [{ host: 'nowhere' }, 'vhost nowhere not found'],
    [{ 'accept-version': '2.0' }, 'Supported versions are 1.0,1.1,1.2'],
    [{ 'heart-beat': 'often' }, "'heart-beat' must be two numbers"],
  ] as const)('%j is refused with the cause', async ([headers, cause]) => {
    const client = await (await protocolBroker()).stomp(headers);
    expect(client.connected).toMatchObject({ command: 'ERROR', body: expect.stringContaining(cause) });
    await client.closed;
  });

  test('frames in the body of an HTTP request are not carried out', async () => {
    const broker = await protocolBroker({ stomp: { implicitConnect: true } });
    const client = new StompClient(broker.portOf('stomp'));
    client.socket.write(
      `POST / HTTP/1.1\r\nHost: localhost\r\n\r\n\0${frameText('CONNECT')}${frameText('SEND', { destination: 'q' })}`,
    );
    expect(await client.lastWords()).toMatchObject([{ command: 'ERROR' }]);
    expect(broker.queues()).toEqual([]);
  });

  test('frames may follow CONNECT at once, and with implicit_connect need none', async () => {
    const broker = await protocolBroker({ stomp: { implicitConnect: true } });
    for (const greeting of [frameText('CONNECT'), '']) {
      const client = new StompClient(broker.portOf('stomp'));
      client.socket.end(greeting + frameText('SEND', { destination: '/queue/q' }, 'hello'));
      await client.closed;
    }
    expect(await (await broker.amqp()).checkQueue('q')).toMatchObject({ messageCount: 2 });
  });

  test('the broker beats, and closes after three missed beats', async () => {
    const broker = await protocolBroker();
    const client = await broker.stomp({ 'heart-beat': '10,2000' });
    expect(client.connected.headers['heart-beat']).toBe('2000,1000');
    broker.networkClock.advance(2999);
    await expect.poll(() => client.received.endsWith('\0\n\n')).toBe(true);
    expect(broker.server.broker.clients.all.size).toBe(1);
    broker.networkClock.advance(1);
    expect(await client.lastWords()).toMatchObject([{ headers: { message: 'Missed heart-beats' } }]);
  });

  test('an oversized or malformed frame closes its own connection only', async () => {
    const broker = await protocolBroker();
    const [large, garbled, other] = [await broker.stomp(), await broker.stomp(), await broker.stomp()];
    large.socket.write('SEND\ncontent-length:5000000\n\n');
    garbled.send('SEND', { a: '\\x' });
    expect(await large.lastWords()).toMatchObject([{ body: 'the frame is larger than 4194304 bytes' }]);
    expect(await garbled.lastWords()).toMatchObject([{ headers: { message: 'Malformed frame' } }]);
    await other.call('SEND', { destination: '/topic/t' });
  });

  test.for([
    ['FLY', {}, 'Bad command'],
    ['SEND', { destination: '/nowhere/x' }, 'Unknown destination'],
    ['SEND', { destination: '/queue/' }, 'Invalid destination'],
    ['SEND', {}, 'Missing destination'],
    ['SEND', { destination: 'q', 'message-id': 1 }, 'Invalid header'],
    ['SEND', { destination: 'q', priority: 256 }, 'Invalid header'],
    ['SEND', { destination: 'q', type: 'x'.repeat(256) }, 'Invalid header'],
    ['COMMIT', { transaction: 't' }, 'Bad transaction'],
    ['ACK', { id: '1' }, 'Invalid header'],
    ['UNSUBSCRIBE', { id: '1' }, 'No subscription found'],
  ] as const)('%s %j gets an ERROR, and the connection stays open', async ([command, headers, message]) => {
    const client = await (await protocolBroker()).stomp();
    expect(await client.ask(command, headers)).toMatchObject({ command: 'ERROR', headers: { message } });
    expect(await client.pending()).toEqual([]);
  });
});

describe('destinations', () => {
  test.for([
    ['/queue/a%2Fb', '/queue/a%2Fb', '/queue/a%2Fb'],
    ['jobs', '/amq/queue/jobs', '/queue/jobs'],
    ['/topic/order.*', '/topic/order.paid', '/topic/order.paid'],
    ['/topic/chat/room', '/topic/chat%2Froom', '/topic/chat/room'],
    ['/exchange/amq.direct/key', '/exchange/amq.direct/key', '/exchange/amq.direct/key'],
    ['/exchange/amq.fanout', '/exchange/amq.fanout', '/exchange/amq.fanout'],
  ])('a subscriber of %s gets what is sent to %s, as %s', async ([subscribed, sent, destination]) => {
    const client = await (await protocolBroker()).stomp();
    await client.call('SUBSCRIBE', { id: 's', destination: subscribed });
    await client.call('SEND', { destination: sent }, 'hello');
    expect(await client.pending()).toMatchObject([
      { command: 'MESSAGE', headers: { subscription: 's', destination }, body: 'hello' },
    ]);
  });

  test('SEND declares a durable queue with its arguments, and again after its deletion', async () => {
    const broker = await protocolBroker();
    const [client, channel] = [await broker.stomp(), await broker.amqp()];
    const headers = { destination: '/queue/q', persistent: false, 'x-max-length': 5, 'x-dead-letter-exchange': '42' };
    await client.call('SEND', headers);
    await channel.deleteQueue('q');
    await client.call('SEND', headers);
    expect(await channel.assertQueue('q', { maxLength: 5, deadLetterExchange: '42' })).toMatchObject({
      messageCount: 1,
    });
  });

  test('a missing exchange, a missing permission and a full queue close the connection, and leave no queue', async () => {
    const broker = await protocolBroker();
    await (await broker.amqp()).assertQueue('full', { maxLength: 0, overflow: 'reject-publish' });
    broker.addUser('ann', { read: '^stomp' });
    for (const [command, destination, message] of [
      ['SUBSCRIBE', '/exchange/missing', 'access_refused'],
      ['SUBSCRIBE', '/exchange/stomp', 'not_found'],
      ['SUBSCRIBE', '/topic/t', 'access_refused'],
      ['SEND', '/amq/queue/full', 'precondition_failed'],
    ] as const) {
      const client = await broker.stomp({ login: 'ann', passcode: 'ann' });
      const durable = { durable: true, 'auto-delete': false };
      expect(await client.ask(command, { id: 1, destination, ...durable })).toMatchObject({ headers: { message } });
      await client.closed;
    }
    expect(broker.queues()).toEqual(['full']);
  });

  test('a request with a temporary queue is answered over AMQP, and the other way round', async () => {
    const broker = await protocolBroker();
    const [client, channel] = [await broker.stomp(), await broker.amqp()];
    await client.call('SEND', { destination: '/queue/rpc', 'reply-to': '/temp-queue/mine' }, 'question');
    const request = (await channel.get('rpc')) || expect.fail();
    channel.sendToQueue(request.properties.replyTo, Buffer.from('answer'), { replyTo: 'rpc' });
    const { headers, body } = await client.next();
    expect([headers.subscription, headers['reply-to'], body]).toEqual([
      '/temp-queue/mine',
      '/reply-queue/rpc',
      'answer',
    ]);
    await client.call('SEND', { destination: headers['reply-to'] }, 'thanks');
    expect(await channel.get('rpc')).toMatchObject({ content: Buffer.from('thanks') });
  });

  test('a subscriber hears of the deletion of its queue', async () => {
    const broker = await protocolBroker();
    const client = await broker.stomp();
    await client.call('SUBSCRIBE', { id: 's', destination: 'q' });
    await (await broker.amqp()).deleteQueue('q');
    expect(await client.pending()).toMatchObject([{ command: 'ERROR', headers: { subscription: 's' } }]);
    await client.call('SUBSCRIBE', { id: 's', destination: 'q' });
  });
});

test('properties cross to AMQP and back, and no header can pass for one of the frame', async () => {
  const broker = await protocolBroker();
  const [client, channel] = [await broker.stomp(), await broker.amqp()];
  const sent = {
    'content-type': 'a/b',
    priority: '3',
    'correlation-id': 'c',
    expiration: '9000',
    timestamp: '7',
    type: 't',
  };
  const more = { 'user-id': 'guest', 'app-id': 'app', 'amqp-message-id': 'm', persistent: 'true' };
  await client.call('SEND', { destination: 'q', ...sent, ...more, note: 'a\\cb\\n' }, 'body');
  const { properties } = (await channel.get('q')) || expect.fail();
  expect(properties).toMatchObject({
    contentType: 'a/b',
    priority: 3,
    correlationId: 'c',
    expiration: '9000',
    timestamp: 7,
  });
  expect(properties).toMatchObject({ type: 't', userId: 'guest', appId: 'app', messageId: 'm', deliveryMode: 2 });
  const headers = {
    ...properties.headers,
    count: 5,
    table: {},
    nul: 'a\0b',
    subscription: 'other',
    'content-length': '1',
  };
  channel.sendToQueue('q', Buffer.from('a\0b'), { ...properties, headers });
  await client.call('SUBSCRIBE', { id: 's', destination: 'q' });
  const frame = await client.next();
  expect(frame).toMatchObject({
    headers: { ...sent, ...more, note: 'a:b\n', count: '5', subscription: 's' },
    body: 'a\0b',
  });
  expect([frame.headers.table, frame.headers.nul]).toEqual([undefined, undefined]);
});

describe('acknowledging', () => {
  async function withThree(headers: object, version = '1.2') {
    const broker = await protocolBroker();
    const client = await broker.stomp({ 'accept-version': version });
    for (const body of ['1', '2', '3']) await client.call('SEND', { destination: 'q' }, body);
    await client.call('SUBSCRIBE', { id: 's', destination: 'q', ...headers });
    const left = async () => {
      await client.call('DISCONNECT');
      const next = await broker.stomp();
      await next.call('SUBSCRIBE', { id: 's', destination: 'q' });
      return next.bodies();
    };
    return { broker, client, left, frames: await client.pending() };
  }

  test.for([
    ['client', '1.2', ['3']],
    ['client', '1.0', ['3']],
    ['client-individual', '1.1', ['1', '3']],
  ] as const)('in the mode %s of version %s, an ACK of the second leaves %j', async ([ack, version, expected]) => {
    const { client, frames, left } = await withThree({ ack }, version);
    const { headers } = frames[1] ?? expect.fail();
    await client.call('ACK', version === '1.2' ? { id: headers.ack } : { 'message-id': headers['message-id'] });
    expect(await left()).toEqual(expected);
  });

  test("a cumulative ACK leaves other subscriptions' messages alone", async () => {
    const { client, left } = await withThree({ ack: 'client' });
    await client.call('SUBSCRIBE', { id: 'other', destination: 'other', ack: 'client' });
    await client.call('SEND', { destination: 'other' });
    await client.call('ACK', { id: (await client.next()).headers.ack });
    expect(await left()).toEqual(['1', '2', '3']);
  });

  test('prefetch-count holds back, and NACK requeues unless it says not to', async () => {
    const { client, frames } = await withThree({ ack: 'client', 'prefetch-count': 1 });
    expect(frames).toHaveLength(1);
    await client.call('NACK', { id: frames[0]?.headers.ack });
    const again = await client.next();
    expect(again).toMatchObject({ body: '1', headers: { redelivered: 'true' } });
    await client.call('NACK', { id: again.headers.ack, requeue: false });
    expect(await client.bodies()).toEqual(['2']);
  });

  test('transactions are apart from each other, and what is aborted can be acknowledged again', async () => {
    const { client, frames, left } = await withThree({ ack: 'client' });
    for (const transaction of ['a', 'b']) {
      client.send('BEGIN', { transaction });
      client.send('SEND', { destination: 'q', transaction, receipt: `of ${transaction}` }, transaction);
    }
    client.send('ACK', { id: frames[2]?.headers.ack, transaction: 'a' });
    expect(await client.pending()).toEqual([]);
    await client.call('ABORT', { transaction: 'a' });
    client.send('ACK', { id: frames[1]?.headers.ack, transaction: 'b' });
    await client.call('COMMIT', { transaction: 'b' });
    expect(await client.pending()).toMatchObject([{ body: 'b' }, { headers: { 'receipt-id': 'of b' } }]);
    expect(await left()).toEqual(['3', 'b']);
  });
});

test("a durable subscription outlives a restart, is its user's alone, and ends by UNSUBSCRIBE", async () => {
  const broker = await protocolBroker({ onDisk: true });
  const durable = { id: 'news', destination: '/topic/news', durable: true, 'auto-delete': false };
  broker.addUser('eve');
  await (await broker.stomp()).call('SUBSCRIBE', durable);
  const [queue] = broker.queues();
  await broker.restart();
  const eve = await broker.stomp({ login: 'eve', passcode: 'eve' });
  await eve.call('SEND', { destination: '/topic/news', persistent: true }, 'kept');
  await eve.call('SUBSCRIBE', durable);
  expect(await eve.bodies()).toEqual([]);
  await eve.call('UNSUBSCRIBE', durable);
  expect(await eve.ask('SUBSCRIBE', { ...durable, 'x-queue-name': queue })).toMatchObject({
    headers: { message: 'access_refused' },
  });

  const owner = await broker.stomp();
  await owner.call('SUBSCRIBE', durable);
  expect(await owner.next()).toMatchObject({ body: 'kept' });
  await owner.call('UNSUBSCRIBE', { id: 'news' });
  expect(broker.queues()).toEqual([queue]);
  await owner.call('UNSUBSCRIBE', durable);
  expect(broker.queues()).toEqual([]);
});

test('a stream is read from an offset, through a filter', async () => {
  const client = await (await protocolBroker()).stomp();
  const stream = { destination: '/queue/events', 'x-queue-type': 'stream', 'x-max-age': '1D' };
  for (const colour of ['red', 'blue', 'red', 'red'])
    await client.call('SEND', { ...stream, 'x-stream-filter-value': colour });
  const reading = { ...stream, ack: 'client', 'prefetch-count': 1, 'x-stream-filter': 'red,green' };
  await client.call('SUBSCRIBE', { id: 1, ...reading, 'x-stream-offset': 'offset=1' });
  const first = await client.next();
  await client.call('ACK', { id: first.headers.ack });
  expect([first, await client.next()].map(({ headers }) => headers['x-stream-offset'])).toEqual(['2', '3']);
});

test('an alarm holds up a SEND and what follows it, and loses nothing', async () => {
  const broker = await protocolBroker();
  const client = await broker.stomp({ 'heart-beat': '1000,0' });
  const { alarms, clients } = broker.server.broker;
  alarms.raise('test', { resource: 'memory', reason: 'low on memory' });
  const sent = [client.call('SEND', { destination: 'q' }, 'held')];
  await expect.poll(() => [...clients.all][0]?.state).toBe('blocked');
  broker.networkClock.advance(10_000);
  expect(broker.queues()).toEqual([]);
  alarms.clear('test');
  await Promise.all(sent);
  expect(await (await broker.amqp()).get('q')).toMatchObject({ content: Buffer.from('held') });
});

test('a stream is declared with its limits, and read from an offset as a member of a group', async () => {
  const broker = await protocolBroker();
  const client = await broker.stomp();
  const stream = { destination: '/queue/log', 'x-queue-type': 'stream', 'x-max-age': '1h' };
  for (const body of ['a', 'b']) await client.call('SEND', { ...stream, persistent: true }, body);
  const reading = { id: 'r', ack: 'client', 'prefetch-count': 5, 'x-stream-offset': 'offset=1', 'x-stream-group': '7' };
  await client.call('SUBSCRIBE', { ...stream, ...reading });
  expect(await client.next()).toMatchObject({ body: 'b', headers: { 'x-stream-offset': '1' } });
  expect(await broker.api('GET', '/queues/%2F/log')).toMatchObject({ arguments: { 'x-max-age': '1h' } });
  expect(await broker.api('GET', '/stream-places')).toMatchObject([{ kind: 'group', name: '7', offset: 1 }]);
});

test('a consumer that acknowledges in transactions goes on during an alarm', async () => {
  const broker = await protocolBroker();
  const client = await broker.stomp();
  await client.call('SUBSCRIBE', { id: 's', destination: '/queue/work', ack: 'client' });
  await client.call('SEND', { destination: '/queue/work' });
  const { headers } = await client.next();
  broker.server.broker.alarms.raise('test', { resource: 'memory', reason: 'low on memory' });
  client.send('BEGIN', { transaction: 't' });
  client.send('ACK', { id: headers.ack, transaction: 't' });
  await client.call('COMMIT', { transaction: 't' });
  expect(await broker.api('GET', '/queues/%2F/work')).toMatchObject({ messages: 0 });
});
