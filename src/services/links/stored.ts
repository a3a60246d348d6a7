import { InvalidInput } from '../../base/input.ts';
import type { Vhost } from '../../broker/vhost/vhost.ts';
import type { Parameter } from '../../store/metadata/parameters.ts';

/** A later release may have stored a key that this one refuses. That stops the link, and must not stop the broker. */
export function readStored<Result>(
  { component, name }: Parameter,
  vhost: Vhost,
  read: () => Result,
): Result | undefined {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof InvalidInput)) throw error;
    const fields = { vhost: vhost.name, component, parameter: name, cause: error.message };
    vhost.context.log.error(fields, 'A stored link cannot be read, and does not run');
    return undefined;
  }
}
