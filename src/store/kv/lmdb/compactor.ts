import { type FileHandle, lstat, open, stat } from 'node:fs/promises';
import { join } from 'node:path';
import type { Clock, Timer } from '../../../base/clock.ts';
import type { Logger } from '../../../base/logger.ts';
import type { Commit, Database } from './database.ts';
import { type DataFolder, renameDataFile, WORK_FOLDER } from './folder.ts';
import { LiveCopy } from './live-copy.ts';
import type { LoggedDatabase } from './logged-database.ts';
import { createDatabase, removeFolder } from './new-database.ts';
import type { DiskReserve } from './reserve.ts';

const MiB = 1024 * 1024;
const SAMPLE_MS = 2000;
/** The file has to be mostly free in this many samples in a row, so that a queue that fills and empties keeps its room. */
const SAMPLES = 5;
const RETRY_MS = 30_000;
/** Less than this is not worth a new file: busy commits leave as much free. */
const LEAST_FREE_BYTES = 24 * MiB;
/** A backlog that has lost more than this share over the samples is still leaving, and is not worth copying yet. */
const LEAVING_SHARE = 0.2;
/** The room that a copy needs beyond the pages in use, for its own free pages and for what arrives meanwhile. */
const SPARE_SHARE = 0.1;
const SPARE_BYTES = 4 * MiB;
/** Freeing gigabytes in one call would hold up the file system's journal, and with it every sync. */
const TRUNCATE_STEP_BYTES = 32 * MiB;

/** What the compactor needs of the engine. */
export interface CompactedEngine {
  current(): LoggedDatabase;
  /** Runs the job while no commit is in flight. */
  betweenBatches(job: () => Promise<void>): Promise<void>;
  /** Sends reads and commits to the file that has just taken the data file's name. Resolves once that name is on disk. */
  switchTo(database: Database): Promise<void>;
  /** Resolves once the backups that are under way have ended. */
  whenUnread(): Promise<unknown>;
}

const isMostlyFree = (fileBytes: number, usedBytes: number): boolean =>
  fileBytes - usedBytes >= Math.max(LEAST_FREE_BYTES, usedBytes);

/**
 * Gives disk space back. LMDB reuses free pages but never shrinks its file, so the live records are copied to a new
 * one, which then takes the old one's name. At every moment, the file with that name holds every finished commit.
 */
export class Compactor {
  /** The bytes in use at the latest samples, the oldest first. */
  private samples: number[] = [];
  private copy: LiveCopy | undefined = undefined;
  /** What can be read after a failed commit may hold a part of it, so nothing is copied until one succeeds. */
  private isWriteFailing = false;
  private isClosed = false;
  private timer: Timer | undefined = undefined;
  /** Never rejects. */
  private work: Promise<void>;
  private readonly workFolder: string;
  private readonly folder: DataFolder;
  private readonly reserve: DiskReserve;
  private readonly clock: Clock;
  private readonly log: Logger;
  private readonly engine: CompactedEngine;

  constructor(folder: DataFolder, reserve: DiskReserve, clock: Clock, log: Logger, engine: CompactedEngine) {
    this.workFolder = join(folder.path, WORK_FOLDER);
    this.folder = folder;
    this.reserve = reserve;
    this.clock = clock;
    this.log = log;
    this.engine = engine;
    // A crash may have left a part of a copy.
    this.work = this.thenSample(removeFolder(this.workFolder));
  }

  /** As `LiveCopy.written`. */
  written(commits: readonly Commit[]): Promise<unknown> | undefined {
    this.isWriteFailing = false;
    return this.copy?.written(commits);
  }

  writeFailed(): void {
    this.isWriteFailing = true;
    this.copy = undefined;
  }

  /** Gives up a copy that is under way. */
  close(): Promise<void> {
    this.isClosed = true;
    this.copy = undefined;
    this.timer?.cancel();
    return this.work;
  }

  private async thenSample(work: Promise<void>): Promise<void> {
    let pauseMs = SAMPLE_MS;
    try {
      await work;
    } catch (err) {
      this.log.warn({ store: this.folder.dataFile, err }, 'Could not give disk space back, and will try again');
      pauseMs = RETRY_MS;
    }
    if (this.isClosed) return;
    this.timer = this.clock.at(this.clock.now() + pauseMs, () => {
      this.work = this.thenSample(this.sample());
    });
  }

  private async sample(): Promise<void> {
    // A symbolic link has a size of a few bytes. So it is never replaced, which would move the data to another disk.
    const fileBytes = (await lstat(this.folder.dataFile)).size;
    const usedBytes = this.engine.current().database.usedBytes();
    this.samples = [...this.samples, usedBytes].slice(-SAMPLES);
    const peakBytes = Math.max(...this.samples);
    const isLeaving = peakBytes - usedBytes > Math.max(LEAST_FREE_BYTES, LEAVING_SHARE * peakBytes);
    if (this.samples.length < SAMPLES || isLeaving || !isMostlyFree(fileBytes, peakBytes)) return;
    if (this.isWriteFailing || !(await this.reserve.makeRoomFor(usedBytes * (1 + SPARE_SHARE) + SPARE_BYTES))) return;
    this.samples = [];
    await removeFolder(this.workFolder);
    const oldFile = await open(this.folder.dataFile, 'r+');
    try {
      await this.compact(oldFile, fileBytes);
    } finally {
      await oldFile.close();
      await removeFolder(this.workFolder);
    }
  }

  private async compact(oldFile: FileHandle, bytesBefore: number): Promise<void> {
    const { engine, folder } = this;
    const startedAtMs = this.clock.now();
    const source = engine.current();
    const target = await createDatabase(this.workFolder);
    const copy = new LiveCopy(source, target);
    const isWanted = (): boolean => this.copy === copy && isMostlyFree(bytesBefore, source.database.usedBytes());
    if (!this.isClosed && !this.isWriteFailing) this.copy = copy;
    try {
      while (!copy.isScanned && isWanted()) await copy.step();
      await engine.betweenBatches(async () => {
        if (!copy.isScanned || this.copy !== copy) return;
        await copy.step();
        await renameDataFile(this.workFolder, folder.path);
        this.copy = undefined;
        await engine.switchTo(target);
      });
      if (engine.current() === source) return;
      const bytesAfter = (await stat(folder.dataFile)).size;
      const tookMs = Math.round(this.clock.now() - startedAtMs);
      await engine.whenUnread();
      await truncateInSteps(oldFile);
      this.log.info({ store: folder.dataFile, bytesBefore, bytesAfter, tookMs }, 'Gave disk space back');
    } finally {
      this.copy = undefined;
      await engine.whenUnread();
      await (engine.current() === source ? target : source).close();
    }
  }
}

/** Frees a replaced file on another thread. Closing its database would do all of that on the broker's. */
async function truncateInSteps(file: FileHandle): Promise<void> {
  const { size, nlink } = await file.stat();
  // Somebody has kept it under another name.
  if (nlink > 0) return;
  // The header pages stay, since LMDB has them mapped until it closes.
  for (let bytes = size - TRUNCATE_STEP_BYTES; bytes >= MiB; bytes -= TRUNCATE_STEP_BYTES) {
    await file.truncate(bytes);
    await file.datasync();
  }
}
