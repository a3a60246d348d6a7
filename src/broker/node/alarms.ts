import type { Logger } from '../../base/logger.ts';

export interface Alarm {
  readonly resource: 'memory' | 'disk' | 'store';
  /** What blocked publishers are told. */
  readonly reason: string;
}

/** While any alarm is raised, publishers are blocked and consumers go on. */
export class Alarms {
  /** The one that has been raised longest. */
  first: Alarm | undefined = undefined;
  private readonly raised = new Map<unknown, Alarm>();
  private readonly log: Logger;
  private readonly onChange: () => void;

  constructor(log: Logger, onChange: () => void) {
    this.log = log;
    this.onChange = onChange;
  }

  all(): Alarm[] {
    return [...this.raised.values()];
  }

  /** `source` is whatever the caller will clear it by. */
  raise(source: unknown, alarm: Alarm): void {
    if (this.raised.has(source)) return;
    this.raised.set(source, alarm);
    this.log.warn(alarm, 'Alarm raised: publishers are blocked');
    this.changed();
  }

  clear(source: unknown): void {
    const alarm = this.raised.get(source);
    if (!alarm) return;
    this.raised.delete(source);
    this.log.info({ resource: alarm.resource }, 'Alarm cleared');
    this.changed();
  }

  private changed(): void {
    [this.first] = this.raised.values();
    this.onChange();
  }
}
