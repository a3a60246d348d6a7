export interface HeapOrder<T> {
  before(a: T, b: T): boolean;
  /** Tells an item its position, or -1 when it has left, so that it can be moved or removed without a search. */
  placed(item: T, position: number): void;
}

/** Never changed. An array that grows from nothing takes 17 slots, and each queue has two heaps that seldom need them. */
const NO_ITEMS: never[] = [];

export class Heap<T> {
  private items: T[] = NO_ITEMS;
  private readonly order: HeapOrder<T>;

  constructor(order: HeapOrder<T>) {
    this.order = order;
  }

  get size(): number {
    return this.items.length;
  }

  first(): T | undefined {
    return this.items[0];
  }

  add(item: T): void {
    if (this.items === NO_ITEMS) this.items = [item];
    else this.items.push(item);
    this.sift(item, this.items.length - 1);
  }

  /** Does nothing for -1. */
  removeAt(position: number): void {
    if (position < 0) return;
    const removed = this.items[position] as T;
    const last = this.items.pop() as T;
    if (last !== removed) this.sift(last, position);
    this.order.placed(removed, -1);
  }

  /** Call after the item's sort key has changed. */
  reorderAt(position: number): void {
    this.sift(this.items[position] as T, position);
  }

  /** The items that pass `isEarly`, in no order. If that is false for an item, it must be false for all later ones. */
  *earliest(isEarly: (item: T) => boolean): Generator<T> {
    const positions = [0];
    for (let position = positions.pop(); position !== undefined; position = positions.pop()) {
      const item = this.items[position];
      if (item === undefined || !isEarly(item)) continue;
      yield item;
      positions.push(2 * position + 1, 2 * position + 2);
    }
  }

  /** Empties the heap and returns its items, in no order. */
  clear(): T[] {
    const items = this.items === NO_ITEMS ? [] : this.items;
    this.items = NO_ITEMS;
    for (const item of items) this.order.placed(item, -1);
    return items;
  }

  private sift(item: T, from: number): void {
    const { items, order } = this;
    let position = from;
    while (position > 0 && order.before(item, items[(position - 1) >> 1] as T)) {
      const parent = (position - 1) >> 1;
      this.place(items[parent] as T, position);
      position = parent;
    }
    for (let child = 2 * position + 1; child < items.length; child = 2 * position + 1) {
      if (child + 1 < items.length && order.before(items[child + 1] as T, items[child] as T)) child++;
      if (!order.before(items[child] as T, item)) break;
      this.place(items[child] as T, position);
      position = child;
    }
    this.place(item, position);
  }

  private place(item: T, position: number): void {
    this.items[position] = item;
    this.order.placed(item, position);
  }
}
