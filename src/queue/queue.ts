// What every type of queue offers to the rest of the broker, and what it asks of it.
import type { Linked } from '../base/linked-list.ts';
import type { FieldTable } from '../codec/field-table.ts';
import type { QueueType } from '../model/broker-settings.ts';
import type { Message } from '../model/message.ts';
import type { QueueSettings } from '../model/queue-settings.ts';
import type { DeathReason, DropReason } from '../model/reasons.ts';
import type { Traffic } from '../model/traffic.ts';
import type { SegmentStore } from '../store/segments/segment-store.ts';
import type { VhostStore } from '../store/vhost-store.ts';

export interface QueueSpec {
  readonly name: string;
  readonly type: QueueType;
  readonly durable: boolean;
  readonly autoDelete: boolean;
  readonly arguments: FieldTable;
  /** The client of an exclusive queue. */
  readonly owner: object | undefined;
}

/** A group of consecutive messages, known only to its queue. A block and an index name one delivery. */
export type Block = object;

/** What a queue did with a message. `stored` and `duplicate` may be confirmed only after the next commit. */
export type PublishOutcome = 'accepted' | 'stored' | 'duplicate' | 'refused';

/**
 * How a delivery ends. The last four put it back: `returned` is a `basic.nack`; `failed` is a `basic.reject` or a
 * recover; `lost` is the end of its session; `released` follows a mere look, and uses up no delivery.
 */
export type Disposition = 'ack' | 'reject' | 'returned' | 'failed' | 'lost' | 'released';

/** Whoever publishes a message, as far as a queue has to know. */
export interface Producer {
  /** Whether it has been sent this delivery, and has not settled it. */
  holds(block: Block, index: number): boolean;
}

/** Takes messages from a queue: a consumer, or a single get. */
export interface Receiver {
  readonly noAck: boolean;
  /** False while its prefetch is used up or its socket is full. */
  hasCapacity(): boolean;
  /**
   * Must use the message at once, since it borrows its bytes, and must not call the queue. A no-ack receiver may get
   * no block.
   */
  deliver(message: Message, redelivered: boolean, block: Block | undefined, index: number): void;
}

/** After `hasCapacity` has said no, it gets nothing until it calls `Queue.unblock`. The links are the queue's. */
export interface Consumer extends Receiver, Linked<Consumer> {
  readonly tag: string;
  readonly arguments: FieldTable;
  readonly priority: number;
  readonly exclusive: boolean;
  readonly unackedCount: number;
  cancelledByQueue(): void;
}

export interface QueueStats {
  /** The sum of the next five. */
  readonly messages: number;
  readonly ready: number;
  readonly unacked: number;
  /** Requeued, and waiting for a retry. */
  readonly waiting: number;
  /** Kept after the default delivery limit, and no longer delivered. */
  readonly parked: number;
  /** At-least-once dead letters that no queue has taken yet. */
  readonly heldDeadLetters: number;
  /** Of the bodies. */
  readonly bytes: number;
  readonly readyBytes: number;
  readonly unackedBytes: number;
}

/** The messages that a purge removes and browsing visits: those neither with a consumer nor on their way out. */
export const countAtRest = ({ ready, waiting, parked }: QueueStats): number => ready + waiting + parked;

/** All but the first say what keeps a queue from delivering. */
export const QUEUE_STATES = [
  'running',
  'paused',
  'rate-limited',
  'unacked-limited',
  'group-limited',
  'isolating',
] as const;
export type QueueState = (typeof QUEUE_STATES)[number];

export interface GroupStatus {
  readonly key: string;
  /** Ready, or waiting for a retry. */
  readonly messages: number;
  readonly waitsFor: 'ack' | 'retry' | 'turn';
  /** Who has to ack. */
  readonly receiver: Receiver | undefined;
}

export interface GroupReport {
  /** The longest first. */
  readonly groups: GroupStatus[];
  readonly ungrouped: number;
  /** With too many groups to count them all, a count may be too low. */
  readonly isExact: boolean;
}

/** `waiting` is for a retry. `held` is ready, but behind another of its group or in a paused queue. */
export const MESSAGE_STATES = ['ready', 'waiting', 'held', 'parked', 'unacked'] as const;
export type MessageState = (typeof MESSAGE_STATES)[number];

/** Valid only during the visit that it is passed to. Its times are by the vhost's clock. */
export interface QueuedMessage {
  /** Names the message for as long as it is in the queue, across restarts too. */
  readonly id: string;
  /** For `BrowseOptions.after`. It stays good when the message has left. */
  readonly cursor: string;
  readonly block: Block;
  readonly index: number;
  readonly state: MessageState;
  readonly message: Message;
  readonly redelivered: boolean;
  readonly deliveryCount: number;
  readonly enqueuedAtMs: number;
  readonly retryAtMs: number | undefined;
  /** Takes it out of the queue. A later settlement of its delivery does nothing. Call `wake` after the last. */
  remove(): void;
  /** Dead-letters it, as a consumer's rejection would. */
  reject(): void;
  /** Only for one that is `waiting`. Call `wake` after the last. */
  endWait(): void;
}

export interface BrowseOptions {
  /** Also the messages that consumers hold. */
  readonly unacked?: boolean | undefined;
  readonly after?: string | undefined;
  /** Much will be read once, which should not stay in the cache. */
  readonly isScan?: boolean | undefined;
}

export interface Queue extends QueueSpec {
  readonly id: number;
  readonly traffic: Traffic;
  /** Those of its arguments and policies, without the defaults of its type. */
  readonly settings: QueueSettings;
  /** It outlives a restart. An exclusive queue never does. */
  readonly isStored: boolean;
  /** It has been deleted, or its vhost unloaded. */
  readonly isClosed: boolean;
  /** Oldest first. */
  readonly consumers: ReadonlySet<Consumer>;
  readonly readyCount: number;
  /** When it was last loaded, declared, fetched from or left by a consumer, by the vhost's clock. */
  readonly usedAtMs?: number;

  /** `maybeDelivered` marks the message as redelivered, in a type that has such a mark for each message. */
  publish(message: Message, nowMs: number, producer: Producer | undefined, maybeDelivered: boolean): PublishOutcome;
  /** Whether the message is within the length limits, so that it is neither refused nor pushes another out. */
  hasRoomFor(message: Message): boolean;
  wouldRefuse(message: Message): boolean;
  /** Whether the message is a consumer's copy of one that it got from this queue and has not settled. */
  isRetry(message: Message, producer: Producer): boolean;

  /** Resolves with whether there was a message. It takes a promise only if that has to come from the disk. */
  get(receiver: Receiver): boolean | Promise<boolean>;

  // The next four start no delivery, so that several can be made as one change. `wake` follows the last of them.
  /** May refuse the consumer, before it changes anything. */
  subscribe(consumer: Consumer): void;
  unsubscribe(consumer: Consumer): void;
  /** The consumer may have room again. */
  unblock(consumer: Consumer): void;
  /** Settles the deliveries `first + n` of a block, for each bit n of the mask. */
  settle(block: Block, first: number, mask: number, how: Disposition): void;
  /** Takes up whatever can be done now: dead letters, trimming, deliveries. */
  wake(): void;
  /** False for a consumer that waits to become the single active one. */
  isActive(consumer: Consumer): boolean;

  /** Visits the messages that no consumer holds, in order, from `offset`, until `visit` returns false. Later arrivals are left out. */
  browse(offset: number, visit: (queued: QueuedMessage) => boolean, options?: BrowseOptions): Promise<void>;
  /** Visits the one message with this id, also if a consumer holds it. */
  find(id: string, visit: (queued: QueuedMessage) => void): Promise<void>;
  stats(): QueueStats;
  oldestReadyAtMs(): number | undefined;
  /** Of the message that is being delivered. */
  enqueuedAtMs?(block: Block, index: number): number | undefined;
  /** False for a delivery whose message an operator has taken away. */
  isUnacked?(block: Block, index: number): boolean;

  // A type that does not share its messages out among its consumers lacks the next four.
  readonly state?: QueueState;
  setPaused?(isPaused: boolean): void;
  /** Undefined if the queue has no groups. */
  longestGroups?(count: number, isAbandoned: () => boolean): Promise<GroupReport> | undefined;
  /** Comes before deliveries are settled as `lost`, and tells how long ago they were made. */
  receiverLost?(heldMs: number): void;

  /** Applies at once: a lower limit trims the queue. Messages keep the deadlines that they have. */
  configure(settings: QueueSettings): void;
  /** Renews `x-expires`. */
  touch(): void;
  /** Returns how many messages it removed. Deliveries that are not yet settled stay. */
  purge(): number;
  delete(): void;
  /** Its vhost is shutting down: it delivers no more and outlives its last consumer, but still takes messages. */
  stop(): void;
  /** Stops its timers and frees its memory. What is stored stays. */
  close(): void;
}

/** The way out of a queue for messages that no consumer has taken. */
export interface DeadLetterSink {
  /** So many dead letters wait for `flush` that the queue should add no more. */
  readonly isFull: boolean;
  /** No other message is on its way, so a dead letter that is sent now finds the room that its queues have now. */
  readonly isIdle: boolean;
  /** Copies the message, to be routed at the next `flush`. Returns false if it `mustArrive` and no queue would take it. */
  send(queue: Queue, message: Message, reason: DeathReason, mustArrive: boolean, enqueuedAtMs?: number): boolean;
  /** The message stays in its queue, since no other would take it. */
  parked(queue: Queue, message: Message): void;
  /** Routes the dead letters so far. They may come back to their queue, so it calls this only while its state is whole. */
  flush(): void;
}

export interface QueueListener {
  dropped(queue: Queue, message: Message, reason: DropReason): void;
  damaged(queue: Queue, error: Error, messageCount: number): void;
  /** An auto-delete queue has lost its last consumer, or `x-expires` has run out. */
  abandoned(queue: Queue, cause: 'auto-delete' | 'expired'): void;
}

/** What the queues of one vhost share. */
export interface QueueServices {
  readonly store: VhostStore;
  readonly segments: SegmentStore;
  readonly deadLetters: DeadLetterSink;
  /** `flush` routes what observers, such as the firehose, have published about a queue's deliveries. */
  readonly router: { flush(): void };
  readonly listener: QueueListener;
}
