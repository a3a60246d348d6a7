import type { Clock } from '../../base/clock.ts';
import type { Logger } from '../../base/logger.ts';
import { type Tasks, Wakeup } from '../../base/tasks.ts';
import { propertyOf } from '../../codec/properties.ts';
import type { Message } from '../../model/message.ts';
import { DROP_REASONS, type DropReason } from '../../model/reasons.ts';
import type { Topology } from '../topology/topology.ts';
import type { Observers } from './observers.ts';
import type { RouteResult } from './route.ts';

export interface DropKind {
  readonly reason: DropReason;
  readonly exchange: string;
  readonly routingKey: string;
  readonly queue: string | undefined;
}

export interface Drop extends DropKind {
  count: number;
  /** By the wall clock. */
  lastAtMs: number;
  /** Rises with each drop, since many share a millisecond. */
  order: number;
  /** Of the latest messages that had one, oldest first. */
  readonly messageIds: string[];
}

/** For each reason, so that a flood of one cannot push out the others. */
const REMEMBERED_KINDS = 1000;
const REMEMBERED_IDS = 5;
const LOG_INTERVAL_MS = 10_000;

/** Counts every message that a vhost lets go of, remembers the most recent kinds, and logs their sums. */
export class Drops {
  readonly totals = Object.fromEntries(DROP_REASONS.map((reason) => [reason, 0])) as Record<DropReason, number>;
  /** When the counting began, by the wall clock. */
  readonly sinceMs: number;
  /** Each least recent first. */
  private readonly kinds = new Map<DropReason, Map<string, Drop>>();
  private latest: Drop | undefined = undefined;
  private readonly unlogged = new Map<DropReason, number>();
  private loggedAtMs = -Infinity;
  private readonly logging: Wakeup;
  private readonly topology: Topology;
  private readonly observers: Observers;
  private readonly clock: Clock;
  private readonly logClock: Clock;
  private readonly log: Logger;

  constructor(topology: Topology, observers: Observers, clock: Clock, logClock: Clock, tasks: Tasks, log: Logger) {
    this.topology = topology;
    this.observers = observers;
    this.clock = clock;
    this.logClock = logClock;
    this.log = log;
    this.sinceMs = Math.round(clock.wallNow());
    this.logging = new Wakeup(logClock, tasks, () => this.writeLog());
  }

  /** Most recent first. */
  recent(): Drop[] {
    return [...this.kinds.values()].flatMap((kinds) => [...kinds.values()]).sort((a, b) => b.order - a.order);
  }

  note(reason: DropReason, message: Message, queue: string | undefined): void {
    this.noteAs({ reason, exchange: message.exchange, routingKey: message.routingKey, queue }, message);
  }

  noteAs(kind: DropKind, message: Message): void {
    this.count(kind, 1);
    const { messageIds } = this.latest as Drop;
    const messageId = propertyOf(message, 'messageId');
    if (messageId !== undefined && messageIds.push(messageId) > REMEMBERED_IDS) messageIds.shift();
    if (this.observers.isActive) this.observers.dropped(message, kind.reason, kind.queue);
  }

  unroutable(message: Message, targets: RouteResult, queue: string | undefined): void {
    if (targets.isKept(message)) return;
    this.note(targets.missedAlternate ? 'missing_alternate_exchange' : 'unroutable', message, queue);
  }

  damaged(place: Pick<DropKind, 'queue' | 'exchange'>, error: Error, count: number): void {
    this.count({ reason: 'damaged', routingKey: '', ...place }, count);
    const fields = { vhost: this.topology.vhost, ...place, messages: count, cause: error.message };
    this.log.error(fields, 'Stored messages are damaged and will not be delivered');
  }

  count(kind: DropKind, count: number): void {
    const { latest, unlogged } = this;
    const order = (latest?.order ?? 0) + 1;
    // A bounded queue drops as fast as it is filled, and nearly always the same kind.
    const drop = latest && isSameKind(latest, kind) ? latest : this.moveToFront(kind);
    this.latest = drop;
    drop.count += count;
    drop.order = order;
    drop.lastAtMs = this.clock.wallNow();
    this.totals[kind.reason] += count;
    const traffic = kind.queue === undefined ? undefined : this.topology.queues.get(kind.queue)?.traffic;
    if (traffic) traffic.dropped += count;
    // Publishing to an exchange that nobody listens to is normal. A dead letter that finds no queue is not.
    if (kind.reason === 'unroutable' && kind.queue === undefined) return;
    if (unlogged.size === 0) this.logging.noLaterThan(this.loggedAtMs + LOG_INTERVAL_MS);
    unlogged.set(kind.reason, (unlogged.get(kind.reason) ?? 0) + count);
  }

  /** Logs one line for each reason with drops since the last call. */
  writeLog(): void {
    this.logging.cancel();
    this.loggedAtMs = this.logClock.now();
    for (const [reason, messages] of this.unlogged) {
      const { queue, exchange, routingKey } = [...(this.kinds.get(reason)?.values() ?? [])].at(-1) as Drop;
      const latest = { queue, exchange, routingKey };
      this.log.warn({ vhost: this.topology.vhost, reason, messages, latest }, 'Messages dropped');
    }
    this.unlogged.clear();
  }

  private moveToFront(kind: DropKind): Drop {
    const { reason, exchange, routingKey, queue } = kind;
    const kinds = this.kinds.get(reason) ?? new Map<string, Drop>();
    // Names of queues and exchanges hold no line breaks.
    const key = `${queue ?? ''}\n${exchange}\n${routingKey}`;
    const drop = kinds.get(key) ?? {
      reason,
      exchange,
      routingKey,
      queue,
      count: 0,
      lastAtMs: 0,
      order: 0,
      messageIds: [],
    };
    this.kinds.set(reason, kinds);
    kinds.delete(key);
    kinds.set(key, drop);
    if (kinds.size > REMEMBERED_KINDS) kinds.delete(kinds.keys().next().value as string);
    return drop;
  }
}

const isSameKind = (a: DropKind, b: DropKind): boolean =>
  a.reason === b.reason && a.routingKey === b.routingKey && a.exchange === b.exchange && a.queue === b.queue;
