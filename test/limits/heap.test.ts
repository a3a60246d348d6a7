import { getHeapStatistics } from 'node:v8';
import { expect, onTestFinished, test, vi } from 'vitest';
import { BrokerProcess } from '../support/broker-process.ts';
import { RawClient } from '../support/raw-client.ts';
import { brokerWith, MiB } from './support.ts';

vi.mock('node:v8', { spy: true });

test('a client that declares queues without end is refused before the heap is full', { timeout: 120_000 }, async () => {
  const broker = await BrokerProcess.start({ env: { NODE_OPTIONS: '--max-old-space-size=128' } });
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

test.each([
  [65, 'queue.declare-ok'],
  [75, 'no memory is left for another queue'],
])('with %i percent of the heap in use, where V8 may give up at 80, a declare gets %s', async (percent, answer) => {
  const { networkClock, bystander } = await brokerWith();
  const heap = { ...getHeapStatistics(), heap_size_limit: (100 + 48) * MiB, used_heap_size: percent * MiB };
  vi.mocked(getHeapStatistics).mockReturnValue(heap);
  onTestFinished(() => void vi.mocked(getHeapStatistics).mockReset());
  networkClock.advance(250);
  bystander.send(1, 'queue.declare', { queue: 'orders' });
  expect(JSON.stringify(await bystander.next())).toContain(answer);
});
