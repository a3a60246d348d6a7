import type { Command } from 'commander';
import { type CopyProgress, copyRecords, requireEmpty } from '../store/kv/copy.ts';
import { type Engine, StoreUnusable } from '../store/kv/engine.ts';

const PROGRESS_INTERVAL_MS = 1000;

type Work = (engine: Engine) => Promise<void>;

export function registerMigrate(program: Command): void {
  program
    .command('migrate')
    .description("Copy a stopped broker's data between a data folder and PostgreSQL, either way")
    .requiredOption('--from <store>', 'A data folder or a postgres:// URL; it is left as it is')
    .requiredOption('--to <store>', 'A data folder or a postgres:// URL that holds no data yet')
    .action(({ from, to }: { from: string; to: string }) => migrate(from, to));
}

async function migrate(from: string, to: string): Promise<void> {
  if ([from, to].some(isMistypedUrl)) throw new StoreUnusable('a store is a data folder or a postgres:// URL');
  let summary = '';
  await withSource(from, async (source) => {
    if ((await source.keyspaceIds()).length === 0) throw new StoreUnusable(`${source.location} holds no data`);
    await withTarget(to, async (target) => {
      summary = describe(await copyRecords(source, target, progressPrinter()));
    });
  });
  console.log(`Done: ${summary}`);
}

const isPostgres = (store: string): boolean => /^postgres(ql)?:\/\//i.test(store);

/** A mistyped URL must not be taken for a folder, since its password would then show in a path or an error. */
const isMistypedUrl = (store: string): boolean => !isPostgres(store) && /:\/\/|:.*:.*@|password=/i.test(store);

async function withPostgres(url: string, work: Work): Promise<void> {
  const { withStoppedPostgres } = await import('../store/kv/postgres-offline.ts');
  await withStoppedPostgres(url, work);
}

async function withSource(store: string, work: Work): Promise<void> {
  if (isPostgres(store)) return withPostgres(store, work);
  const { openExistingLmdb } = await import('../store/kv/lmdb.ts');
  const engine = await openExistingLmdb(store);
  if (engine.warning) console.error(engine.warning);
  await work(engine).finally(() => engine.close());
}

async function withTarget(store: string, work: Work): Promise<void> {
  if (isPostgres(store)) return withPostgres(store, (engine) => requireEmpty(engine).then(() => work(engine)));
  const { fillLmdb } = await import('../store/kv/lmdb-offline.ts');
  await fillLmdb(store, work);
}

function describe({ records, bytes }: CopyProgress): string {
  return `${records} records, ${(bytes / 2 ** 20).toFixed(1)} MiB copied`;
}

function progressPrinter(): (progress: CopyProgress) => void {
  let nextAtMs = 0;
  return (progress): void => {
    if (performance.now() < nextAtMs) return;
    nextAtMs = performance.now() + PROGRESS_INTERVAL_MS;
    console.log(describe(progress));
  };
}
