import { checkKeys, type Engine, type KeyRange, type Keyspace, type StoredRecord, type Write } from './engine.ts';
import { SortedKeys, toKey, toText } from './sorted-keys.ts';

class MemoryKeyspace implements Keyspace {
  private readonly values = new Map<string, Buffer>();
  private readonly order = new SortedKeys();

  get isEmpty(): boolean {
    return this.values.size === 0;
  }

  async commit(writes: readonly Write[]): Promise<void> {
    checkKeys(writes);
    for (const { key, value } of writes) {
      const text = toText(key);
      if (value === undefined) {
        if (this.values.delete(text)) this.order.delete(text);
      } else {
        if (!this.values.has(text)) this.order.add(text);
        this.values.set(text, Buffer.from(value));
      }
    }
  }

  async get(key: Buffer): Promise<Buffer | undefined> {
    const value = this.values.get(toText(key));
    return value && Buffer.from(value);
  }

  async range(range: KeyRange): Promise<StoredRecord[]> {
    return this.find(range).map((text) => ({
      key: toKey(text),
      value: Buffer.from(this.values.get(text) as Buffer),
    }));
  }

  async keys(range: KeyRange): Promise<Buffer[]> {
    return this.find(range).map(toKey);
  }

  private find({ from, to, limit }: KeyRange): string[] {
    return this.order.between(toText(from), toText(to), limit);
  }
}

/** Closing keeps the records, so that a second broker can start on what the first one left. */
export class MemoryEngine implements Engine {
  readonly location = 'memory';
  private readonly keyspaces = new Map<number, MemoryKeyspace>();

  keyspace(id: number): Keyspace {
    const keyspace = this.keyspaces.get(id) ?? new MemoryKeyspace();
    this.keyspaces.set(id, keyspace);
    return keyspace;
  }

  async keyspaceIds(): Promise<number[]> {
    return [...this.keyspaces]
      .filter(([, keyspace]) => !keyspace.isEmpty)
      .map(([id]) => id)
      .sort((a, b) => a - b);
  }

  close(): Promise<void> {
    return Promise.resolve();
  }
}
