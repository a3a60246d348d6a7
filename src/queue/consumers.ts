import { Heap, type HeapOrder } from '../base/heap.ts';
import { LinkedList } from '../base/linked-list.ts';
import type { Consumer } from './queue.ts';

interface PriorityGroup {
  readonly priority: number;
  /** The consumers that may have room, in the order of their turns. */
  readonly line: LinkedList<Consumer>;
  members: number;
  position: number;
}

const HIGHEST_FIRST: HeapOrder<PriorityGroup> = {
  before: (a, b) => a.priority > b.priority,
  placed: (group, position) => {
    group.position = position;
  },
};

export const NO_CONSUMERS: ReadonlySet<Consumer> = new Set();

/** What a queue needs only while it has a consumer. */
class Subscribed {
  readonly all = new Set<Consumer>();
  /** A set's iterator goes on to later arrivals, and finds the oldest without skipping over all that have left. */
  readonly successors = this.all.values();
  readonly groups = new Map<number, PriorityGroup>();
  /** The groups whose lines may hold someone. */
  readonly lines = new Heap(HIGHEST_FIRST);
  /** The single active consumer: the oldest, or where priorities count the oldest of the highest. */
  active: Consumer | undefined = undefined;
  /** It outranks the active one, and takes over once that has settled all that it holds. */
  challenger: Consumer | undefined = undefined;
}

/** Decides which of a queue's consumers is served next. Consumers without room are out of line, so their number costs nothing. */
export class Consumers {
  private subscribed: Subscribed | undefined = undefined;
  /** While all consumers have one priority, as they nearly always do. It spares each delivery the heap and the map. */
  private onlyLine: LinkedList<Consumer> | undefined = undefined;
  /** The last to leave `onlyLine`. A consumer at its prefetch limit leaves and comes back with every ack. */
  private lastFull: Consumer | undefined = undefined;
  private readonly singleActive: boolean;
  private readonly activatesByPriority: boolean;

  constructor(singleActive: boolean, activatesByPriority: boolean) {
    this.singleActive = singleActive;
    this.activatesByPriority = singleActive && activatesByPriority;
  }

  /** Oldest first. */
  get all(): ReadonlySet<Consumer> {
    return this.subscribed?.all ?? NO_CONSUMERS;
  }

  isActive(consumer: Consumer): boolean {
    return this.singleActive ? consumer === this.subscribed?.active : this.all.has(consumer);
  }

  add(consumer: Consumer): void {
    this.subscribed ??= new Subscribed();
    const { subscribed } = this;
    const { priority } = consumer;
    const group = subscribed.groups.get(priority) ?? { priority, line: new LinkedList(), members: 0, position: -1 };
    group.members++;
    subscribed.groups.set(priority, group);
    subscribed.all.add(consumer);
    this.membersChanged(subscribed);
    subscribed.active ??= subscribed.successors.next().value;
    const best = subscribed.challenger ?? subscribed.active ?? consumer;
    if (this.activatesByPriority && priority > best.priority) subscribed.challenger = consumer;
    this.unblock(consumer);
  }

  remove(consumer: Consumer): void {
    const { subscribed } = this;
    if (!subscribed?.all.delete(consumer)) return;
    const group = subscribed.groups.get(consumer.priority) as PriorityGroup;
    if (group.line.has(consumer)) group.line.remove(consumer);
    if (--group.members === 0) {
      subscribed.groups.delete(group.priority);
      subscribed.lines.removeAt(group.position);
    }
    this.membersChanged(subscribed);
    if (subscribed.all.size === 0) {
      this.subscribed = undefined;
    } else if (this.activatesByPriority) {
      if (consumer === subscribed.active || consumer === subscribed.challenger) this.elect(subscribed);
    } else if (consumer === subscribed.active) {
      subscribed.active = subscribed.successors.next().value;
      if (this.singleActive) this.unblock(subscribed.active as Consumer);
    }
  }

  unblock(consumer: Consumer): void {
    if (consumer === this.lastFull) {
      this.lastFull = undefined;
      this.onlyLine?.push(consumer);
      return;
    }
    const group = this.subscribed?.groups.get(consumer.priority);
    if (!group || group.line.has(consumer) || !this.isActive(consumer)) return;
    group.line.push(consumer);
    if (group.position < 0) this.subscribed?.lines.add(group);
  }

  /** Whose turn it is, among those with room. */
  next(): Consumer | undefined {
    const line = this.onlyLine;
    return line ? this.firstWithRoom(line) : this.nextByPriority();
  }

  /** Sends the one from `next` to the end of its line. */
  served(consumer: Consumer): void {
    if (!consumer.next) return;
    const line = this.onlyLine ?? this.subscribed?.groups.get(consumer.priority)?.line;
    line?.remove(consumer);
    line?.push(consumer);
  }

  private firstWithRoom(line: LinkedList<Consumer>): Consumer | undefined {
    for (let consumer = line.first; consumer; consumer = line.first) {
      if (consumer.hasCapacity()) return consumer;
      line.remove(consumer);
      if (line === this.onlyLine) this.lastFull = consumer;
    }
    return undefined;
  }

  private nextByPriority(): Consumer | undefined {
    const { subscribed } = this;
    if (!subscribed || (subscribed.challenger && !this.handOver(subscribed))) return undefined;
    for (let group = subscribed.lines.first(); group; group = subscribed.lines.first()) {
      const consumer = this.firstWithRoom(group.line);
      if (consumer) return consumer;
      subscribed.lines.removeAt(group.position);
    }
    return undefined;
  }

  private membersChanged({ groups }: Subscribed): void {
    this.onlyLine = groups.size === 1 ? groups.values().next().value?.line : undefined;
    this.lastFull = undefined;
  }

  private elect(subscribed: Subscribed): void {
    const highest = [...subscribed.groups.keys()].reduce((a, b) => Math.max(a, b));
    const { active, all } = subscribed;
    const stays = active !== undefined && all.has(active);
    if (!stays) subscribed.active = undefined;
    subscribed.challenger = undefined;
    if (stays && active.priority === highest) return;
    for (const consumer of all) {
      if (consumer.priority !== highest) continue;
      subscribed.challenger = consumer;
      this.handOver(subscribed);
      return;
    }
  }

  /** False while the active consumer holds a delivery, since two would then work on the queue at once. */
  private handOver(subscribed: Subscribed): boolean {
    const { active, challenger } = subscribed;
    if (active && active.unackedCount > 0) return false;
    const line = active && subscribed.groups.get(active.priority)?.line;
    if (active && line?.has(active)) line.remove(active);
    subscribed.active = challenger;
    subscribed.challenger = undefined;
    this.unblock(challenger as Consumer);
    return true;
  }
}
