import type { QueueSettings } from '../../model/queue-settings.ts';
import { MAX_DURATION_MS } from '../../model/settings.ts';

/** What differs between the types of queue that `ClassicQueue` serves. */
export interface ClassicTraits {
  readonly keepsTransientMessages: boolean;
  /** Priorities above 4 are high and the rest normal, served two to one. Otherwise `x-max-priority` decides. */
  readonly hasTwoPriorities: boolean;
  /** Redeliveries always carry `x-delivery-count`. If the limit is lifted, requeues go to the back instead. */
  readonly countsDeliveries: boolean;
  readonly defaultDeliveryLimit: number | undefined;
}

const SHARED_RULES = new WeakMap<QueueSettings, QueueRules>();

/** A queue's settings with the defaults of its type filled in. No limit is Infinity, so that checks need no branch. */
export class QueueRules {
  readonly traits: ClassicTraits;
  readonly settings: QueueSettings;
  readonly ttlMs: number;
  readonly maxLength: number;
  readonly maxBytes: number;
  readonly hasLengthLimit: boolean;
  readonly dropsHead: boolean;
  readonly deliveryLimit: number;
  /** The delivery limit is the type's default, so a message over it is kept if no queue takes its dead letter. */
  readonly parksAtDeliveryLimit: boolean;
  /** Deliveries after the first carry `x-delivery-count`. */
  readonly showsDeliveryCount: boolean;
  /** Requeues go to the back, so that one bad message cannot block a queue that has no delivery limit and no groups. */
  readonly requeuesToBack: boolean;
  /** A dead letter stays until a queue takes it. */
  readonly holdsDeadLetters: boolean;

  /** Queues with the same settings share their rules. */
  static of(traits: ClassicTraits, settings: QueueSettings): QueueRules {
    const known = SHARED_RULES.get(settings);
    const rules = known?.traits === traits ? known : new QueueRules(traits, settings);
    SHARED_RULES.set(settings, rules);
    return rules;
  }

  private constructor(traits: ClassicTraits, settings: QueueSettings) {
    const deliveryLimit = settings.deliveryLimit ?? traits.defaultDeliveryLimit ?? -1;
    this.traits = traits;
    this.settings = settings;
    this.ttlMs = settings.messageTtlMs ?? Infinity;
    this.maxLength = settings.maxLength ?? Infinity;
    this.maxBytes = settings.maxLengthBytes ?? Infinity;
    this.hasLengthLimit = this.maxLength !== Infinity || this.maxBytes !== Infinity;
    this.dropsHead = (settings.overflow ?? 'drop-head') === 'drop-head';
    this.deliveryLimit = deliveryLimit < 0 ? Infinity : deliveryLimit;
    this.showsDeliveryCount = traits.countsDeliveries || deliveryLimit >= 0 || settings.retryMinMs !== undefined;
    this.requeuesToBack = traits.countsDeliveries && deliveryLimit < 0 && settings.groupBy === undefined;
    this.holdsDeadLetters =
      settings.deadLetterStrategy === 'at-least-once' && settings.deadLetterExchange !== undefined;
    this.parksAtDeliveryLimit = settings.deliveryLimit === undefined;
  }

  /** How long a message waits after its nth delivery has come back. 0 is not at all. */
  retryWaitMs(deliveryCount: number, cause: 'returned' | 'failed'): number {
    const { retryMinMs, retryMaxMs, retryMultiplier, retryType = 'all' } = this.settings;
    if (!retryMinMs || (retryType !== 'all' && retryType !== cause)) return 0;
    const factor = retryMultiplier === undefined ? deliveryCount : retryMultiplier ** (deliveryCount - 1);
    return Math.min(retryMinMs * factor, retryMaxMs ?? MAX_DURATION_MS);
  }
}
