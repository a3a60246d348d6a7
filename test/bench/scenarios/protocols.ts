import { atLeast, atMost, ofFirstTarget } from '../figures.ts';
import { mqttClient, mqttPair, newTopic, type Pair, stompPair } from '../load/other-protocols.ts';
import { plainQueues } from '../load/topologies.ts';
import { inBatches, type Run, type Span, times } from '../run.ts';
import type { Scenario } from '../scenario.ts';
import { ACKED, FLAT, measureStream, reportSpan } from './common.ts';

const UNANSWERED = { bodyBytes: 256, window: 500 };
const ANSWERED = { bodyBytes: 256, window: 100 };
const THREE_TIMES = { rate: ofFirstTarget(atLeast(3)) };

async function measurePairs(run: Run, pairs: Pair[]): Promise<Span> {
  const sum = (field: 'delivered' | 'owed'): number => pairs.reduce((total, pair) => total + pair[field], 0);
  for (const pair of pairs) {
    pair.isPublishing = true;
    pair.topUp();
  }
  const span = await run.measureFlow(() => sum('delivered'));
  for (const pair of pairs) pair.isPublishing = false;
  await run.untilNone('messages', () => sum('owed'));
  return span;
}

const pairsOf =
  (make: (run: Run) => Promise<Pair>) =>
  async (run: Run): Promise<void> => {
    await run.useOtherProtocols();
    const pairs = await Promise.all(times(run.settings.size, () => make(run)));
    reportSpan(run, 'deliveries', await measurePairs(run, pairs), THREE_TIMES);
  };

async function idleClients(run: Run): Promise<void> {
  const { size } = run.settings;
  await run.useOtherProtocols();
  const beforeMb = await run.restingMemoryMb();
  await inBatches(
    times(size, () => newTopic(run)),
    (topic) => mqttClient(run, topic, 1),
  );
  run.report('memory for each, kB', (((await run.restingMemoryMb()) - beforeMb) * 1024) / size, atMost(20));
}

/** V8 stops inlining at a call site that has seen many classes, so other protocols could slow AMQP's own path. */
async function amqpAmongOthers(run: Run): Promise<void> {
  await run.useOtherProtocols();
  const before = await measureStream(run, await plainQueues(run), ACKED);
  const mqtt = [await mqttPair(run, UNANSWERED, 0), await mqttPair(run, ANSWERED, 1, true)];
  await measurePairs(run, [...mqtt, await stompPair(run, UNANSWERED, false), await stompPair(run, ANSWERED, true)]);
  const after = await measureStream(run, await plainQueues(run), ACKED);
  reportSpan(run, 'deliveries', after);
  run.report('CPU for each, after to before', after.cpuUs / before.cpuUs, FLAT);
}

const PAIRS = 'N pairs of a publisher and a subscriber';

export const PROTOCOLS: Scenario[] = [
  {
    name: 'mqtt-qos0',
    about: `${PAIRS}, 256 B at QoS 0`,
    size: 10,
    run: pairsOf((run) => mqttPair(run, UNANSWERED, 0)),
  },
  { name: 'mqtt-qos1', about: 'The same at QoS 1', size: 10, run: pairsOf((run) => mqttPair(run, ANSWERED, 1)) },
  {
    name: 'mqtt-stored',
    about: 'The same to stored sessions',
    size: 10,
    run: pairsOf((run) => mqttPair(run, ANSWERED, 1, true)),
  },
  {
    name: 'stomp',
    about: `${PAIRS}, 256 B through a queue each`,
    size: 10,
    run: pairsOf((run) => stompPair(run, UNANSWERED, false)),
  },
  {
    name: 'stomp-durable',
    about: 'The same, persistent, with a receipt and an ACK for each',
    size: 10,
    queueType: 'quorum',
    run: pairsOf((run) => stompPair(run, ANSWERED, true)),
  },
  {
    name: 'mqtt-idle',
    about: 'N idle MQTT clients, each with a subscription at QoS 1',
    size: 10_000,
    run: idleClients,
  },
  { name: 'amqp-among-others', about: 'acked, before and after traffic in MQTT and STOMP', run: amqpAmongOthers },
];
