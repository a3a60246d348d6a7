/** First in, first out. `Array.shift` moves the whole array once it is long. */
export class Deque<T> {
  private items: (T | undefined)[] = [];
  private head = 0;

  get size(): number {
    return this.items.length - this.head;
  }

  first(): T | undefined {
    return this.size === 0 ? undefined : this.items[this.head];
  }

  last(): T | undefined {
    return this.size === 0 ? undefined : this.items[this.items.length - 1];
  }

  /** Counts from the first. */
  at(index: number): T | undefined {
    return this.items[this.head + index];
  }

  *[Symbol.iterator](): Generator<T> {
    for (let at = this.head; at < this.items.length; at++) yield this.items[at] as T;
  }

  /** The index must be below `size`. */
  set(index: number, item: T): void {
    this.items[this.head + index] = item;
  }

  push(item: T): void {
    this.items.push(item);
  }

  shift(): T | undefined {
    if (this.size === 0) return undefined;
    const item = this.items[this.head];
    this.items[this.head++] = undefined;
    if (this.head >= 32 && this.head >= this.size) {
      this.items = this.items.slice(this.head);
      this.head = 0;
    }
    return item;
  }
}
