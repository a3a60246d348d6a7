import type { CommitObserver } from '../../store/context.ts';
import type { Alarms } from './alarms.ts';

/** Turns failing commits into an alarm, and tells the metrics how long commits take. */
export class CommitWatch implements CommitObserver {
  commitCount = 0;
  failureCount = 0;
  onCommit: ((durationMs: number) => void) | undefined = undefined;
  private readonly alarms: Alarms;

  constructor(alarms: Alarms) {
    this.alarms = alarms;
  }

  committed(durationMs: number): void {
    this.commitCount++;
    this.onCommit?.(durationMs);
  }

  commitFailed(source: object, error: unknown): void {
    this.failureCount++;
    this.alarms.raise(source, { resource: 'store', reason: error instanceof Error ? error.message : String(error) });
  }

  commitRecovered(source: object): void {
    this.alarms.clear(source);
  }
}
