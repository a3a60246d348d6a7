/** Who can have a *place* in a stream: a stored offset, from which reading resumes. */
export const PLACE_KINDS = ['consumer', 'group'] as const;
export type PlaceKind = (typeof PLACE_KINDS)[number];
