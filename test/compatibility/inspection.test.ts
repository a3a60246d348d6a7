import { expect, test, vi } from 'vitest';
import { Tail } from '../../src/base/tail.ts';
import { loadConfig } from '../../src/server/config/load-config.ts';
import { fileWith } from '../support/folders.ts';
import { brokerWith, ctl } from './support.ts';

test('a tail tells a slow reader how much it has lost', () => {
  const tail = new Tail<number>(3);
  for (const item of [0, 1, 2, 3, 4]) tail.push(item);
  expect(tail.read(1)).toEqual({ items: [2, 3, 4], next: 5, lost: 1 });
  expect([tail.read(-2).items, tail.read(-9).items, tail.read().items]).toEqual([[3, 4], [2, 3, 4], []]);
});

test('consume_event_stream prints the events that match', async () => {
  const { api } = await brokerWith();
  const listen = vi.spyOn(api.server.broker.context.events, 'listen');
  const ended = expect(ctl('consume_event_stream --pattern ^queue_')).rejects.toThrow('no broker answers');
  await vi.waitFor(() => expect(listen).toHaveBeenCalled(), 20_000);
  await api.put('/exchanges/%2F/x', { type: 'direct' });
  await api.put('/queues/%2F/q');
  const line = await vi.waitUntil(() => vi.mocked(process.stdout.write).mock.calls.join(''), 20_000);
  expect(JSON.parse(line)).toMatchObject({ type: 'queue_created', name: 'q', vhost: '/' });
  await api.server.close();
  await ended;
});

test('os_env hides what may be secret', async () => {
  await brokerWith();
  vi.stubEnv('RABBITMQ_DEFAULT_PASS', 'hunter2');
  vi.stubEnv('RABBITMQ_DEFAULT_USER', 'app');
  expect(await ctl('os_env')).toContain('RABBITMQ_DEFAULT_PASS=(hidden)\nRABBITMQ_DEFAULT_USER=app\n');
});

const configOf = (conf: string, terms: string) =>
  loadConfig(new Map([['config', fileWith(conf)]]), {
    RABBITMQ_ADVANCED_CONFIG_FILE: fileWith(`[{rabbit, [${terms}]}].`, 'advanced.config'),
  }).config;

test('values that RabbitMQ encrypted are read, with the passphrase in a later file', async () => {
  const secret = '12JAkId6X+gYLVHCGCUXH/atP7wku2nGbMRO3MTG0TH03R2yNTdpmforVW6zTj/F';
  const text = '{encrypted,<<"X1KGMi3yRzaLFieK4gJDysc9/s7mRz+SwbwiZehnXD5ro/wEfGkp4XAFIyun0llE">>}';
  const decoder = `{config_entry_decoder, [{passphrase, {file, "${fileWith('pass\r\n', 'phrase')}"}}]}`;
  const config = configOf(`default_pass = encrypted:${secret}`, `{default_user, ${text}}, ${decoder}`);
  expect(config).toMatchObject({ defaultUser: 'text', defaultPassword: 's3cret' });
  expect(() => configOf(`heartbeat = encrypted:${secret}`, decoder)).toThrow(
    /heartbeat: the decrypted value is not valid for this key$/,
  );
  expect(await ctl(['decrypt_conf_value', `encrypted:${secret}`, 'pass'])).toBe('<<"s3cret">>\n');
  expect(await ctl(['decode', text, 'pass'])).toBe('"text"\n');
  const nested = '+8IO/1p+aDfiqr1lhm+mwj66Myk5zyd7khb+lEoCoPDmVjMtkWF00B6mn3m3KO4M3qH9+DyF/YxrJrCkkdVWRw==';
  expect(await ctl(['decode', nested, 'pass'])).toBe('{a,[1,300,"x"]}\n');
  await expect(ctl(['decode', text, 'wrong'])).rejects.toThrow('cannot be decrypted');
});

test('what encode prints is read back with every cipher', async () => {
  for (const cipher of (await ctl('list_ciphers')).trim().split('\n')) {
    const sealed = await ctl([
      'encode',
      '<<"pä$s">>',
      'phrase',
      '--cipher',
      cipher,
      '--hash',
      'sha512',
      '--iterations',
      '9',
    ]);
    const decoder = `{passphrase, <<"phrase">>}, {cipher, ${cipher}}, {hash, sha512}, {iterations, 9}`;
    expect(configOf('', `{default_pass, ${sealed}}, {config_entry_decoder, [${decoder}]}`).defaultPassword).toBe(
      'pä$s',
    );
  }
});

test('the limits on queues and exchanges count all vhosts, and stop neither a redeclare nor an import', async () => {
  const { api } = await brokerWith(
    'cluster_queue_limit = 1\ncluster_exchange_limit = 16\nmanagement.http.max_body_size = 200',
  );
  await api.put('/vhosts/shop');
  for (const _ of [1, 2]) await api.put('/queues/shop/a');
  expect((await api.send('PUT', '/queues/%2F/b', {})).body.reason).toContain('queue limit in cluster (1) is reached');
  await api.put('/exchanges/shop/x', { type: 'direct' });
  expect((await api.send('PUT', '/exchanges/%2F/y', { type: 'direct' })).body.reason).toContain(
    'exchange limit in cluster (16)',
  );
  await api.post('/definitions/shop', { queues: [{ name: 'c' }], exchanges: [{ name: 'z', type: 'direct' }] });
  expect(await api.status('POST', '/definitions', { queues: [], padding: 'x'.repeat(200) })).toBe(413);
});
