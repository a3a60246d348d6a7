import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { type Clock, endOfTick, systemClock, type Timer } from '../../base/clock.ts';
import type { Logger } from '../../base/logger.ts';
import { checkKeys, type Disk, type Engine, type Keyspace, SALVAGE_ADVICE } from './engine.ts';
import { writeBackup } from './lmdb/backup.ts';
import { Compactor } from './lmdb/compactor.ts';
import { type Commit, Database } from './lmdb/database.ts';
import { DataFolder, syncToDisk, unusableFolder } from './lmdb/folder.ts';
import { LoggedDatabase } from './lmdb/logged-database.ts';
import { DiskReserve } from './lmdb/reserve.ts';

/** How long a commit stays in the log alone. Damage to its last entry looks like a write that a crash cut short. */
const CHECKPOINT_AFTER_MS = 1000;

const TOO_LARGE_TO_CHECK =
  'The data file is too large to check at the start. Damage would show as a crash, an MDB_ error or missing messages. ' +
  `In that case stop the broker; ${SALVAGE_ADVICE}`;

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
  private logged: LoggedDatabase;
  private readonly reserve: DiskReserve;
  private readonly clock: Clock;
  private readonly backups = new Set<Promise<void>>();
  private compactor: Compactor | undefined;
  /** A compaction, perhaps of a process that was killed, may have given the data file a name that is not on disk yet. */
  private isFolderUnsynced = true;
  private checkpointTimer: Timer | undefined;
  private isCheckpointDue = false;
  /** A store that was only read is left as it is. */
  private hasWritten = false;
  private waiting: WaitingCommit[] = [];
  /** What has to run while no batch is in flight. These never reject. */
  private readonly jobsBetweenBatches: (() => Promise<void>)[] = [];
  private writing: Promise<void> | undefined;
  private closing: Promise<void> | undefined;

  /** Takes over the folder and its database, and releases them on closing. */
  constructor(folder: DataFolder, database: Database, clock: Clock) {
    this.location = folder.dataFile;
    this.disk = {
      folder: folder.path,
      fileBytes: (): number => statSync(this.location).size,
      // The node's status is also asked for during a stop, by whoever waits for its end.
      reusableBytes: (): number =>
        this.closing ? 0 : Math.max(0, this.disk.fileBytes() - this.logged.database.usedBytes()),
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
    this.whileOpen();
    const backup = writeBackup(resolve(dir), () =>
      this.betweenBatches(async () => ({
        records: this.logged.database.snapshot(),
        laterCommits: this.logged.loggedCommits(),
      })),
    );
    this.backups.add(backup);
    await backup.finally(() => this.backups.delete(backup));
  }

  /** Tells the operator what opening has left out, or could not check. */
  logWarnings(log: Logger): void {
    if (this.warning) log.warn({ store: this.location }, this.warning);
    if (this.folder.hasUncheckedLeaves) log.warn({ store: this.location }, TOO_LARGE_TO_CHECK);
  }

  /** From now on, the data file is replaced by a smaller one whenever most of it has been free for a while. */
  startCompacting(log: Logger): void {
    this.compactor ??= new Compactor(this.folder, this.reserve, this.clock, log, {
      current: () => this.logged,
      betweenBatches: (job) => this.betweenBatches(job),
      switchTo: (database) => this.switchTo(database),
      whenUnread: () => Promise.allSettled(this.backups),
    });
  }

  /** Rejects if the data file cannot take in the log, which then stays for the next start. */
  close(): Promise<void> {
    this.closing ??= this.shutDown();
    return this.closing;
  }

  private async shutDown(): Promise<void> {
    this.checkpointTimer?.cancel();
    await Promise.allSettled([this.compactor?.close(), ...this.backups]);
    await this.writing;
    const endLog = (): Promise<void> => this.attempt(() => this.logged.endLog());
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

  private betweenBatches<Result>(job: () => Promise<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.jobsBetweenBatches.push(() => job().then(resolve, reject));
      this.writing ??= this.writeAll();
    });
  }

  /** The new file holds all that the log does and names no log, so the next commit starts another. */
  private switchTo(database: Database): Promise<void> {
    this.logged = new LoggedDatabase(database, this.folder.path);
    this.isFolderUnsynced = true;
    this.hasWritten = true;
    return this.syncFolder();
  }

  private async syncFolder(): Promise<void> {
    await syncToDisk(this.folder.path);
    this.isFolderUnsynced = false;
  }

  private async writeAll(): Promise<void> {
    const hasBatch = (): boolean => this.waiting.length > 0 || this.isCheckpointDue;
    do {
      // Lets those whose commit has just ended, and others in the same event, join this batch.
      await new Promise<void>((resolve) => endOfTick(resolve));
      if (hasBatch()) await this.writeBatch();
      for (const job of this.jobsBetweenBatches.splice(0)) await job();
    } while (hasBatch() || this.jobsBetweenBatches.length > 0);
    this.writing = undefined;
  }

  private async writeBatch(): Promise<void> {
    const { logged, waiting: batch, isCheckpointDue } = this;
    this.waiting = [];
    this.isCheckpointDue = false;
    try {
      await this.attempt(() => (isCheckpointDue ? logged.writeToDataFile(batch) : logged.write(batch)));
      const copyIsBehind = this.compactor?.written(batch);
      for (const commit of batch) commit.resolve();
      if (copyIsBehind) await copyIsBehind;
    } catch (error) {
      this.compactor?.writeFailed();
      for (const commit of batch) commit.reject(error);
    }
    this.checkpointLater();
  }

  private async attempt(write: () => Promise<void>): Promise<void> {
    try {
      if (this.isFolderUnsynced) await this.syncFolder();
      await write();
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
