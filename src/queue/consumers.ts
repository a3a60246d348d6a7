import { type Linked, LinkedList } from '../base/linked-list.ts';
import type { Message } from '../model/message.ts';
import type { Segment } from '../store/segments/segment.ts';

/** Takes messages from a queue: a consumer, or a single `basic.get`. */
export interface Receiver {
  readonly noAck: boolean;
  /** False while its prefetch is used up or its socket is full. */
  hasCapacity(): boolean;
  /**
   * Must use the message at once, since it borrows its bytes, and must not call the queue. `segment` and `index` are
   * the place to settle it by. A no-ack receiver may get no segment.
   */
  deliver(message: Message, redelivered: boolean, segment: Segment | undefined, index: number): void;
}

/** After `hasCapacity` has said no, it gets nothing until it calls `queue.wake`. The links are the queue's. */
export interface Consumer extends Receiver, Linked<Consumer> {
  readonly priority: number;
  readonly exclusive: boolean;
  cancelledByQueue(): void;
}

interface Rank {
  readonly priority: number;
  /** Those that may have room, in the order of their turns. */
  readonly line: LinkedList<Consumer>;
  members: number;
}

/** Decides whose turn it is. Consumers without room are out of the line, so their number costs nothing. */
export class Consumers {
  /** Oldest first. */
  readonly all = new Set<Consumer>();
  /** Highest priority first. */
  private ranks: Rank[] = [];
  private readonly singleActive: boolean;

  constructor(singleActive: boolean) {
    this.singleActive = singleActive;
  }

  get oldest(): Consumer | undefined {
    const [first] = this.all;
    return first;
  }

  isActive(consumer: Consumer): boolean {
    return this.singleActive ? consumer === this.oldest : this.all.has(consumer);
  }

  add(consumer: Consumer): void {
    this.all.add(consumer);
    let rank = this.rankOf(consumer);
    if (!rank) {
      rank = { priority: consumer.priority, line: new LinkedList(), members: 0 };
      this.ranks = [...this.ranks, rank].sort((a, b) => b.priority - a.priority);
    }
    rank.members++;
    this.wake(consumer);
  }

  remove(consumer: Consumer): void {
    const rank = this.rankOf(consumer);
    if (!rank || !this.all.delete(consumer)) return;
    if (rank.line.has(consumer)) rank.line.remove(consumer);
    if (--rank.members === 0) this.ranks = this.ranks.filter((other) => other !== rank);
    const successor = this.singleActive ? this.oldest : undefined;
    if (successor) this.wake(successor);
  }

  wake(consumer: Consumer): void {
    const line = this.rankOf(consumer)?.line;
    if (line && !line.has(consumer) && this.isActive(consumer)) line.push(consumer);
  }

  /** Whose turn it is, among those with room. */
  next(): Consumer | undefined {
    for (const { line } of this.ranks) {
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
    const line = this.rankOf(consumer)?.line;
    line?.remove(consumer);
    line?.push(consumer);
  }

  private rankOf(consumer: Consumer): Rank | undefined {
    for (const rank of this.ranks) if (rank.priority === consumer.priority) return rank;
    return undefined;
  }
}
