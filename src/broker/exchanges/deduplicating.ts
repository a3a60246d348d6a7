import { integerOf } from '../../codec/field-values.ts';
import { headerOf } from '../../codec/properties.ts';
import { DEDUPLICATION_SETTINGS, type ExchangeSettings } from '../../model/exchange-settings.ts';
import type { Message } from '../../model/message.ts';
import { resolveSettings } from '../../model/settings.ts';
import { deduplicationKeyOf } from '../../queue/classic/deduplication.ts';
import { DedupCache, NOWHERE } from '../../store/deduplication/dedup-cache.ts';
import type { Sheddable } from '../../store/messages/message-cache.ts';
import type { VhostStore } from '../../store/vhost-store.ts';
import type { Drops } from '../router/drops.ts';
import { AWAITS_COMMIT, NO_ROUTE, type Outcome, REFUSED } from '../router/outcome.ts';
import { Exchange, type ExchangeSpec, type HoldingExchange, type RememberingExchange } from '../topology/exchange.ts';
import type { ExchangeServices } from '../topology/exchange-types.ts';

const DEFAULT_SIZE = 100_000;
/** Old keys that one publish forgets: more than one, so that the cache can shrink, and few, so that no publish takes long. */
const FORGOTTEN_AT_ONCE = 8;
const SHED_AT_ONCE = 50_000;

/** A fanout that drops a message whose key it has passed on before. In its cache, `seenAtMs` is when a key expires. */
export class DeduplicatingExchange extends Exchange implements HoldingExchange, RememberingExchange, Sheddable {
  isClosed = false;
  readonly reasonToHold = 'duplicate';
  private cache: DedupCache;
  private readonly mostKeys: number;
  private readonly ttlMs: number;
  private readonly storesKeys: boolean;
  private readonly store: VhostStore;
  private readonly drops: Drops;

  constructor(id: number, spec: ExchangeSpec, settings: ExchangeSettings, { store, drops }: ExchangeServices) {
    super(id, spec, settings, 'fanout');
    const { size = DEFAULT_SIZE, ttlMs = Infinity, persistence } = resolveSettings(DEDUPLICATION_SETTINGS, spec);
    this.cache = new DedupCache(store, id);
    this.mostKeys = size;
    this.ttlMs = ttlMs;
    this.storesKeys = this.isStored && persistence !== 'memory';
    this.store = store;
    this.drops = drops;
    store.context.cache.sheddable.add(this);
  }

  get bytes(): number {
    return this.cache.bytes;
  }

  override get readsMessage(): boolean {
    return true;
  }

  override get rememberer(): RememberingExchange {
    return this;
  }

  override holderOf(message: Message): HoldingExchange | undefined {
    const key = message.annotations?.diedIn ? undefined : deduplicationKeyOf(message);
    const expiresAtMs = key === undefined ? undefined : this.cache.find(key)?.seenAtMs;
    return expiresAtMs !== undefined && expiresAtMs > this.store.clock.eventNow() ? this : undefined;
  }

  /** The original may still be on its way to the disk, so the duplicate's confirm waits too. */
  hold(message: Message): Outcome {
    this.drops.note('duplicate', message, undefined);
    return AWAITS_COMMIT;
  }

  /** A message that no queue took, or that one refused, may be sent again. */
  remember(message: Message, outcome: Outcome): void {
    const key = deduplicationKeyOf(message);
    if (key === undefined || this.isClosed || outcome & (NO_ROUTE | REFUSED)) return;
    const { cache } = this;
    const nowMs = this.store.clock.eventNow();
    const ttlMs = integerOf(headerOf(message, DEDUPLICATION_SETTINGS.ttlMs.argument)) ?? this.ttlMs;
    // A time beyond 2^53, in either direction, would be read back from the store as a bigint.
    const expiresAtMs = Math.min(nowMs + Math.max(ttlMs, 0), Number.MAX_SAFE_INTEGER);
    // A key must not outlive its message, or a publisher that sends it again after a restart would lose it.
    cache.add(key, expiresAtMs, NOWHERE, this.storesKeys && (outcome & AWAITS_COMMIT) !== 0);
    for (let count = 0; count < FORGOTTEN_AT_ONCE; count++) {
      if (cache.size <= this.mostKeys && (cache.oldest()?.seenAtMs ?? Infinity) > nowMs) return;
      cache.forgetOldest();
    }
  }

  shed(): void {
    const keys = Math.min(this.cache.size >> 2, SHED_AT_ONCE);
    if (keys === 0) return;
    for (let count = 0; count < keys; count++) this.cache.forgetOldest();
    const fields = { exchange: this.name, keys };
    this.store.context.log.warn(fields, 'Memory is low: the oldest deduplication keys are forgotten');
  }

  override async recover(): Promise<void> {
    this.cache = (await DedupCache.recover(this.store, this.id)).get(this.id) ?? this.cache;
  }

  override close(): void {
    this.isClosed = true;
    this.store.context.cache.sheddable.delete(this);
  }

  override delete(): void {
    this.close();
    this.cache.delete();
  }
}
