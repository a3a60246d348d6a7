import type { Clients } from '../../broker/node/clients.ts';
import type { Vhost } from '../../broker/vhost/vhost.ts';
import type { Queue } from '../../queue/queue.ts';

/** The age of each queue's oldest unacked delivery. Only sessions know it, so they are asked once for each answer. */
export class UnackedAges {
  private readonly byVhost = new Map<Vhost, Map<Queue, number>>();
  private readonly clients: Clients;

  constructor(clients: Clients) {
    this.clients = clients;
  }

  ageMsOf(queue: Queue, vhost: Vhost): number | undefined {
    const oldest = this.byVhost.get(vhost) ?? this.ask(vhost);
    const atMs = oldest.get(queue);
    return atMs === undefined ? undefined : Math.max(0, Math.round(vhost.clock.now() - atMs));
  }

  private ask(vhost: Vhost): Map<Queue, number> {
    const oldest = new Map<Queue, number>();
    for (const { sessions } of this.clients.inVhost(vhost.name)) {
      for (const session of sessions.values()) {
        for (const {
          holder: { queue },
          deliveredAtMs,
        } of session.unackedSpans()) {
          if (deliveredAtMs < (oldest.get(queue) ?? Infinity)) oldest.set(queue, deliveredAtMs);
        }
      }
    }
    this.byVhost.set(vhost, oldest);
    return oldest;
  }
}
