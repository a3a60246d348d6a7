import { once } from 'node:events';
import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { connect } from 'amqplib';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { BrokerProcess } from '../support/broker-process.ts';
import { LEVERETCTL, output, run } from '../support/commands.ts';
import { folderWith } from '../support/folders.ts';

let broker: BrokerProcess;
beforeAll(async () => {
  broker = await BrokerProcess.start();
});
afterAll(() => broker.dispose());

/** Words are split at spaces, unless they come as a list. */
const argv = (words: string | string[]) => [LEVERETCTL, ...(typeof words === 'string' ? words.split(' ') : words)];
const local = (input?: string) => ({ env: { LEVERET_DATA_DIR: broker.dataDir }, input });
const ctl = (words: string | string[], input?: string) => output(process.execPath, argv(words), local(input));
const attempt = (words: string | string[]) => run(process.execPath, argv(words), local());

async function client(url = broker.url) {
  const connection = await connect(url);
  connection.on('error', () => undefined);
  onTestFinished(() => connection.close().catch(() => undefined));
  return { connection, channel: await connection.createConfirmChannel() };
}

test('a user is created, given rights, changed and deleted', async () => {
  await ctl('add_vhost shop --description Shop --tags a,b');
  await ctl('add_user ann', 'first\n');
  expect(await attempt('add_user ann other')).toMatchObject({ code: 65, stderr: 'Error: User "ann" already exists\n' });
  await ctl('set_user_tags ann monitoring management');
  await ctl('set_permissions -p shop ann ^ann- .* .*');
  await ctl('set_topic_permissions -p shop ann amq.topic ^a ^b');
  await ctl('change_password ann second');

  expect((await attempt('authenticate_user ann first')).code).toBe(65);
  await (await connect(`amqp://ann:second@127.0.0.1:${broker.port}/shop`)).close();
  expect(await ctl('list_users')).toContain('ann\t[monitoring, management]\n');
  expect(await ctl('list_permissions -p shop')).toBe(
    'Listing permissions for vhost "shop" ...\nuser\tconfigure\twrite\tread\nann\t^ann-\t.*\t.*\n',
  );
  expect(await ctl('-s list_user_topic_permissions ann')).toBe('shop\tamq.topic\t^a\t^b\n');
  expect(await ctl('-s list_vhosts name description tags')).toContain('shop\tShop\t[a, b]\n');

  await ctl('clear_permissions -p shop ann');
  await expect(connect(`amqp://ann:second@127.0.0.1:${broker.port}/shop`)).rejects.toThrow();
  await ctl('delete_user ann');
  await ctl('delete_vhost shop');
  expect(await ctl('-s list_users')).toBe('guest\t[administrator]\n');
});

test('a policy dead-letters a message, which is listed and replayed', async () => {
  const { channel } = await client();
  await channel.assertExchange('dlx_exchange', 'fanout');
  for (const queue of ['work', 'dead']) await channel.assertQueue(queue);
  await channel.bindQueue('dead', 'dlx_exchange', '');
  await ctl(['set_policy', 'DLX', '.*', '{"dead-letter-exchange":"dlx_exchange"}', '--apply-to', 'queues']);
  expect(await ctl('-s list_policies')).toBe('/\tDLX\t.*\tqueues\t{"dead-letter-exchange":"dlx_exchange"}\t0\n');

  channel.sendToQueue('work', Buffer.from('job'));
  channel.reject((await channel.get('work')) as never, false);
  await channel.checkQueue('dead');
  expect(JSON.parse(await ctl('list_messages dead --formatter json'))).toMatchObject([{ payload: 'job' }]);
  expect(await ctl('-q replay_messages dead --reason expired')).toBe(
    'Moved 0 messages; 0 could not be moved; 1 are left\n',
  );
  expect(await ctl('-q replay_messages dead')).toBe('Moved 1 message; 0 could not be moved; 0 are left\n');
  expect(await ctl('explain_route dlx_exchange any')).toContain('Queues: dead\n');

  await ctl('clear_policy DLX');
  expect((await attempt('delete_queue work --if-empty')).code).toBe(65);
  expect(await ctl('-q delete_queue work')).toBe('Queue was successfully deleted with 1 ready messages\n');
  await channel.deleteQueue('dead');
});

test('delayed messages are listed, cancelled and released', async () => {
  const { channel } = await client();
  await channel.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'fanout' } });
  await channel.assertQueue('due', { exclusive: true });
  await channel.bindQueue('due', 'later', '');
  for (const id of ['a/1', 'b'])
    channel.publish('later', 'k', Buffer.from(id), { messageId: id, headers: { 'x-delay': 1e7 } });
  await channel.waitForConfirms();

  expect(await ctl('-s list_delayed later')).toMatch(/^a\/1\tk\t\d{4}-.*Z\t\t\nb\tk\t/);
  await ctl('cancel_delayed later a/1');
  await ctl('release_delayed later b');
  expect((await attempt('cancel_delayed later b')).code).toBe(65);
  expect(await channel.get('due', { noAck: true })).toMatchObject({ content: Buffer.from('b') });
});

test('listings take columns and formats, and a name cannot break a row', async () => {
  const { channel } = await client();
  const queue = 'a\tb\x1b';
  await channel.assertQueue(queue, { exclusive: true, messageTtl: 60_000 });
  await channel.bindQueue(queue, 'amq.topic', 'k');
  channel.sendToQueue(queue, Buffer.from('x'));
  await channel.prefetch(3);
  await channel.consume(queue, () => undefined, { consumerTag: 'tag' });

  const [table, json, csv, bindings, consumers, channels] = await Promise.all([
    ctl('list_queues -q name messages_unacknowledged'),
    ctl('--formatter=json list_queues name,consumers'),
    ctl('list_exchanges --formatter csv'),
    ctl('list_bindings --no-table-headers -q source_name routing_key'),
    ctl('-s list_consumers consumer_tag prefetch_count'),
    ctl('-s list_channels confirm consumer_count'),
  ]);
  expect(table).toBe('name\tmessages_unacknowledged\na\\tb\\x1b\t1\n');
  expect(JSON.parse(json)).toEqual([{ name: queue, consumers: 1 }]);
  expect(csv).toMatch(/^"name","type"\n.*"amq.topic","topic"\n/s);
  expect(bindings).toContain('amq.topic\tk\n');
  expect(consumers).toBe('tag\t3\n');
  expect(channels).toBe('true\t1\n');
});

test('connections are closed with the reason, one by its pid or all at once', async () => {
  const first = await client();
  const pid = (await ctl('-s list_connections pid')).trim();
  const second = await client();
  const [[reason]] = await Promise.all([
    new Promise<[Error]>((resolve) => first.connection.on('close', (error) => resolve([error]))),
    ctl(['close_connection', pid, 'größer %41']),
  ]);
  expect(reason.message).toContain('CONNECTION_FORCED - größer %41');

  const [, report] = await Promise.all([once(second.connection, 'close'), ctl('-q close_all_connections bye')]);
  expect(report).toBe('Closed 1 connections\n');

  await client();
  expect(await ctl('-q close_all_user_connections ann bye')).toBe('Closed 0 connections\n');
  expect(await ctl('-q close_all_user_connections guest bye')).toBe('Closed 1 connections\n');
});

test('limits are set, shown and cleared', async () => {
  await ctl('set_vhost_limits {"max-connections":9}');
  await ctl('set_vhost_limits {"max-queues":0}');
  expect((await attempt('set_vhost_limits {"max-queues":5,"max-cues":5}')).code).toBe(65);
  expect(await ctl('-s list_parameters')).toBe('vhost-limits\tlimits\t{"max-queues":0}\n');
  expect(await ctl('-q list_vhost_limits')).toBe('{"max-queues":0}\n');
  await ctl('clear_vhost_limits');
  expect(await ctl('-q list_vhost_limits')).toBe('{}\n');

  await ctl('set_user_limits guest {"max-connections":90,"max-channels":99}');
  await ctl('clear_user_limits guest max-channels');
  expect(await ctl('-q list_user_limits --user guest')).toBe('{"max-connections":90}\n');
  await ctl('clear_user_limits guest all');
  expect(await ctl('-q list_user_limits --user guest')).toBe('{}\n');
});

test.each([
  ['set_vm_memory_high_watermark 0', 'set_vm_memory_high_watermark absolute 64GB'],
  ['set_disk_free_limit 8000TB', 'set_disk_free_limit 1MB'],
])('%s blocks publishers and fails the health check', async (raise, clear) => {
  const { connection, channel } = await client();
  await ctl(raise);
  channel.publish('amq.fanout', '', Buffer.from('x'));
  await once(connection, 'blocked');
  expect((await attempt('check_local_alarms')).code).toBe(69);
  await Promise.all([once(connection, 'unblocked'), ctl(clear)]);
});

test('trace_on copies publishes to the firehose', async () => {
  const { channel } = await client();
  await channel.assertQueue('firehose', { exclusive: true });
  await channel.bindQueue('firehose', 'amq.rabbitmq.trace', 'publish.#');
  await ctl('trace_on');
  channel.publish('amq.fanout', '', Buffer.from('traced'));
  await channel.waitForConfirms();
  await ctl('trace_off');
  channel.publish('amq.fanout', '', Buffer.from('not traced'));
  await channel.waitForConfirms();
  expect((await channel.checkQueue('firehose')).messageCount).toBe(1);
});

test('definitions go to a private file and come back, naming what is skipped', async () => {
  const file = join(folderWith(), 'definitions.json');
  await ctl('add_vhost exported');
  await ctl(['export_definitions', file]);
  expect(statSync(file).mode & 0o777).toBe(0o600);
  await ctl('delete_vhost exported');

  const definitions = JSON.parse(readFileSync(file, 'utf8'));
  definitions.queues.push({ name: 'amq.log', vhost: 'exported', durable: true });
  expect(await ctl('-q import_definitions', JSON.stringify(definitions))).toMatch(/^Skipped queue 'amq.log': /);
  expect(await ctl('-s list_vhosts')).toContain('exported\n');
});

test('a stream is read and truncated, and a place is made, listed and deleted', async () => {
  const { channel } = await client();
  await channel.assertQueue('events', { arguments: { 'x-queue-type': 'stream' } });
  onTestFinished(async () => void (await channel.deleteQueue('events')));
  for (const body of ['a', 'b', 'c']) channel.sendToQueue('events', Buffer.from(body));
  await channel.waitForConfirms();

  expect(await ctl('-s list_messages events --from last')).toMatch(/^2\t.*\tc\n$/);
  expect(await ctl('-q truncate_stream events 1')).toBe('Dropped 1 message; the stream now starts at offset 1\n');
  expect(await ctl('-s list_streams name first_offset next_offset')).toBe('events\t1\t3\n');
  expect((await attempt('set_stream_place events 1h --group billing')).stderr).toContain('There is no place');
  await ctl('set_stream_place events 1h --group billing --create');
  expect(await ctl('-s list_stream_places')).toBe('events\tgroup\tbilling\t1\t2\t0\n');
  await ctl('delete_stream_place events --group billing');
});

test('a protected vhost is not deleted, and its definitions go into another with -p', async () => {
  for (const name of ['guarded', 'twin']) await ctl(`add_vhost ${name}`);
  await ctl('enable_vhost_deletion_protection guarded');
  expect(await ctl('-s list_vhosts name protected_from_deletion')).toContain('guarded\ttrue\n');
  expect((await attempt('delete_vhost guarded')).code).toBe(65);

  await ctl('import_definitions -p guarded', '{"queues":[{"name":"q"}]}');
  expect(await ctl('-q import_definitions -p twin', await ctl('export_definitions - -p guarded'))).toBe(
    "Imported into vhost 'twin': policies 0, exchanges 0, queues 1, bindings 0\n",
  );
  await ctl('disable_vhost_deletion_protection guarded');
  for (const name of ['guarded', 'twin']) await ctl(`delete_vhost ${name}`);
});

test('--url reaches a broker with a password, but cannot make it write a file', async () => {
  const url = (password: string) => `--url http://guest:${password}@127.0.0.1:${broker.managementPort}`;
  expect(JSON.parse(await ctl(`${url('guest')} status --formatter json`))).toMatchObject({ pid: broker.pid });
  expect((await attempt(`${url('wrong')} list_queues`)).code).toBe(77);
  expect((await attempt(`${url('guest')} backup ${folderWith()}`)).code).toBe(64);
});

test('status tells of the disk only where the store is on it', async () => {
  expect(await ctl('status')).toMatch(/^Disk: [1-9].*\nData file: \d+ MB, of which \d+ MB are free$/m);
  const inMemory = await BrokerProcess.start({ args: ['--in-memory'] });
  onTestFinished(() => inMemory.dispose());
  expect(await ctl(['--data-dir', inMemory.dataDir, 'status'])).not.toContain('Disk:');
});

test('a server that is no broker gives one line of error', async () => {
  const server = createServer((_request, response) => response.end('<html>'));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const env = { LEVERET_MANAGEMENT_URL: `http://127.0.0.1:${(server.address() as AddressInfo).port}` };
  expect(await run(process.execPath, argv('-q list_queues'), { env })).toMatchObject({
    code: 69,
    stderr: 'Error: the answer is not JSON; is that the address of the management port?\n',
  });
});

test.concurrent.for([
  ['frobnicate', 64, 'unknown command'],
  ['add_user', 64, "missing required argument 'username'"],
  ['list_queues bogus', 64, 'Info key(s) bogus are not supported'],
  ['set_policy p .* {', 64, 'is not JSON'],
  ['set_disk_free_limit lots', 64, 'expected a size'],
  ['set_vm_memory_high_watermark mem_relative 5', 64, 'expected one of relative, absolute'],
  ['status -t soon', 64, '--timeout: expected a whole number'],
  ['replay_messages dead --count 0', 64, '--count: expected a whole number from 1'],
  ['clear_user_limits guest max-chanels', 64, 'expected one of max-connections, max-channels, all'],
  ['import_definitions', 65, 'standard input is empty'],
  ['list_parameters -p nowhere', 65, "Virtual host 'nowhere' does not exist"],
  ['purge_queue .', 65, "No queue '.' in vhost '/'"],
  ['-n rabbit@elsewhere.example stop_app', 64, 'not rabbit@elsewhere.example'],
  ['set_policy p .* {"max-length":"many"}', 65, 'max-length'],
  ['list_queues -p nowhere', 65, "Virtual host 'nowhere' does not exist"],
  ['trace_on -p nowhere', 65, "Virtual host 'nowhere' does not exist"],
  ['clear_permissions nobody', 65, 'User "nobody" does not exist'],
  ['change_password nobody x', 65, 'User "nobody" does not exist'],
  ['purge_queue nothing', 65, "No queue 'nothing' in vhost '/'"],
  ['--data-dir /no/such/folder status', 69, 'no broker answers in the data folder /no/such/folder'],
  ['--data-dir /no/such/folder await_startup -t 1', 75, 'did not start within 1 seconds'],
] as const)('%s exits with %i', async ([words, code, reason], { expect }) => {
  expect(await attempt(words)).toMatchObject({ code, stderr: expect.stringContaining(reason) });
});

test('tail prints the events of the chosen messages, and ends after a count', async () => {
  const { channel } = await client();
  await channel.assertQueue('tailed', { durable: false });
  let printed: string | undefined;
  const tail = ctl('tail -q --message-id a\u001b --count 1').then((text) => {
    printed = text;
  });
  await vi.waitFor(
    () => {
      for (const messageId of ['b', 'a\u001b']) channel.sendToQueue('tailed', Buffer.from('x'), { messageId });
      expect(printed).toMatch(/^\S+Z published +id="a\\u001b" exchange="" key="tailed" by guest on .*\n$/);
    },
    { timeout: 20_000 },
  );
  await tail;
});

test('tail and an export end when their reader leaves, and an export can go to a pipe', async () => {
  const { channel } = await client();
  await channel.assertQueue('piped', { durable: false });
  const shell = (words: string) =>
    run('bash', ['-c', `set -o pipefail; "$0" "$1" ${words}`, process.execPath, LEVERETCTL], local());
  const ended = vi.fn();
  void shell('tail -q --queue piped | head -n 1').then(ended);
  await vi.waitFor(
    () => {
      channel.sendToQueue('piped', Buffer.from('\u009b'.repeat(30_000)));
      expect(ended).toHaveBeenCalledWith(expect.objectContaining({ code: 0, stderr: '' }));
    },
    { timeout: 20_000 },
  );
  expect(await shell('export_messages piped | head -c 1')).toEqual({ code: 0, stdout: '{', stderr: '' });
  const { code, stdout } = await shell('export_messages piped /dev/stdout -s | cat');
  expect([code, stdout.includes('\u009b'), JSON.parse(stdout.split('\n')[0]).payload[0]]).toEqual([0, false, '\u009b']);
});

test('messages go out to a file and back exactly, however the file was saved', async () => {
  const { channel } = await client();
  for (const queue of ['out', 'back']) await channel.assertQueue(queue, { durable: false });
  await channel.bindQueue('out', 'amq.direct', 'key');
  const typed = (type: string, value: unknown) => ({ '!': type, value });
  const headers = {
    a: typed('int8', 1),
    b: [typed('long', 2), { c: Buffer.of(255) }],
    t: typed('timestamp', 5),
    f: typed('float', 0.1),
  };
  channel.publish('amq.direct', 'key', Buffer.of(0, 255), { headers, persistent: true, expiration: 600_000 });
  channel.publish('amq.direct', 'key', Buffer.from('größe\u2028'), { headers: { nan: typed('double', NaN) } });
  await channel.get('out');
  const file = join(folderWith(), 'out.jsonl');
  await ctl(['export_messages', 'out', file]);
  const exported = readFileSync(file, 'utf8');
  expect(JSON.parse(exported.split('\n')[0])).toMatchObject({
    routing_key: 'key',
    properties: { headers: { a: { type: 'b', value: 1 } } },
  });

  writeFileSync(file, `${exported}{"payload":1}`);
  expect(await attempt(['import_messages', 'back', file])).toMatchObject({
    code: 64,
    stderr: expect.stringMatching(/line 3: payload.*Nothing/),
  });
  for (const [message, fault] of [
    [{ payload: 'größe' }, 'not UTF-8'],
    [{ payload: '', properties: { expiration: '9'.repeat(20) } }, 'invalid expiration'],
    [{ payload: '', properties: { headers: { n: { type: 'l', value: '9'.repeat(20) } } } }, 'headers.n'],
  ]) {
    writeFileSync(file, JSON.stringify(message), 'latin1');
    expect((await attempt(['import_messages', 'back', file])).stderr).toMatch(RegExp(`line 1: .*${fault}`));
  }
  writeFileSync(file, `\ufeff${exported.replaceAll('\n', ' \r\n\r\n')}`);
  await ctl(['import_messages', 'back', file]);
  expect(await ctl('export_messages back')).toBe(exported);
  expect(await ctl('list_messages back state --search größe -s')).toBe('ready\n');
  expect((await attempt('delete_messages back 9.9')).code).toBe(65);
  expect((await attempt('delete_messages back --search a --search ö')).stderr).toContain('only once');
  expect((await attempt('replay_messages back --to nope')).stderr).toContain("'nope'");
});

describe('the life of the node', () => {
  test('a backup of a running broker opens as a data folder', async () => {
    const { channel } = await client();
    await channel.assertQueue('saved');
    channel.sendToQueue('saved', Buffer.from('before'), { persistent: true });
    await channel.waitForConfirms();
    const dataDir = join(folderWith(), 'backup');
    await ctl(['backup', dataDir]);
    expect(await attempt(['backup', dataDir])).toMatchObject({
      code: 65,
      stderr: expect.stringContaining('not empty'),
    });

    const copy = await BrokerProcess.start({ dataDir });
    onTestFinished(() => copy.dispose());
    expect(await (await client(copy.url)).channel.get('saved')).toMatchObject({ content: Buffer.from('before') });
  });

  test('stop_app closes the port, and start_app brings back what is durable', async () => {
    const { connection, channel } = await client();
    await channel.assertQueue('transient', { durable: false });
    await Promise.all([once(connection, 'close'), ctl('stop_app')]);
    await expect(connect(broker.url)).rejects.toThrow('ECONNREFUSED');
    await ctl('ping');
    expect((await attempt('check_running')).code).toBe(69);

    await Promise.all([ctl('await_startup'), ctl('start_app'), ctl('start_app')]);
    await ctl('check_port_connectivity');
    expect(await ctl('-s list_queues')).toBe('saved\t1\n');
  });

  test('shutdown returns when the folder is free', async () => {
    const stopped = broker;
    await ctl('shutdown');
    broker = await BrokerProcess.start({ dataDir: stopped.dataDir });
    onTestFinished(() => stopped.dispose());
    await vi.waitFor(() => expect(() => process.kill(stopped.pid as number, 0)).toThrow(), 30_000);
    expect(await stopped.stop()).toEqual({ code: 0, signal: null });
  });
});
