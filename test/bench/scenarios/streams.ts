// Streams: readers at the end, a replay, and a long stream with readers all over it.
import { atLeast, atMost, ofFirstTarget } from '../figures.ts';
import { type Topology, toQueues } from '../load/topologies.ts';
import { Traffic, type Workload } from '../load/traffic.ts';
import { inBatches, type Run, times } from '../run.ts';
import type { Scenario } from '../scenario.ts';
import { BACKLOG, measureStream, reportRestarts, reportSpan, reportTimes } from './common.ts';

const FROM_FIRST: Workload = { ...BACKLOG, streamOffset: 'first' };
const AT_THE_END: Workload = { ...BACKLOG, streamOffset: 'next', perSecond: 200, timed: true };
const GOALS = { rate: ofFirstTarget(atLeast(10)) };
const SCATTERED_READERS = 100;

/** The ledger counts each reader as a queue of its own. */
async function streamWithReaders(run: Run, count: number): Promise<Topology> {
  const stream = await run.declareQueue({ 'x-queue-type': 'stream' });
  return { ...toQueues([stream]), queues: times(count, () => stream), fansOut: true };
}

async function replay(run: Run): Promise<void> {
  const traffic = new Traffic(run, await streamWithReaders(run, 1), FROM_FIRST);
  await traffic.publishUpTo(run.settings.size);
  reportSpan(run, 'deliveries', await traffic.drain(), GOALS);
}

async function longStream(run: Run): Promise<void> {
  const { size } = run.settings;
  const topology = await streamWithReaders(run, 1);
  await new Traffic(run, topology, FROM_FIRST).publishUpTo(size);
  run.report('memory, MB', await run.restingMemoryMb(), atMost(200));
  await reportRestarts(run);

  const share = Math.floor(size / SCATTERED_READERS);
  let owed = share * SCATTERED_READERS;
  const readShare = async (reader: number): Promise<void> => {
    const connection = await run.connect();
    connection.onMessage = (_consumer, tag): void => {
      if (tag > share) return;
      owed--;
      connection.ack(tag);
    };
    await connection.setPrefetch(500);
    await connection.consume(topology.queues[0] as string, reader, false, { 'x-stream-offset': reader * share });
  };
  const atEnd = await new Traffic(run, topology, AT_THE_END).start();
  await run.sleep(run.settings.warmupSeconds);
  const timesMs = (): number[] => atEnd.arrivals.splice(0).map(({ tookMs }) => tookMs);
  reportTimes(run, 'publish to a reader at the end', timesMs());
  const span = await run.measure(
    () => -owed,
    async () => {
      await inBatches(times(SCATTERED_READERS, Number), readShare);
      await run.untilNone('messages did not arrive', () => owed);
    },
  );
  await atEnd.finish();
  reportSpan(run, 'deliveries', span);
  reportTimes(run, 'the same during the replay', timesMs());
  run.report(`memory with ${SCATTERED_READERS} readers, MB`, await run.restingMemoryMb(), atMost(200));
}

export const STREAMS: readonly Scenario[] = [
  {
    name: 'stream',
    about: '256 B, confirmed, into a stream that 5 consumers each read and ack',
    async run(run): Promise<void> {
      const span = await measureStream(run, await streamWithReaders(run, 5), { ...FROM_FIRST, window: 4000 });
      reportSpan(run, 'deliveries', span, GOALS);
    },
  },
  { name: 'stream-replay', about: 'one consumer reads N such messages from the first', size: 500_000, run: replay },
  {
    name: 'long-stream',
    about: 'a stream of N messages: memory, restarts, and 100 readers spread over it',
    size: 20_000_000,
    run: longStream,
  },
];
