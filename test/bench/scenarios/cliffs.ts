// Traffic as applications make it, where a fast path for bare messages would not help.
import { bodyFrames, publishFrames } from '../client/wire.ts';
import { atMost, ofFirstTarget } from '../figures.ts';
import { measureAmqplib, measureJavaClient } from '../load/libraries.ts';
import { SEQUENCE } from '../load/messages.ts';
import {
  deadLettering,
  fanout,
  headersExchange,
  plainQueues,
  priorityQueue,
  type Topology,
  uniqueKeys,
} from '../load/topologies.ts';
import type { Workload } from '../load/traffic.ts';
import type { Run, Span } from '../run.ts';
import type { Scenario } from '../scenario.ts';
import { ACKED, DURABLE, measureStream, reportSpan } from './common.ts';

const QUARTER_OF_THE_CPU = { cpu: ofFirstTarget(atMost(0.25)) };

const measured =
  (measure: (run: Run) => Promise<Span>, unit = 'deliveries') =>
  async (run: Run): Promise<void> =>
    reportSpan(run, unit, await measure(run), QUARTER_OF_THE_CPU);

const stream = (declare: (run: Run) => Promise<Topology>, workload: Workload): Scenario['run'] =>
  measured(async (run) => measureStream(run, await declare(run), workload));

async function measureRpc(run: Run): Promise<Span> {
  const bodyBytes = 256;
  const [requests, replies] = [await run.declareQueue(), await run.declareQueue()];
  const server = await run.connect();
  const reply = publishFrames({ exchange: '', key: replies, properties: { correlationId: 'call' } }, bodyBytes);
  const replyBody = bodyFrames(Buffer.alloc(bodyBytes));
  server.onMessage = (_consumer, tag, bytes, at, size): void => {
    server.socket.append(reply);
    server.socket.append(replyBody);
    bytes.copy(server.socket.output, server.socket.outputBytes - 1 - bodyBytes, at, at + size);
    server.ack(tag);
  };
  await server.consume(requests, 0, false);

  const request = { exchange: '', key: requests, properties: { replyTo: replies, correlationId: SEQUENCE }, queue: 0 };
  return measureStream(run, { queues: [replies], routes: [request] }, { bodyBytes, window: 1 });
}

async function queueWithEverything(run: Run): Promise<Topology> {
  return priorityQueue(run, {
    'x-message-ttl': 600_000,
    'x-max-length': 1_000_000,
    'x-dead-letter-exchange': await run.declareExchange('fanout'),
  });
}

async function overTls(run: Run): Promise<Topology> {
  await run.useTls();
  return plainQueues(run);
}

export const CLIFFS: readonly Scenario[] = [
  { name: 'amqplib', about: 'as acked, with amqplib as the load', run: measured(measureAmqplib) },
  { name: 'java', about: "as acked, with RabbitMQ's Java client as the load", run: measured(measureJavaClient) },
  {
    name: 'many-clients',
    about: 'as acked, with 100 producers and 100 consumers, each pair on its own queue',
    run: stream((run) => plainQueues(run, 100), { ...ACKED, producers: 100, consumerConnections: 100, window: 40 }),
  },
  {
    name: 'prefetch-1',
    about: 'as acked, with prefetch 1',
    run: stream(plainQueues, { ...ACKED, prefetch: 1, window: 100 }),
  },
  { name: 'rpc', about: 'a 256 B request and its reply, one call at a time', run: measured(measureRpc, 'calls') },
  {
    name: 'rich-messages',
    about: 'as acked, with ten headers, the usual properties and a new topic key each time, over 10 queues',
    run: stream((run) => uniqueKeys(run, 10), ACKED),
  },
  {
    name: 'headers-exchange',
    about: 'the same messages, through a headers exchange with 10 bindings',
    run: stream((run) => headersExchange(run, 10), ACKED),
  },
  {
    name: 'queue-features',
    about: 'as acked, on a queue with a TTL, a length limit, a dead-letter exchange and 10 priorities',
    run: stream(queueWithEverything, { ...ACKED, reorders: true }),
  },
  {
    name: 'dead-letter',
    about: 'as acked, but every message expires into a dead-letter queue first',
    run: stream((run) => deadLettering(run, { 'x-message-ttl': 0 }), ACKED),
  },
  {
    name: 'transactions',
    about: '10 producers that commit 10 persistent 1 KiB messages at a time',
    run: stream((run) => plainQueues(run, 10), { ...DURABLE, producers: 10, unconfirmed: 10, transactional: true }),
  },
  { name: 'durable-fanout', about: 'as durable, to 10 queues', run: stream((run) => fanout(run, 10), DURABLE) },
  {
    name: 'large-bodies',
    about: 'as acked, with 1 MiB bodies',
    run: stream(plainQueues, { bodyBytes: 1024 * 1024, window: 16, prefetch: 8 }),
  },
  { name: 'tls', about: 'as acked, over TLS', run: stream(overTls, ACKED) },
];
