import { join, resolve } from 'node:path';
import type { Command } from 'commander';
import type { VhostSpec } from '../broker/vhost/vhost-spec.ts';
import type { StoreReport } from '../store/check/store.ts';
import { type Engine, StoreUnusable } from '../store/kv/engine.ts';
import { dataDirOption } from './data-dir-option.ts';
import { printable } from './printable.ts';

export function registerCheck(program: Command): void {
  program
    .command('check')
    .description("Verify every record in a stopped broker's data folder; exits with 1 if any is damaged")
    .addOption(dataDirOption())
    .option('--salvage <folder>', 'Copy all that is readable into this new data folder')
    .action(({ dataDir, salvage }: { dataDir: string; salvage?: string }) => check(dataDir, salvage));
}

async function check(dataDir: string, salvageDir: string | undefined): Promise<void> {
  const { findings, recordCount, messageCount } = await checkFolder(dataDir);
  const contents = `${recordCount} records with ${messageCount} queued messages`;
  for (const finding of findings) console.log(printable(finding));
  console.log(`${dataDir} is ${findings.length === 0 ? 'sound' : 'damaged'}: ${contents} can be read`);
  if (findings.length > 0) process.exitCode = 1;
  if (salvageDir === undefined) return;

  if (recordCount === 0) throw new StoreUnusable(`there is nothing to salvage in ${dataDir}`);
  if (resolve(salvageDir) === resolve(dataDir)) throw new StoreUnusable('--salvage needs a folder of its own');
  const { fillLmdb } = await import('../store/kv/lmdb-offline.ts');
  await fillLmdb(salvageDir, (engine) => checkFolder(dataDir, engine));
  const [flaw] = (await checkFolder(salvageDir)).findings;
  if (flaw !== undefined) throw new StoreUnusable(`the copy in ${salvageDir} is damaged too: ${flaw}`);
  console.log(`Copied ${contents} to ${salvageDir}`);
}

export async function checkFolder(dataDir: string, salvage?: Engine): Promise<StoreReport> {
  const { checkLmdb } = await import('../store/kv/lmdb-offline.ts');
  const { DATA_FILE } = await import('../store/kv/lmdb/folder.ts');
  const { StoreCheck } = await import('../store/check/store.ts');
  const store = new StoreCheck(join(resolve(dataDir), DATA_FILE), plainVhost, salvage);
  const report = await store.finish(await checkLmdb(dataDir, (keyspaceId, records) => store.add(keyspaceId, records)));
  // A damaged file is kept from LMDB, which it could crash.
  if (salvage || report.findings.length > 0) return report;
  const { refusalAtStart } = await import('./trial-start.ts');
  const refusal = await refusalAtStart(dataDir);
  return refusal === undefined ? report : { ...report, findings: [`a broker refuses it: ${refusal}`] };
}

function plainVhost(name: string, keyspaceId: number): VhostSpec {
  return { name, keyspaceId, description: '', tags: [], limits: {}, tracing: false };
}
