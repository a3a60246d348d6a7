import type { Message } from '../../model/message.ts';
import type { DeathReason, DropReason } from '../../model/reasons.ts';
import type { Disposition, PublishOutcome, Queue } from '../../queue/queue.ts';
import type { Origin } from '../session/connection-info.ts';
import type { RouteResult } from './route.ts';

export interface Delivery {
  readonly queue: Queue;
  readonly origin: Origin;
  readonly tag: number;
  /** Undefined for a get. */
  readonly consumerTag: string | undefined;
  readonly noAck: boolean;
  readonly redelivered: boolean;
  /** Since it entered the queue. */
  readonly queuedMs: number;
}

export interface Death {
  readonly queue: Queue;
  readonly reason: DeathReason;
  /** Undefined if there is no dead-letter exchange to send it to. */
  readonly exchange: string | undefined;
  readonly queuedMs: number;
}

/** `removed`: an operator has taken the message away meanwhile, so the client's answer does nothing. */
export type Settlement = Disposition | 'removed';

/** Watches the messages of one vhost. Each message is borrowed, and an observer may publish only through `sendLater`. */
export interface MessageObserver {
  /** Whether to refuse the publish at hand, as a full queue would. */
  refuses?(): boolean;
  /** A client's message has been routed, and is about to be offered to its queues. */
  published?(message: Message, targets: RouteResult, origin: Origin): void;
  /** A queue has been offered a message, from a client or from the broker itself. */
  offered?(message: Message, queue: Queue, outcome: PublishOutcome): void;
  delayed?(message: Message, exchange: string, delayMs: number): void;
  released?(message: Message, exchange: string, heldMs: number): void;
  delivered?(message: Message, delivery: Delivery): void;
  /** Comes before the queue acts on it. */
  settling?(queue: Queue, origin: Origin, tag: number, how: Settlement): void;
  /** Some of a queue's deliveries have been acknowledged or given back. */
  settled?(queue: Queue): void;
  parked?(message: Message, queue: Queue): void;
  /** An operator deletes the message, or moves it to another queue. */
  removed?(message: Message, queue: Queue, user: string): void;
  died?(message: Message, death: Death): void;
  dropped?(message: Message, reason: DropReason, queue: string | undefined): void;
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

  offered(message: Message, queue: Queue, outcome: PublishOutcome): void {
    for (const observer of this.all) observer.offered?.(message, queue, outcome);
  }

  delayed(message: Message, exchange: string, delayMs: number): void {
    for (const observer of this.all) observer.delayed?.(message, exchange, delayMs);
  }

  released(message: Message, exchange: string, heldMs: number): void {
    for (const observer of this.all) observer.released?.(message, exchange, heldMs);
  }

  delivered(message: Message, delivery: Delivery): void {
    for (const observer of this.all) observer.delivered?.(message, delivery);
  }

  settling(queue: Queue, origin: Origin, tag: number, how: Settlement): void {
    for (const observer of this.all) observer.settling?.(queue, origin, tag, how);
  }

  parked(message: Message, queue: Queue): void {
    for (const observer of this.all) observer.parked?.(message, queue);
  }

  removed(message: Message, queue: Queue, user: string): void {
    for (const observer of this.all) observer.removed?.(message, queue, user);
  }

  died(message: Message, death: Death): void {
    for (const observer of this.all) observer.died?.(message, death);
  }

  dropped(message: Message, reason: DropReason, queue: string | undefined): void {
    for (const observer of this.all) observer.dropped?.(message, reason, queue);
  }

  settled(queue: Queue): void {
    for (const observer of this.all) observer.settled?.(queue);
  }
}
