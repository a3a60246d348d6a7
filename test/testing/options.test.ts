import { connect } from 'amqplib';
import { expect, onTestFinished, test } from 'vitest';
import { startTestBroker } from '../../src/testing/index.ts';

test('its url logs in though the definitions give guest another password', async () => {
  const broker = await startTestBroker({ definitions: { users: [{ name: 'guest', password: 'other', tags: [] }] } });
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
  await expect(broker.nackNextPublishes(0.5)).rejects.toThrow('whole number');
  await expect(broker.clock.advance('5')).rejects.toThrow("not '5'");
});
