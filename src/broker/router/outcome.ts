/** What became of a publish, as a sum of these flags. It is a number so that a publish allocates nothing for it. */
export type Outcome = number;

/** It may be confirmed only after the next commit. */
export const AWAITS_COMMIT = 1;
/** A full queue did not take it. */
export const REFUSED = 2;
export const NO_ROUTE = 4;
/** It was `immediate`, and none of its queues has a consumer. */
export const NO_CONSUMERS = 8;
/** It, or a message that it has caused, reaches some of its very many queues later: by `FanOuts.afterCopies`. */
export const STILL_COPYING = 16;
