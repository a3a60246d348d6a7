/** Who can have a stored place in a stream. */
export const PLACE_KINDS = ['consumer', 'group'] as const;
export type PlaceKind = (typeof PLACE_KINDS)[number];
