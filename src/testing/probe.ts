import type { Broker } from '../broker/broker.ts';
import type { MessageObserver } from '../broker/router/observers.ts';
import { Arrivals } from './arrivals.ts';

/** Observes every vhost for a test: it records what enters queues, and refuses publishes on request. */
export class Probe {
  readonly arrivals = new Arrivals();
  refusalsToCome = 0;

  /** Call with each new broker before it starts. */
  watch({ context }: Broker): void {
    this.refusalsToCome = 0;
    context.events.listen((event, vhost) => {
      if (event.type === 'vhost.loaded') event.vhost.observers.add(this.observerOf(vhost));
    });
  }

  private observerOf(vhost: string): MessageObserver {
    return {
      refuses: () => this.refusalsToCome > 0 && this.refusalsToCome-- > 0,
      offered: (message, queue, admission) => {
        if (admission === 'accepted' || admission === 'stored') this.arrivals.add(vhost, queue.name, message);
      },
    };
  }
}
