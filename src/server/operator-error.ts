import { getSystemErrorMap } from 'node:util';

/** Something that the operator can put right. The message is one line that names the place and the cause. */
export class OperatorError extends Error {}

/** The cause without the call and the path that Node adds to it: "address already in use". */
export function causeOf(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  const { errno } = error as NodeJS.ErrnoException;
  return (errno !== undefined && errno < 0 && getSystemErrorMap().get(errno)?.[1]) || error.message;
}

/** Runs `action`, and turns its failure into "cannot <what>: <cause>". */
export function attempt<T>(what: string, action: () => T): T {
  try {
    return action();
  } catch (error) {
    throw new OperatorError(`cannot ${what}: ${causeOf(error)}`, { cause: error });
  }
}
