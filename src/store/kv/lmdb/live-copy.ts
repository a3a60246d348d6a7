import { keyAfter } from '../../keys.ts';
import { ALL_KEYS } from '../engine.ts';
import { toKey, toText } from '../sorted-keys.ts';
import type { Commit, Database } from './database.ts';
import type { LoggedDatabase } from './logged-database.ts';
import { CopyStep, weightOf } from './new-database.ts';

const RECORDS_PER_READ = 64;
/** With more changes than this to catch up on, commits wait for the copy. It bounds the last step, which holds them. */
const MOST_CHANGED_BYTES = 8 * 1024 * 1024;

/**
 * Copies a database that is being written to. A scan goes through the keys once, and a key that changes behind the
 * scan is copied again. It holds no snapshot, which would make the source grow, on a disk that may be nearly full.
 */
export class LiveCopy {
  /** The scan has passed every key below this one. */
  private position: { readonly keyspaceId: number; readonly key: Buffer } = { keyspaceId: 0, key: ALL_KEYS.from };
  private readonly changedKeys = new Map<number, Set<string>>();
  private changedBytes = 0;
  private writing: Promise<unknown> | undefined = undefined;
  private readonly source: LoggedDatabase;
  private readonly target: Database;

  constructor(source: LoggedDatabase, target: Database) {
    this.source = source;
    this.target = target;
  }

  /** From then on, a step that no commit overlaps makes the copy equal to its source. */
  get isScanned(): boolean {
    return this.position.keyspaceId === Infinity;
  }

  /** Call once the commits can be read. If it returns a promise, the next commit has to wait for that. */
  written(commits: readonly Commit[]): Promise<unknown> | undefined {
    const { position } = this;
    for (const { keyspaceId, writes } of commits) {
      if (keyspaceId > position.keyspaceId) continue;
      const keys = this.changedKeys.get(keyspaceId) ?? new Set();
      this.changedKeys.set(keyspaceId, keys);
      for (const write of writes) {
        if (keyspaceId === position.keyspaceId && write.key.compare(position.key) >= 0) continue;
        keys.add(toText(write.key));
        this.changedBytes += weightOf(write);
      }
    }
    return this.changedBytes > MOST_CHANGED_BYTES ? this.writing : undefined;
  }

  /** Copies all that has changed, and the scan's next records. */
  step(): Promise<void> {
    const written = this.target.write([...this.readChanged(), ...this.scan()]);
    this.writing = written.catch(() => undefined);
    return written;
  }

  private readChanged(): Commit[] {
    const step = new CopyStep();
    for (const [keyspaceId, keys] of this.changedKeys) {
      for (const key of Array.from(keys, toKey)) step.add(keyspaceId, { key, value: this.source.get(keyspaceId, key) });
    }
    this.changedKeys.clear();
    this.changedBytes = 0;
    return step.commits;
  }

  private scan(): Commit[] {
    const step = new CopyStep();
    let keyspaceIds: number[] | undefined;
    while (!step.isFull && !this.isScanned) {
      const { keyspaceId, key: from } = this.position;
      const records = this.source.range(keyspaceId, { from, to: ALL_KEYS.to, limit: RECORDS_PER_READ });
      for (const record of records) step.add(keyspaceId, record);
      const last = records[RECORDS_PER_READ - 1];
      if (last) {
        this.position = { keyspaceId, key: keyAfter(last.key) };
      } else {
        keyspaceIds ??= this.source.keyspaceIds();
        this.position = { keyspaceId: keyspaceIds.find((id) => id > keyspaceId) ?? Infinity, key: ALL_KEYS.from };
      }
    }
    return step.commits;
  }
}
