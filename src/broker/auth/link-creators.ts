import type { Creator } from '../../store/metadata/parameters.ts';
import { INTERNAL_BACKEND } from './internal-backend.ts';

/** A user of another backend must not pass for the stored user of the same name. */
export const exportedNameOf = ({ name, backend = INTERNAL_BACKEND }: Creator): string =>
  backend === INTERNAL_BACKEND ? name : `${name} (${backend})`;

/** A definitions file holds only the name of another backend's user. If that is the stored creator's, the link keeps it. */
export function creatorAfterImport(imported: Creator | undefined, stored: Creator | undefined): Creator | undefined {
  const isOutside = stored?.backend !== undefined && stored.backend !== INTERNAL_BACKEND;
  return isOutside && exportedNameOf(stored) === imported?.name ? stored : imported;
}
