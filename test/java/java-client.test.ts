// RabbitMQ's Java client against the real process. The scenarios, and their assertions, are the .java files here.
import { type ChildProcessByStdio, execFile, spawn } from 'node:child_process';
import { mkdtemp, readdir, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Readable, Writable } from 'node:stream';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { BrokerProcess } from '../support/broker-process.ts';
import { EXTERNAL_URL } from '../support/host.ts';
import { hasJavaClient, JAVA_CLIENT_CLASSPATH } from '../support/programs.ts';

const QUICK_START = ['-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC'];

const SCENARIOS = [
  ['a return listener hears of an unroutable message', 'Publishing.returnListener'],
  ['an alternate exchange helps only when it is present and bound', 'Publishing.alternateExchange'],
  ['transactions commit and roll back', 'Publishing.transactions'],
  ['confirms can be awaited singly and in batches', 'Publishing.singleAndBatchConfirms'],
  ['a confirm listener hears of each publish once', 'Publishing.asynchronousConfirms'],
  ['RPC works with replyTo and correlationId', 'Consuming.rpc'],
  ['get and consume share a queue', 'Consuming.getAndConsume'],
  ['two consumers take turns', 'Consuming.takingTurns'],
  ['an exclusive queue belongs to its connection and goes with it', 'Consuming.exclusiveQueue'],
  ['an auto-delete queue goes with its last consumer', 'Consuming.autoDeleteQueue'],
  ['a fanned-out message expires into the dead-letter queue', 'Delaying.expiryIntoDeadLetterQueue'],
  ['tiered delay queues are chosen by routing key', 'Delaying.tieredDelayQueues'],
];
const RESTARTING_SCENARIOS = [
  ['topology and consumers recover by themselves after a restart', 'Recovering.automaticRecovery'],
  ['confirmed messages are there after kill -9', 'Recovering.confirmedSurvivesKill'],
];

describe.skipIf(!hasJavaClient())('the Java client', () => {
  let classes: string;
  let broker: BrokerProcess | undefined;
  let jvm: ChildProcessByStdio<Writable, Readable, null> | undefined;
  let lines: AsyncIterator<string>;

  beforeAll(async () => {
    classes = await mkdtemp(join(tmpdir(), 'leveret-java-'));
    const sources = (await readdir(import.meta.dirname)).filter((name) => name.endsWith('.java'));
    const options = [...QUICK_START.map((flag) => `-J${flag}`), '-cp', JAVA_CLIENT_CLASSPATH, '-d', classes];
    await promisify(execFile)('javac', [...options, ...sources], { cwd: import.meta.dirname });

    const url = EXTERNAL_URL ?? (await startBroker());
    const classpath = JAVA_CLIENT_CLASSPATH + delimiter + classes;
    jvm = spawn('java', [...QUICK_START, '-cp', classpath, 'Runner', url], { stdio: ['pipe', 'pipe', 'inherit'] });
    lines = createInterface(jvm.stdout)[Symbol.asyncIterator]();
  });

  afterAll(async () => {
    jvm?.kill();
    await broker?.dispose();
    await rm(classes, { recursive: true });
  });

  async function startBroker(): Promise<string> {
    broker = await BrokerProcess.start();
    return broker.url;
  }

  async function ask(line: string): Promise<string | undefined> {
    jvm?.stdin.write(`${line}\n`);
    return (await lines.next()).value;
  }

  test.for(EXTERNAL_URL ? SCENARIOS : [...SCENARIOS, ...RESTARTING_SCENARIOS])('%s', async ([, scenario]) => {
    let answer = await ask(scenario);
    if (answer?.startsWith('restart ')) {
      await broker?.restart(answer.slice('restart '.length) as NodeJS.Signals);
      answer = await ask('restarted');
    }
    expect(answer).toBe('ok');
  });
});
