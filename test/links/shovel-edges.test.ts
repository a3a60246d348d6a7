// Shovels where they meet streams, changes of their own definition, copy keys and a destination like RabbitMQ.
import { expect, test } from 'vitest';
import { ManualClock } from '../../src/base/manual-clock.ts';
import type { Tasks } from '../../src/base/tasks.ts';
import { Message } from '../../src/model/message.ts';
import type { Endpoint, Publication } from '../../src/protocols/amqp/client/endpoint.ts';
import { Pump } from '../../src/services/links/pump.ts';
import { eventually, numbers, Site } from './support.ts';

const QUEUES = { 'src-queue': 'from', 'dest-queue': 'to' };

const reaches = (site: Site, state: string) =>
  eventually(async () => expect((await site.shovelStatus('s')).state).toBe(state));

test('a shovel from a stream of this broker keeps its place without an offset, from before its first message', async () => {
  const site = await Site.start();
  await site.declare('from', { 'x-queue-type': 'stream' });
  await site.declare('to');
  await site.publish('', 'from', ['earlier']);
  await site.shovel('s', { 'src-queue': 'from', 'dest-exchange': 'amq.fanout' });
  await reaches(site, 'running');
  await site.publish('', 'from', numbers(3));
  await reaches(site, 'blocked');
  await site.restart();
  await site.post('/bindings/%2F/e/amq.fanout/q/to');
  await site.publish('', 'from', ['3']);
  await eventually(async () => expect(await site.bodies('to')).toContain('3'));
  expect(await site.bodies('to')).toEqual(numbers(4));
});

/** The source gets a message while the shovel's connection to it is down. */
async function acrossAnOutage(given: object, headers = {}) {
  const [site, source] = [await Site.start(), await Site.start()];
  await source.declare('from', given);
  await site.shovel('s', { ...QUEUES, 'src-uri': source.uri });
  await reaches(site, 'running');
  await source.publish('', 'from', ['0'], { headers });
  await eventually(async () => expect(await site.get('/shovels')).toMatchObject([{ forwarded: 1 }]));
  await site.server.close();
  await source.publish('', 'from', ['1']);
  await site.restart();
  await eventually(async () => expect(await site.count('to')).toBe(2));
  return site.bodies('to');
}

test('a shovel from a stream of another broker keeps its place without an offset', async () => {
  expect(await acrossAnOutage({ 'x-queue-type': 'stream' })).toEqual(numbers(2));
});

test('a shovel from a queue of another broker goes on though a message had the offset of some stream', async () => {
  expect(await acrossAnOutage({}, { 'x-stream-offset': 7 })).toEqual(numbers(2));
});

/** The source's stream has an old message, and gets two more an hour after the shovel has attached. */
async function missingTheFirstMessages(value: object, isDestinationUp: boolean) {
  const [site, source] = [await Site.start(), await Site.start()];
  const pass = (ms: number) => {
    site.networkClock.advance(ms);
    source.messageClock.advance(ms);
  };
  await source.declare('from', { 'x-queue-type': 'stream' });
  await source.publish('', 'from', ['old']);
  pass(3_600_000);
  if (isDestinationUp) await site.declare('to');
  await site.shovel('s', { ...QUEUES, 'src-uri': source.uri, 'dest-predeclared': true, ...value });
  await reaches(site, isDestinationUp ? 'running' : 'terminated');
  if (isDestinationUp) await site.server.close();
  await source.publish('', 'from', numbers(2));
  pass(3_600_000);
  if (isDestinationUp) await site.restart();
  else await site.declare('to');
  await eventually(async () => expect(await site.count('to')).toBeGreaterThan(1));
  return site.bodies('to');
}

test.each([
  ['is stopped', {}, true],
  ['waits for its destination', {}, false],
  ['starts from an interval and is stopped', { 'src-consumer-args': { 'x-stream-offset': '5m' } }, true],
])('a shovel from a stream of another broker that %s before its first message skips none', async (_, value, isUp) => {
  expect(await missingTheFirstMessages(value, isUp)).toEqual(numbers(2));
});

test('a shovel that starts at the last message keeps its place while it is blocked', async () => {
  const site = await Site.start();
  await site.declare('from', { 'x-queue-type': 'stream' });
  await site.declare('to');
  await site.publish('', 'from', ['earlier', '0']);
  const start = { 'src-consumer-args': { 'x-stream-offset': 'last' } };
  await site.shovel('s', { 'src-queue': 'from', 'dest-exchange': 'amq.fanout', ...start });
  await reaches(site, 'blocked');
  await site.publish('', 'from', ['1']);
  await site.restart();
  await site.post('/bindings/%2F/e/amq.fanout/q/to');
  await eventually(async () => expect(await site.bodies('to')).toContain('1'));
  expect(await site.bodies('to')).toEqual(numbers(2));
});

test('a shovel from an idle queue of another broker reports no failure when it starts again', async () => {
  const [site, source] = [await Site.start(), await Site.start()];
  await site.shovel('s', { ...QUEUES, 'src-uri': source.uri, 'reconnect-delay': 0 });
  await reaches(site, 'running');
  await site.restart();
  await source.publish('', 'from', ['0']);
  await eventually(async () => expect(await site.count('to')).toBe(1));
  expect(await site.shovelStatus('s')).not.toHaveProperty('last_error');
});

test('a shovel that is set again keeps its place in a stream, unless it is given another offset', async () => {
  const site = await Site.start();
  await site.declare('from', { 'x-queue-type': 'stream' });
  await site.publish('', 'from', numbers(3));
  const from = (offset: unknown) => ({ ...QUEUES, 'src-consumer-args': { 'x-stream-offset': offset } });
  await site.shovel('s', from('first'));
  await eventually(async () => expect(await site.count('to')).toBe(3));
  await site.shovel('s', { ...from('first'), 'src-prefetch-count': 10 });
  await site.publish('', 'from', ['3']);
  await eventually(async () => expect(await site.bodies('to')).toContain('3'));
  expect(await site.bodies('to')).toEqual(numbers(4));
  await site.shovel('s', from(2));
  await eventually(async () => expect(await site.bodies('to')).toEqual([...numbers(4), '2', '3']));
});

test("an exchange's buffer is still read after the shovel has got another ack-mode", async () => {
  const site = await Site.start();
  const ends = { 'src-exchange': 'amq.fanout', 'src-exchange-key': '', 'dest-queue': 'to' };
  await site.shovel('s', ends);
  await reaches(site, 'running');
  await site.shovel('s', { ...ends, 'ack-mode': 'on-publish' });
  await reaches(site, 'running');
  await site.publish('amq.fanout', '', ['only once']);
  await eventually(async () => expect(await site.count('to')).toBe(1));
  const queues: { name: string; messages: number }[] = await site.get('/queues');
  expect(queues.filter(({ name }) => name !== 'to')).toMatchObject([{ messages: 0 }]);
});

test("an export leaves out an exchange's buffer, which would fill up unread in the broker that imports it", async () => {
  const site = await Site.start();
  await site.shovel('s', { 'src-exchange': 'amq.fanout', 'src-exchange-key': '', 'dest-queue': 'to' });
  await reaches(site, 'running');
  expect(await site.get('/definitions')).toMatchObject({ queues: [{ name: 'to' }], bindings: [] });
});

test('a message for a queue is not routed again by its CC, which would bring it back for ever', async () => {
  const site = await Site.start();
  for (const queue of ['first', 'from']) await site.declare(queue);
  await site.publish('', 'first', ['copy'], { CC: ['from'] });
  await site.shovel('s', { ...QUEUES, 'src-delete-after': 1 });
  await eventually(async () => expect(await site.count('to')).toBe(1));
  expect([await site.count('first'), await site.count('from')]).toEqual([1, 0]);
  expect((await site.take('to'))[0]?.properties.headers).toEqual({ 'x-original-cc': ['from'] });
});

test('an import that names another creator gives an otherwise equal shovel the rights of that user', async () => {
  const site = await Site.start();
  await site.put('/users/ann', { password: 'ann', tags: 'policymaker' });
  await site.shovel('s', QUEUES);
  await reaches(site, 'running');
  const { parameters } = await site.get('/definitions');
  await site.post('/definitions', { parameters: [{ ...parameters[0], creator: 'ann' }] });
  expect((await site.get('/definitions')).parameters).toMatchObject([{ creator: 'ann' }]);
  await reaches(site, 'terminated');
});

test('a destination that has let a message overtake is reported, and gets one at a time for minutes', () => {
  const clock = new ManualClock();
  const steps: (() => void)[] = [];
  const overtaken: number[] = [];
  const inFlight: Publication[] = [];
  const rules = { acksEarly: false, dropsUnroutable: false, remaining: Infinity, convert: (message) => message };
  const listener = { moved() {}, stepped() {}, overtaken: (count: number) => overtaken.push(count) };
  const pump = new Pump(rules, listener, clock, { soon: (step) => steps.push(step) } as unknown as Tasks);
  const publish = (publication: Publication) => inFlight.push(Object.assign(publication, { state: 'sent' }));
  pump.readFrom({ ackThrough() {}, setReading() {} } as unknown as Endpoint);
  pump.sendTo({ haltsOnRefusal: false, publish, async resumePublishing() {} } as unknown as Endpoint, false);
  for (let tag = 1; tag <= 50; tag++) pump.take(tag, false, Message.from('', 'to', {}, Buffer.from(`${tag}`)));
  /** Answers all that is in flight, and tells how many were. */
  const answer = (first: Publication['state'] = 'confirmed') => {
    while (steps.length > 0) steps.shift()?.();
    const answered = inFlight.splice(0);
    for (const [index, publication] of answered.entries()) publication.state = index === 0 ? first : 'confirmed';
    pump.wake();
    while (steps.length > 0) steps.shift()?.();
    clock.advance(60_000);
    return answered.length;
  };
  expect([answer(), answer(), answer('refused')]).toEqual([1, 2, 4]);
  expect([answer(), answer(), answer(), answer()]).toEqual([1, 1, 1, 1]);
  expect(overtaken).toEqual([3]);
});
