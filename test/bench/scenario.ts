import type { Outcome } from './figures.ts';
import { LocalBroker } from './local-broker.ts';
import { Run, type RunSettings, Skip } from './run.ts';
import type { Target } from './target.ts';

const MAX_COMPLAINTS = 8;

export interface Scenario {
  readonly name: string;
  readonly about: string;
  /** What `N` in `about` stands for. */
  readonly size?: number;
  /** Classic, unless it says otherwise. */
  readonly queueType?: 'quorum';
  run(run: Run): Promise<void>;
}

export type Timing = Pick<RunSettings, 'seconds' | 'warmupSeconds'>;

/** Runs a scenario once. A fault becomes the outcome's error, so that the other runs go on. */
export async function runScenario(
  scenario: Scenario,
  target: Target,
  timing: Timing,
  interrupt?: AbortSignal,
): Promise<Outcome> {
  const broker = target.url ?? new LocalBroker();
  const queueType = target.queueType ?? scenario.queueType ?? 'classic';
  const run = new Run(target, broker, { ...timing, size: scenario.size ?? 0, queueType });
  const onInterrupt = (): void => run.fail(new Error('interrupted'));
  interrupt?.addEventListener('abort', onInterrupt);
  let error: string | undefined;
  try {
    if (broker instanceof LocalBroker) await broker.start();
    await scenario.run(run);
    run.signal.throwIfAborted();
  } catch (cause) {
    if (cause instanceof Skip) run.notes.add(`skipped, since ${cause.message}`);
    else error = ((run.signal.reason ?? cause) as Error).message;
  }
  interrupt?.removeEventListener('abort', onInterrupt);
  await run.end().catch((cause: Error) => run.notes.add(`its queues may be left over: ${cause.message}`));
  if (broker instanceof LocalBroker) {
    await broker.remove();
    for (const line of broker.complaints.slice(0, MAX_COMPLAINTS)) run.notes.add(`the broker said: ${line}`);
  }
  const name = scenario.size === undefined ? scenario.name : `${scenario.name}:${scenario.size}`;
  return { scenario: name, target: target.name, figures: run.figures, notes: [...run.notes], error };
}
