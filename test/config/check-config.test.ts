import { readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { LEVERET, run } from '../support/commands.ts';
import { folderWith } from '../support/folders.ts';

async function check(files: Record<string, string>, env = {}) {
  const cwd = folderWith(files);
  const args = [LEVERET, 'check-config', '--config', 'rabbitmq.conf', '--data-dir', 'data'];
  return { ...(await run(process.execPath, args, { cwd, env })), files: readdirSync(cwd) };
}

test('it lists what is used, overridden and without effect, shows no secret, and writes nothing', async () => {
  const { code, stdout, files } = await check(
    {
      'rabbitmq.conf': 'heartbeat = 5\nhipe_compile = true\ndefault_pass = hunter2\nload_definitions = shop.json',
      'advanced.config': '[{rabbit, [{heartbeat, 0}]}].',
      'shop.json': '{"queues": [{"name": "orders"}], "quues": [{}]}',
    },
    { RABBITMQ_ERLANG_COOKIE: 'hunter2' },
  );
  expect([code, files]).toEqual([0, ['advanced.config', 'rabbitmq.conf', 'shop.json']]);
  const [used, noEffect, definitions] = stdout.split('\n\n');
  expect(used).toMatch(/^Used:.*rabbitmq.conf:3: default_pass\n.*advanced.config: heartbeat$/ms);
  expect(noEffect).toMatch(/:1: heartbeat: it is set again later\n.*:2: hipe_compile: .*\n.*RABBITMQ_ERLANG_COOKIE: /);
  expect(definitions).toMatch(/Would skip section 'quues'.*\n.*Would import into vhost '\/': .*queues 1/);
  expect(stdout).not.toContain('hunter2');
});

test.for([
  ['all bad keys at once', 'heartbeat = soon\nssl_option.verify = x', /:1: heartbeat: .*\n.*:2: ssl_option.verify/],
  ['a missing certificate', 'listeners.ssl.1 = 1\nssl_options.certfile = a.pem\nssl_options.keyfile = a.pem', /a\.pem/],
  ['definitions that are refused', 'load_definitions = bad.json', /cannot import .*bad\.json: .*spiral/],
] as const)('it exits with 1 and names %s', async ([, conf, cause]) => {
  const bad = '{"exchanges": [{"name": "x", "type": "spiral"}]}';
  const { code, stdout } = await check({ 'rabbitmq.conf': conf, 'bad.json': bad });
  expect([code, stdout.split('Stops the start:')[1]]).toEqual([1, expect.stringMatching(cause)]);
});
