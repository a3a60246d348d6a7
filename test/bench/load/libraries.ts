// Client libraries as the load. Both send 1 KiB transient messages and ack each, with prefetch 500.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { connect } from 'amqplib';
import { hasJavaClient, JAVA_CLIENT_CLASSPATH } from '../../support/programs.ts';
import { type Run, Skip, type Span } from '../run.ts';
import { toQueues } from './topologies.ts';
import { ledgerFor } from './traffic.ts';

const BODY_BYTES = 1024;
const PREFETCH = 500;
const WINDOW = 4000;

const JAVA_SOURCE = fileURLToPath(new URL('JavaLoad.java', import.meta.url));
/** The JVM compiles for longer than Node does. */
const JAVA_WARMUP_FACTOR = 3;

export async function measureAmqplib(run: Run): Promise<Span> {
  const queue = await run.declareQueue();
  const ledger = ledgerFor(toQueues([queue]), { bodyBytes: BODY_BYTES });
  const fail = (error: Error): void => run.fail(error);
  const producer = (await connect(run.endpoint.url.href, { noDelay: true })).on('error', fail);
  const consumer = (await connect(run.endpoint.url.href, { noDelay: true })).on('error', fail);
  try {
    const sending = (await producer.createChannel()).on('error', fail);
    const receiving = (await consumer.createChannel()).on('error', fail);
    let isPublishing = true;
    const fillWindow = (): void => {
      while (isPublishing && !run.signal.aborted && ledger.owed < WINDOW) {
        const body = Buffer.from(ledger.blankBody);
        ledger.stamp(body, 0, body.length, 0);
        sending.sendToQueue(queue, body);
      }
    };
    await receiving.prefetch(PREFETCH);
    await receiving.consume(queue, (message) => {
      try {
        if (!message) throw new Error('the broker cancelled the consumer');
        ledger.check(0, message.content, 0, message.content.length);
        receiving.ack(message);
        fillWindow();
      } catch (error) {
        fail(error as Error);
      }
    });
    fillWindow();
    const span = await run.measureFlow(() => ledger.delivered);
    isPublishing = false;
    await run.untilNone('messages did not arrive', () => ledger.owed);
    return span;
  } finally {
    await Promise.allSettled([producer.close(), consumer.close()]);
  }
}

export async function measureJavaClient(run: Run): Promise<Span> {
  if (!process.env.CLASSPATH && !hasJavaClient()) {
    throw new Skip("it needs RabbitMQ's Java client: install librabbitmq-client-java or set CLASSPATH");
  }
  const { warmupSeconds, seconds } = run.settings;
  const settings = [BODY_BYTES, PREFETCH, WINDOW, warmupSeconds * JAVA_WARMUP_FACTOR, seconds].map(String);
  const java = spawn('java', [JAVA_SOURCE, await run.declareQueue(), ...settings], {
    env: { CLASSPATH: JAVA_CLIENT_CLASSPATH, ...process.env, AMQP_URL: run.endpoint.url.href },
    stdio: ['ignore', 'pipe', 'inherit'],
    signal: run.signal,
  });
  java.on('error', (error) => run.fail(error));
  const lines = createInterface(java.stdout)[Symbol.asyncIterator]();
  let delivered = 0;
  const readCount = async (): Promise<void> => {
    const { value: line = 'the Java load ended early' } = await lines.next();
    if (!/^\d+$/.test(line)) throw new Error(line);
    delivered = Number(line);
  };
  await readCount();
  const span = await run.measure(() => delivered, readCount);
  await readCount();
  if (java.exitCode === null) await once(java, 'exit');
  return span;
}
