// A second Leveret stands in for RabbitMQ, since it answers the same requests.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { names } from '../management/support.ts';
import { LEVERETCTL, run } from '../support/commands.ts';
import { eventually, numbers, Site } from './support.ts';

const argv = (here: Site, there: Site, ...flags: string[]) => [
  LEVERETCTL,
  ...['--url', `${here.server.managementUrl}`, 'import_from', `${there.server.managementUrl}`, ...flags],
];
const importFrom = (here: Site, there: Site, ...flags: string[]) => run(process.execPath, argv(here, there, ...flags));

test('a dry run changes nothing, and the move keeps order, properties and addresses', async () => {
  const [here, there] = [await Site.start(), await Site.start()];
  await there.put('/vhosts/shop');
  await there.declare('orders', { 'x-queue-type': 'quorum' }, 'shop');
  await there.post('/bindings/shop/e/amq.topic/q/orders', { routing_key: '#' });
  await there.publish('amq.topic', 'order.new', numbers(2500), { userId: 'guest', headers: { n: 1 } }, 'shop');
  await there.put('/queues/%2F/fleeting', { durable: true, auto_delete: true });
  await there.publish('', 'fleeting', ['a', 'x'.repeat(1_000_000)]);
  for (const type of ['x-consistent-hash', 'x-modulus-hash']) await there.put(`/exchanges/%2F/${type}`, { type });
  await there.declare('log', { 'x-queue-type': 'stream' });
  await there.publish('', 'log', numbers(30));
  await (await there.channel()).assertQueue('private', { exclusive: true });

  const dry = await importFrom(here, there, '--dry-run');
  expect(dry).toMatchObject({ code: 0, stderr: '' });
  expect(dry.stdout).toContain("Would move 2500 messages of queue 'orders' in vhost 'shop'\n");
  expect(dry.stdout).toContain("Behaves differently here:\n  quorum queue 'orders': ");
  expect(dry.stdout).toMatch(/'x-consistent-hash'.*'x-modulus-hash'.*: a key may go to another queue here/);
  expect(dry.stdout).toContain("Cannot move:\n  the messages of queue 'private' in vhost '/': it is exclusive");
  expect([names(await here.get('/vhosts')), await there.count('orders', 'shop')]).toEqual([['/'], 2500]);

  const moved = await importFrom(here, there);
  expect(moved).toMatchObject({ code: 0, stderr: '' });
  expect(moved.stdout).toContain('shop\torders\tquorum\t2500\t0\t0\t2500\n');
  await here.restart();
  const [first] = await here.post('/queues/shop/orders/get', { count: 1, ackmode: 'ack_requeue_true' });
  expect(first).toMatchObject({ exchange: 'amq.topic', routing_key: 'order.new' });
  expect(first.properties).toEqual({ user_id: 'guest', delivery_mode: 2, headers: { n: 1 } });
  expect(await here.bodies('orders', 'shop')).toEqual(numbers(2500));
  expect([await here.count('fleeting'), await there.count('fleeting')]).toEqual([2, 0]);

  await there.publish('', 'log', ['30']);
  expect((await importFrom(here, there)).stdout).toContain('/\tlog\tstream\t1\t31\t0\t31\n');
});

test('what does not fit stays there and is named, and another run follows until it is interrupted', async () => {
  const [here, there] = [await Site.start(), await Site.start()];
  await there.declare('q');
  await there.publish('', 'q', numbers(10));
  await here.put('/policies/%2F/small', { pattern: '', definition: { 'max-length': 4 } });
  const partly = await importFrom(here, there);
  expect(partly).toMatchObject({ code: 65, stderr: expect.stringContaining('the queue is at its length limit here') });
  expect([await here.count('q'), await there.count('q')]).toEqual([4, 6]);

  await here.delete('/policies/%2F/small');
  const following = spawn(process.execPath, argv(here, there, '--follow', '--formatter', 'json'));
  onTestFinished(() => void following.kill('SIGKILL'));
  const [report, ended] = [text(following.stdout), once(following, 'close')];
  await eventually(async () => expect(await here.count('q')).toBe(10), 0);
  await there.publish('', 'q', numbers(5, 10));
  await eventually(async () => expect(await here.count('q')).toBe(15), 0);
  following.kill('SIGINT');
  expect(await ended).toEqual([0, null]);
  expect(JSON.parse(await report).queues).toMatchObject([{ name: 'q', moved: 11, on_rabbitmq: 0, here: 15 }]);
  expect(await here.bodies('q')).toEqual(numbers(15));
});

test('a wrong login, a wrong port and the broker itself are refused before anything changes', async () => {
  const [here, there] = [await Site.start(), await Site.start()];
  await there.declare('q');
  const denied = await run(process.execPath, argv(here, there), { env: { RABBITMQ_PASSWORD: 's3cret' } });
  expect(denied).toMatchObject({ code: 77, stderr: expect.stringContaining("refuses the login of 'guest'") });
  expect(denied.stdout + denied.stderr).not.toContain('s3cret');
  const wrongPort = await importFrom(here, there, '--amqp-port', `${there.server.managementPort}`);
  expect(wrongPort).toMatchObject({ code: 69, stderr: expect.stringContaining('not AMQP 0-9-1') });
  expect(await importFrom(here, here)).toMatchObject({ code: 64 });
  expect(await here.get('/queues')).toEqual([]);
});

test('the export for RabbitMQ leaves out what that refuses, and names it', async () => {
  const site = await Site.start();
  const retries = { 'delayed-retry-min': 1000, 'delivery-limit': 3 };
  await site.put('/policies/%2F/retry', { pattern: '^a', definition: { ...retries, 'dead-letter-exchange': 'dead' } });
  await site.put('/policies/%2F/bare', { pattern: '^b', definition: retries });
  await site.declare('q', { 'x-delivery-limit': 3, 'x-max-length': 5, 'x-own': true });
  await site.put('/exchanges/%2F/later', { type: 'x-delayed-message', arguments: { 'x-delayed-type': 'topic' } });
  await site.shovel('s', { 'src-queue': 'q', 'dest-exchange': 'later' });

  const file = await site.get('/definitions?for_rabbitmq=true');
  expect(file.policies.map(({ definition }: { definition: object }) => definition)).toEqual([
    { 'queue-version': 2 },
    { 'dead-letter-exchange': 'dead' },
  ]);
  expect(file.queues[0].arguments).toEqual({ 'x-max-length': 5, 'x-own': true, 'x-queue-type': 'classic' });
  expect([file.exchanges[0].type, file.exchanges[0].arguments]).toEqual(['topic', {}]);
  expect(file.needs_plugins).toEqual(['rabbitmq_shovel']);
  expect(file.left_out).toEqual([
    "policy 'bare' in vhost '/': delayed-retry-min, delivery-limit",
    "policy 'retry' in vhost '/': delayed-retry-min, delivery-limit",
    "queue 'q' in vhost '/': x-delivery-limit",
    "exchange 'later' in vhost '/': its delays; it becomes a topic exchange",
  ]);
  const withDelays = await site.get('/definitions/%2F?for_rabbitmq=true&keep_delays=true');
  expect(withDelays.needs_plugins).toContain('rabbitmq_delayed_message_exchange');
});
