import type { FieldTable } from '../../codec/field-table.ts';
import type { QueueType } from '../../model/broker-settings.ts';
import type { Message } from '../../model/message.ts';
import type { QueueSettings } from '../../model/queue-settings.ts';
import { Traffic } from '../../model/traffic.ts';
import { StreamLog } from '../../store/stream/log.ts';
import { DAMAGED } from '../../store/stream/page-cache.ts';
import type { StoredStream } from '../../store/stream/records.ts';
import type { VhostStore } from '../../store/vhost-store.ts';
import type {
  Block,
  BrowseOptions,
  Consumer,
  Disposition,
  PublishOutcome,
  Queue,
  QueuedMessage,
  QueueServices,
  QueueSpec,
  QueueStats,
} from '../queue.ts';
import type { CursorDeliveries } from './cursor.ts';
import { withOffset } from './offset-header.ts';
import { Readers } from './readers.ts';
import { Retention } from './retention.ts';

export interface StreamMessage extends QueuedMessage {
  readonly offset: number;
  /** By the wall clock. */
  readonly storedAtMs: number;
}

/** For the pacer. A visit may turn its message into JSON. */
const VISIT_WORK = 16;
const BROWSE_READ_AHEAD_PAGES = 16;

/** The table of queue types says that a stream keeps its messages, so nothing asks it to give one up. */
function keepsMessages(): never {
  throw new TypeError('a message leaves a stream only by retention or truncation');
}

/** A queue that keeps its messages. Each consumer, or group of them, reads it from a place of its own. */
export class StreamQueue implements Queue {
  readonly id: number;
  readonly name: string;
  readonly type: QueueType;
  readonly durable = true;
  readonly autoDelete = false;
  readonly arguments: FieldTable;
  readonly owner = undefined;
  readonly isStored = true;
  readonly traffic = new Traffic();
  readonly log: StreamLog;
  readonly readers: Readers;
  settings: QueueSettings;
  private readonly retention: Retention;
  private readonly store: VhostStore;

  constructor(id: number, spec: QueueSpec, settings: QueueSettings, services: QueueServices) {
    const { store, listener } = services;
    this.id = id;
    this.name = spec.name;
    this.type = spec.type;
    this.arguments = spec.arguments;
    this.settings = settings;
    this.store = store;
    this.log = new StreamLog(id, store, {
      saved: () => {
        this.readers.dispatcher.messagesSaved();
        this.retention.watch();
      },
      damaged: (error, messageCount) => listener.damaged(this, error, messageCount),
    });
    this.readers = new Readers(spec.name, this.log, services);
    this.retention = new Retention(this.log, store);
    this.retention.configure(settings);
  }

  get isClosed(): boolean {
    return this.log.isClosed;
  }

  get consumers(): ReadonlySet<Consumer> {
    return this.readers.consumers;
  }

  get readyCount(): number {
    return this.log.count;
  }

  restore({ state, places }: StoredStream): void {
    if (state) this.log.restore(state);
    for (const [id, place] of places) {
      // A crash may have come between a delivery and the commit that notes it.
      const deliveredEndOffset = this.store.wasRecovered ? this.log.end.offset : place.deliveredEndOffset;
      this.readers.places.restore(id, { ...place, deliveredEndOffset });
    }
  }

  /** Takes up what the last run has left undone. */
  start(): void {
    this.log.start();
    // What `restore` has assumed after a crash must outlive a clean stop.
    const { places } = this.readers;
    if (this.store.wasRecovered) for (const place of places.list()) places.save(place);
    this.retention.watch();
  }

  publish(message: Message, nowMs: number): PublishOutcome {
    this.traffic.published++;
    this.log.append(withOffset(message, this.log.end.offset), nowMs);
    return 'stored';
  }

  hasRoomFor(): boolean {
    return true;
  }

  wouldRefuse(): boolean {
    return false;
  }

  isRetry(): boolean {
    return false;
  }

  get(): never {
    keepsMessages();
  }

  purge(): never {
    keepsMessages();
  }

  subscribe(consumer: Consumer): void {
    this.readers.add(consumer);
  }

  unsubscribe(consumer: Consumer): void {
    this.readers.remove(consumer);
  }

  unblock(consumer: Consumer): void {
    this.readers.unblock(consumer);
  }

  settle(block: Block, first: number, mask: number, how: Disposition): void {
    if (how === 'ack') for (let bits = mask; bits !== 0; bits &= bits - 1) this.traffic.acked++;
    this.readers.settle(block as CursorDeliveries, first, mask, how);
  }

  wake(): void {
    this.readers.dispatcher.run();
  }

  isActive(consumer: Consumer): boolean {
    return this.consumers.has(consumer);
  }

  /** Here `skipped` counts from the oldest message, as for any queue. `read` takes the stream's own offsets. */
  browse(skipped: number, visit: (queued: StreamMessage) => boolean, { after }: BrowseOptions = {}): Promise<void> {
    const from = after === undefined ? this.log.first.offset : Number.parseInt(after, 10) + 1;
    return this.read(from + skipped, this.log.savedEndOffset, visit);
  }

  /** A message's id is its offset. */
  async find(id: string, visit: (queued: StreamMessage) => void): Promise<void> {
    if (!/^(0|[1-9]\d*)$/.test(id)) return;
    await this.read(Number(id), Number(id) + 1, (queued) => {
      visit(queued);
      return false;
    });
  }

  /** Visits the saved messages of a range until `visit` returns false. It passes over any that are dropped or damaged. */
  async read(fromOffset: number, toOffset: number, visit: (queued: StreamMessage) => boolean): Promise<void> {
    const { log } = this;
    const { pacer } = this.store.context.tasks;
    const endOffset = Math.min(toOffset, log.savedEndOffset);
    for (let offset = fromOffset; ; ) {
      if (pacer.isDue(VISIT_WORK)) await pacer.rest();
      offset = Math.max(offset, log.first.offset);
      if (offset >= endOffset || log.isClosed) return;
      const message = log.pages.messageAt(offset);
      if (!message) await log.loader.loadMessage(offset, Math.min(endOffset - offset, BROWSE_READ_AHEAD_PAGES));
      else if (message === DAMAGED || visit(this.describe(offset, message))) offset++;
      else return;
    }
  }

  /** Drops the messages before an offset. Resolves with their number. */
  async truncate(firstOffset: number): Promise<number> {
    await this.store.committer.whenDurable();
    return this.retention.dropUntil(({ offset }) => offset >= firstOffset);
  }

  stats(): QueueStats {
    const { count, bodyBytes: bytes } = this.log;
    return {
      messages: count,
      ready: count,
      unacked: 0,
      waiting: 0,
      parked: 0,
      heldDeadLetters: 0,
      bytes,
      readyBytes: bytes,
      unackedBytes: 0,
    };
  }

  /** Its messages wait for nobody, so their age is no sign of trouble. */
  oldestReadyAtMs(): undefined {
    return undefined;
  }

  configure(settings: QueueSettings): void {
    this.settings = settings;
    this.retention.configure(settings);
  }

  touch(): void {
    // A stream takes no `x-expires`.
  }

  delete(): void {
    this.close();
    this.store.deleteRecordsOf('queue', this.id);
    for (const consumer of [...this.consumers]) consumer.cancelledByQueue();
  }

  stop(): void {
    this.readers.dispatcher.isStopped = true;
    this.retention.stop();
  }

  close(): void {
    this.stop();
    this.log.close();
    this.readers.places.close();
  }

  private describe(offset: number, message: Message): StreamMessage {
    const storedAtMs = this.log.pages.storedAtMs(offset) + this.store.clock.wallOffsetMs;
    return {
      id: String(offset),
      state: 'ready',
      message,
      redelivered: false,
      cursor: String(offset),
      block: this,
      index: offset,
      deliveryCount: 0,
      enqueuedAtMs: this.log.pages.storedAtMs(offset),
      retryAtMs: undefined,
      remove: keepsMessages,
      reject: keepsMessages,
      endWait: keepsMessages,
      offset,
      storedAtMs,
    };
  }
}
