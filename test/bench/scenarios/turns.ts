// Bulk operations, and how long each keeps the broker's one thread from another connection.
import { Connection } from '../client/connection.ts';
import {
  bodyFrames,
  METHOD,
  methodFrame,
  publishFrames,
  shortString,
  type Table,
  table,
  uint,
} from '../client/wire.ts';
import { atMost } from '../figures.ts';
import { anonymousMemoryMb, mainThreadTimeMs } from '../process-stats.ts';
import { type Run, times } from '../run.ts';
import type { Scenario } from '../scenario.ts';

const MEMORY_LIMIT_MB = 300;
const PAUSE_SECONDS = 0.002;
const RESERVED = uint(2, 0);
const FANOUT = 'amq.fanout';
const INTO_FANOUT = { 'x-dead-letter-exchange': FANOUT };
const FLAGS = {
  durable: 2,
  exclusive: 4,
  declareNoWait: 16,
  deleteNoWait: 4,
  consumeNoWait: 8,
  multiple: 1,
  requeue: 2,
};

type Operation = () => Promise<unknown>;
/** Builds all frames beforehand, since the time that this process is busy would count as the broker's. */
type Preparation = (connection: Connection, size: number, run: Run) => Promise<Operation>;

const declare = (queue: string, args?: Table, kind = FLAGS.durable): Buffer =>
  methodFrame(METHOD.queueDeclare, RESERVED, shortString(queue), uint(1, kind | FLAGS.declareNoWait), table(args));

const bind = (queue: string, exchange = FANOUT, key = ''): Buffer =>
  methodFrame(METHOD.queueBind, RESERVED, ...[queue, exchange, key].map(shortString), uint(1, 1), table());

const consume = (queue: string, tag: number, args?: Table): Buffer => {
  const names = [queue, String(tag)].map(shortString);
  return methodFrame(METHOD.basicConsume, RESERVED, ...names, uint(1, FLAGS.consumeNoWait), table(args));
};

function messages(count: number, exchange: string, key: string, bodyBytes = 16, headers?: Table): Buffer {
  const head = publishFrames({ exchange, key, properties: { deliveryMode: 2, headers } }, bodyBytes);
  const one = Buffer.concat([head, bodyFrames(Buffer.alloc(bodyBytes))]);
  return Buffer.alloc(count * one.length, one);
}

const forEachQueue = (count: number, frames: (queue: string) => Buffer[]): Buffer =>
  Buffer.concat(times(count, (index) => frames(`q${index}`)).flat());
const boundQueues = (count: number, args?: Table): Buffer =>
  forEachQueue(count, (queue) => [declare(queue, args), bind(queue)]);

/** Resolves when the broker has handled the frames. */
async function send(connection: Connection, ...frames: Buffer[]): Promise<void> {
  for (const each of frames) connection.socket.append(each);
  await connection.setPrefetch(0);
}

const sending =
  (connection: Connection, frames: Buffer): Operation =>
  () =>
    send(connection, frames);

const untilHolds = (run: Run, connection: Connection, queue: string, count: number): Promise<void> =>
  run.untilNone(`messages are not in ${queue}`, async () => count - (await connection.declareQueue(queue, 'passive')));

/** The operation is a call of the HTTP API, after an earlier one has loaded that. */
async function calling(run: Run, method: string, path: string, body?: unknown): Promise<Operation> {
  const text = JSON.stringify(body);
  await run.localBroker.http('GET', '/api/whoami');
  return () => run.localBroker.http(method, `/api/${path}`, text);
}

const settingPolicy = (run: Run, pattern: string, definition: object): Promise<Operation> =>
  calling(run, 'PUT', 'policies/%2F/bench', { pattern, definition });

/** Leaves the connection with `count` unacknowledged messages of the queue `source`, whose dead letters go to `q0`. */
async function takeUnacked(connection: Connection, count: number, run: Run): Promise<void> {
  let owed = count;
  connection.onMessage = (): void => void owed--;
  await send(connection, boundQueues(1), declare('source', INTO_FANOUT), messages(count, '', 'source'));
  await send(connection, consume('source', 0));
  await run.untilNone('messages did not arrive', () => owed);
}

const nackAll =
  (flags: number): Preparation =>
  async (connection, size, run) => {
    await takeUnacked(connection, size, run);
    return sending(connection, methodFrame(METHOD.basicNack, uint(8, 0), uint(1, FLAGS.multiple | flags)));
  };

const closingAfter =
  (frames: (size: number) => Buffer[]): Preparation =>
  async (connection, size) => {
    await send(connection, Buffer.concat(frames(size)));
    return () => connection.close();
  };

const withQueues =
  (operation: (run: Run) => Promise<Operation>): Preparation =>
  async (connection, size, run) => {
    await send(connection, boundQueues(size));
    return operation(run);
  };

/** A round trip counts for the CPU time of the broker's main thread, so other load on the machine matters little. */
async function reportTurns(run: Run, operation: Operation): Promise<void> {
  const pid = run.localBroker.pid as number;
  const bystander = await run.connect();
  let [worstMs, peakMb, isOver] = [0, 0, false];
  const watch = async (): Promise<void> => {
    for (let beforeMs = mainThreadTimeMs(pid); !isOver; ) {
      await bystander.setPrefetch(0);
      worstMs = Math.max(worstMs, mainThreadTimeMs(pid) - beforeMs);
      peakMb = Math.max(peakMb, anonymousMemoryMb(pid));
      await run.sleep(PAUSE_SECONDS);
      beforeMs = mainThreadTimeMs(pid);
    }
  };
  const work = async (): Promise<void> => {
    await operation();
    await run.untilIdle();
    isOver = true;
  };
  await Promise.all([watch(), work()]);
  run.report("another connection's slowest round trip, CPU ms", worstMs, atMost(50));
  run.report('peak memory, MB', peakMb, atMost(MEMORY_LIMIT_MB));
}

const scenario = (name: string, about: string, size: number | undefined, prepare: Preparation): Scenario => ({
  name,
  about,
  size,
  async run(run: Run): Promise<void> {
    await run.localBroker.restartWith([`vm_memory_high_watermark.absolute = ${MEMORY_LIMIT_MB}MiB`]);
    const operation = await prepare(await run.connect(), run.settings.size, run);
    await run.untilIdle();
    await reportTurns(run, operation);
  },
});

const holdingLetters = scenario(
  'held-letters',
  'N at-least-once dead letters come, and wait for a full queue',
  1_000_000,
  async (connection, size) => {
    const atLeastOnce = { 'x-queue-type': 'quorum', 'x-dead-letter-strategy': 'at-least-once', 'x-message-ttl': 1 };
    const target = boundQueues(1, { 'x-max-length': 1, 'x-overflow': 'reject-publish' });
    await send(connection, target, declare('source', { ...INTO_FANOUT, ...atLeastOnce }));
    return sending(connection, messages(size, '', 'source'));
  },
);

async function reportIdleTime(run: Run): Promise<void> {
  const pid = run.localBroker.pid as number;
  const beforeMs = mainThreadTimeMs(pid);
  await run.sleep(run.settings.seconds);
  run.report('CPU ms each second afterwards', (mainThreadTimeMs(pid) - beforeMs) / run.settings.seconds);
}

const OF_MESSAGES: readonly Scenario[] = [
  scenario('flood', 'N small publishes to 10 queues, sent at once', 200_000, async (connection, size) => {
    await send(connection, boundQueues(10));
    return sending(connection, messages(size, FANOUT, ''));
  }),
  scenario('wide-publish', 'three publishes to N queues', 50_000, async (connection, size) => {
    await send(connection, boundQueues(size));
    return sending(connection, messages(3, FANOUT, ''));
  }),
  scenario('mass-nack', 'one nack for N deliveries, with a dead-letter exchange', 500_000, nackAll(0)),
  scenario('mass-requeue', 'one nack that requeues N deliveries', 500_000, nackAll(FLAGS.requeue)),
  scenario('close-unacked', 'closing a connection with N deliveries', 500_000, async (connection, size, run) => {
    await takeUnacked(connection, size, run);
    return () => connection.close();
  }),
  scenario('dead-letter-loop', 'N full queues that dead-letter to each other', 12, async (connection, size) => {
    await send(connection, boundQueues(size, { ...INTO_FANOUT, 'x-max-length': 1 }));
    return sending(connection, messages(2, FANOUT, ''));
  }),
  scenario('wide-expiry', '256 messages expire into N queues', 5000, async (connection, size, run) => {
    await send(connection, boundQueues(size), declare('source', { ...INTO_FANOUT, 'x-message-ttl': 100 }));
    return async () => {
      await send(connection, messages(256, '', 'source', 100));
      await untilHolds(run, connection, `q${size - 1}`, 256);
    };
  }),
  scenario(
    'policy-trim',
    'a policy trims N messages of 4 KiB into two queues',
    75_000,
    async (connection, size, run) => {
      await send(connection, boundQueues(2), declare('source', INTO_FANOUT), messages(size, '', 'source', 4096));
      return settingPolicy(run, 'source', { 'max-length': 1 });
    },
  ),
  { ...holdingLetters, run: (run) => holdingLetters.run(run).then(() => reportIdleTime(run)) },
  scenario('group-scan', 'one message behind N of a blocked group', 1_000_000, async (connection, size, run) => {
    const [blocked, free] = [size, 1].map((count, customer) => messages(count, '', 'source', 16, { customer }));
    await send(connection, declare('source', { 'x-group-by': 'header:customer' }), blocked as Buffer, free as Buffer);
    let owed = 2;
    connection.onMessage = (): void => void owed--;
    return () =>
      send(connection, consume('source', 0)).then(() => run.untilNone('messages did not arrive', () => owed));
  }),
  scenario('search', 'searching N messages of 1 KiB for a text', 200_000, async (connection, size, run) => {
    await send(connection, declare('source'), messages(size, '', 'source', 1024));
    return calling(run, 'GET', 'queues/%2F/source/messages?search=absent');
  }),
];

const OF_TOPOLOGY: readonly Scenario[] = [
  scenario('mass-declare', 'N queues are declared and bound at once', 100_000, async (connection, size) =>
    sending(connection, boundQueues(size)),
  ),
  scenario('mass-delete', 'N bound queues are deleted at once', 100_000, async (connection, size) => {
    const noWait = uint(1, FLAGS.deleteNoWait);
    const deletion = (queue: string): Buffer[] => [
      methodFrame(METHOD.queueDelete, RESERVED, shortString(queue), noWait),
    ];
    await send(connection, boundQueues(size));
    return sending(connection, forEachQueue(size, deletion));
  }),
  scenario('delete-exchange', 'deleting an exchange with N bindings', 100_000, async (connection, size) => {
    await connection.declareExchange('wide', 'topic');
    await send(connection, declare('q'), Buffer.concat(times(size, (key) => bind('q', 'wide', `key.${key}`))));
    return () => connection.deleteExchange('wide');
  }),
  scenario(
    'close-exclusive',
    'closing a connection with N exclusive queues',
    100_000,
    closingAfter((size) => times(size, (index) => declare(`q${index}`, {}, FLAGS.exclusive))),
  ),
  scenario(
    'close-consumers',
    'closing a connection with N single active consumers',
    100_000,
    closingAfter((size) => [
      declare('q', { 'x-single-active-consumer': true }),
      ...times(size, (tag) => consume('q', tag)),
    ]),
  ),
  scenario(
    'close-priorities',
    'closing a connection with N consumers of different priorities',
    20_000,
    closingAfter((size) => [declare('q'), ...times(size, (tag) => consume('q', tag, { 'x-priority': tag }))]),
  ),
  scenario(
    'wide-policy',
    'a policy for N queues',
    100_000,
    withQueues((run) => settingPolicy(run, '^q', { 'max-length': 1000 })),
  ),
  scenario(
    'export',
    'exporting the definitions of N bound queues',
    100_000,
    withQueues((run) => calling(run, 'GET', 'definitions')),
  ),
  scenario('import', 'importing the definitions of N queues', 100_000, (_connection, size, run) => {
    const queues = times(size, (index) => ({ vhost: '/', name: `q${index}`, durable: true }));
    return calling(run, 'POST', 'definitions', { queues });
  }),
  scenario('delete-vhost', 'deleting a vhost with N bound queues', 100_000, async (_connection, size, run) => {
    await run.localBroker.http('PUT', '/api/vhosts/doomed');
    const tenant = await new Connection({ url: new URL('/doomed', run.endpoint.url) }).open();
    await send(tenant, boundQueues(size));
    await tenant.close();
    return calling(run, 'DELETE', 'vhosts/doomed');
  }),
  scenario('first-request', 'the first HTTP request', undefined, async (_connection, _size, run) => {
    return () => run.localBroker.http('GET', '/api/overview');
  }),
];

export const TURNS: readonly Scenario[] = [...OF_MESSAGES, ...OF_TOPOLOGY];
