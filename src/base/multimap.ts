const NONE: ReadonlySet<never> = new Set();

/** Sets by key. A key is forgotten with its last value. */
export class Multimap<Key, Value> {
  private readonly sets = new Map<Key, Set<Value>>();

  get size(): number {
    return this.sets.size;
  }

  get(key: Key): ReadonlySet<Value> {
    return this.sets.get(key) ?? NONE;
  }

  keys(): Iterable<Key> {
    return this.sets.keys();
  }

  add(key: Key, value: Value): void {
    this.sets.set(key, (this.sets.get(key) ?? new Set<Value>()).add(value));
  }

  delete(key: Key, value: Value): void {
    const set = this.sets.get(key);
    if (set?.delete(value) && set.size === 0) this.sets.delete(key);
  }
}
