import { execFileSync, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { statfsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from 'amqplib';
import { expect, onTestFinished, test, vi } from 'vitest';
import { checkFolder } from '../../src/cli/check.ts';
import { openLmdb } from '../../src/store/kv/lmdb.ts';
import { MemoryEngine } from '../../src/store/kv/memory.ts';
import { Client, idOf, publish } from '../crash/client.ts';
import { BrokerProcess } from '../support/broker-process.ts';
import { fileWith, folderWith } from '../support/folders.ts';
import { RawClient } from '../support/raw-client.ts';
import { startOn } from './filled-store.ts';

const MiB = 2 ** 20;
const POLL_MS = 250;
const PERSISTENT = { deliveryMode: 2 };

// Other programs fill and empty the real disk while the tests run.
vi.mock('node:fs', async (original) => {
  const fs = await original<typeof import('node:fs')>();
  return { ...fs, statfsSync: vi.fn(fs.statfsSync) };
});

function setFreeDisk(freeBytes: () => number) {
  vi.mocked(statfsSync).mockImplementation(() => ({ bsize: 1, bavail: freeBytes() }) as never);
  onTestFinished(() => void vi.mocked(statfsSync).mockReset());
}

async function publisherOn(url: string, heartbeat = 0) {
  const client = await RawClient.connect(url, { capabilities: ['connection.blocked'], tuneOk: { heartbeat } });
  onTestFinished(() => client.destroy());
  await client.call(1, 'confirm.select');
  await client.call(1, 'queue.declare', { queue: 'work', durable: true });
  return client;
}

test.each(['memory', 'disk'])('low %s blocks publishers only, and their silence is excused', async (resource) => {
  const { server, networkClock } = await startOn({ dataDir: folderWith() });
  const { resources } = server.broker;
  const setLow = (isLow: boolean) =>
    resource === 'memory'
      ? resources.setMemoryLimit({ bytes: isLow ? 1 : 2 ** 50 })
      : resources.setDiskFreeLimit({ bytes: isLow ? 2 ** 50 : 1 });
  const publisher = await publisherOn(server.url, 1);
  publisher.publish(1, { routingKey: 'work' }, 'early', PERSISTENT);
  await publisher.expect('basic.ack');

  setLow(true);
  publisher.publish(1, { routingKey: 'work' }, 'late', PERSISTENT);
  expect(await publisher.expect('connection.blocked')).toMatchObject({ reason: `low on ${resource}` });
  const consumer = await RawClient.connect(server.url, { capabilities: ['connection.blocked'] });
  expect(String((await consumer.get('work')).body)).toBe('early');
  networkClock.advance(60_000);
  expect(await consumer.call(1, 'queue.declare', { queue: 'work', passive: true })).toMatchObject({ messageCount: 0 });

  setLow(false);
  await publisher.expect('connection.unblocked');
  await publisher.expect('basic.ack');
  expect(String((await consumer.get('work')).body)).toBe('late');
  consumer.destroy();
});

test('a purge unblocks publishers, before the file has shrunk', async () => {
  const dataDir = folderWith();
  const fileBytes = () => statSync(join(dataDir, 'data.mdb')).size;
  setFreeDisk(() => 20 * MiB - fileBytes());
  const { server, networkClock } = await startOn({ dataDir }, { diskFreeLimit: { bytes: 10 * MiB } });
  const publisher = await publisherOn(server.url);
  const fillTo = async (megabytes: number) => {
    for (let count = 0; count < megabytes; count++) {
      publisher.publish(1, { routingKey: 'work' }, Buffer.alloc(MiB), PERSISTENT);
      await publisher.expect('basic.ack');
    }
    networkClock.advance(POLL_MS);
  };
  await fillTo(12);
  const latecomer = await publisherOn(server.url);
  latecomer.publish(1, { routingKey: 'work' }, 'late', PERSISTENT);
  await latecomer.expect('connection.blocked');
  const bytesWhenFull = fileBytes();

  await publisher.call(1, 'queue.purge', { queue: 'work' });
  await server.idle();
  networkClock.advance(POLL_MS);
  await latecomer.expect('connection.unblocked');
  await fillTo(8);
  expect(server.broker.alarms.all()).toEqual([]);
  expect(fileBytes() - bytesWhenFull).toBeLessThan(2 * MiB);
});

test('publishers stay blocked from the room that a released reserve has made', async () => {
  setFreeDisk(() => 32 * MiB);
  let reusableBytes = 0;
  const disk = { folder: '', fileBytes: () => 0, reusableBytes: () => reusableBytes, withheldBytes: () => 64 * MiB };
  const engine = Object.assign(new MemoryEngine(), { disk });
  const { server, networkClock } = await startOn({ engine }, { diskFreeLimit: { bytes: MiB } });
  expect(server.broker.alarms.first?.resource).toBe('disk');
  reusableBytes = 33 * MiB;
  networkClock.advance(POLL_MS);
  expect(server.broker.alarms.first).toBeUndefined();
});

test('the room inside the file is what its deleted records took', async () => {
  const engine = await openLmdb(folderWith());
  onTestFinished(() => engine.close());
  const keys = Array.from({ length: 640 }, (_, n) => Buffer.from(`key${n}`));
  await engine.keyspace(1).commit(keys.map((key) => ({ key, value: Buffer.alloc(16_000) })));
  expect(engine.disk.reusableBytes() / MiB).toBeCloseTo(0, 0);
  await engine.keyspace(1).commit(keys.map((key) => ({ key, value: undefined })));
  expect(engine.disk.reusableBytes() / MiB).toBeCloseTo(10, 0);
});

const withPrlimit = test.skipIf(spawnSync('prlimit', ['--version']).error);

/** A broker with one stored message, and a publisher whose 400 further ones do not fit in the file. */
async function brokerThatCannotWrite() {
  const broker = await BrokerProcess.start();
  onTestFinished(() => broker.dispose());
  const limitFile = (bytes: number | string) => execFileSync('prlimit', [`--pid=${broker.pid}`, `--fsize=${bytes}:`]);
  const connection = (await connect(broker.url)).on('error', () => {});
  const channel = await connection.createConfirmChannel();
  await channel.assertQueue('work');
  await publish(channel, '', 'work', 'stored');

  const file = join(broker.dataDir, 'data.mdb');
  limitFile(statSync(file).size);
  const sent = Array.from({ length: 400 }, (_, n) => `message-${n}`);
  const confirmed: string[] = [];
  const allConfirmed = Promise.allSettled(
    sent.map((id) => publish(channel, '', 'work', id).then(() => confirmed.push(id))),
  );
  const [reason] = await once(connection, 'blocked');
  expect(reason).toContain(`cannot write to ${file}`);
  expect(confirmed.length).toBeLessThan(50);
  const drain = async () => (await (await Client.connect(broker.url)).drain('work')).map(idOf);
  return { broker, connection, limitFile, sent, confirmed, allConfirmed, drain };
}

withPrlimit('a commit that fails is repeated, and confirmed once the file can grow (needs prlimit)', async () => {
  const { broker, connection, limitFile, sent, confirmed, allConfirmed, drain } = await brokerThatCannotWrite();
  const unblocked = once(connection, 'unblocked');
  limitFile('unlimited');
  await Promise.all([unblocked, allConfirmed]);
  expect(confirmed).toEqual(sent);
  await broker.stop('SIGKILL');
  expect((await checkFolder(broker.dataDir)).findings).toEqual([]);
  await broker.start();
  expect(await drain()).toEqual(['stored', ...sent]);
});

withPrlimit(
  'a stop while the file cannot grow fails, and loses nothing that was confirmed (needs prlimit)',
  async () => {
    const { broker, confirmed, allConfirmed, drain } = await brokerThatCannotWrite();
    expect(await broker.stop()).toEqual({ code: 1, signal: null });
    await allConfirmed;
    expect(broker.output.find((line) => line.includes('"fatal"'))).toContain('cannot write to');
    await broker.start();
    expect(await drain()).toEqual(['stored', ...confirmed]);
  },
);

test('a memory alarm that garbage has raised ends by itself', async () => {
  const config = fileWith('vm_memory_high_watermark.absolute = 100MB');
  const broker = await BrokerProcess.start({ args: ['--config', config] });
  onTestFinished(() => broker.dispose());
  const connection = await connect(broker.url);
  const channel = await connection.createConfirmChannel();
  await channel.assertQueue('work');
  let unblockedCount = 0;
  connection.on('unblocked', () => unblockedCount++);
  while (unblockedCount < 2) {
    channel.sendToQueue('work', Buffer.alloc(16 * MiB), { persistent: true });
    await channel.waitForConfirms();
    await channel.purgeQueue('work');
  }
  expect(await channel.checkQueue('work')).toMatchObject({ messageCount: 0 });
  await connection.close();
});
