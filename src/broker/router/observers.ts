import type { Message } from '../../model/message.ts';
import type { Admission, Queue } from '../../queue/queue.ts';
import type { Origin } from '../session/connection-info.ts';
import type { RouteResult } from './route.ts';

/** Watches the messages of one vhost. Each message is borrowed, and an observer may publish only through `sendLater`. */
export interface MessageObserver {
  /** Whether to refuse the publish at hand, as a full queue would. */
  refuses?(): boolean;
  /** A client's message has been routed, and is about to be offered to its queues. */
  published?(message: Message, targets: RouteResult, origin: Origin): void;
  /** A queue has been offered a message, from a client or from the broker itself. */
  offered?(message: Message, queue: Queue, admission: Admission): void;
  delivered?(message: Message, queue: Queue, redelivered: boolean, origin: Origin): void;
  /** Some of a queue's deliveries have been acknowledged or given back. */
  settled?(queue: Queue): void;
}

/** The observers of one vhost, as one. While there is none, a message costs one look at `isActive` for each step. */
export class Observers implements Required<MessageObserver> {
  isActive = false;
  private readonly all = new Set<MessageObserver>();

  add(observer: MessageObserver): void {
    this.all.add(observer);
    this.isActive = true;
  }

  remove(observer: MessageObserver): void {
    this.all.delete(observer);
    this.isActive = this.all.size > 0;
  }

  refuses(): boolean {
    for (const observer of this.all) if (observer.refuses?.()) return true;
    return false;
  }

  published(message: Message, targets: RouteResult, origin: Origin): void {
    for (const observer of this.all) observer.published?.(message, targets, origin);
  }

  offered(message: Message, queue: Queue, admission: Admission): void {
    for (const observer of this.all) observer.offered?.(message, queue, admission);
  }

  delivered(message: Message, queue: Queue, redelivered: boolean, origin: Origin): void {
    for (const observer of this.all) observer.delivered?.(message, queue, redelivered, origin);
  }

  settled(queue: Queue): void {
    for (const observer of this.all) observer.settled?.(queue);
  }
}
