import { ALL_KEYS, type Bounds, type StoredRecord, type Write } from '../engine.ts';
import { SortedKeys, toKey, toText } from '../sorted-keys.ts';
import type { Commit } from './database.ts';

interface Changes {
  readonly values: Map<string, Buffer | undefined>;
  readonly order: SortedKeys;
}

const copyOf = (value: Buffer | undefined): Buffer | undefined => value && Buffer.from(value);

/** The last write to each key that is in the log and not yet in the data file. It takes and gives copies. */
export class Overlay {
  private readonly keyspaces = new Map<number, Changes>();

  get isEmpty(): boolean {
    return this.keyspaces.size === 0;
  }

  add(commits: readonly Commit[]): void {
    for (const { keyspaceId, writes } of commits) {
      const changes = this.keyspaces.get(keyspaceId) ?? { values: new Map(), order: new SortedKeys() };
      this.keyspaces.set(keyspaceId, changes);
      for (const { key, value } of writes) {
        const text = toText(key);
        if (!changes.values.has(text)) changes.order.add(text);
        changes.values.set(text, copyOf(value));
      }
    }
  }

  clear(): void {
    this.keyspaces.clear();
  }

  get(keyspaceId: number, key: Buffer): Write | undefined {
    const values = this.keyspaces.get(keyspaceId)?.values;
    const text = toText(key);
    return values?.has(text) ? { key, value: copyOf(values.get(text)) } : undefined;
  }

  /** In key order. */
  *within(keyspaceId: number, { from, to }: Bounds): Generator<Write> {
    const changes = this.keyspaces.get(keyspaceId);
    if (changes === undefined) return;
    for (const text of changes.order.between(toText(from), toText(to), Number.POSITIVE_INFINITY)) {
      yield { key: toKey(text), value: copyOf(changes.values.get(text)) };
    }
  }

  keyspaceIds(): number[] {
    return [...this.keyspaces.keys()].sort((a, b) => a - b);
  }

  /** In the order of keyspaces and keys. */
  asCommits(): Commit[] {
    return this.keyspaceIds().map((keyspaceId) => ({ keyspaceId, writes: [...this.within(keyspaceId, ALL_KEYS)] }));
  }
}

/** The records as they are after the writes. Both come in key order, and are read only as far as needed. */
export function* applied(records: Iterable<StoredRecord>, writes: Iterator<Write>): Generator<StoredRecord> {
  let write: Write | undefined = writes.next().value;
  for (const record of records) {
    let isReplaced = false;
    for (; write !== undefined && write.key.compare(record.key) <= 0; write = writes.next().value) {
      isReplaced = write.key.equals(record.key);
      if (write.value) yield { key: write.key, value: write.value };
    }
    if (!isReplaced) yield record;
  }
  for (; write !== undefined; write = writes.next().value)
    if (write.value) yield { key: write.key, value: write.value };
}
