import { expect, test } from 'vitest';
import { brokerWith, selfSigned } from '../auth/support.ts';
import { LEVERETCTL, run } from '../support/commands.ts';

test('import_from reads an https source over TLS alone, and only with its authority', async () => {
  const { lines, certFile } = selfSigned();
  const tls = ['listeners.ssl.1 = 0', 'management.ssl.port = 0', ...lines('ssl_options'), ...lines('management.ssl')];
  const [here, there] = [await brokerWith([]), await brokerWith(tls)];
  const channel = await (await there.connect('guest')).channel();
  await channel.assertQueue('orders');
  for (const body of ['a', 'b']) channel.sendToQueue('orders', Buffer.from(body));
  await channel.waitForConfirms();
  const overTls: boolean[] = [];
  there.server.broker.context.events.listen((event) => {
    if (event.type === 'connection.created') overTls.push(event.client.info.tls);
  });
  const source = `https://127.0.0.1:${there.portOf('https')}`;
  const importFrom = (env = {}) =>
    run(process.execPath, [LEVERETCTL, '--url', `${here.server.managementUrl}`, 'import_from', source], { env });

  expect((await importFrom()).stderr).toMatch(/self.signed certificate/);
  expect(await importFrom({ NODE_EXTRA_CA_CERTS: certFile })).toMatchObject({ code: 0, stderr: '' });
  expect(await here.api().get('/queues/%2F/orders')).toMatchObject({ messages: 2 });
  expect(new Set(overTls)).toEqual(new Set([true]));
});

test('import_from sends no login in the clear to an https source, unless told to', async () => {
  const { lines, certFile } = selfSigned();
  const [here, there] = [
    await brokerWith([]),
    await brokerWith(['management.ssl.port = 0', ...lines('management.ssl')]),
  ];
  await there.api().put('/queues/%2F/orders', { durable: true });
  await there.api().post('/exchanges/%2F/amq.default/publish', { routing_key: 'orders', payload: 'a' });
  const command = [
    '--url',
    `${here.server.managementUrl}`,
    'import_from',
    `https://127.0.0.1:${there.portOf('https')}`,
  ];
  const importFrom = (...flags: string[]) =>
    run(process.execPath, [LEVERETCTL, ...command, ...flags], { env: { NODE_EXTRA_CA_CERTS: certFile } });

  expect((await importFrom()).stderr).toContain(`in the clear, give --amqp-port ${there.server.port}`);
  expect(await there.api().get('/queues/%2F/orders')).toMatchObject({ messages: 1 });
  expect(await importFrom('--amqp-port', `${there.server.port}`)).toMatchObject({ code: 0 });
  expect(await here.api().get('/queues/%2F/orders')).toMatchObject({ messages: 1 });
});
