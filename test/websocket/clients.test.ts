// Other people's clients, each with the protocol that it speaks.
import { execFile, spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { chromium } from 'playwright-core';
import { expect, onTestFinished, test } from 'vitest';
import { CHROMIUM, isInstalled } from '../support/programs.ts';
import { protocolBroker } from '../support/protocol-broker.ts';

const PYTHON = '/usr/bin/python3';
const run = async (program: string, args: string[]) => (await promisify(execFile)(program, args)).stdout;

test.skipIf(spawnSync('mosquitto_pub', ['--help']).error !== undefined).for(['mqttv31', 'mqttv311', 'mqttv5'])(
  'mosquitto_sub of %s gets at QoS 2 what mosquitto_pub has retained, or left in its session (needs mosquitto-clients)',
  async (version) => {
    const broker = await protocolBroker();
    const common = `-h 127.0.0.1 -p ${broker.portOf('mqtt')} -V ${version} -q 2`;
    const subscribe = (more: string) => run('mosquitto_sub', `${common} -c -i kept -t v1.0/# -v ${more}`.split(' '));
    await run('mosquitto_pub', `${common} -t v1.0/state -m on -r`.split(' '));
    expect(await subscribe('-C 1')).toBe('v1.0/state on\n');
    await run('mosquitto_pub', `${common} -t v1.0/event -m rang`.split(' '));
    expect(await subscribe('-C 2')).toBe('v1.0/event rang\nv1.0/state on\n');
  },
);

const STOMP_PY = `
import queue, stomp, sys
frames = queue.Queue()
class Listener(stomp.ConnectionListener):
    def on_message(self, frame): frames.put(frame)
for kind in (stomp.Connection10, stomp.Connection11, stomp.Connection12):
    client = kind([('127.0.0.1', int(sys.argv[1]))])
    client.set_listener('', Listener())
    client.connect('guest', 'guest', wait=True)
    client.subscribe('/queue/jobs', id='1', ack='client')
    transaction = client.begin()
    client.send('/queue/jobs', 'h\u00e9llo', headers={'at': '12:30'}, transaction=transaction)
    client.commit(transaction)
    frame = frames.get(timeout=20)
    print(frame.body, frame.headers['at'])
    if kind is stomp.Connection11: client.ack(frame.headers['message-id'], '1')
    else: client.ack(frame.headers.get('ack', frame.headers['message-id']))
    client.disconnect(receipt='bye')
`;

test.skipIf(spawnSync(PYTHON, ['-c', 'import stomp']).status !== 0)(
  'stomp.py works in each version (needs python3-stomp)',
  async () => {
    const broker = await protocolBroker();
    expect(await run(PYTHON, ['-X', 'utf8', '-c', STOMP_PY, String(broker.portOf('stomp'))])).toBe(
      'héllo 12:30\n'.repeat(3),
    );
    expect(await (await broker.amqp()).checkQueue('jobs')).toMatchObject({ messageCount: 0 });
  },
);

test.skipIf(!isInstalled(CHROMIUM))(
  'stompjs works in a local page, and is refused in a page without an origin (needs Chromium)',
  async () => {
    const { server } = await protocolBroker();
    const browser = await chromium.launch({ executablePath: CHROMIUM });
    onTestFinished(() => browser.close());
    const page = await browser.newPage();
    const chat = async () => {
      await page.addScriptTag({
        path: join(import.meta.dirname, '../../node_modules/@stomp/stompjs/bundles/stomp.umd.js'),
      });
      return page.evaluate(`new Promise((resolve) => {
      const client = new StompJs.Client({ brokerURL: '${server.protocolUrls.webStompUrl}', reconnectDelay: 0 });
      client.onStompError = ({ headers }) => resolve(headers.message);
      client.onConnect = () => {
        client.subscribe('/topic/chat', ({ body, headers }) => resolve(headers.from + ': ' + body));
        client.publish({ destination: '/topic/chat', headers: { from: 'a:b' }, body: 'héllo' });
      };
      client.activate();
    })`);
    };
    expect(await chat()).toBe('Bad CONNECT');
    await page.goto(server.protocolUrls.webStompUrl?.replace('ws:', 'http:') as string);
    expect(await chat()).toBe('a:b: héllo');
  },
  60_000,
);
