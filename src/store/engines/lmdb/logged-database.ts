import { join } from 'node:path';
import { NO_BYTES } from '../../../base/bytes.ts';
import { ALL_KEYS, type KeyRange, SALVAGE_ADVICE, type StoredRecord, StoreUnusable } from '../engine.ts';
import type { Commit, Database } from './database.ts';
import { applied, Overlay } from './overlay.ts';
import { LOG_FILE, readLog, WriteAheadLog } from './write-ahead-log.ts';

/**
 * LMDB behind a write-ahead log. LMDB syncs twice for a commit, its scattered pages and then its header, and the log
 * once, in half the time. So a small commit goes to the log, and into the data file with the next large one.
 */
export class LoggedDatabase {
  readonly database: Database;
  private readonly log: WriteAheadLog;
  private readonly overlay = new Overlay();
  /** The data file may hold a commit that was reported as failed, and a later entry would pass for a stale one. */
  private isBaseInDoubt = false;

  /** Takes up the log that a crash has left in `folder`. That needs no write, so it works on a full disk. */
  constructor(database: Database, folder: string) {
    const base = database.lastCommit();
    const { commits, usedSlots, finding } = readLog(folder, base);
    if (finding) throw new StoreUnusable(`cannot use the log ${join(folder, LOG_FILE)}: ${finding}; ${SALVAGE_ADVICE}`);
    this.database = database;
    this.log = new WriteAheadLog(folder, base, usedSlots);
    this.overlay.add(commits);
  }

  get hasLoggedCommits(): boolean {
    return !this.overlay.isEmpty;
  }

  /** Resolves once they are on disk. Only one write or checkpoint may be in flight. */
  async write(commits: readonly Commit[]): Promise<void> {
    if (this.isBaseInDoubt || !this.log.hasRoomFor(commits)) return this.checkpoint(commits);
    try {
      await this.log.append(commits);
    } catch {
      // On a full disk the data file may still have free pages. If it fails too, its error names the cause.
      return this.checkpoint(commits);
    }
    this.overlay.add(commits);
  }

  /** Writes what is in the log, and then `commits`, to the data file. */
  async checkpoint(commits: readonly Commit[]): Promise<void> {
    this.isBaseInDoubt = true;
    await this.database.write([...this.overlay.asCommits(), ...commits]);
    this.log.restart(this.database.lastCommit());
    this.isBaseInDoubt = false;
    this.overlay.clear();
  }

  /** Leaves the data file alone in the folder, unless it lacks something that is in the log. */
  closeLog(): Promise<void> {
    return this.hasLoggedCommits ? this.log.close() : this.log.remove();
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

  private read(keyspaceId: number, range: KeyRange, stored: Iterable<StoredRecord>): StoredRecord[] {
    const found: StoredRecord[] = [];
    if (range.limit === 0) return found;
    for (const record of applied(stored, this.overlay.within(keyspaceId, range))) {
      if (found.push(record) === range.limit) break;
    }
    return found;
  }
}
