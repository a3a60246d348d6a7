import { expect, onTestFinished, test } from 'vitest';
import { BrokerProcess } from '../support/broker-process.ts';
import { RawClient } from '../support/raw-client.ts';

test('a client that declares queues without end is refused before the heap is full', { timeout: 120_000 }, async () => {
  const broker = await BrokerProcess.start({ env: { NODE_OPTIONS: '--max-old-space-size=96' } });
  onTestFinished(() => broker.dispose());
  const client = await RawClient.connect(broker.url);
  let answer = { method: 'basic.qos-ok' };
  for (let round = 0; answer.method === 'basic.qos-ok'; round++) {
    for (let n = 0; n < 100; n++) client.send(1, 'queue.declare', { queue: `${round}.${n}`, nowait: true });
    client.send(1, 'basic.qos');
    answer = await client.next();
  }
  expect(JSON.stringify(answer)).toContain('RESOURCE_ERROR - no memory is left for another queue');
  client.destroy();

  const other = await RawClient.connect(broker.url);
  expect(await other.call(1, 'basic.consume', { queue: '0.0' })).toMatchObject({ method: 'basic.consume-ok' });
  other.destroy();
});
