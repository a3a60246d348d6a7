import { statSync } from 'node:fs';
import { chmod, mkdir, open, readdir, rename, rm } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { type Clock, endOfTick, systemClock } from '../../base/clock.ts';
import { checkKeys, type Disk, type Engine, type Keyspace, StoreUnusable } from './engine.ts';
import { type Commit, Database } from './lmdb/database.ts';
import { DATA_FILE, DataFolder, PRIVATE_FILE, PRIVATE_FOLDER, unusableFolder } from './lmdb/folder.ts';
import { DiskReserve } from './lmdb/reserve.ts';

const LAST_KEYSPACE_ID = 2 ** 32 - 1;

interface WaitingCommit extends Commit {
  readonly resolve: () => void;
  readonly reject: (error: unknown) => void;
}

/** One batch is in flight at a time. The commits that arrive meanwhile form the next, and share its sync. */
export class LmdbEngine implements Engine {
  readonly location: string;
  readonly disk: Disk;
  private readonly folder: DataFolder;
  private readonly database: Database;
  private readonly reserve: DiskReserve;
  private readonly backups = new Set<Promise<void>>();
  private waiting: WaitingCommit[] = [];
  private writing: Promise<void> | undefined;
  private closing: Promise<void> | undefined;

  /** Takes over the folder, and releases it on closing. */
  constructor(folder: DataFolder, clock: Clock) {
    this.location = folder.dataFile;
    this.disk = {
      folder: folder.path,
      reusableBytes: (): number => statSync(this.location).size - this.whileOpen().usedBytes(),
      withheldBytes: (): number => this.reserve.withheldBytes,
    };
    this.folder = folder;
    this.database = folder.openChecked(() => new Database(folder.path));
    this.reserve = new DiskReserve(folder.path, clock);
  }

  keyspace(id: number): Keyspace {
    return {
      commit: (writes) =>
        new Promise((resolve, reject) => {
          this.whileOpen();
          checkKeys(writes);
          this.waiting.push({ keyspaceId: id, writes, resolve, reject });
          this.writing ??= this.writeAll();
        }),
      get: async (key) => this.whileOpen().get(id, key),
      range: async (range) => this.whileOpen().range(id, range),
      keys: async (range) => this.whileOpen().keys(id, range),
    };
  }

  async keyspaceIds(): Promise<number[]> {
    const ids: number[] = [];
    let id = this.whileOpen().firstKeyspaceId(0);
    while (id !== undefined) {
      ids.push(id);
      id = id === LAST_KEYSPACE_ID ? undefined : this.database.firstKeyspaceId(id + 1);
    }
    return ids;
  }

  /** Copies the store as of now into a new or empty folder, which a broker can start on. Commits go on meanwhile. */
  async backup(dir: string): Promise<void> {
    const backup = writeBackup(this.whileOpen(), resolve(dir));
    this.backups.add(backup);
    await backup.finally(() => this.backups.delete(backup));
  }

  close(): Promise<void> {
    this.closing ??= this.shutDown();
    return this.closing;
  }

  private async shutDown(): Promise<void> {
    await Promise.allSettled([this.writing, ...this.backups]);
    await this.reserve.close();
    await this.database.close();
    this.folder.release();
  }

  private whileOpen(): Database {
    if (this.closing !== undefined) throw new Error(`${this.location} is closed`);
    return this.database;
  }

  private async writeAll(): Promise<void> {
    do {
      // Lets those whose commit has just ended, and others in the same event, join this batch.
      await new Promise<void>((resolve) => endOfTick(resolve));
      const batch = this.waiting;
      this.waiting = [];
      try {
        await this.database.write(batch);
        for (const commit of batch) commit.resolve();
      } catch (cause) {
        // LMDB reports a write that was cut short as an I/O error.
        const reason = (await this.reserve.isDiskFull()) ? 'the disk is full' : (cause as Error).message;
        await this.reserve.release();
        const error = new Error(`cannot write to ${this.location}: ${reason}`, { cause });
        for (const commit of batch) commit.reject(error);
      }
    } while (this.waiting.length > 0);
    this.writing = undefined;
  }
}

async function syncToDisk(path: string): Promise<void> {
  const file = await open(path);
  await file.sync().finally(() => file.close());
}

/** The data file gets its name last, so that a backup that was cut short cannot be taken for a whole one. */
async function writeBackup(database: Database, target: string): Promise<void> {
  await mkdir(target, { recursive: true, mode: PRIVATE_FOLDER });
  if ((await readdir(target)).length > 0) throw new StoreUnusable(`cannot back up into ${target}: it is not empty`);
  const unfinished = join(target, 'unfinished');
  await mkdir(unfinished, PRIVATE_FOLDER);
  try {
    await database.copyTo(unfinished);
    await moveDataFile(unfinished, target);
  } finally {
    await rm(unfinished, { recursive: true });
  }
}

/** Replaces the data file of `target` in one step that survives a crash. */
export async function moveDataFile(source: string, target: string): Promise<void> {
  const file = join(source, DATA_FILE);
  await chmod(file, PRIVATE_FILE);
  await syncToDisk(file);
  await rename(file, join(target, DATA_FILE));
  await syncToDisk(target);
}

function openFolder(dataDir: string, hold: (dataDir: string) => DataFolder, clock: Clock): LmdbEngine {
  let folder: DataFolder | undefined;
  try {
    folder = hold(dataDir);
    return new LmdbEngine(folder, clock);
  } catch (error) {
    folder?.release();
    throw unusableFolder(resolve(dataDir), error);
  }
}

/** Opens the store in `dataDir`, or makes one. Whatever stands in the way is a `StoreUnusable`. */
export async function openLmdb(dataDir: string, clock: Clock = systemClock): Promise<LmdbEngine> {
  return openFolder(dataDir, DataFolder.create, clock);
}

/** Refuses a folder that holds no store, or another user's. */
export async function openExistingLmdb(dataDir: string): Promise<LmdbEngine> {
  return openFolder(dataDir, DataFolder.owned, systemClock);
}
