import { SHOVEL_PROGRESS } from '../../model/links/components.ts';
import type { VhostParameters } from '../../store/metadata/parameters.ts';

/** Where a shovel goes on in a stream. */
export type StoredPlace = {
  readonly nextOffset?: number;
  /** By the wall clock. It stands in for `nextOffset` until that is known. */
  readonly attachedAtMs?: number;
};

/** How far a shovel has come. It is stored as a parameter of its own, under the shovel's name. */
export type ShovelProgress = StoredPlace & {
  /** How many more messages it moves before it deletes itself. */
  readonly remaining?: number;
  /** The stream and the starting point that the place belongs to. */
  readonly source?: string;
};

export const progressOf = (parameters: VhostParameters, name: string): ShovelProgress =>
  (parameters.get(SHOVEL_PROGRESS, name)?.value ?? {}) as ShovelProgress;

export function storeProgress(parameters: VhostParameters, name: string, value: ShovelProgress): void {
  if (Object.keys(value).length === 0) parameters.delete(SHOVEL_PROGRESS, name);
  else parameters.set({ component: SHOVEL_PROGRESS, name, value });
}

/** A shovel that is set again counts anew. It keeps its place, or a new password would repeat a whole stream. */
export function resetProgress(parameters: VhostParameters, name: string, isDeleted: boolean): void {
  const { remaining: _remaining, ...place } = progressOf(parameters, name);
  storeProgress(parameters, name, isDeleted || place.source === undefined ? {} : place);
}
