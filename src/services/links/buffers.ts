import { sleep } from '../../base/sleep.ts';
import type { Vhost } from '../../broker/vhost/vhost.ts';
import type { JsonValue } from '../../codec/field-values.ts';
import type { AmqpUri } from '../../model/links/amqp-uri.ts';
import { LINK_BUFFER } from '../../model/links/components.ts';
import type { Endpoint } from '../../protocols/amqp/client/endpoint.ts';
import type { Creator } from '../../store/metadata/parameters.ts';
import type { Connector } from './connector.ts';
import type { LinkPlan } from './link-plan.ts';

/** A queue that a link has made at its source, to collect an exchange's messages. */
interface BufferRecord {
  readonly linkKey: string;
  readonly queue: string;
  /** The broker and vhost, whichever address led there. */
  readonly place: string;
  readonly uri: AmqpUri;
  /** The queue is left at the source when its link is removed. */
  readonly isKept: boolean;
}

interface StoredBuffer extends BufferRecord {
  readonly name: string;
  readonly creator: Creator | undefined;
}

const FIRST_RETRY_MS = 5000;
const LONGEST_RETRY_MS = 600_000;

const recordName = ({ key }: LinkPlan, { display }: AmqpUri): string => JSON.stringify([key, display]);

/** A federation link feeds its buffer through one of these, and changes over to the other with each start. */
export const feedersOf = (queue: string): [string, string] => [`${queue} A`, `${queue} B`];

/**
 * Remembers a vhost's buffers on other brokers, from before each is made until it is deleted. So a buffer is deleted once
 * its link has been removed, even if the other broker is away at that time or this one crashes.
 */
export class Buffers {
  private readonly cleaning = new Set<string>();
  private readonly stopping = new AbortController();
  private readonly vhost: Vhost;
  private readonly connector: Connector;
  private readonly planOf: (linkKey: string) => LinkPlan | undefined;

  constructor(vhost: Vhost, connector: Connector, planOf: (linkKey: string) => LinkPlan | undefined) {
    this.vhost = vhost;
    this.connector = connector;
    this.planOf = planOf;
  }

  /** Resolves with the buffer's name, once that is stored. A link keeps its first one, even if the cluster is renamed. */
  async register(plan: LinkPlan, source: Endpoint, uri: AmqpUri, usualName: string, isKept: boolean): Promise<string> {
    const { parameters, definitions } = this.vhost;
    const queue = this.all().find(({ linkKey }) => linkKey === plan.key)?.queue ?? usualName;
    const place = JSON.stringify([source.clusterName, source.vhostName]);
    const value = { linkKey: plan.key, queue, place, uri, isKept } satisfies BufferRecord as unknown as JsonValue;
    parameters.set({ component: LINK_BUFFER, name: recordName(plan, uri), value, creator: plan.creator });
    await definitions.saved();
    this.sweep();
    return queue;
  }

  has({ key }: LinkPlan): boolean {
    return this.all().some(({ linkKey }) => linkKey === key);
  }

  /** For a buffer that could not be declared. */
  unregister(plan: LinkPlan, uri: AmqpUri): void {
    this.vhost.parameters.delete(LINK_BUFFER, recordName(plan, uri));
  }

  /** Starts to delete the buffers that no link uses. */
  sweep(): void {
    const all = this.all();
    for (const buffer of all) {
      if (!this.cleaning.has(buffer.name) && this.isOrphan(buffer, all)) void this.cleanUp(buffer);
    }
  }

  stop(): void {
    this.stopping.abort();
  }

  /** For a vhost that has been deleted. Nothing of it can be stored any more, so there is one attempt. */
  deleteAll(): void {
    for (const buffer of this.all()) {
      this.delete(buffer, () => !buffer.isKept, undefined).catch((error) => this.warn(buffer, error));
    }
  }

  private all(): StoredBuffer[] {
    return this.vhost.parameters
      .of(LINK_BUFFER)
      .map(({ name, value, creator }) => ({ ...(value as unknown as BufferRecord), name, creator }));
  }

  private isInUse({ linkKey, uri }: StoredBuffer): boolean {
    return this.planOf(linkKey)?.sourceUris.some(({ display }) => display === uri.display) ?? false;
  }

  /** A link with a new address may still lead to the same broker, which only shows once it has connected. */
  private isOrphan(buffer: StoredBuffer, all: readonly StoredBuffer[]): boolean {
    if (!this.planOf(buffer.linkKey)) return true;
    return !this.isInUse(buffer) && all.some((other) => other.linkKey === buffer.linkKey && this.isInUse(other));
  }

  private async cleanUp(buffer: StoredBuffer): Promise<void> {
    const { vhost } = this;
    const { signal } = this.stopping;
    const isShared = (other: StoredBuffer): boolean =>
      other.place === buffer.place && other.queue === buffer.queue && this.isInUse(other);
    const isStillOrphan = (): boolean => !signal.aborted && this.isOrphan(buffer, this.all());
    const mustGo = (): boolean => !buffer.isKept && isStillOrphan() && !this.all().some(isShared);
    this.cleaning.add(buffer.name);
    for (let delayMs = FIRST_RETRY_MS; isStillOrphan(); delayMs = Math.min(2 * delayMs, LONGEST_RETRY_MS)) {
      try {
        // A crash must not bring back a link whose buffer is gone.
        await vhost.definitions.saved();
        await this.delete(buffer, mustGo, signal);
        if (isStillOrphan()) vhost.parameters.delete(LINK_BUFFER, buffer.name);
        break;
      } catch (error) {
        if (!signal.aborted) this.warn(buffer, error as Error);
        await sleep(vhost.context.networkClock, delayMs, signal);
      }
    }
    this.cleaning.delete(buffer.name);
  }

  private async delete(buffer: StoredBuffer, mustGo: () => boolean, signal: AbortSignal | undefined): Promise<void> {
    if (!mustGo()) return;
    const { uri, creator, queue } = buffer;
    const listener = { failed: (): void => undefined };
    const source = await this.connector.connect(uri, { name: `Removal of ${queue}`, creator, signal, listener });
    try {
      if (!mustGo()) return;
      await source.deleteQueue(queue);
      for (const feeder of feedersOf(queue)) if (await source.hasExchange(feeder)) await source.deleteExchange(feeder);
    } finally {
      await source.disconnect();
    }
  }

  private warn({ queue, uri }: StoredBuffer, { message: cause }: Error): void {
    const fields = { vhost: this.vhost.name, queue, uri: uri.display, cause };
    this.vhost.context.log.warn(fields, 'Could not delete the buffer of a removed link');
  }
}
