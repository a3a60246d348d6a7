import type { QueueType } from '../../model/broker-settings.ts';
import type { QueueSettings } from '../../model/queue-settings.ts';
import { MAX_DURATION_MS } from '../../model/settings.ts';
import type { DedupWindow } from '../../store/deduplication/dedup-cache.ts';

/** `returned` is a `basic.nack`. `failed` is a `basic.reject`, a recover, or a lost channel. */
export type RequeueCause = 'returned' | 'failed';

const QUORUM_DELIVERY_LIMIT = 20;
const DEFAULT_WINDOW: DedupWindow = { ttlMs: 60 * 60_000, size: 100_000 };

/** A queue's settings with the defaults of its type filled in. No limit is Infinity, so that checks need no branch. */
export class QueueRules {
  readonly ttlMs: number;
  readonly maxLength: number;
  readonly maxBytes: number;
  readonly dropsHead: boolean;
  readonly deliveryLimit: number;
  /** Deliveries after the first carry `x-delivery-count`. */
  readonly showsDeliveryCount: boolean;
  /** Without a delivery limit a quorum queue sends requeues to the back, so one bad message cannot block it. */
  readonly requeuesToBack: boolean;
  /** A dead letter stays until a queue takes it. */
  readonly holdsDeadLetters: boolean;
  readonly deduplication: DedupWindow | undefined;
  readonly settings: QueueSettings;

  constructor(type: QueueType, settings: QueueSettings) {
    const quorum = type === 'quorum';
    const deliveryLimit = settings.deliveryLimit ?? (quorum ? QUORUM_DELIVERY_LIMIT : -1);
    this.settings = settings;
    this.ttlMs = settings.messageTtlMs ?? Infinity;
    this.maxLength = settings.maxLength ?? Infinity;
    this.maxBytes = settings.maxLengthBytes ?? Infinity;
    this.dropsHead = (settings.overflow ?? 'drop-head') === 'drop-head';
    this.deliveryLimit = deliveryLimit < 0 ? Infinity : deliveryLimit;
    this.showsDeliveryCount = quorum || deliveryLimit >= 0 || settings.retryMinMs !== undefined;
    this.requeuesToBack = quorum && deliveryLimit < 0;
    this.holdsDeadLetters =
      settings.deadLetterStrategy === 'at-least-once' &&
      settings.overflow === 'reject-publish' &&
      settings.deadLetterExchange !== undefined;
    this.deduplication = settings.deduplication
      ? {
          ttlMs: settings.deduplicationTtlMs ?? DEFAULT_WINDOW.ttlMs,
          size: settings.deduplicationSize ?? DEFAULT_WINDOW.size,
        }
      : undefined;
  }

  /** How long a message waits after its nth delivery has come back. 0 is not at all. */
  retryWaitMs(deliveries: number, cause: RequeueCause): number {
    const { retryMinMs, retryMaxMs, retryMultiplier, retryType = 'all' } = this.settings;
    if (!retryMinMs || (retryType !== 'all' && retryType !== cause)) return 0;
    const factor = retryMultiplier === undefined ? deliveries : retryMultiplier ** (deliveries - 1);
    return Math.min(retryMinMs * factor, retryMaxMs ?? MAX_DURATION_MS);
  }
}
