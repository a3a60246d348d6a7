import { EMPTY_TABLE, type Field } from '../../../codec/field-table.ts';
import { integerOf, longField, tableOf, textField } from '../../../codec/field-values.ts';
import { headerOf } from '../../../codec/properties.ts';
import type { ApiClient } from '../api-client.ts';
import { postBacklog } from '../backlog.ts';
import { type Delivery, Inbox } from './inbox.ts';
import type { Source, SourceQueue } from './source.ts';

/** The most that a quorum queue allows. */
const PREFETCH_COUNT = 2000;
const QUIET_MS = 500;
/** A queue that has messages and delivers none for this long has another single active consumer. */
const STALLED_MS = 10_000;
/** A stream that delivers nothing from its last chunk for this long is empty. */
const EMPTY_STREAM_MS = 2000;
const OFFSET = 'x-stream-offset';
const TAG = 'leveretctl-import';

/** By queue type, the header that RabbitMQ adds in delivering, and that the publisher never sent. */
const ADDED_HEADERS: Readonly<Record<string, string>> = { quorum: 'x-delivery-count', stream: OFFSET };

const offsetOf = ({ message }: Delivery): number => integerOf(headerOf(message, OFFSET)) ?? 0;

/** Moves one queue, or copies one stream. A delivery is acknowledged only once the broker here has it on disk. */
export class QueueMove {
  queue: SourceQueue;
  movedCount = 0;
  /** What it will have moved at the end of this pass, as far as that is known. */
  expectedCount = 0;
  /** Why the latest pass did not finish. */
  failure: string | undefined = undefined;
  private wasEmptyStream = false;
  private readonly api: ApiClient;
  private readonly source: Source;
  private readonly interrupted: AbortSignal;

  constructor(queue: SourceQueue, api: ApiClient, source: Source, interrupted: AbortSignal) {
    this.queue = queue;
    this.api = api;
    this.source = source;
    this.interrupted = interrupted;
  }

  /** Takes what is there now. After a rejection the inbox must be closed, which gives back what was not stored. */
  async pass(inbox: Inbox): Promise<void> {
    if (this.queue.type === 'stream') return this.copyStream(inbox);
    const readyCount = await this.readyCount(inbox);
    this.expectedCount = this.movedCount + readyCount;
    if (readyCount === 0) return;
    // An auto-delete queue would go with its consumer, and take along all that is not moved yet.
    await (this.queue.auto_delete ? this.get(inbox) : this.consume(inbox));
  }

  async readyCount({ client }: Inbox): Promise<number> {
    return (await client.findQueue(this.queue.name))?.messageCount ?? 0;
  }

  private get hasMore(): boolean {
    return this.movedCount < this.expectedCount && !this.interrupted.aborted;
  }

  private async consume(inbox: Inbox): Promise<void> {
    await this.subscribe(inbox, PREFETCH_COUNT);
    for (let quietMs = 0; this.hasMore; ) {
      const batch = await inbox.nextBatch(QUIET_MS);
      await this.store(inbox, batch);
      quietMs = batch.length > 0 ? 0 : quietMs + QUIET_MS;
      if (quietMs > 0 && (await this.readyCount(inbox)) === 0) break;
      if (quietMs >= STALLED_MS) throw new Error('RabbitMQ delivers its messages to another consumer only');
    }
    await this.finish(inbox);
  }

  private async get(inbox: Inbox): Promise<void> {
    const isWanted = (): boolean => !inbox.hasBatch && this.movedCount + inbox.size < this.expectedCount;
    for (let isEmpty = false; this.hasMore && !isEmpty; ) {
      while (!isEmpty && isWanted()) isEmpty = !(await inbox.client.get(this.queue.name));
      while (inbox.size > 0) await this.store(inbox, await inbox.nextBatch(0));
    }
  }

  /** AMQP does not tell where a stream ends. The copy reaches its last chunk, and goes on for a moment from there. */
  private async copyStream(inbox: Inbox): Promise<void> {
    // Finding a stream empty takes a wait, which a follower must not spend again on every pass.
    if (this.wasEmptyStream && !this.queue.messages) return;
    const { next_offset: nextOffset } = await postBacklog(this.api, this.queue, []);
    const lastChunkOffset = await this.lastChunkOffset();
    this.wasEmptyStream = lastChunkOffset === undefined;
    if (lastChunkOffset === undefined) return;
    this.expectedCount = Math.max(this.queue.messages ?? 0, this.movedCount);
    await this.subscribe(inbox, PREFETCH_COUNT, nextOffset === undefined ? textField('first') : longField(nextOffset));
    let endAtMs = Infinity;
    for (let offset = (nextOffset ?? 0) - 1; !this.interrupted.aborted && Date.now() < endAtMs; ) {
      const batch = await inbox.nextBatch(QUIET_MS);
      await this.store(inbox, batch);
      const last = batch.at(-1);
      if (last) offset = offsetOf(last);
      if (offset < lastChunkOffset) continue;
      if (!last) break;
      endAtMs = Math.min(endAtMs, Date.now() + STALLED_MS);
    }
    await this.finish(inbox);
  }

  private async lastChunkOffset(): Promise<number | undefined> {
    const probe = await Inbox.open(this.source, this.queue.vhost);
    try {
      await this.subscribe(probe, 1, textField('last'));
      const [first] = await probe.nextBatch(this.queue.messages ? STALLED_MS : EMPTY_STREAM_MS);
      return first && offsetOf(first);
    } finally {
      await probe.client.disconnect();
    }
  }

  private subscribe({ client }: Inbox, prefetchCount: number, from?: Field): Promise<void> {
    const given = from ? tableOf({ [OFFSET]: from }) : EMPTY_TABLE;
    return client.consume({ queue: this.queue.name, tag: TAG, prefetchCount, arguments: given });
  }

  /** What was on its way is stored too, since giving it back would count as a delivery. */
  private async finish(inbox: Inbox): Promise<void> {
    let isCancelled = false;
    void inbox.client.cancel().then(() => {
      isCancelled = true;
    });
    while (!isCancelled || inbox.size > 0) await this.store(inbox, await inbox.nextBatch(5));
  }

  private async store({ client }: Inbox, batch: readonly Delivery[]): Promise<void> {
    if (batch.length === 0) return;
    const added = ADDED_HEADERS[this.queue.type];
    const messages = batch.map(({ message }) =>
      added && headerOf(message, added) ? message.edited({ headers: new Map([[added, null]]) }) : message,
    );
    const { stored, refusal } = await postBacklog(
      this.api,
      this.queue,
      messages,
      added === OFFSET ? batch.map(offsetOf) : undefined,
    );
    const last = batch[stored - 1];
    if (last) client.ackThrough(last.tag);
    this.movedCount += stored;
    if (refusal !== undefined) throw new Error(refusal);
  }
}
