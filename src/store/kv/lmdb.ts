import { statSync } from 'node:fs';
import { chmod, mkdir, readdir, rename, rm } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { type Clock, endOfTick, systemClock, type Timer } from '../../base/clock.ts';
import { checkKeys, type Disk, type Engine, type Keyspace, StoreUnusable } from './engine.ts';
import { type Commit, Database } from './lmdb/database.ts';
import {
  DATA_FILE,
  DataFolder,
  PRIVATE_FILE,
  PRIVATE_FOLDER,
  syncParents,
  syncToDisk,
  unusableFolder,
} from './lmdb/folder.ts';
import { LoggedDatabase } from './lmdb/logged-database.ts';
import { DiskReserve } from './lmdb/reserve.ts';

/** How long a commit stays in the log alone. Damage to its last entry looks like a write that a crash cut short. */
const CHECKPOINT_AFTER_MS = 1000;

interface WaitingCommit extends Commit {
  readonly resolve: () => void;
  readonly reject: (error: unknown) => void;
}

/** One batch is in flight at a time. The commits that arrive meanwhile form the next, and share its sync. */
export class LmdbEngine implements Engine {
  readonly location: string;
  readonly disk: Disk;
  /** Says what opening has left out, if anything. */
  readonly warning: string | undefined;
  private readonly folder: DataFolder;
  private readonly logged: LoggedDatabase;
  private readonly reserve: DiskReserve;
  private readonly clock: Clock;
  private readonly backups = new Set<Promise<void>>();
  private checkpointTimer: Timer | undefined;
  private isCheckpointDue = false;
  /** A store that was only read is left as it is. */
  private hasWritten = false;
  private waiting: WaitingCommit[] = [];
  private writing: Promise<void> | undefined;
  private closing: Promise<void> | undefined;

  /** Takes over the folder and its database, and releases them on closing. */
  constructor(folder: DataFolder, database: Database, clock: Clock) {
    this.location = folder.dataFile;
    this.disk = {
      folder: folder.path,
      reusableBytes: (): number => statSync(this.location).size - this.whileOpen().database.usedBytes(),
      withheldBytes: (): number => this.reserve.withheldBytes,
    };
    this.folder = folder;
    this.logged = new LoggedDatabase(database, folder.path);
    this.warning = this.logged.warning;
    this.reserve = new DiskReserve(folder.path, clock);
    this.clock = clock;
  }

  keyspace(id: number): Keyspace {
    return {
      commit: (writes) =>
        new Promise((resolve, reject) => {
          this.whileOpen();
          checkKeys(writes);
          this.hasWritten = true;
          this.waiting.push({ keyspaceId: id, writes, resolve, reject });
          this.writing ??= this.writeAll();
        }),
      get: async (key) => this.whileOpen().get(id, key),
      range: async (range) => this.whileOpen().range(id, range),
      keys: async (range) => this.whileOpen().keys(id, range),
    };
  }

  async keyspaceIds(): Promise<number[]> {
    return this.whileOpen().keyspaceIds();
  }

  /** Copies the store as of now into a new or empty folder, which a broker can start on. Commits go on meanwhile. */
  async backup(dir: string): Promise<void> {
    const backup = writeBackup(this.whileOpen(), resolve(dir));
    this.backups.add(backup);
    await backup.finally(() => this.backups.delete(backup));
  }

  /** Rejects if the data file cannot take in the log, which then stays for the next start. */
  close(): Promise<void> {
    this.closing ??= this.shutDown();
    return this.closing;
  }

  private async shutDown(): Promise<void> {
    this.checkpointTimer?.cancel();
    await Promise.allSettled([this.writing, ...this.backups]);
    const endLog = (): Promise<void> => this.attempt(this.logged.endLog());
    try {
      // A failed attempt frees the disk reserve, so a second one may succeed.
      if (this.hasWritten) await endLog().catch(endLog);
    } finally {
      await this.reserve.close();
      await this.logged.close();
      this.folder.release();
    }
  }

  private whileOpen(): LoggedDatabase {
    if (this.closing !== undefined) throw new Error(`${this.location} is closed`);
    return this.logged;
  }

  private async writeAll(): Promise<void> {
    do {
      // Lets those whose commit has just ended, and others in the same event, join this batch.
      await new Promise<void>((resolve) => endOfTick(resolve));
      const { logged, waiting: batch, isCheckpointDue } = this;
      this.waiting = [];
      this.isCheckpointDue = false;
      try {
        await this.attempt(isCheckpointDue ? logged.writeToDataFile(batch) : logged.write(batch));
        for (const commit of batch) commit.resolve();
      } catch (error) {
        for (const commit of batch) commit.reject(error);
      }
      this.checkpointLater();
    } while (this.waiting.length > 0 || this.isCheckpointDue);
    this.writing = undefined;
  }

  private async attempt(write: Promise<void>): Promise<void> {
    try {
      await write;
    } catch (cause) {
      // LMDB reports a write that was cut short as an I/O error.
      const reason = (await this.reserve.isDiskFull()) ? 'the disk is full' : (cause as Error).message;
      await this.reserve.release();
      throw new Error(`cannot write to ${this.location}: ${reason}`, { cause });
    }
  }

  /** Plans the move of the log into the data file. If that fails, so will the next commit, which reports it. */
  private checkpointLater(): void {
    if (this.checkpointTimer || this.closing || !this.logged.hasLoggedCommits) return;
    this.checkpointTimer = this.clock.at(this.clock.now() + CHECKPOINT_AFTER_MS, () => {
      this.checkpointTimer = undefined;
      this.isCheckpointDue = true;
      this.writing ??= this.writeAll();
    });
  }
}

/** The data file gets its name last, so that a backup that was cut short cannot be taken for a whole one. */
async function writeBackup(database: LoggedDatabase, target: string): Promise<void> {
  await mkdir(target, { recursive: true, mode: PRIVATE_FOLDER });
  if ((await readdir(target)).length > 0) throw new StoreUnusable(`cannot back up into ${target}: it is not empty`);
  const unfinished = join(target, 'unfinished');
  await mkdir(unfinished, PRIVATE_FOLDER);
  try {
    await database.copyTo(unfinished);
    await moveDataFile(unfinished, target);
    syncParents(target);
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

async function openFolder(dataDir: string, hold: (dataDir: string) => DataFolder, clock: Clock): Promise<LmdbEngine> {
  let folder: DataFolder | undefined;
  let database: Database | undefined;
  try {
    folder = hold(dataDir);
    database = folder.openChecked((path) => new Database(path));
    return new LmdbEngine(folder, database, clock);
  } catch (error) {
    await database?.close();
    folder?.release();
    throw unusableFolder(resolve(dataDir), error);
  }
}

/** Opens the store in `dataDir`, or makes one. Whatever stands in the way is a `StoreUnusable`. */
export function openLmdb(dataDir: string, clock: Clock = systemClock): Promise<LmdbEngine> {
  return openFolder(dataDir, DataFolder.create, clock);
}

/** Refuses a folder that holds no store, or another user's. */
export function openExistingLmdb(dataDir: string): Promise<LmdbEngine> {
  return openFolder(dataDir, DataFolder.owned, systemClock);
}

/** Opens any user's store for reads. Give it a clock that stands still, or it makes its disk reserve. */
export function openLmdbToRead(dataDir: string, clock: Clock): Promise<LmdbEngine> {
  return openFolder(dataDir, DataFolder.existing, clock);
}
