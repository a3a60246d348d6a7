/** Why a message left a queue unconsumed, as `x-death` spells it. */
export type DeathReason = 'rejected' | 'expired' | 'maxlen' | 'delivery_limit';

/** Why the broker let go of a message for good. */
export const DROP_REASONS = [
  'unroutable',
  'expired',
  'overflow',
  'rejected',
  'delivery_limit',
  'missing_dead_letter_exchange',
  'missing_alternate_exchange',
  'loop_guard',
  'duplicate',
  'damaged',
  'queue_expired',
] as const;

export type DropReason = (typeof DROP_REASONS)[number];
