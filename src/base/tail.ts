import { Deque } from './deque.ts';

export interface TailSlice<Item> {
  readonly items: Item[];
  /** Where the next read starts. */
  readonly next: number;
  /** How many of the items asked for were no longer kept. */
  readonly lost: number;
}

/** The last items of an endless series, numbered from 0, so that any number of readers can poll it. */
export class Tail<Item> {
  private readonly items = new Deque<Item>();
  private readonly capacity: number;
  private total = 0;

  constructor(capacity: number) {
    this.capacity = capacity;
  }

  push(item: Item): void {
    this.items.push(item);
    this.total++;
    if (this.items.size > this.capacity) this.items.shift();
  }

  /** A negative position counts from the end. */
  read(from: number = this.total): TailSlice<Item> {
    const first = this.total - this.items.size;
    const start = from < 0 ? Math.max(first, this.total + from) : from;
    const items = [...this.items].slice(Math.max(0, start - first));
    return { items, next: this.total, lost: Math.max(0, first - start) };
  }
}
