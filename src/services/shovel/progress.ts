import { SHOVEL_PROGRESS } from '../../model/links/components.ts';
import type { VhostParameters } from '../../store/metadata/parameters.ts';

/** How far a shovel has come. It is stored as a parameter of its own, under the shovel's name. */
export type ShovelProgress = {
  /** How many more messages it moves before it deletes itself. */
  readonly remaining?: number;
  /** Where it goes on in a stream. */
  readonly nextOffset?: number;
  /** The stream and the starting point that `nextOffset` belongs to. */
  readonly source?: string;
};

export const progressOf = (parameters: VhostParameters, name: string): ShovelProgress =>
  (parameters.get(SHOVEL_PROGRESS, name)?.value ?? {}) as ShovelProgress;

/** A shovel that is set again counts anew. It keeps its place, or a new password would repeat a whole stream. */
export function resetProgress(parameters: VhostParameters, name: string, isDeleted: boolean): void {
  const { nextOffset, source } = progressOf(parameters, name);
  if (isDeleted || nextOffset === undefined || source === undefined) parameters.delete(SHOVEL_PROGRESS, name);
  else parameters.set({ component: SHOVEL_PROGRESS, name, value: { nextOffset, source } });
}
