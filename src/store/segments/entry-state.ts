/**
 * A slot is all that a queue needs to know of a message while its bytes are on disk, as one number:
 * its state (3 bits), two flags, its body size (14 bits) and, above those, how often it has come back.
 */
export const READY = 0;
/** Delivered and not settled. */
export const UNACKED = 1;
/** Requeued, and waiting for its retry. */
export const WAITING = 2;
// The next four are on their way out, which needs their bytes and so may have to wait for the disk.
export const REJECTED = 3;
export const OVER_DELIVERY_LIMIT = 4;
export const EXPIRED = 5;
export const GOING_TO_BACK = 6;
export const SETTLED = 7;

export type State = 0 | 1 | 2 | 3 | 4 | 5 | 6 | 7;

/** It outlives a restart: the message is persistent and its queue durable. */
export const DURABLE = 8;
/** The message is stored apart from the page, and so is its size. */
export const LARGE = 16;

const SIZE_SHIFT = 5;
export const ONE_DELIVERY = 2 ** 19;

export const newEntryState = (flags: number, bodySize: number): number => flags | (bodySize << SIZE_SHIFT);
export const stateOf = (entry: number): State => (entry & 7) as State;
export const sizeOf = (entry: number): number => (entry & (ONE_DELIVERY - 1)) >> SIZE_SHIFT;
export const deliveryCountOf = (entry: number): number => (entry < ONE_DELIVERY ? 0 : Math.floor(entry / ONE_DELIVERY));
export const isLeaving = (state: State): boolean => state >= REJECTED && state !== SETTLED;
