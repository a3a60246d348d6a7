export interface Goal {
  readonly bound: 'atLeast' | 'atMost';
  readonly value: number;
  /** The bound is on the ratio to the first target, not on the figure itself. */
  readonly relative?: boolean;
}

export interface Figure {
  /** Ends with the unit. */
  readonly name: string;
  readonly value: number;
  readonly goal?: Goal;
}

/** One scenario, once, on one target. */
export interface Outcome {
  readonly scenario: string;
  readonly target: string;
  readonly figures: readonly Figure[];
  readonly notes: readonly string[];
  readonly error?: string;
}

export const atLeast = (value: number): Goal => ({ bound: 'atLeast', value });
export const atMost = (value: number): Goal => ({ bound: 'atMost', value });
export const ofFirstTarget = (goal: Goal): Goal => ({ ...goal, relative: true });

/** Interpolates between neighbours; 0.5 is the median and 1 the maximum. */
export function quantile(values: readonly number[], share: number): number {
  if (values.length === 0) throw new Error('nothing was timed');
  const sorted = Float64Array.from(values).sort();
  const rank = (sorted.length - 1) * share;
  const below = sorted[Math.floor(rank)] as number;
  return below + ((sorted[Math.ceil(rank)] as number) - below) * (rank % 1);
}
