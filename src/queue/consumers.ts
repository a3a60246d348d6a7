import { LinkedList } from '../base/linked-list.ts';
import type { Consumer } from './queue.ts';

interface PriorityGroup {
  readonly priority: number;
  /** The consumers that may have room, in the order of their turns. */
  readonly line: LinkedList<Consumer>;
  members: number;
}

/** Decides which of a queue's consumers is served next. Consumers without room are out of the line, so their number costs nothing. */
export class Consumers {
  /** Oldest first. */
  readonly all = new Set<Consumer>();
  /** Highest priority first. */
  private groups: PriorityGroup[] = [];
  private readonly singleActive: boolean;

  constructor(singleActive: boolean) {
    this.singleActive = singleActive;
  }

  private get oldest(): Consumer | undefined {
    const [first] = this.all;
    return first;
  }

  isActive(consumer: Consumer): boolean {
    return this.singleActive ? consumer === this.oldest : this.all.has(consumer);
  }

  add(consumer: Consumer): void {
    this.all.add(consumer);
    let group = this.groupOf(consumer);
    if (!group) {
      group = { priority: consumer.priority, line: new LinkedList(), members: 0 };
      this.groups = [...this.groups, group].sort((a, b) => b.priority - a.priority);
    }
    group.members++;
    this.unblock(consumer);
  }

  remove(consumer: Consumer): void {
    const group = this.groupOf(consumer);
    if (!group || !this.all.delete(consumer)) return;
    if (group.line.has(consumer)) group.line.remove(consumer);
    if (--group.members === 0) this.groups = this.groups.filter((other) => other !== group);
    const successor = this.singleActive ? this.oldest : undefined;
    if (successor) this.unblock(successor);
  }

  unblock(consumer: Consumer): void {
    const line = this.groupOf(consumer)?.line;
    if (line && !line.has(consumer) && this.isActive(consumer)) line.push(consumer);
  }

  /** Whose turn it is, among those with room. */
  next(): Consumer | undefined {
    for (const { line } of this.groups) {
      for (let consumer = line.first; consumer; consumer = line.first) {
        if (consumer.hasCapacity()) return consumer;
        line.remove(consumer);
      }
    }
    return undefined;
  }

  /** Sends the one from `next` to the end of its line. */
  served(consumer: Consumer): void {
    if (!consumer.next) return;
    const line = this.groupOf(consumer)?.line;
    line?.remove(consumer);
    line?.push(consumer);
  }

  private groupOf(consumer: Consumer): PriorityGroup | undefined {
    for (const group of this.groups) if (group.priority === consumer.priority) return group;
    return undefined;
  }
}
