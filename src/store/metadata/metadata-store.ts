import { preconditionFailed, WriteConflict } from '../../model/errors.ts';
import { Committer } from '../commit/committer.ts';
import type { CommitContext } from '../context.ts';
import { KIND, keyOf, under } from '../keys.ts';
import { ALL_KEYS, type Engine, type Keyspace, MAX_KEY_BYTES, StoreUnusable } from '../kv/engine.ts';
import { decodeJson, encodeJson, scan, verifyChecksum } from '../records.ts';
import {
  BASE_FORMAT,
  checkFormatVersion,
  encodeFormat,
  FORMAT_KEY,
  FormatFeatures,
  type NodesLacking,
} from './format.ts';

export const METADATA_KEYSPACE_ID = 0;

const RECORD_PREFIX = keyOf(KIND.definition);

/** The key of a row, whose name is its path as JSON. With an empty name, the prefix of the table's keys. */
export const rowKey = (table: string, name: string): Buffer =>
  Buffer.concat([RECORD_PREFIX, Buffer.from(`${table}:${name}`)]);

const labelOf = (key: Buffer): string => key.toString('utf8', RECORD_PREFIX.length).replace(':', ' ');

interface Change {
  /** The keys that it has written or relied on, as Latin-1 text. */
  readonly keys: Set<string>;
  conflictingKey?: Buffer | undefined;
}

/** The records of one kind, such as users. Memory changes at once, and the store with the next commit. */
export class MetadataTable<Value> {
  private rows = new Map<string, Value>();
  private readonly kind: string;
  private readonly metadata: MetadataStore;

  constructor(kind: string, metadata: MetadataStore) {
    this.kind = kind;
    this.metadata = metadata;
  }

  get(...path: string[]): Value | undefined {
    return this.rows.get(JSON.stringify(path));
  }

  get size(): number {
    return this.rows.size;
  }

  values(): Value[] {
    return [...this.rows.values()];
  }

  set(path: readonly string[], value: Value): void {
    const name = JSON.stringify(path);
    const key = this.keyFor(name);
    // The engine would refuse the commit each time that it is repeated, and block all publishers for good.
    if (key.length > MAX_KEY_BYTES) throw preconditionFailed('the names are too long to be stored together');
    const payload = encodeJson(value);
    const old = this.rows.get(name);
    if (old !== undefined && encodeJson(old).equals(payload)) {
      // An earlier request's write of this value may still be on its way, and lose a conflict.
      this.metadata.relyOn(key);
      return;
    }
    this.metadata.write(key, payload);
    this.rows.set(name, value);
  }

  delete(...path: string[]): boolean {
    const name = JSON.stringify(path);
    if (!this.rows.delete(name)) return false;
    this.metadata.write(this.keyFor(name), undefined);
    return true;
  }

  /** Reads the stored rows. Returns a function that replaces those in memory with them. */
  async read(keyspace: Keyspace): Promise<() => void> {
    const prefix = this.keyFor('');
    const rows = new Map<string, Value>();
    await scan(keyspace, under(prefix), (key, payload) => {
      rows.set(key.toString('utf8', prefix.length), decodeJson<Value>(payload));
    });
    return () => {
      this.rows = rows;
    };
  }

  private keyFor(name: string): Buffer {
    return rowKey(this.kind, name);
  }
}

/** What belongs to no vhost: users, permissions, the list of vhosts, and the store's format. */
export class MetadataStore {
  /** The store held nothing before `open`. */
  isNew = false;
  /** Rises with every change, so that what was worked out from the metadata can tell when it is stale. */
  version = 0;
  readonly committer: Committer;
  readonly features: FormatFeatures;
  private readonly tables: MetadataTable<unknown>[] = [];
  private readonly unstoredChanges = new Set<Change>();
  private currentChange: Change | undefined = undefined;
  private readonly engine: Engine;
  private readonly keyspace: Keyspace;

  constructor(engine: Engine, context: CommitContext, nodesLacking: NodesLacking) {
    this.engine = engine;
    this.keyspace = engine.keyspace(METADATA_KEYSPACE_ID);
    this.committer = new Committer(this.keyspace, context, (error) => {
      throw error;
    });
    this.features = new FormatFeatures(this, nodesLacking);
  }

  table<Value>(kind: string): MetadataTable<Value> {
    const table = new MetadataTable<Value>(kind, this);
    this.tables.push(table);
    return table;
  }

  /** Returns whether the store is new. */
  async open(): Promise<boolean> {
    if (await holdsData(this.engine)) {
      // A record whose key is damaged may be in no table, and a whole vhost would vanish without a word.
      await scan(this.keyspace, ALL_KEYS, () => undefined);
      await this.reload();
      return false;
    }
    this.write(FORMAT_KEY, encodeFormat(BASE_FORMAT));
    this.isNew = true;
    return true;
  }

  /** Takes in what other nodes have written. It reads again if this node changes something meanwhile. */
  async reload(): Promise<void> {
    for (;;) {
      const version = this.version;
      await this.committer.whenDurable();
      const replacements = await Promise.all(this.tables.map((table) => table.read(this.keyspace)));
      if (version !== this.version) continue;
      for (const replace of replacements) replace();
      this.version++;
      this.features.checkAllAreKnown(this.engine.location);
      return;
    }
  }

  /** Runs `make`, and waits for what it writes before its first `await`. Rejects if another node wrote first. */
  async change<Result>(make: () => Result | Promise<Result>): Promise<Result> {
    const change: Change = { keys: new Set() };
    const outer = this.currentChange;
    let made: Result | Promise<Result>;
    try {
      this.currentChange = change;
      made = make();
    } finally {
      this.currentChange = outer;
    }
    if (change.keys.size === 0) return made;
    this.unstoredChanges.add(change);
    const stored = this.committer.whenDurable().finally(() => this.unstoredChanges.delete(change));
    const [result] = await Promise.all([made, stored]);
    if (change.conflictingKey) throw new WriteConflict(labelOf(change.conflictingKey));
    return result;
  }

  /** The commit in flight has left these records as another node wrote them. */
  reportConflicts(keys: readonly Buffer[]): void {
    for (const change of this.unstoredChanges) {
      change.conflictingKey ??= keys.find((key) => change.keys.has(key.toString('latin1')));
    }
  }

  /** The keys of each change that is on its way to the store, as Latin-1 text. */
  keysOfChanges(): ReadonlySet<string>[] {
    return [...this.unstoredChanges].map(({ keys }) => keys);
  }

  /** Makes the current change fail if this record loses a conflict. */
  relyOn(key: Buffer): void {
    this.currentChange?.keys.add(key.toString('latin1'));
  }

  write(key: Buffer, payload: Buffer | undefined): void {
    this.relyOn(key);
    if (payload) this.committer.put(key, payload);
    else this.committer.delete(key);
    this.version++;
  }
}

/** False for a store that holds nothing at all. Throws for one of a format that this release cannot read. */
async function holdsData(engine: Engine): Promise<boolean> {
  // The keyspaces are listed first, since another node may fill a new store between the two reads.
  if ((await engine.keyspaceIds()).length === 0) return false;
  const keyspace = engine.keyspace(METADATA_KEYSPACE_ID);
  const value = await keyspace.get(FORMAT_KEY);
  if (!value && (await keyspace.keys({ ...ALL_KEYS, limit: 1 })).length === 0) {
    throw new StoreUnusable(`${engine.location} is damaged: it holds vhosts' data but no list of vhosts`);
  }
  checkFormatVersion(engine.location, verifyChecksum(FORMAT_KEY, value));
  return true;
}
