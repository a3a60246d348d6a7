// Work on the data folder of a stopped broker.
import { existsSync } from 'node:fs';
import { open, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { copyRecords, RECORDS_PER_STEP, requireEmpty } from './copy.ts';
import { type Engine, MAX_KEY_BYTES, type StoredRecord, type Write } from './engine.ts';
import { DataFile, KEYSPACE_ID_BYTES } from './lmdb/data-file.ts';
import type { Commit } from './lmdb/database.ts';
import { DataFolder, moveDataFile, WORK_FOLDER } from './lmdb/folder.ts';
import { isLogIdKey } from './lmdb/logged-database.ts';
import { applied, Overlay } from './lmdb/overlay.ts';
import { ANY_ID, LOG_FILE, type LogContents, readLog, removeLog } from './lmdb/write-ahead-log.ts';
import { openExistingLmdb, openLmdb } from './lmdb.ts';

/** Fills a new store beside that of `dataDir`, which the caller holds, and swaps it in only once it is whole. */
async function rebuild<T>(dataDir: string, fill: (engine: Engine) => Promise<T>): Promise<T> {
  const workDir = join(dataDir, WORK_FOLDER);
  const removeWorkDir = (): Promise<void> => rm(workDir, { recursive: true, force: true });
  await removeWorkDir();
  try {
    const engine = await openLmdb(workDir);
    const result = await fill(engine).finally(() => engine.close());
    await moveDataFile(workDir, dataDir);
    await removeLog(dataDir);
    return result;
  } finally {
    await removeWorkDir();
  }
}

/** Rewrites the data file without its free pages. It needs room for the copy, and a crash leaves the old file. */
export async function compactLmdb(
  dataDir: string,
): Promise<{ bytesBefore: number; bytesAfter: number; warning: string | undefined }> {
  const source = await openExistingLmdb(dataDir);
  try {
    const bytesBefore = (await stat(source.location)).size;
    await rebuild(dataDir, (copy) => copyRecords(source, copy));
    return { bytesBefore, bytesAfter: (await stat(source.location)).size, warning: source.warning };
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
    return await checkFiles(folder, handle.fd, visit).finally(() => handle.close());
  } finally {
    folder.release();
  }
}

async function checkFiles(folder: DataFolder, fd: number, visit: RecordVisitor | undefined): Promise<string[]> {
  const log = logOf(new DataFile(fd), folder.path);
  const file = new DataFile(fd);
  await visitInSteps(applied(checkedRecords(file), inKeyOrder(log?.commits ?? [])), visit);
  const findings = file.findings.map((finding) => `${folder.dataFile}: ${finding}`);
  return log?.finding ? [...findings, `${join(folder.path, LOG_FILE)}: ${log.finding}`] : findings;
}

function logOf(file: DataFile, folder: string): LogContents | undefined {
  const [first] = file.records();
  const { lastCommit, findings } = file;
  if (lastCommit === undefined) return undefined;
  if (first && isLogIdKey(...splitKey(first.key))) return readLog(folder, first.value, lastCommit);
  // Damage may have taken the id. The log's entries still count only if they follow the file's last commit.
  return findings.length > 0 && existsSync(join(folder, LOG_FILE)) ? readLog(folder, ANY_ID, lastCommit) : undefined;
}

const splitKey = (key: Buffer): [keyspaceId: number, key: Buffer] => [
  key.readUInt32BE(),
  key.subarray(KEYSPACE_ID_BYTES),
];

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
  for (const record of records) {
    const [keyspaceId, key] = splitKey(record.key);
    if (isLogIdKey(keyspaceId, key)) continue;
    if (keyspaceId !== stepKeyspaceId || step.length === RECORDS_PER_STEP) await endStep();
    stepKeyspaceId = keyspaceId;
    step.push({ key, value: record.value });
  }
  await endStep();
}
