export interface Linked<T> {
  previous: T | undefined;
  next: T | undefined;
}

/** The links live in the items, so adding and removing allocate nothing. An item is in one list at most. */
export class LinkedList<T extends Linked<T>> {
  first: T | undefined = undefined;
  last: T | undefined = undefined;

  has(item: T): boolean {
    return item.previous !== undefined || this.first === item;
  }

  push(item: T): void {
    this.insert(item, this.last);
  }

  /** Without `after`, the item goes to the front. */
  insert(item: T, after: T | undefined): void {
    item.previous = after;
    item.next = after ? after.next : this.first;
    if (after) after.next = item;
    else this.first = item;
    if (item.next) item.next.previous = item;
    else this.last = item;
  }

  remove(item: T): void {
    if (item.previous) item.previous.next = item.next;
    else this.first = item.next;
    if (item.next) item.next.previous = item.previous;
    else this.last = item.previous;
    item.previous = undefined;
    item.next = undefined;
  }
}
