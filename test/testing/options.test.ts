import { connect } from 'amqplib';
import { expect, onTestFinished, test } from 'vitest';
import { startTestBroker } from '../../src/testing/index.ts';
import { reservePort } from '../support/ports.ts';

test('its url logs in though the definitions give guest another password', async () => {
  const broker = await startTestBroker({
    port: await reservePort(),
    definitions: { users: [{ name: 'guest', password: 'other', tags: [] }] },
  });
  onTestFinished(() => broker.close());
  for (const step of [() => {}, () => broker.restart(), () => broker.reset()]) {
    await step();
    await expect(connect(broker.url).then((connection) => connection.close())).resolves.toBeUndefined();
  }
});

test('a mistaken argument is refused by name', async () => {
  const broker = await startTestBroker();
  onTestFinished(() => broker.close());
  await expect(broker.messages('orders', { vHost: 'other' })).rejects.toThrow('vHost');
  await expect(broker.messages('orders', 'other')).rejects.toThrow(
    "messages: the options must be an object such as { vhost }, not 'other'",
  );
  await expect(broker.messages({ queue: 'orders' })).rejects.toThrow('messages: the queue must be a string');
  await expect(broker.waitForMessage()).rejects.toThrow('waitForMessage: the queue must be a string');
  for (const options of [5000, () => true]) {
    await expect(broker.waitForMessage('orders', options)).rejects.toThrow('such as { vhost, timeoutMs, match }');
  }
  await expect(broker.waitForMessage('orders', { match: 'paid' })).rejects.toThrow('match must be a function');
  await expect(broker.waitForMessage('orders', { vhost: 1 })).rejects.toThrow('vhost must be a string');
  await expect(startTestBroker('definitions.json')).rejects.toThrow('such as { definitions, port, managementPort,');
  await expect(broker.nackNextPublishes(0.5)).rejects.toThrow('whole number');
  await expect(broker.clock.advance('5')).rejects.toThrow("not '5'");
});
