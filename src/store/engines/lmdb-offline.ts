// Work on the data folder of a stopped broker.
import { open, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { copyRecords, RECORDS_PER_STEP, requireEmpty } from './copy.ts';
import { type Engine, MAX_KEY_BYTES, type StoredRecord, type Write } from './engine.ts';
import { DataFile, KEYSPACE_ID_BYTES } from './lmdb/data-file.ts';
import type { Commit } from './lmdb/database.ts';
import { DataFolder } from './lmdb/folder.ts';
import { applied, Overlay } from './lmdb/overlay.ts';
import { LOG_FILE, readLog } from './lmdb/write-ahead-log.ts';
import { type LmdbEngine, moveDataFile, openExistingLmdb, openLmdb } from './lmdb.ts';

async function fillDataFile<T>(dataDir: string, fill: (engine: Engine) => Promise<T>): Promise<T> {
  const engine = await openLmdb(dataDir);
  try {
    const result = await fill(engine);
    await engine.removeLog();
    return result;
  } finally {
    await engine.close();
  }
}

/** Fills a new store beside the old one, and swaps it in only once it is whole. */
async function rebuild<T>(old: LmdbEngine, fill: (engine: Engine) => Promise<T>): Promise<T> {
  const dataDir = old.disk.folder;
  const workDir = join(dataDir, 'unfinished');
  const removeWorkDir = (): Promise<void> => rm(workDir, { recursive: true, force: true });
  await removeWorkDir();
  try {
    const result = await fillDataFile(workDir, fill);
    await old.removeLog();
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
    await rebuild(source, (copy) => copyRecords(source, copy));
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
    return await rebuild(empty, fill);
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
    const log = readLog(folder.path, file.lastCommit ?? 0);
    const records = applied(checkedRecords(file), inKeyOrder(log.commits));
    await visitInSteps(records, visit).finally(() => handle.close());
    const findings = file.findings.map((finding) => `${folder.dataFile}: ${finding}`);
    return log.finding ? [...findings, `${join(folder.path, LOG_FILE)}: ${log.finding}`] : findings;
  } finally {
    folder.release();
  }
}

/** The last write to each key, with the keys as they are in the data file. */
function* inKeyOrder(commits: readonly Commit[]): Generator<Write> {
  const overlay = new Overlay();
  overlay.add(commits);
  for (const { keyspaceId, writes } of overlay.asCommits()) {
    const prefix = Buffer.alloc(KEYSPACE_ID_BYTES);
    prefix.writeUInt32BE(keyspaceId);
    for (const { key, value } of writes) yield { key: Buffer.concat([prefix, key]), value };
  }
}

/** The file's records, with a finding for each key that is too long or out of order. */
function* checkedRecords(file: DataFile): Generator<StoredRecord> {
  let previous: Buffer = Buffer.alloc(0);
  for (const record of file.records()) {
    const { key } = record;
    const isTooLong = key.length > KEYSPACE_ID_BYTES + MAX_KEY_BYTES;
    if (isTooLong || key.compare(previous) <= 0) {
      file.findings.push(`the key ${key.toString('hex', 0, 32)} or the one before it is damaged`);
    }
    if (isTooLong) continue;
    previous = key;
    yield record;
  }
}

async function visitInSteps(records: Iterable<StoredRecord>, visit: RecordVisitor | undefined): Promise<void> {
  let step: StoredRecord[] = [];
  let stepKeyspaceId = 0;
  const endStep = async (): Promise<void> => {
    if (step.length > 0) await visit?.(stepKeyspaceId, step);
    step = [];
  };
  for (const { key, value } of records) {
    const keyspaceId = key.readUInt32BE();
    if (keyspaceId !== stepKeyspaceId || step.length === RECORDS_PER_STEP) await endStep();
    stepKeyspaceId = keyspaceId;
    step.push({ key: key.subarray(KEYSPACE_ID_BYTES), value });
  }
  await endStep();
}
