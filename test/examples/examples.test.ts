// Runs each program in docs/examples as a reader would, and checks what it prints.
import { execFile } from 'node:child_process';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { beforeAll, expect, test } from 'vitest';
import { BrokerProcess } from '../support/broker-process.ts';
import { EXTERNAL_URL } from '../support/host.ts';

const FOLDER = join(import.meta.dirname, '../../docs/examples');

const OUTPUT: Record<string, unknown> = {
  'alternate-exchange.js': ['north depot has a scarf for north', 'lost property has a snorkel for atlantis'],
  'confirms.js': ['invoice 1 is safe', 'invoice 2 is safe', 'invoice 3 was refused'],
  'order-timeout.js': ['order 1001 placed', 'order 1001 expired in orders.waiting'],
  'publish-subscribe.js': expect.arrayContaining([
    'warehouse saw order.placed: 3 carrots',
    'audit saw order.placed: 3 carrots',
    'audit saw customer.joined: Hazel',
  ]),
  'rpc.js': ['7 squared is 49', '12 squared is 144'],
  'work-queue.js': [
    'first worker resized hare.jpg',
    'second worker resized field.jpg',
    expect.stringMatching(/worker resized burrow.jpg$/),
    expect.stringMatching(/worker resized moon.jpg$/),
  ],
};
const LEVERET_ONLY_OUTPUT = {
  'ordered-by-customer.js': expect.toSatisfy((lines: string[]) =>
    ['hazel', 'fiver'].every(
      (name) => lines.filter((line) => line.startsWith(name)).join() === `${name} placed,${name} paid,${name} shipped`,
    ),
  ),
  'pause.js': ['while paused: nothing', 'after resuming: refund 1001'],
  'poison.js': ['resized hare', 'resized field', 'resized moon', 'resized burrow', 'gave up on broken'],
  'recurring.js': ['report 1', 'report 2', 'schedule ended'],
  'rate-limit.js': [...[1, 2, 3, 4, 5].map((number) => `sent text ${number}`), 'that took at least 600 ms'],
  'mqtt-sensor.js': ['barn/heat is 18.5'],
  'stomp-chat.js': ['Hazel in /topic/chat.burrow: Anyone home?'],
  'web-amqp.js': ['hello from a page'],
  'cancel-unless-paid.js': [
    'order 1001 placed',
    'order 1002 placed',
    'order 1001 paid',
    'order 1002 was not paid in time',
  ],
  'stream.js': [
    'billing read 0: order placed',
    'billing read 1: order paid',
    'billing is back',
    'billing read 2: order shipped',
    'audit read 0: order placed',
    'audit read 1: order paid',
    'audit read 2: order shipped',
  ],
};
const ALL_OUTPUT = { ...OUTPUT, ...LEVERET_ONLY_OUTPUT };

let url = EXTERNAL_URL;
let managementUrl: string | undefined;
let otherUrls = {};

beforeAll(async () => {
  if (url) return undefined;
  const config = join(import.meta.dirname, 'protocols.conf');
  const broker = await BrokerProcess.start({
    args: ['--config', config],
  });
  url = broker.url;
  managementUrl = `http://127.0.0.1:${broker.managementPort}`;
  otherUrls = {
    MQTT_URL: `mqtt://127.0.0.1:${broker.portOf('mqtt')}`,
    WEB_STOMP_URL: `ws://127.0.0.1:${broker.portOf('http/web-stomp')}/ws`,
    WEB_AMQP_URL: `ws://127.0.0.1:${broker.managementPort}`,
  };
  return () => broker.dispose();
});

test.concurrent.for(Object.entries(EXTERNAL_URL ? OUTPUT : ALL_OUTPUT))(
  '%s prints the same, run after run',
  async ([file, lines], { expect }) => {
    for (const run of ['first run', 'second run']) {
      const env = { ...process.env, ...otherUrls, AMQP_URL: url, MANAGEMENT_URL: managementUrl };
      const { stdout, stderr } = await promisify(execFile)(process.execPath, [join(FOLDER, file)], {
        env,
        timeout: 20_000,
      });
      expect([stdout.trimEnd().split('\n'), stderr], run).toEqual([lines, '']);
    }
  },
);

test('no example goes untested', async () => {
  const files = (await readdir(FOLDER)).filter((name) => name.endsWith('.js'));
  expect(files.sort()).toEqual(Object.keys(ALL_OUTPUT).sort());
});
