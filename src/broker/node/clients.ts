import { Multimap } from '../../base/multimap.ts';
import type { Queue } from '../../queue/queue.ts';
import type { Authorizer } from '../auth/authorizer.ts';
import type { BrokerEvent, Events } from '../events.ts';
import { Client, type ClientTransport } from '../session/client.ts';
import type { ConnectionInfo } from '../session/connection-info.ts';
import type { Subscription } from '../session/receivers.ts';
import type { Vhost } from '../vhost/vhost.ts';

/** Only sessions subscribe to queues. */
export const consumersOf = (queue: Queue): ReadonlySet<Subscription> => queue.consumers as ReadonlySet<Subscription>;

/** The open connections of this node. */
export class Clients {
  readonly all = new Set<Client>();
  private readonly byVhost = new Multimap<string, Client>();
  private readonly byUser = new Multimap<string, Client>();
  private readonly events: Events;

  constructor(events: Events) {
    this.events = events;
  }

  inVhost(vhost: string): ReadonlySet<Client> {
    return this.byVhost.get(vhost);
  }

  ofUser(user: string): ReadonlySet<Client> {
    return this.byUser.get(user);
  }

  /** The client stays listed until its `end`. */
  open(info: ConnectionInfo, vhost: Vhost, authorizer: Authorizer, transport: ClientTransport): Client {
    const client = new Client(info, vhost, authorizer, transport, (event) => this.announce(vhost.name, event));
    this.all.add(client);
    this.byVhost.add(info.vhost, client);
    this.byUser.add(info.user, client);
    client.announce({ type: 'connection.created', client });
    return client;
  }

  private announce(vhost: string, event: BrokerEvent): void {
    if (event.type === 'connection.closed') {
      const { client } = event;
      this.all.delete(client);
      this.byVhost.delete(vhost, client);
      this.byUser.delete(client.info.user, client);
    }
    this.events.announce(vhost, event);
  }
}

export function closeAll(clients: Iterable<Client>, reason: string): void {
  for (const client of [...clients]) client.close(reason);
}
