import { Wakeup } from '../../base/tasks.ts';
import type { FieldTable } from '../../codec/field-table.ts';
import { hasProperties, octetProperty, PROPERTY_FLAGS, propertyOf } from '../../codec/properties.ts';
import type { QueueType } from '../../model/broker-settings.ts';
import type { Message } from '../../model/message.ts';
import type { QueueSettings } from '../../model/queue-settings.ts';
import { Traffic } from '../../model/traffic.ts';
import { DedupCache } from '../../store/deduplication/dedup-cache.ts';
import type { RateWindow } from '../../store/rate-window.ts';
import { PARKED, READY, RELEASED, SETTLED, stateOf, UNACKED, WAITING } from '../../store/segments/entry-state.ts';
import type { Segment, SegmentState } from '../../store/segments/segment.ts';
import { NO_CONSUMERS } from '../consumers.ts';
import {
  type Block,
  type BrowseOptions,
  type Consumer,
  countAtRest,
  type Disposition,
  type GroupReport,
  type Producer,
  type PublishOutcome,
  type Queue,
  type QueuedMessage,
  type QueueServices,
  type QueueSpec,
  type QueueState,
  type QueueStats,
  type Receiver,
} from '../queue.ts';
import { Backlog } from './backlog.ts';
import { Browser } from './browsing.ts';
import { Deduplication, deduplicationKeyOf } from './deduplication.ts';
import { DEAD_STATES } from './departures.ts';
import { Dispatcher } from './dispatcher.ts';
import { reportGroups } from './groups/report.ts';
import { type ClassicTraits, QueueRules } from './rules.ts';

const HIGH_PRIORITY_ABOVE = 4;

/** A queue that gives each message to one consumer. It decides what comes in; its parts do the rest. */
export class ClassicQueue implements Queue {
  readonly id: number;
  readonly name: string;
  readonly type: QueueType;
  readonly durable: boolean;
  readonly autoDelete: boolean;
  readonly arguments: FieldTable;
  readonly owner: object | undefined;
  readonly traffic = new Traffic();
  readonly backlog: Backlog;
  rules: QueueRules;
  isClosed = false;
  usedAtMs: number;
  private expiry: Wakeup | undefined = undefined;
  private deduplication: Deduplication | undefined = undefined;
  /** A queue that only keeps messages has none, which saves a quarter of its memory. */
  private dispatcher: Dispatcher | undefined = undefined;
  private readonly services: QueueServices;

  constructor(id: number, spec: QueueSpec, traits: ClassicTraits, settings: QueueSettings, services: QueueServices) {
    const { store, segments } = services;
    this.id = id;
    this.name = spec.name;
    this.type = spec.type;
    this.durable = spec.durable;
    this.autoDelete = spec.autoDelete;
    this.arguments = spec.arguments;
    this.owner = spec.owner;
    this.services = services;
    this.rules = QueueRules.of(traits, settings);
    this.backlog = new Backlog(id, segments);
    this.usedAtMs = store.clock.now();
  }

  get settings(): QueueSettings {
    return this.rules.settings;
  }

  get isStored(): boolean {
    return this.durable && !this.owner;
  }

  get consumers(): ReadonlySet<Consumer> {
    return this.dispatcher?.consumers.all ?? NO_CONSUMERS;
  }

  /** Leaves out a head that is over the limit and about to be dropped. */
  get readyCount(): number {
    return this.rules.dropsHead ? Math.min(this.backlog.ready, this.rules.maxLength) : this.backlog.ready;
  }

  get state(): QueueState {
    return this.dispatcher?.state ?? 'running';
  }

  publish(message: Message, nowMs: number, producer: Producer | undefined, maybeDelivered: boolean): PublishOutcome {
    const { rules, dispatcher } = this;
    const durable = this.isStored && (message.persistent || rules.traits.keepsTransientMessages);
    const key = rules.settings.deduplication ? deduplicationKeyOf(message) : undefined;
    if (key !== undefined && this.deduplication?.isDuplicate(key, message, producer, nowMs)) {
      this.services.listener.dropped(this, message, 'duplicate');
      return 'duplicate';
    }
    if (this.wouldRefuse(message)) return this.refuse(message);
    this.traffic.published++;

    const consumer = dispatcher?.takeIdleConsumer(message);
    if (consumer?.noAck) {
      // Straight from the publisher's bytes to the consumer's socket: the queue never holds it.
      consumer.deliver(message, maybeDelivered, undefined, 0);
      if (key !== undefined) this.remember(key, message, undefined, durable);
    } else {
      this.append(message, nowMs, durable, maybeDelivered, key, consumer);
    }
    return durable ? 'stored' : 'accepted';
  }

  hasRoomFor(message: Message): boolean {
    return !this.rules.hasLengthLimit || !this.ownDispatcher().departures.exceedsLimits(1, message.bodySize);
  }

  wouldRefuse(message: Message): boolean {
    return !this.rules.dropsHead && !this.hasRoomFor(message);
  }

  isRetry(message: Message, producer: Producer): boolean {
    const key = this.deduplication && deduplicationKeyOf(message);
    return key !== undefined && this.deduplication?.isRetry(key, message, producer) === true;
  }

  get(receiver: Receiver): boolean | Promise<boolean> {
    if (this.backlog.isStopped || !receiver.hasCapacity()) return false;
    this.touch();
    const dispatcher = this.ownDispatcher();
    const delivered = dispatcher.deliverHead(receiver);
    const mustWait = !delivered && dispatcher.isBehind;
    const later = mustWait ? dispatcher.nextRun().then(() => this.get(receiver)) : undefined;
    this.deduplication?.prune();
    this.services.deadLetters.flush();
    return later ?? delivered;
  }

  subscribe(consumer: Consumer): void {
    this.ownDispatcher().consumers.add(consumer);
  }

  unsubscribe(consumer: Consumer): void {
    this.dispatcher?.consumers.remove(consumer);
    this.touch();
    const isAbandoned = this.autoDelete && this.consumers.size === 0 && !this.backlog.isStopped;
    if (isAbandoned) this.services.listener.abandoned(this, 'auto-delete');
  }

  unblock(consumer: Consumer): void {
    this.dispatcher?.consumers.unblock(consumer);
  }

  isActive(consumer: Consumer): boolean {
    return this.dispatcher?.consumers.isActive(consumer) === true;
  }

  settle(block: Block, first: number, mask: number, how: Disposition): void {
    const segment = block as Segment;
    for (let bits = mask; bits !== 0 && !this.isClosed; bits &= bits - 1) {
      const index = first + 31 - Math.clz32(bits & -bits);
      const { states } = segment;
      if (how === 'ack') this.traffic.acked++;
      // An operator may have taken the message away, or its page has been set aside as damaged.
      if (!states || stateOf(states.entryAt(index)) !== UNACKED) continue;
      if (how === 'ack') this.backlog.move(segment, states, index, SETTLED);
      else this.ownDispatcher().departures.takeBack(segment, states, index, how);
    }
  }

  wake(): void {
    const { backlog, rules } = this;
    if (this.dispatcher || backlog.firstDue() || (rules.hasLengthLimit && backlog.ready > 0))
      this.ownDispatcher().run();
    this.deduplication?.prune();
    this.services.deadLetters.flush();
  }

  browse(offset: number, visit: (queued: QueuedMessage) => boolean, options: BrowseOptions = {}): Promise<void> {
    return this.browser(options).browse(offset, visit);
  }

  find(id: string, visit: (queued: QueuedMessage) => void): Promise<void> {
    return this.browser({ unacked: true }).find(id, visit);
  }

  stats(): QueueStats {
    const { backlog, readyCount: ready } = this;
    const [unacked, waiting, parked] = [backlog.countOf(UNACKED), backlog.countOf(WAITING), backlog.countOf(PARKED)];
    const [readyBytes, unackedBytes] = [backlog.bytesOf(READY), backlog.bytesOf(UNACKED)];
    const { heldCount: heldDeadLetters = 0, heldBytes = 0 } = this.dispatcher?.departures ?? {};
    const bytes = readyBytes + unackedBytes + backlog.bytesOf(WAITING) + backlog.bytesOf(PARKED) + heldBytes;
    const messages = ready + unacked + waiting + parked + heldDeadLetters;
    return { messages, ready, unacked, waiting, parked, heldDeadLetters, bytes, readyBytes, unackedBytes };
  }

  oldestReadyAtMs(): number | undefined {
    return this.readyCount > 0 ? this.backlog.oldestReadyAtMs() : undefined;
  }

  setPaused(isPaused: boolean): void {
    this.ownDispatcher().ownLimits().isPaused = isPaused;
    if (!isPaused) this.wake();
  }

  longestGroups(count: number, isAbandoned: () => boolean): Promise<GroupReport> | undefined {
    const { groups } = this.ownDispatcher();
    return groups && reportGroups(this, groups, count, isAbandoned);
  }

  receiverLost(heldMs: number): void {
    if (this.rules.deliveryLimit !== Infinity) this.ownDispatcher().ownIsolation().consumerLost(heldMs);
  }

  enqueuedAtMs(block: Block, index: number): number | undefined {
    return (block as Segment).states?.page?.enqueuedAtMs(index);
  }

  isUnacked(block: Block, index: number): boolean {
    return stateOf((block as Segment).states?.entryAt(index) ?? SETTLED) === UNACKED;
  }

  configure(settings: QueueSettings): void {
    this.rules = QueueRules.of(this.rules.traits, settings);
    this.dispatcher?.configure();
    this.wake();
    this.watchExpiry();
  }

  touch(): void {
    this.usedAtMs = this.services.store.clock.now();
    this.watchExpiry();
  }

  purge(): number {
    const purged = countAtRest(this.stats());
    if (this.isStored) this.services.segments.records.markPurged(this.id);
    this.backlog.purge([UNACKED, ...DEAD_STATES]);
    this.wake();
    return purged;
  }

  /** Messages that have died already still go to their dead-letter exchange, unless it has been refusing them. */
  delete(): void {
    this.stop();
    this.isClosed = true;
    this.backlog.purge(this.rules.holdsDeadLetters ? [] : DEAD_STATES);
    this.services.segments.records.forgetQueue(this.id);
    this.deduplication?.delete();
    this.dispatcher?.limits?.window?.delete();
    for (const consumer of [...this.consumers]) consumer.cancelledByQueue();
    this.wake();
  }

  stop(): void {
    this.backlog.isStopped = true;
    this.expiry?.cancel();
    this.dispatcher?.cancelTimer();
  }

  close(): void {
    this.stop();
    this.isClosed = true;
    this.backlog.unload();
    this.deduplication?.close();
    this.wake();
  }

  restoreKeys(cache: DedupCache): Deduplication {
    this.deduplication = new Deduplication(this, cache, this.backlog, this.services.store);
    return this.deduplication;
  }

  restoreRateWindow(window: RateWindow): void {
    this.ownDispatcher().ownLimits().window = window;
  }

  movedToBack(message: Message, segment: Segment, durable: boolean): void {
    const key = this.deduplication && deduplicationKeyOf(message);
    if (key !== undefined) this.remember(key, message, segment, durable);
  }

  damaged(error: Error, segment: Segment, index: number | undefined): void {
    if (index !== undefined) this.backlog.move(segment, segment.states as SegmentState, index, SETTLED);
    this.services.listener.damaged(this, error, index === undefined ? this.backlog.setAside(segment) : 1);
  }

  /** Apart from `publish`, which stays small enough for V8 to inline the way straight to a consumer. */
  private append(
    message: Message,
    nowMs: number,
    durable: boolean,
    maybeDelivered: boolean,
    key?: string,
    consumer?: Consumer,
  ): void {
    const { rules } = this;
    const deadlineMs = nowMs + Math.min(rules.ttlMs, expirationMs(message));
    const segment = this.backlog.append(this.priorityOf(message), { message, durable, nowMs, deadlineMs });
    const states = segment.states as SegmentState;
    if (maybeDelivered) (states.entries[states.entries.length - 1] as number) += RELEASED;
    if (key !== undefined) this.remember(key, message, segment, durable);
    if (!consumer && deadlineMs === Infinity && !rules.hasLengthLimit) return;
    const dispatcher = this.ownDispatcher();
    if (consumer) dispatcher.deliver(consumer, message, segment, states, states.entries.length - 1);
    if (deadlineMs <= nowMs) dispatcher.sweepDue();
    else if (deadlineMs !== Infinity) dispatcher.watchDue();
    if (rules.hasLengthLimit) dispatcher.trim();
  }

  private ownDispatcher(): Dispatcher {
    this.dispatcher ??= new Dispatcher(this, this.backlog, this.services);
    return this.dispatcher;
  }

  private browser(options: BrowseOptions): Browser {
    const { backlog, services } = this;
    return new Browser({ queue: this, backlog, dispatcher: this.ownDispatcher(), store: services.store }, options);
  }

  private refuse(message: Message): PublishOutcome {
    const { deadLetters, listener } = this.services;
    if (this.settings.overflow === 'reject-publish-dlx') deadLetters.send(this, message, 'maxlen', false);
    else listener.dropped(this, message, 'overflow');
    return 'refused';
  }

  private remember(key: string, message: Message, segment: Segment | undefined, durable: boolean): void {
    const deduplication = this.deduplication ?? this.restoreKeys(new DedupCache(this.services.store, this.id));
    deduplication.remember(key, message, segment, durable);
  }

  private priorityOf(message: Message): number {
    const { settings, traits } = this.rules;
    if ((!settings.maxPriority && !traits.hasTwoPriorities) || settings.groupBy !== undefined) return 0;
    const priority = octetProperty(message, PROPERTY_FLAGS.priority);
    return settings.maxPriority ? Math.min(priority, settings.maxPriority) : Number(priority > HIGH_PRIORITY_ABOVE);
  }

  private watchExpiry(): void {
    const { expiresMs } = this.settings;
    if (expiresMs === undefined || this.consumers.size > 0 || this.backlog.isStopped) return;
    const { clock, context } = this.services.store;
    this.expiry ??= new Wakeup(clock, context.tasks, () => {
      const dueAtMs = this.usedAtMs + (this.settings.expiresMs ?? Infinity);
      if (dueAtMs > clock.now() || this.consumers.size > 0) this.watchExpiry();
      else this.services.listener.abandoned(this, 'expired');
    });
    this.expiry.noLaterThan(this.usedAtMs + expiresMs);
  }
}

/** The session has checked that it is a number. */
function expirationMs(message: Message): number {
  return hasProperties(message, PROPERTY_FLAGS.expiration) ? Number(propertyOf(message, 'expiration')) : Infinity;
}
