// An entry's state is all that a queue needs to know of a message while its bytes are on disk, packed into one number.
// From the lowest bit: the state (4 bits), three flags, the body size (14 bits), and the count of failed deliveries.

export const READY = 0;
/** Delivered and not settled. */
export const UNACKED = 1;
/** Requeued, and waiting for its retry. */
export const WAITING = 2;
// Messages in the next four states are on their way out. That needs their bytes, and so may wait for the disk.
export const REJECTED = 3;
export const OVER_DELIVERY_LIMIT = 4;
export const EXPIRED = 5;
export const GOING_TO_BACK = 6;
export const SETTLED = 7;
/** Over a delivery limit that nobody asked for, with no dead-letter queue to go to. It is kept, and not delivered. */
export const PARKED = 8;

export type State = 0 | 1 | 2 | 3 | 4 | 5 | 6 | 7 | 8;
export const STATE_COUNT = 9;

/** It outlives a restart: the message is persistent and its queue durable. */
export const DURABLE = 16;
/** The message is stored apart from the page, and so is its size. */
export const LARGE = 32;
/** It has been delivered, and its receiver put it back instead of being lost with it. This flag is not stored. */
export const RELEASED = 64;

const SIZE_SHIFT = 7;
export const ONE_DELIVERY = 2 ** 21;

export const newEntryState = (flags: number, bodySize: number): number => flags | (bodySize << SIZE_SHIFT);
export const stateOf = (entry: number): State => (entry & 15) as State;
export const sizeOf = (entry: number): number => (entry & (ONE_DELIVERY - 1)) >> SIZE_SHIFT;
export const deliveryCountOf = (entry: number): number => (entry < ONE_DELIVERY ? 0 : Math.floor(entry / ONE_DELIVERY));
export const wasDelivered = (entry: number): boolean => entry >= ONE_DELIVERY || (entry & RELEASED) !== 0;
export const isLeaving = (state: State): boolean => state >= REJECTED && state < SETTLED;
/** Ready or waiting for a retry: what counts towards a queue's length limits. */
export const isQueued = (state: State): boolean => state === READY || state === WAITING;
/** In the queue, and neither with a consumer nor on its way out. */
export const isAtRest = (state: State): boolean => isQueued(state) || state === PARKED;

// The stored form has three bits for the state. A delivery is stored as ready, which leaves its number for PARKED.
const STORED_PARKED = 1;
const STORED_SIZE_SHIFT = 5;
const STORED_DELIVERY = 2 ** 19;
/** The count stays here, where its six stored bytes are full. A message that is requeued in a loop gets there in a day. */
export const MOST_COUNTED_DELIVERIES = 2 ** 48 / STORED_DELIVERY - 1;

export const storedFlagsOf = (entry: number): number => (entry & (DURABLE | LARGE)) >> 1;
export const flagsOfStored = (stored: number): number => (stored << 1) & (DURABLE | LARGE);

export function toStoredEntry(entry: number): number {
  const state = stateOf(entry);
  const storedState = state === PARKED ? STORED_PARKED : state === UNACKED ? READY : state;
  const low = storedState | storedFlagsOf(entry) | (sizeOf(entry) << STORED_SIZE_SHIFT);
  return low + deliveryCountOf(entry) * STORED_DELIVERY;
}

export function fromStoredEntry(stored: number): number {
  const state = (stored & 7) === STORED_PARKED ? PARKED : stored & 7;
  const low = newEntryState(state | flagsOfStored(stored), (stored & (STORED_DELIVERY - 1)) >> STORED_SIZE_SHIFT);
  return low + Math.floor(stored / STORED_DELIVERY) * ONE_DELIVERY;
}
