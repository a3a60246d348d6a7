import { mkdir, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { StoreUnusable } from '../engine.ts';
import type { Commit, Database, KeyspaceRecord } from './database.ts';
import { moveDataFile, PRIVATE_FOLDER, syncParents, WORK_FOLDER } from './folder.ts';
import { isLogIdKey } from './logged-database.ts';
import { CopyStep, createDatabase, removeFolder } from './new-database.ts';

/** The store at one moment: the data file's records, and the commits that were in the log alone. */
export interface Snapshot {
  readonly records: Iterator<KeyspaceRecord, undefined>;
  readonly laterCommits: readonly Commit[];
}

/**
 * Writes a data file that has no free pages and needs no log. It gets its name last, so that a backup that was cut
 * short cannot be taken for a whole one.
 */
export async function writeBackup(target: string, takeSnapshot: () => Promise<Snapshot>): Promise<void> {
  await mkdir(target, { recursive: true, mode: PRIVATE_FOLDER });
  if ((await readdir(target)).length > 0) throw new StoreUnusable(`cannot back up into ${target}: it is not empty`);
  const workFolder = join(target, WORK_FOLDER);
  const copy = await createDatabase(workFolder);
  try {
    await fill(copy, await takeSnapshot()).finally(() => copy.close());
    await moveDataFile(workFolder, target);
    syncParents(target);
  } finally {
    await removeFolder(workFolder);
  }
}

async function fill(copy: Database, { records, laterCommits }: Snapshot): Promise<void> {
  let step = new CopyStep();
  for (const record of { [Symbol.iterator]: () => records }) {
    if (!isLogIdKey(record.keyspaceId, record.key)) step.add(record.keyspaceId, record);
    if (!step.isFull) continue;
    await copy.write(step.commits);
    step = new CopyStep();
  }
  await copy.write([...step.commits, ...laterCommits]);
}
