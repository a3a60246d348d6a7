// What a backup and a compaction share: both fill a new database, step by step, beside the broker's work.
import { mkdir, rm } from 'node:fs/promises';
import type { Write } from '../engine.ts';
import { type Commit, Database } from './database.ts';
import { PRIVATE_FOLDER, prepareNewDatabase } from './folder.ts';

/** A step is read on the broker's one thread, and this much takes a few milliseconds. */
const STEP_BYTES = 4 * 1024 * 1024;
/** The bytes that take as long to copy as a record does by itself. */
const RECORD_OVERHEAD_BYTES = 1024;

export const weightOf = ({ value }: Write): number => RECORD_OVERHEAD_BYTES + (value?.length ?? 0);

export const removeFolder = (path: string): Promise<void> => rm(path, { recursive: true, force: true });

export async function createDatabase(folder: string): Promise<Database> {
  await mkdir(folder, PRIVATE_FOLDER);
  prepareNewDatabase(folder);
  return new Database(folder);
}

/** The writes of one transaction of a copy. */
export class CopyStep {
  readonly commits: (Commit & { readonly writes: Write[] })[] = [];
  private bytes = 0;

  get isFull(): boolean {
    return this.bytes >= STEP_BYTES;
  }

  add(keyspaceId: number, write: Write): void {
    const last = this.commits.at(-1);
    if (last?.keyspaceId === keyspaceId) last.writes.push(write);
    else this.commits.push({ keyspaceId, writes: [write] });
    this.bytes += weightOf(write);
  }
}
