import { join } from 'node:path';
import { NO_BYTES } from '../../../base/bytes.ts';
import { ALL_KEYS, type KeyRange, SALVAGE_ADVICE, type StoredRecord, StoreUnusable } from '../engine.ts';
import type { Commit, Database } from './database.ts';
import { applied, Overlay } from './overlay.ts';
import { LOG_FILE, readLog, removeLog, WriteAheadLog } from './write-ahead-log.ts';

/** While a log is in use, the data file's lowest key holds its id. So a log is never missed, or taken for another. */
export const isLogIdKey = (keyspaceId: number, key: Buffer): boolean => keyspaceId === 0 && key.length === 0;
const logIdCommit = (id: Buffer | undefined): Commit => ({ keyspaceId: 0, writes: [{ key: NO_BYTES, value: id }] });

/**
 * LMDB behind a write-ahead log. LMDB syncs twice for a commit, its scattered pages and then its header, and the log
 * once, in half the time. So a small commit goes to the log, and into the data file with the next large one.
 */
export class LoggedDatabase {
  readonly database: Database;
  /** Says which of the log's entries were left out, if any. */
  readonly warning: string | undefined = undefined;
  private readonly folder: string;
  private readonly overlay = new Overlay();
  private log: WriteAheadLog | undefined = undefined;
  /**
   * The last write to the data file has succeeded, so the file names the log, and the log's base is on disk. A write
   * that was reported as failed may have got there all the same, and a later entry would then pass for a stale one.
   */
  private isLogInStep = false;

  /** Takes up the log that a crash has left in `folder`, and writes nothing. */
  constructor(database: Database, folder: string) {
    this.database = database;
    this.folder = folder;
    const id = database.get(0, NO_BYTES);
    if (id === undefined) return;
    const base = database.lastCommit();
    const { commits, usedSlots, leftOutCount, finding } = readLog(folder, id, base);
    if (finding) throw new StoreUnusable(`cannot use the log ${join(folder, LOG_FILE)}: ${finding}; ${SALVAGE_ADVICE}`);
    this.log = new WriteAheadLog(folder, id, base, usedSlots);
    this.overlay.add(commits);
    if (leftOutCount === 0) return;
    const entries = leftOutCount === 1 ? 'The last entry' : `The last ${leftOutCount} entries`;
    this.warning =
      `${entries} of ${join(folder, LOG_FILE)} cannot be read and will be left out. ` +
      'A write that a crash has torn was never confirmed, but damage can cost confirmed messages';
  }

  get hasLoggedCommits(): boolean {
    return !this.overlay.isEmpty;
  }

  /** Resolves once they are on disk. Only one write of any kind may be in flight. */
  async write(commits: readonly Commit[]): Promise<void> {
    if (!this.isLogInStep || !this.log?.hasRoomFor(commits)) return this.writeToDataFile(commits);
    try {
      await this.log.append(commits);
    } catch {
      // On a full disk the data file may still have free pages. If it fails too, its error names the cause.
      return this.writeToDataFile(commits);
    }
    this.overlay.add(commits);
  }

  /** Writes what is in the log, and then the commits, in one transaction. */
  async writeToDataFile(commits: readonly Commit[]): Promise<void> {
    // If the log cannot be made, commits go to the data file.
    this.log ??= await WriteAheadLog.create(this.folder, this.database.lastCommit()).catch(() => undefined);
    // LMDB skips a transaction that changes nothing, and the log's entries would then still count. Its id is a change.
    const writesId = !this.isLogInStep || this.hasLoggedCommits;
    await this.emptyLogWith(writesId ? [logIdCommit(this.log?.id), ...commits] : commits);
    this.isLogInStep = this.log !== undefined;
  }

  /** The last write, after which the data file is whole by itself. */
  async endLog(): Promise<void> {
    await this.emptyLogWith([logIdCommit(undefined)]);
    await this.log?.close();
    await removeLog(this.folder);
  }

  /** The commits that the data file lacks. Call it only while no write is in flight. */
  loggedCommits(): Commit[] {
    // A write that was reported as failed may have taken the log in.
    return this.database.lastCommit() === this.log?.base ? this.overlay.asCommits() : [];
  }

  async close(): Promise<void> {
    await this.log?.close();
    await this.database.close();
  }

  get(keyspaceId: number, key: Buffer): Buffer | undefined {
    const logged = this.overlay.get(keyspaceId, key);
    return logged ? logged.value : this.database.get(keyspaceId, key);
  }

  range(keyspaceId: number, range: KeyRange): StoredRecord[] {
    return this.read(keyspaceId, range, this.database.range(keyspaceId, range));
  }

  keys(keyspaceId: number, range: KeyRange): Buffer[] {
    const stored = this.database.keys(keyspaceId, range).map((key) => ({ key, value: NO_BYTES }));
    return this.read(keyspaceId, range, stored).map(({ key }) => key);
  }

  keyspaceIds(): number[] {
    const ids = new Set([...this.database.keyspaceIds(), ...this.overlay.keyspaceIds()]);
    return [...ids].filter((id) => this.keys(id, { ...ALL_KEYS, limit: 1 }).length > 0).sort((a, b) => a - b);
  }

  private async emptyLogWith(commits: readonly Commit[]): Promise<void> {
    // A write that was reported as failed may have taken the log in. A second time would undo part of that write.
    if (!this.isLogInStep && this.database.lastCommit() !== this.log?.base) this.restartLog();
    this.isLogInStep = false;
    await this.database.write([...this.overlay.asCommits(), ...commits]);
    this.restartLog();
  }

  private restartLog(): void {
    this.overlay.clear();
    this.log?.restart(this.database.lastCommit());
  }

  private read(keyspaceId: number, range: KeyRange, stored: Iterable<StoredRecord>): StoredRecord[] {
    const found: StoredRecord[] = [];
    if (range.limit === 0) return found;
    for (const record of applied(stored, this.overlay.within(keyspaceId, range))) {
      if (!isLogIdKey(keyspaceId, record.key) && found.push(record) === range.limit) break;
    }
    return found;
  }
}
