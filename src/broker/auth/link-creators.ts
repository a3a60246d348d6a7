import type { Creator } from '../../store/metadata/parameters.ts';
import { INTERNAL_BACKEND } from './internal-backend.ts';

/** A user of another backend must not pass for the stored user of the same name. */
export const exportedNameOf = ({ name, backend = INTERNAL_BACKEND }: Creator): string =>
  backend === INTERNAL_BACKEND ? name : `${name} (${backend})`;

/** A file cannot hold an outside user's rights, so a link whose creator it names keeps those that are stored. */
export function creatorAfterImport(imported: Creator | undefined, stored: Creator | undefined): Creator | undefined {
  const isOutside = stored?.backend !== undefined && stored.backend !== INTERNAL_BACKEND;
  return isOutside && exportedNameOf(stored) === imported?.name ? stored : imported;
}
