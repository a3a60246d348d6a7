import type { Clock } from '../../base/clock.ts';
import type { Message } from '../../model/message.ts';
import { DROP_REASONS, type DropReason } from '../../model/reasons.ts';

export interface DropKind {
  readonly reason: DropReason;
  readonly exchange: string;
  readonly routingKey: string;
  readonly queue: string | undefined;
}

export interface Drop extends DropKind {
  count: number;
  lastAtMs: number;
}

const REMEMBERED_KINDS = 1000;

/** Counts every message that a vhost lets go of, and remembers the most recent kinds. */
export class Drops {
  readonly totals = Object.fromEntries(DROP_REASONS.map((reason) => [reason, 0])) as Record<DropReason, number>;
  /** Least recent first. */
  private readonly byKind = new Map<string, Drop>();
  private latest: Drop | undefined = undefined;
  private readonly clock: Clock;

  constructor(clock: Clock) {
    this.clock = clock;
  }

  /** Most recent first. */
  recent(): Drop[] {
    return [...this.byKind.values()].reverse();
  }

  note(reason: DropReason, { exchange, routingKey }: Message, queue: string | undefined): void {
    this.count({ reason, exchange, routingKey, queue }, 1);
  }

  count(kind: DropKind, count: number): void {
    // A bounded queue drops as fast as it is filled, and nearly always the same kind.
    const drop = this.latest && isSameKind(this.latest, kind) ? this.latest : this.moveToFront(kind);
    this.latest = drop;
    drop.count += count;
    drop.lastAtMs = this.clock.now();
    this.totals[kind.reason] += count;
  }

  private moveToFront(kind: DropKind): Drop {
    const { reason, exchange, routingKey, queue } = kind;
    // Names of queues and exchanges hold no line breaks.
    const key = `${reason}\n${queue ?? ''}\n${exchange}\n${routingKey}`;
    const drop = this.byKind.get(key) ?? { reason, exchange, routingKey, queue, count: 0, lastAtMs: 0 };
    this.byKind.delete(key);
    this.byKind.set(key, drop);
    if (this.byKind.size > REMEMBERED_KINDS) this.byKind.delete(this.byKind.keys().next().value as string);
    return drop;
  }
}

const isSameKind = (a: DropKind, b: DropKind): boolean =>
  a.reason === b.reason && a.routingKey === b.routingKey && a.exchange === b.exchange && a.queue === b.queue;
