// The log is a row of slots with one entry each. So a torn write spoils no other entry, a message's bytes never stand
// where an entry starts, and a slot that is used again changes none of the file system's own records.
import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { type FileHandle, open, rm, truncate, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { WireReader, WireWriter } from '../../../codec/wire.ts';
import type { Write } from '../engine.ts';
import type { Commit } from './database.ts';
import { DATA_FILE, PRIVATE_FILE, syncToDisk } from './folder.ts';

export const LOG_FILE = 'data.wal';
/** For `readLog`, which compares as much of the id as it is given. */
export const ANY_ID: Buffer = Buffer.alloc(0);

const MAGIC = Buffer.from('Leveret log 1\n');
const ID_BYTES = 16;
/** The header takes the room of one more slot. */
const SLOTS = 127;
/** Room for a full page of messages and what goes with it. */
const SLOT_BYTES = 32 * 1024;
const FILE_BYTES = (SLOTS + 1) * SLOT_BYTES;
/** Bounds the writes that a read has to merge with the data file's records. */
const MOST_WRITES = 32;
/** The checksum, the length of the commits, and the base. */
const HEAD_BYTES = 16;
const CHECKSUM_BYTES = 4;
/** The keyspace, the lengths of key and value, and whether there is a value. */
const WRITE_HEAD_BYTES = 13;

interface Entry {
  /** The number of the data file's last commit when the entry was written. The next one takes the entry in. */
  readonly base: number;
  readonly commits: Commit[];
}

export interface LogContents {
  /** The commits that the data file lacks, in order. */
  readonly commits: Commit[];
  readonly usedSlots: number;
  /** How many entries after the last sound one cannot be read. A crash can tear one, and damage looks the same. */
  readonly leftOutCount: number;
  /** What is wrong with the log, if anything. */
  readonly finding?: string;
}

function entryBytes(commits: readonly Commit[]): number {
  let bytes = HEAD_BYTES;
  for (const { writes } of commits) {
    for (const { key, value } of writes) bytes += WRITE_HEAD_BYTES + key.length + (value?.length ?? 0);
  }
  return bytes;
}

function encodeEntry(base: number, commits: readonly Commit[]): Buffer {
  const writer = new WireWriter(entryBytes(commits));
  writer.claim(CHECKSUM_BYTES);
  writer.section(() => {
    writer.uint64(base);
    for (const { keyspaceId, writes } of commits) {
      for (const { key, value } of writes) {
        writer.uint32(keyspaceId);
        writer.longString(key);
        writer.uint8(value ? 1 : 0);
        if (value) writer.longString(value);
      }
    }
  });
  const entry = writer.finish();
  entry.writeUInt32BE(crc32(entry.subarray(CHECKSUM_BYTES)));
  return entry;
}

/** Undefined for a slot that is unused, torn or damaged. */
function decodeEntry(slot: Buffer): Entry | undefined {
  if (slot.length < HEAD_BYTES) return undefined;
  const reader = new WireReader(slot);
  const checksum = reader.uint32();
  const length = reader.uint32();
  const end = reader.offset + length;
  if (end < HEAD_BYTES || end > slot.length || checksum !== crc32(slot.subarray(CHECKSUM_BYTES, end))) return undefined;
  const base = reader.uint64();
  const commits: Commit[] = [];
  while (reader.offset < end) {
    const keyspaceId = reader.uint32();
    const write: Write = { key: reader.longBytes(), value: reader.uint8() === 1 ? reader.longBytes() : undefined };
    commits.push({ keyspaceId, writes: [write] });
  }
  return { base, commits };
}

const headerFor = (id: Buffer): Buffer => Buffer.concat([MAGIC, id]);
const slotStart = (slot: number): number => (slot + 1) * SLOT_BYTES;
const unusable = (finding: string): LogContents => ({ commits: [], usedSlots: 0, leftOutCount: 0, finding });

/** Reads the log that the data file in `folder` names by `id`. That file's last commit is `base`. */
export function readLog(folder: string, id: Buffer, base: number): LogContents {
  let bytes: Buffer;
  try {
    bytes = readFileSync(join(folder, LOG_FILE));
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    return unusable(
      code === 'ENOENT' ? 'it is missing, and may hold confirmed messages' : `it is unreadable (${code})`,
    );
  }
  const header = headerFor(id);
  if (!bytes.subarray(0, header.length).equals(header)) return unusable(`it is damaged, or is not this ${DATA_FILE}'s`);
  const bytesOf = (slot: number): Buffer => bytes.subarray(slotStart(slot), slotStart(slot + 1));
  const slots = Array.from({ length: SLOTS }, (_, slot) => decodeEntry(bytesOf(slot)));
  if (slots.some((entry) => entry && entry.base > base)) return unusable(`it is newer than the ${DATA_FILE} beside it`);

  const current = slots.filter((entry) => entry?.base === base) as Entry[];
  const usedSlots = slots.findLastIndex((entry) => entry?.base === base) + 1;
  const isUnreadable = (slot: number): boolean => !slots[slot] && bytesOf(slot).some((byte) => byte !== 0);
  let leftOutCount = 0;
  while (isUnreadable(usedSlots + leftOutCount)) leftOutCount++;
  const contents = { commits: current.flatMap((entry) => entry.commits), usedSlots, leftOutCount };
  if (bytes.length < FILE_BYTES)
    return { ...contents, finding: `it is truncated: it ends after ${bytes.length} bytes` };
  // Only the last entry can be torn by a crash, and that one was never reported as done.
  const lostCount = usedSlots - current.length;
  return lostCount === 0
    ? contents
    : { ...contents, finding: `${lostCount} of its ${usedSlots} commits cannot be read` };
}

export function removeLog(folder: string): Promise<void> {
  return rm(join(folder, LOG_FILE), { force: true });
}

export class WriteAheadLog {
  readonly id: Buffer;
  base: number;
  private readonly folder: string;
  private file: FileHandle | undefined = undefined;
  private usedSlots: number;

  /** Replaces any file that is there. The log counts once the data file holds its id. */
  static async create(folder: string, base: number): Promise<WriteAheadLog> {
    const id = randomBytes(ID_BYTES);
    await writeFile(join(folder, LOG_FILE), headerFor(id), { mode: PRIVATE_FILE });
    await truncate(join(folder, LOG_FILE), FILE_BYTES);
    await Promise.all([syncToDisk(join(folder, LOG_FILE)), syncToDisk(folder)]);
    return new WriteAheadLog(folder, id, base, 0);
  }

  constructor(folder: string, id: Buffer, base: number, usedSlots: number) {
    this.folder = folder;
    this.id = id;
    this.base = base;
    this.usedSlots = usedSlots;
  }

  hasRoomFor(commits: readonly Commit[]): boolean {
    const writeCount = commits.reduce((sum, { writes }) => sum + writes.length, 0);
    return this.usedSlots < SLOTS && writeCount <= MOST_WRITES && entryBytes(commits) <= SLOT_BYTES;
  }

  /** Resolves once they are on disk. After a failure, the next entry takes the same slot. */
  async append(commits: readonly Commit[]): Promise<void> {
    this.file ??= await open(join(this.folder, LOG_FILE), 'r+');
    const entry = encodeEntry(this.base, commits);
    const { bytesWritten } = await this.file.write(entry, 0, entry.length, slotStart(this.usedSlots));
    if (bytesWritten < entry.length) throw new Error(`a write to ${LOG_FILE} was cut short`);
    await this.file.datasync();
    this.usedSlots++;
  }

  /** The data file has taken in every entry, and its last commit is now `base`. */
  restart(base: number): void {
    this.base = base;
    this.usedSlots = 0;
  }

  async close(): Promise<void> {
    await this.file?.close();
  }
}
