// Shows that freed space is reused while old messages stay: npx tsx test/faults/steady-traffic.ts [minutes]
import assert from 'node:assert/strict';
import { mkdtempSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { connect } from 'amqplib';
import { launch } from '../../src/server/launch.ts';
import { Random } from '../crash/random.ts';

const MINUTES = Number(process.argv[2] ?? 20);
const BURST = 200;
const BURST_MS = 200;
/** The consumer stays this far behind, so that every message is written and freed in different commits. */
const BACKLOG = 5000;

const dataDir = mkdtempSync(join(tmpdir(), 'leveret-steady-'));
const server = await launch({ host: '127.0.0.1', port: 0, dataDir });
const connection = await connect(server.url, { noDelay: true });
const channel = await connection.createConfirmChannel();
const holder = await connection.createChannel();
const random = new Random(1);
const send = (queue: string) =>
  channel.sendToQueue(queue, Buffer.alloc(random.oneIn(500) ? 100_000 : random.below(2000)), { persistent: true });

for (const queue of ['busy', 'forgotten']) {
  await channel.assertQueue(queue, { arguments: { 'x-consumer-timeout': (MINUTES + 1) * 60_000 } });
  send(queue);
}
await channel.waitForConfirms();
assert(await holder.get('busy'));
let deliveredCount = 0;
await channel.prefetch(BACKLOG + 2 * BURST);
await channel.consume('busy', () => deliveredCount++);

const sizes: number[] = [];
let sentCount = 0;
let ackedCount = 0;
for (let minute = 1; minute <= MINUTES; minute++) {
  const commitsMs: number[] = [];
  const cpuBefore = process.cpuUsage();
  server.broker.commits.onCommit = (durationMs) => commitsMs.push(durationMs);
  for (const endMs = Date.now() + 60_000; Date.now() < endMs; sentCount += BURST) {
    for (let count = 0; count < BURST; count++) send('busy');
    await Promise.all([channel.waitForConfirms(), setTimeout(BURST_MS)]);
    if (deliveredCount - BACKLOG <= ackedCount) continue;
    ackedCount = deliveredCount - BACKLOG;
    channel.ack({ fields: { deliveryTag: ackedCount } } as Parameters<typeof channel.ack>[0], true);
  }
  sizes.push(statSync(join(dataDir, 'data.mdb')).size / 2 ** 20);
  const medianMs = commitsMs.sort((a, b) => a - b)[commitsMs.length >> 1];
  const { user, system } = process.cpuUsage(cpuBefore);
  const cpuMs = (user + system) / 1000 / commitsMs.length;
  console.log(
    `minute ${minute}: ${sentCount} sent, ${sizes.at(-1)?.toFixed(1)} MiB, commit ${medianMs?.toFixed(1)} ms, CPU ${cpuMs.toFixed(1)} ms`,
  );
}
await connection.close();
await server.close();
rmSync(dataDir, { recursive: true });
assert(Math.max(...sizes) < 1.25 * Math.min(...sizes), 'the file has grown');
