import { type Goal, type Outcome, quantile } from '../figures.ts';

export interface Cell {
  readonly median: number;
  /** Half the range over the rounds, as a share of the median. */
  readonly spread: number;
  /** To the first target's median. */
  readonly ratio?: number;
}

export interface Row {
  readonly scenario: string;
  readonly figure: string;
  /** One for each target. One failed round voids a target's figures for the scenario. */
  readonly cells: readonly (Cell | 'failed' | undefined)[];
  readonly goal?: Goal;
  /** Whether the last target meets the goal, if that can be told. */
  readonly met?: boolean;
}

export interface Summary {
  readonly targets: readonly string[];
  readonly rows: readonly Row[];
  readonly notes: readonly string[];
}

const distinct = (texts: readonly string[]): string[] => [...new Set(texts)];

export const numbersOf = (cell: Row['cells'][number]): Cell | undefined => (cell === 'failed' ? undefined : cell);

export function formatNumber(value: number): string {
  return value.toLocaleString(
    'en-US',
    Math.abs(value) >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 },
  );
}

function summarizeCell(outcomes: readonly Outcome[], figure: string): Row['cells'][number] {
  if (outcomes.some((outcome) => outcome.error !== undefined)) return 'failed';
  const figures = outcomes.flatMap((outcome) => outcome.figures).filter(({ name }) => name === figure);
  if (figures.length === 0) return undefined;
  const values = figures.map(({ value }) => value);
  const median = quantile(values, 0.5);
  return { median, spread: median && (Math.max(...values) - Math.min(...values)) / 2 / Math.abs(median) };
}

function meets(goal: Goal | undefined, cell: Cell | undefined): boolean | undefined {
  const value = goal?.relative ? cell?.ratio : cell?.median;
  if (!goal || value === undefined) return undefined;
  return goal.bound === 'atLeast' ? value >= goal.value : value <= goal.value;
}

function summarizeScenario(scenario: string, outcomes: readonly Outcome[], targets: readonly string[]): Row[] {
  const goals = new Map(outcomes.flatMap((outcome) => outcome.figures).map(({ name, goal }) => [name, goal]));
  const byTarget = targets.map((target) => outcomes.filter((outcome) => outcome.target === target));
  return Array.from(goals, ([figure, goal]) => {
    const [first, ...others] = byTarget.map((own) => summarizeCell(own, figure));
    const base = numbersOf(first)?.median ?? 0;
    const withRatios = others.map((cell) =>
      typeof cell === 'object' && base > 0 ? { ...cell, ratio: cell.median / base } : cell,
    );
    const cells = [first, ...withRatios];
    return { scenario, figure, cells, goal, met: meets(goal, numbersOf(cells.at(-1))) };
  });
}

/** Targets and scenarios keep the order in which they first appear. */
export function summarize(outcomes: readonly Outcome[]): Summary {
  const targets = distinct(outcomes.map((outcome) => outcome.target));
  const rows = distinct(outcomes.map((outcome) => outcome.scenario)).flatMap((scenario) =>
    summarizeScenario(
      scenario,
      outcomes.filter((outcome) => outcome.scenario === scenario),
      targets,
    ),
  );
  const notes = outcomes.flatMap(({ scenario, target, notes, error }) =>
    [...notes, ...(error === undefined ? [] : [`FAILED: ${error}`])].map((note) => `${scenario} on ${target}: ${note}`),
  );
  return { targets, rows, notes: distinct(notes) };
}
