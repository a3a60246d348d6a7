import type { Command } from 'commander';
import { dataDirOption } from './data-dir-option.ts';

const mebibytes = (bytes: number): string => `${(bytes / 2 ** 20).toFixed(1)} MiB`;

export function registerCompact(program: Command): void {
  program
    .command('compact')
    .description("Shrink a stopped broker's data file; needs free disk for a copy of the live data")
    .addOption(dataDirOption())
    .action(async ({ dataDir }: { dataDir: string }) => {
      const { compactLmdb } = await import('../store/kv/lmdb-offline.ts');
      const { bytesBefore, bytesAfter } = await compactLmdb(dataDir);
      console.log(`Compacted ${dataDir} from ${mebibytes(bytesBefore)} to ${mebibytes(bytesAfter)}`);
    });
}
