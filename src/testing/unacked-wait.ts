import { setTimeout } from 'node:timers';
import { systemClock } from '../base/clock.ts';
import type { Broker } from '../broker/broker.ts';
import type { Holder, Span } from '../broker/session/unacked-deliveries.ts';

// Taken at import, before a test fakes it.
const real = { setTimeout };

/** A consumer that has let this many waits run out, and still holds those deliveries, is not waited for again. */
const MOST_FRUITLESS_WAITS = 2;

function unackedSpans({ clients }: Broker): Span[] {
  return [...clients.all].flatMap(({ sessions }) =>
    [...sessions.values()].flatMap((session) => session.unackedSpans()),
  );
}

/** Waits, in real time, for consumers to settle their deliveries. One that a test keeps on purpose is waited for only once. */
export class UnackedWait {
  /** The deliveries that have outlasted a wait, each with that wait. */
  private readonly kept = new WeakMap<Span, object>();
  private readonly timeoutMs: number;

  constructor(timeoutMs: number) {
    this.timeoutMs = timeoutMs;
  }

  /** `readClients` lets the broker read what its clients have sent. */
  async settled(broker: Broker, readClients: () => Promise<void>): Promise<void> {
    const wait = { endsAtMs: systemClock.now() + this.timeoutMs };
    for (let spans = this.awaited(broker); spans.length > 0; spans = this.awaited(broker)) {
      if (systemClock.now() >= wait.endsAtMs) {
        for (const span of spans) this.kept.set(span, wait);
        return;
      }
      await new Promise((resolve) => real.setTimeout(resolve, 1));
      await readClients();
    }
  }

  private awaited(broker: Broker): Span[] {
    const spans = unackedSpans(broker);
    const fruitlessWaits = new Map<Holder, Set<object>>();
    for (const span of spans) {
      const wait = this.kept.get(span);
      if (wait) fruitlessWaits.set(span.holder, (fruitlessWaits.get(span.holder) ?? new Set()).add(wait));
    }
    return spans.filter(
      (span) => !this.kept.has(span) && (fruitlessWaits.get(span.holder)?.size ?? 0) < MOST_FRUITLESS_WAITS,
    );
  }
}
