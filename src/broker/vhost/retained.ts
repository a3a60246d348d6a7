import type { Message } from '../../model/message.ts';
import type { Batch } from '../../store/commit/batch.ts';
import type { BatchSource } from '../../store/commit/committer.ts';
import { KIND, keyAfter, keyOf, under } from '../../store/keys.ts';
import { pack, unpack } from '../../store/messages/message-format.ts';
import { DamagedRecord, verifyChecksum } from '../../store/records.ts';
import type { VhostStore } from '../../store/vhost-store.ts';

export interface TopicFilter {
  /** Every matching topic starts with this. */
  readonly prefix: string;
  /** Undefined if only the prefix itself matches. */
  readonly matches: ((topic: string) => boolean) | undefined;
}

const KEYS_PER_READ = 500;
/** Few, since each retained message may have the largest size. */
const MESSAGES_PER_READ = 8;

const keyOfTopic = (topic: string): Buffer => Buffer.concat([keyOf(KIND.mqttRetained), Buffer.from(topic)]);

/**
 * A vhost's retained messages. They are on disk only, with their topics as keys, so a filter reads the range of its
 * literal prefix and their number costs no memory.
 */
export class RetainedMessages implements BatchSource {
  /** Undefined for a topic that is cleared. Of many changes to one topic, a commit writes the last. */
  private readonly unwritten = new Map<string, Buffer | undefined>();
  /** For each read under way, the topics that have changed since it began. */
  private readonly reads = new Set<Set<string>>();
  private lastBatch = 0;
  private isKnownEmpty = false;
  private readonly store: VhostStore;

  constructor(store: VhostStore) {
    this.store = store;
  }

  get mayHaveAny(): boolean {
    return !this.isKnownEmpty;
  }

  async load(): Promise<void> {
    const keys = await this.store.keyspace.keys({ ...under(keyOf(KIND.mqttRetained)), limit: 1 });
    this.isKnownEmpty = keys.length === 0;
  }

  /** An empty body clears the topic. */
  set(topic: string, message: Message): void {
    this.change(topic, message.bodySize > 0 ? pack(message) : undefined);
  }

  writeTo(batch: Batch): void {
    for (const [topic, packed] of this.unwritten) {
      if (packed) batch.put(keyOfTopic(topic), packed);
      else batch.delete(keyOfTopic(topic));
    }
    this.unwritten.clear();
  }

  /**
   * Visits those that match until `visit` returns false. Call it in the turn that subscribes. A topic that changes
   * meanwhile is left out, since the subscriber has been sent the newer message.
   */
  async read(filter: TopicFilter, visit: (message: Message) => boolean): Promise<void> {
    const { committer, keyspace, pacer } = this.store;
    const changed = new Set<string>();
    this.reads.add(changed);
    try {
      await committer.whenDurable(this.lastBatch);
      for await (const topics of this.topicsMatching(filter)) {
        const values = await Promise.all(topics.map((topic) => keyspace.get(keyOfTopic(topic))));
        for (const [index, topic] of topics.entries()) {
          const message = changed.has(topic) ? undefined : this.decode(topic, values[index]);
          if (message && !visit(message)) return;
        }
        if (pacer.mustRest()) await pacer.rest();
      }
    } finally {
      this.reads.delete(changed);
    }
  }

  private async *topicsMatching({ prefix, matches }: TopicFilter): AsyncGenerator<string[]> {
    if (!matches) {
      yield [prefix];
      return;
    }
    const bounds = under(keyOfTopic(prefix));
    for (let { from } = bounds; ; ) {
      const keys = await this.store.keyspace.keys({ from, to: bounds.to, limit: KEYS_PER_READ });
      const topics = keys.map((key) => key.toString('utf8', 1)).filter(matches);
      do yield topics.splice(0, MESSAGES_PER_READ);
      while (topics.length > 0);
      const last = keys[KEYS_PER_READ - 1];
      if (!last) return;
      from = keyAfter(last);
    }
  }

  /** Undefined if there is none, or if it has expired or is damaged. */
  private decode(topic: string, value: Buffer | undefined): Message | undefined {
    if (!value) return undefined;
    try {
      const message = unpack(verifyChecksum(keyOfTopic(topic), value));
      if ((message.annotations?.mqtt?.expiresAtMs ?? Infinity) > this.store.clock.now()) return message;
      this.change(topic, undefined);
    } catch (error) {
      if (!(error instanceof DamagedRecord)) throw error;
      this.store.context.log.error({ topic, cause: error.message }, 'A retained message is damaged');
    }
    return undefined;
  }

  private change(topic: string, packed: Buffer | undefined): void {
    const { committer } = this.store;
    if (!packed && this.isKnownEmpty) return;
    this.isKnownEmpty = false;
    this.unwritten.set(topic, packed);
    for (const changed of this.reads) changed.add(topic);
    committer.include(this);
    committer.expect(topic.length + (packed?.length ?? 0));
    this.lastBatch = committer.pendingBatch;
  }
}
