/** The exit codes of sysexits.h, which rabbitmqctl uses too. */
export const EXIT_CODES = { usage: 64, refused: 65, unavailable: 69, fault: 70, timeout: 75, denied: 77 } as const;

export class CtlFailure extends Error {
  readonly kind: keyof typeof EXIT_CODES;

  constructor(kind: CtlFailure['kind'], message: string) {
    super(message);
    this.kind = kind;
  }
}

/** For a `catch`: gives undefined if no broker answers, and throws any other failure on. */
export function unlessUnavailable(error: unknown): undefined {
  if (error instanceof CtlFailure && error.kind === 'unavailable') return undefined;
  throw error;
}
