// The log is a row of slots with one entry each. So a torn write spoils no other entry, a message's bytes never stand
// where an entry starts, and a slot that is used again changes none of the file system's own records.
import { constants, existsSync, readFileSync } from 'node:fs';
import { type FileHandle, open, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { WireReader, WireWriter } from '../../../codec/wire.ts';
import type { Write } from '../engine.ts';
import type { Commit } from './database.ts';
import { DATA_FILE, PRIVATE_FILE, syncToDisk } from './folder.ts';

export const LOG_FILE = 'data.wal';

const SLOTS = 128;
/** Room for a full page of messages and what goes with it. */
const SLOT_BYTES = 32 * 1024;
/** Bounds what a read has to merge. */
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
  /** Those that the data file lacks, in order. */
  readonly commits: Commit[];
  readonly usedSlots: number;
  /** What is wrong with the log, if anything. */
  readonly finding: string | undefined;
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

/** Reads the log in `folder` that goes with a data file whose last commit is `base`. */
export function readLog(folder: string, base: number): LogContents {
  const path = join(folder, LOG_FILE);
  const bytes = existsSync(path) ? readFileSync(path) : Buffer.alloc(0);
  const slots = Array.from({ length: SLOTS }, (_, slot) =>
    decodeEntry(bytes.subarray(slot * SLOT_BYTES, (slot + 1) * SLOT_BYTES)),
  );
  const current = slots.filter((entry) => entry?.base === base) as Entry[];
  const usedSlots = slots.findLastIndex((entry) => entry?.base === base) + 1;
  let finding: string | undefined;
  // Only the last entry can be torn by a crash, and that one was never reported as done.
  if (current.length < usedSlots) finding = `${usedSlots - current.length} of its ${usedSlots} commits cannot be read`;
  if (slots.some((entry) => entry && entry.base > base))
    finding = `it belongs to a later ${DATA_FILE} than the one beside it`;
  return { commits: current.flatMap((entry) => entry.commits), usedSlots, finding };
}

/** Appends small commits to the log. The file is made by the first of them. */
export class WriteAheadLog {
  private readonly folder: string;
  private file: FileHandle | undefined = undefined;
  private base: number;
  private usedSlots: number;

  constructor(folder: string, base: number, usedSlots: number) {
    this.folder = folder;
    this.base = base;
    this.usedSlots = usedSlots;
  }

  hasRoomFor(commits: readonly Commit[]): boolean {
    const writeCount = commits.reduce((sum, { writes }) => sum + writes.length, 0);
    return this.usedSlots < SLOTS && writeCount <= MOST_WRITES && entryBytes(commits) <= SLOT_BYTES;
  }

  /** Resolves once they are on disk. After a failure, the next entry takes the same slot. */
  async append(commits: readonly Commit[]): Promise<void> {
    this.file ??= await this.openFile();
    const entry = encodeEntry(this.base, commits);
    const { bytesWritten } = await this.file.write(entry, 0, entry.length, this.usedSlots * SLOT_BYTES);
    if (bytesWritten < entry.length) throw new Error(`a write to ${LOG_FILE} was cut short`);
    await this.file.datasync();
    this.usedSlots++;
  }

  /** The data file has taken in every entry, and its last commit is now `base`. */
  restart(base: number): void {
    // LMDB skips a commit that changes nothing. The entries then still count, and must stay before any later ones.
    if (base === this.base) return;
    this.base = base;
    this.usedSlots = 0;
  }

  async close(): Promise<void> {
    await this.file?.close();
    this.file = undefined;
  }

  /** Only once the data file has taken in every entry. */
  async remove(): Promise<void> {
    await this.close();
    await rm(join(this.folder, LOG_FILE), { force: true });
    this.usedSlots = 0;
  }

  private async openFile(): Promise<FileHandle> {
    const file = await open(join(this.folder, LOG_FILE), constants.O_WRONLY | constants.O_CREAT, PRIVATE_FILE);
    try {
      // An entry is of no use without the log's name and its base, and the data file may be a fresh copy.
      await Promise.all([syncToDisk(this.folder), syncToDisk(join(this.folder, DATA_FILE))]);
      return file;
    } catch (error) {
      await file.close();
      throw error;
    }
  }
}
