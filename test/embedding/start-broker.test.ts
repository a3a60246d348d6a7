import { once } from 'node:events';
import { createConnection } from 'node:net';
import { connect } from 'amqplib';
import { expect, onTestFinished, test, vi } from 'vitest';
import { type BrokerOptions, startBroker } from '../../src/index.ts';
import { output, ROOT, run } from '../support/commands.ts';
import { folderWith } from '../support/folders.ts';
import { reservePort } from '../support/ports.ts';

async function start(options?: BrokerOptions) {
  const broker = await startBroker({ port: 0, ...options });
  onTestFinished(() => broker.close());
  return broker;
}

test('a confirmed message is there for the next broker on the folder', async () => {
  const dataDir = folderWith();
  const first = await start({
    dataDir,
    port: await reservePort(),
    definitions: { queues: [{ name: 'orders', durable: true }] },
  });
  const channel = await (await connect(first.url)).createConfirmChannel();
  channel.sendToQueue('orders', Buffer.from('order 1'), { persistent: true });
  await channel.waitForConfirms();
  await expect(start({ dataDir })).rejects.toThrow(dataDir);
  await first.close();

  const second = await start({ dataDir, port: first.port });
  const message = await (await (await connect(second.url)).createChannel()).get('orders');
  expect(message).toMatchObject({ content: Buffer.from('order 1') });
});

test('it listens on loopback, and on HTTP only if asked', async () => {
  const lines: string[] = [];
  const note = (_fields: object, message: string) => void lines.push(message);
  const logger = { debug: note, info: note, warn: note, error: note };
  const { port, managementUrl } = await start({ logger, host: undefined });
  expect(lines.filter((line) => line.includes('listener'))).toEqual([`started TCP listener on 127.0.0.1:${port}`]);
  expect(managementUrl).toBeUndefined();

  const managed = await start({ managementPort: 0 });
  expect((await fetch(`${managed.managementUrl}/api/overview`)).status).toBe(401);
});

test('a start that fails names the cause and holds on to nothing', async () => {
  const [{ port }, dataDir] = [await start(), folderWith()];
  await expect(start({ dataDir, port })).rejects.toThrow(`127.0.0.1:${port}: address already in use`);
  await expect(start({ dataDir, managementPort: port })).rejects.toThrow('address already in use');
  await expect(start({ dataDir, port: 70_000 })).rejects.toThrow('70000');
  await expect(
    start({ dataDir, port: await reservePort(), definitions: { queues: [{ name: 'q', vhost: 'none' }] } }),
  ).rejects.toThrow('none');
  await expect(start({ datadir: dataDir } as BrokerOptions)).rejects.toThrow('startBroker has no option "datadir"');
  await expect(start({ dataDir: '' })).rejects.toThrow('dataDir must be a string that is not empty');
  await start({ dataDir });
});

test.for([
  [{ logger: {} }, 'startBroker: logger must be an object with the methods debug, info, warn, error, not {}'],
  [{ logger: { info() {}, error() {} } }, 'logger must be an object with the methods'],
  [{ logger: null }, 'logger must be an object with the methods debug, info, warn, error, not null'],
  [{ port: '5672' }, "port must be a whole number from 0 to 65535, not '5672'"],
  [{ managementPort: true }, 'managementPort must be a whole number from 0 to 65535, not true'],
  [{ host: 127 }, 'host must be a string that is not empty, not 127'],
  [{ dataDir: new URL('file:///data') }, 'dataDir must be a string'],
  [{ definitions: Promise.resolve({}) }, 'definitions must be a plain object or a path'],
  [{ definitions: [{ password: 'secret' }] }, 'definitions must be a plain object or a path, not [Array]'],
  [5672, 'the options must be an object such as { host, port,'],
  [null, 'the options must be an object'],
] as const)('%o is refused with the name of the option and what it takes', async ([options, reason]) => {
  await expect(startBroker(options as BrokerOptions)).rejects.toThrow(reason);
});

test('console serves as the logger', async () => {
  const info = vi.spyOn(console, 'info').mockImplementation(() => undefined);
  onTestFinished(() => info.mockRestore());
  const { port } = await start({ logger: console });
  expect(info).toHaveBeenCalledWith({ protocol: 'amqp', port }, expect.stringContaining('listener'));
});

test('no package is loaded until a request comes to the management port', async () => {
  const program = `
    import { Session } from 'node:inspector';
    import { startBroker } from 'leveret';
    const loaded = new Set();
    const session = new Session();
    session.connect();
    session.on('Debugger.scriptParsed', ({ params }) => loaded.add(/node_modules.([^/]+)/.exec(params.url)?.[1]));
    session.post('Debugger.enable');
    const broker = await startBroker({ port: 0, managementPort: 0 });
    const before = [...loaded];
    await fetch(broker.managementUrl);
    await broker.close();
    console.log(JSON.stringify([before, [...loaded]].map((names) => names.filter(Boolean))));`;
  const printed = await output(process.execPath, ['--input-type=module', '-e', program], { cwd: ROOT });
  expect(JSON.parse(printed)).toEqual([[], expect.arrayContaining(['hono', 'zod'])]);
});

test('with require it works too, and Node warns of nothing', async () => {
  const program = "require('leveret').startBroker({ port: 0 }).then((broker) => broker.close())";
  const ended = await run(process.execPath, ['--pending-deprecation', '-e', program], { cwd: ROOT });
  expect(ended).toEqual({ code: 0, stdout: '', stderr: '' });
});

test('close ends sockets that have said nothing', async () => {
  const broker = await start({ managementPort: 0 });
  const ports = [broker.port, Number(new URL(broker.managementUrl ?? '').port)];
  const sockets = ports.map((port) => createConnection(port, '127.0.0.1').on('error', () => {}));
  await Promise.all(sockets.map((socket) => once(socket, 'connect')));
  const closed = sockets.map((socket) => new Promise((resolve) => socket.resume().on('close', resolve)));
  await broker.close();
  expect(await Promise.all(closed)).toHaveLength(2);
});

test('a program that embeds it prints nothing, gets no handlers and ends by itself', async () => {
  const ended = await run(process.execPath, [`${ROOT}test/package/app/embedded.mjs`], { cwd: folderWith() });
  expect(ended).toEqual({ code: 0, stdout: '', stderr: '' });
});
