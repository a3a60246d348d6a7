import { lchownSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { Command } from 'commander';
import { dataDirOption } from './data-dir-option.ts';

const mebibytes = (bytes: number): string => `${(bytes / 2 ** 20).toFixed(1)} MiB`;

/** After `sudo leveret compact`, the new files would be root's, and the broker could no longer open them. */
function returnToOwner(dataDir: string): void {
  const { uid, gid } = statSync(dataDir);
  if (process.getuid?.() !== 0 || uid === 0) return;
  for (const name of readdirSync(dataDir)) lchownSync(join(dataDir, name), uid, gid);
}

export function registerCompact(program: Command): void {
  program
    .command('compact')
    .description("Shrink a stopped broker's data file; needs free disk for a copy of the live data")
    .addOption(dataDirOption())
    .action(async ({ dataDir }: { dataDir: string }) => {
      const { compactLmdb } = await import('../store/kv/lmdb-offline.ts');
      const { bytesBefore, bytesAfter, warning } = await compactLmdb(dataDir);
      returnToOwner(dataDir);
      if (warning) console.error(warning);
      console.log(`Compacted ${dataDir} from ${mebibytes(bytesBefore)} to ${mebibytes(bytesAfter)}`);
    });
}
