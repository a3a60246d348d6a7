import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { BrokerProcess } from '../support/broker-process.ts';
import {
  deadLettering,
  fanout,
  headersExchange,
  plainQueues,
  type Topology,
  topic,
  uniqueKeys,
} from './load/topologies.ts';
import { Traffic, type Workload } from './load/traffic.ts';
import type { Run } from './run.ts';
import { runScenario } from './scenario.ts';
import { ACKED, DURABLE } from './scenarios/common.ts';

describe("the benchmark's traffic", () => {
  let broker: BrokerProcess;
  beforeAll(async () => {
    broker = await BrokerProcess.start();
  });
  afterAll(() => broker.dispose());

  function send(url: string, declare: (run: Run) => Promise<Topology>, workload: Workload, count: number) {
    const run = async (run: Run) => {
      const traffic = new Traffic(run, await declare(run), workload);
      await traffic.startConsumers();
      await traffic.publishUpTo(count);
      await traffic.finish();
      run.report('deliveries', traffic.ledger.delivered);
    };
    const target = { name: 'leveret', url: new URL(url) };
    return runScenario({ name: 'test', about: '', run }, target, { seconds: 0, warmupSeconds: 0 });
  }

  test.each<[string, (run: Run) => Promise<Topology>, Workload, number, number]>([
    ['a fanout', (run) => fanout(run, 3), DURABLE, 500, 1500],
    ['topic patterns', (run) => topic(run, 500), ACKED, 5000, 5000],
    ['a new key each time', (run) => uniqueKeys(run, 3), ACKED, 500, 500],
    ['a headers exchange', (run) => headersExchange(run, 3), ACKED, 500, 500],
    ['dead-lettering', (run) => deadLettering(run, { 'x-message-ttl': 0 }), ACKED, 500, 500],
    ['transactions', plainQueues, { ...DURABLE, unconfirmed: 10, transactional: true }, 50, 50],
    ['bodies of many frames', plainQueues, { ...ACKED, bodyBytes: 1_000_000 }, 5, 5],
  ])('every message is accounted for with %s', async (_name, declare, workload, count, deliveries) => {
    const outcome = await send(broker.url, declare, workload, count);
    expect(outcome).toMatchObject({ error: undefined, notes: [], figures: [{ value: deliveries }] });
  });

  test('a byte that changes on the way fails the run', async () => {
    const damagedOffset = 50_000;
    const proxy = createServer((client) => {
      const upstream = connect(broker.port, '127.0.0.1');
      upstream.on('data', (chunk: Buffer) => {
        const at = damagedOffset - (upstream.bytesRead - chunk.length);
        if (at >= 0 && at < chunk.length) chunk.writeUInt8(chunk.readUInt8(at) ^ 1, at);
      });
      client.on('error', () => upstream.destroy()).pipe(upstream);
      upstream.on('error', () => client.destroy()).pipe(client);
    });
    await once(proxy.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void proxy.close());

    const url = `amqp://127.0.0.1:${(proxy.address() as AddressInfo).port}`;
    const outcome = await send(url, plainQueues, { ...ACKED, bodyBytes: 2 * damagedOffset }, 1);
    expect(outcome.error).toBe('damaged: the body of message 0 has changed');
  });
});
