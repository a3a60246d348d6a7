import { join } from 'node:path';
import { expect, test } from 'vitest';
import { termToBinary } from '../../src/base/erlang-binary.ts';
import { encrypt } from '../../src/server/config/encrypted-values.ts';
import { loadConfig } from '../../src/server/config/load-config.ts';
import { Node } from '../../src/server/node.ts';
import { folderWith } from '../support/folders.ts';
import { eventually, LOCAL, numbers, Site } from './support.ts';

function load(shovels: string, files = {}) {
  const advanced = `[{rabbitmq_shovel, [{shovels, [${shovels}]}]}].`;
  const folder = folderWith({ 'rabbitmq.conf': '', 'advanced.config': advanced, ...files });
  return loadConfig(new Map([['config', join(folder, 'rabbitmq.conf')]]), {});
}

const siteWith = (shovels: string, files = {}) => Site.start({ shovelTerms: load(shovels, files).config.shovelTerms });

const runs = (site: Site) =>
  eventually(async () => expect(await site.get('/shovels')).toMatchObject([{ type: 'static', state: 'running' }]));

test('a static shovel declares both ends, moves messages to an encrypted URI, and can only be restarted', async () => {
  const hub = await Site.start();
  const uri = encrypt(termToBinary(hub.uri, false), { passphrase: 'secret' });
  const site = await siteWith(
    `{s, [
      {source, [{protocol, amqp091}, {uris, ["amqp://"]}, {queue, <<>>}, {prefetch_count, 10}, {declarations, [
        {'exchange.declare', [{exchange, <<"in">>}, {type, <<"fanout">>}, durable]},
        'queue.declare',
        {'queue.bind', [{exchange, <<"in">>}, {queue, <<>>}]}]}]},
      {destination, [{protocol, amqp091}, {uris, [{encrypted, <<"${uri}">>}]}, {add_forward_headers, true},
        {declarations, [
          {'queue.declare', [{queue, <<"to">>}, {durable, true}, {arguments, [{<<"x-max-length">>, long, 9}]}]},
          {'exchange.bind', [{source, <<"amq.direct">>}, {destination, <<"amq.fanout">>}, {routing_key, <<"k">>}]},
          {'queue.bind', [{exchange, <<"amq.fanout">>}]}]},
        {publish_properties, [{app_id, <<"moved">>}]},
        {publish_fields, [{exchange, <<"amq.direct">>}, {routing_key, <<"k">>}]}]},
      {ack_mode, on_confirm}, {reconnect_delay, 5}]}`,
    { 'rabbitmq.conf': 'config_entry_decoder.passphrase = secret' },
  );
  await runs(site);
  await site.publish('in', '', ['0']);
  await eventually(async () => expect(await site.get('/shovels')).toMatchObject([{ forwarded: 1 }]));
  expect(await hub.get('/queues/%2F/to')).toMatchObject({ durable: true, arguments: { 'x-max-length': 9 } });
  expect(await hub.take('to')).toMatchObject([
    { properties: { appId: 'moved', headers: { 'x-shovelled': [{ 'shovel-type': 'static', 'shovel-name': 's' }] } } },
  ]);

  expect(await site.status('DELETE', '/shovels/vhost/%2F/s')).toBe(400);
  await expect(site.shovel('s', { 'src-queue': 'other' })).rejects.toThrow('is static');
  expect(await site.status('DELETE', '/shovels/vhost/%2F/s/restart')).toBe(204);
  await runs(site);
  expect(await site.get('/queues')).toHaveLength(1);
  expect((await site.get('/definitions')).parameters).toEqual([]);
});

test('a static shovel in the older form waits for its vhost, and keeps its place in a stream', async () => {
  const site = await siteWith(`{old, [
    {sources, [{broker, "amqp:///shop"}, {declarations, [{'queue.declare', [{queue, <<"from">>}, durable,
      {arguments, [{<<"x-queue-type">>, longstr, <<"stream">>}]}]}]}]},
    {destinations, [{brokers, ["amqp://"]}]},
    {queue, <<"from">>}, {publish_fields, [{routing_key, <<"to">>}]}]}`);
  await site.declare('to');
  await site.put('/vhosts/shop');
  await runs(site);
  await site.publish('', 'from', ['0'], {}, 'shop');
  await eventually(async () => expect(await site.get('/shovels')).toMatchObject([{ vhost: 'shop', forwarded: 1 }]));
  await site.delete('/queues/%2F/to');
  await site.publish('', 'from', ['1'], {}, 'shop');
  await site.restart();
  await site.declare('to');
  await eventually(async () => expect(await site.bodies('to')).toEqual(numbers(1, 1)));
});

test('a static shovel does not take over the limit of a dynamic one that had its name', async () => {
  const { shovelTerms } = load(`{s, [{source, [{uris, ["amqp://"]}, {queue, <<"from">>}]},
    {destination, [{uris, ["amqp://"]}]}]}`).config;
  const dataDir = folderWith();
  const before = await Site.start({ dataDir });
  await before.shovel('s', { 'src-queue': 'from', 'dest-queue': 'to', 'src-delete-after': 5 });
  await eventually(async () => expect(await before.shovelStatus('s')).toMatchObject({ state: 'running' }));
  await before.server.close();
  const site = await Site.start({ dataDir, shovelTerms });
  await runs(site);
  expect(await site.shovelStatus('s')).toMatchObject({ remaining: 'unlimited' });
});

test("an import and its dry run skip a shovel with a static one's name, in that one's vhost only", async () => {
  const site = await siteWith(withSource(FROM_QUEUE));
  const shovel = { component: 'shovel', name: 'users', value: { ...LOCAL, 'src-queue': 'other' } };
  const file = { vhosts: [{ name: 'shop' }], parameters: ['/', 'shop'].map((vhost) => ({ ...shovel, vhost })) };
  const skipped = [{ kind: 'shovel', name: 'users', vhost: '/', reason: expect.stringContaining('static shovel') }];
  expect(await site.post('/definitions?dry_run=true', file)).toMatchObject({ skipped });
  expect(await site.post('/definitions', file)).toMatchObject({ skipped });
  expect(await site.get('/parameters/shovel')).toMatchObject([{ vhost: 'shop' }]);
});

const withSource = (keys: string) => `{users, [{source, [${keys}]}, {destination, [{uris, ["amqp://"]}]}]}`;
const FROM_QUEUE = '{uris, ["amqp://"]}, {queue, <<"q">>}';

test.each([
  ['{protocol, amqp10}, {source_address, <<"a">>}', 'Leveret has no AMQP 1.0'],
  ['{uris, ["amqp://"]}', 'source.queue: is required'],
  ['{uris, ["amqp://"]}, {queue, <<>>}', 'the last queue.declare, and there is none'],
  ['{uris, ["http://u:secret@h"]}, {queue, <<"q">>}', 'expected a URI like'],
  [`${FROM_QUEUE}, {prefetch, 1}`, 'Unrecognized key: "prefetch"'],
  [`${FROM_QUEUE}, {delete_after, 3}`, 'a static shovel cannot delete itself'],
  [`${FROM_QUEUE}, {declarations, ['queue.purge']}`, 'a declaration must be one of queue.declare'],
  [`${FROM_QUEUE}, {consumer_args, [{<<"x-stream-offset">>, timestamp, 1}]}`, 'an argument must be'],
  ['"amqp://"', 'source: expected a list of {key, value}'],
])('a static shovel from %s stops the start', async (keys, cause) => {
  const refusal = await new Node(load(withSource(keys)).config, {}).dryRun().catch(({ message }) => message);
  expect(refusal).toMatch(/^cannot read the static shovel 'users': (?!.*secret)/);
  expect(refusal).toContain(cause);
});

test('a static shovel does not run if its plugin is left out, as in RabbitMQ', () => {
  const { config, ignored } = load(withSource(FROM_QUEUE), { enabled_plugins: '[rabbitmq_management].' });
  expect(config.shovelTerms).toBeUndefined();
  expect(ignored).toMatchObject([{ name: 'shovel.shovels.users', why: expect.stringContaining('enabled plugins') }]);
});

test('with shovel.topology.predeclared, a shovel declares only the queues that it is told to', async () => {
  const { shovelsPredeclared } = load('', { 'rabbitmq.conf': 'shovel.topology.predeclared = true' }).config;
  const site = await Site.start({ shovelsPredeclared });
  await site.shovel('s', { 'src-queue': 'from', 'src-predeclared': false, 'dest-queue': 'to' });
  await eventually(async () => expect((await site.shovelStatus('s')).reason).toContain("'to' has not been declared"));
});
