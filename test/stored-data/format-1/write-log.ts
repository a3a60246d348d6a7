// How the two files in `crashed` were made, by Leveret 0.1.0: `npx tsx write-log.ts <folder>`. They are never made again.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { connect } from 'amqplib';
import { ManualClock } from '../../../src/base/manual-clock.ts';
import { launch } from '../../../src/server/launch.ts';

const [folder] = process.argv.slice(2);
if (folder === undefined) throw new Error('Name the folder to write to');
const dataDir = mkdtempSync(join(tmpdir(), 'leveret-'));
// The network clock stands still, so only the large message brings the log into the data file.
const clocks = { messageClock: new ManualClock(1_700_000_000_000), networkClock: new ManualClock() };
const server = await launch({ host: '127.0.0.1', port: 0, managementPort: 0, dataDir }, clocks);
const channel = await (await connect(server.url)).createConfirmChannel();

async function publish(queue: string, body: string) {
  channel.sendToQueue(queue, Buffer.from(body), { persistent: true });
  await channel.waitForConfirms();
}

for (const queue of ['kept', 'deleted']) await channel.assertQueue(queue);
for (let count = 0; count < 10; count++) await publish('deleted', 'in a stale entry');
await publish('kept', 'in the data file '.repeat(4000));
await publish('kept', 'in the log');
await channel.assertQueue('logged');
await publish('logged', 'in a logged queue');
await channel.deleteQueue('deleted');
await server.idle();

for (const name of ['data.mdb', 'data.wal']) {
  writeFileSync(join(folder, `${name}.gz`), gzipSync(readFileSync(join(dataDir, name)), { level: 9 }), { flag: 'wx' });
}
rmSync(dataDir, { recursive: true });
process.exit(0);
