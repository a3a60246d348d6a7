// Work on the data folder of a stopped broker.
import { open, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { copyRecords, RECORDS_PER_STEP, requireEmpty } from './copy.ts';
import { type Engine, MAX_KEY_BYTES, type StoredRecord } from './engine.ts';
import { DataFile, KEYSPACE_ID_BYTES } from './lmdb/data-file.ts';
import { DataFolder } from './lmdb/folder.ts';
import { moveDataFile, openExistingLmdb, openLmdb } from './lmdb.ts';

/** Fills a new store beside that of `dataDir`, which the caller holds, and swaps it in only once it is whole. */
async function rebuild<T>(dataDir: string, fill: (engine: Engine) => Promise<T>): Promise<T> {
  const workDir = join(dataDir, 'unfinished');
  const removeWorkDir = (): Promise<void> => rm(workDir, { recursive: true, force: true });
  await removeWorkDir();
  try {
    const engine = await openLmdb(workDir);
    const result = await fill(engine).finally(() => engine.close());
    await moveDataFile(workDir, dataDir);
    return result;
  } finally {
    await removeWorkDir();
  }
}

/** Rewrites the data file without its free pages. It needs room for the copy, and a crash leaves the old file. */
export async function compactLmdb(dataDir: string): Promise<{ bytesBefore: number; bytesAfter: number }> {
  const source = await openExistingLmdb(dataDir);
  try {
    const bytesBefore = (await stat(source.location)).size;
    await rebuild(dataDir, (copy) => copyRecords(source, copy));
    return { bytesBefore, bytesAfter: (await stat(source.location)).size };
  } finally {
    await source.close();
  }
}

/** Gives `fill` the store of a new or empty data folder. What it writes is there in full or not at all. */
export async function fillLmdb<T>(dataDir: string, fill: (engine: Engine) => Promise<T>): Promise<T> {
  const empty = await openLmdb(dataDir);
  try {
    await requireEmpty(empty);
    return await rebuild(dataDir, fill);
  } finally {
    await empty.close();
  }
}

type RecordVisitor = (keyspaceId: number, records: readonly StoredRecord[]) => Promise<void>;

/**
 * Reads every page in use, without LMDB, and returns a line for each fault in the file's structure. The records that
 * can still be reached go to `visit`. Whether their bytes are right is for the store's checksums to say.
 */
export async function checkLmdb(dataDir: string, visit?: RecordVisitor): Promise<string[]> {
  const folder = DataFolder.existing(dataDir);
  try {
    const handle = await open(folder.dataFile);
    const file = new DataFile(handle.fd);
    await visitReachable(file, visit).finally(() => handle.close());
    return file.findings.map((finding) => `${folder.dataFile}: ${finding}`);
  } finally {
    folder.release();
  }
}

async function visitReachable(file: DataFile, visit: RecordVisitor | undefined): Promise<void> {
  let step: StoredRecord[] = [];
  let stepKeyspaceId = 0;
  const endStep = async (): Promise<void> => {
    if (step.length > 0) await visit?.(stepKeyspaceId, step);
    step = [];
  };
  let previous: Buffer = Buffer.alloc(0);
  for (const { key, value } of file.records()) {
    const isTooLong = key.length > KEYSPACE_ID_BYTES + MAX_KEY_BYTES;
    if (isTooLong || key.compare(previous) <= 0) {
      file.findings.push(`the key ${key.toString('hex', 0, 32)} or the one before it is damaged`);
    }
    if (isTooLong) continue;
    previous = key;
    const keyspaceId = key.readUInt32BE();
    if (keyspaceId !== stepKeyspaceId || step.length === RECORDS_PER_STEP) await endStep();
    stepKeyspaceId = keyspaceId;
    step.push({ key: key.subarray(KEYSPACE_ID_BYTES), value });
  }
  await endStep();
}
