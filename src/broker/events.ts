import type { JsonValue } from '../codec/field-values.ts';
import type { PolicySpec } from '../model/policy.ts';
import type { Queue } from '../queue/queue.ts';
import type { Client } from './session/client.ts';
import type { Subscription } from './session/receivers.ts';
import type { Session } from './session/session.ts';
import type { Binding, Exchange } from './topology/exchange.ts';
import type { Vhost } from './vhost/vhost.ts';

/** The name of the user who made a change. It is empty for the operator, and undefined if the broker acted by itself. */
export type Initiator = string | undefined;

export type QueueDeletionCause = 'request' | 'auto-delete' | 'expired' | 'owner-gone';

type TopologyEvent = { readonly user: Initiator } & (
  | { readonly type: 'queue.created'; readonly queue: Queue }
  | { readonly type: 'queue.purged'; readonly queue: Queue; readonly messages: number }
  | {
      readonly type: 'queue.deleted';
      readonly queue: Queue;
      readonly messages: number;
      readonly cause: QueueDeletionCause;
    }
  | { readonly type: 'queue.replayed'; readonly queue: Queue; readonly messages: number; readonly to: string[] }
  | { readonly type: 'exchange.created'; readonly exchange: Exchange }
  | { readonly type: 'exchange.deleted'; readonly exchange: Exchange; readonly messages: number }
  | { readonly type: 'binding.created' | 'binding.deleted'; readonly binding: Binding }
);

export type Facts = Readonly<Record<string, JsonValue>>;

/** An event that only the event exchange is interested in. Its type and facts are RabbitMQ's key and headers. */
export interface AdministrativeEvent {
  readonly type:
    | `${'user' | 'vhost' | 'permission' | 'topic.permission'}.${'created' | 'deleted'}`
    | `user.${'password.changed' | 'tags.set' | 'authentication.success' | 'authentication.failure'}`
    | `parameter.${'set' | 'cleared'}`
    | `${'shovel.worker' | 'federation.link'}.${'status' | 'removed'}`;
  /** Never a secret. */
  readonly facts: Facts;
  readonly user?: Initiator;
}

/** What has happened in a vhost, other than to a single message. Loading a vhost's stored topology announces nothing. */
export type BrokerEvent =
  | TopologyEvent
  | AdministrativeEvent
  | { readonly type: 'policy.set' | 'policy.cleared'; readonly policy: PolicySpec; readonly user: Initiator }
  | { readonly type: 'consumer.created' | 'consumer.deleted'; readonly subscription: Subscription }
  | { readonly type: 'channel.created' | 'channel.closed'; readonly session: Session }
  | { readonly type: 'connection.created' | 'connection.closed'; readonly client: Client }
  | { readonly type: 'vhost.loaded' | 'vhost.unloaded'; readonly vhost: Vhost };

/** Announces an event of one vhost. */
export type Announce = (event: BrokerEvent) => void;

/** It is called in the middle of the change. So it must not throw, and may publish only through `Router.sendLater`. */
export type EventListener = (event: BrokerEvent, vhost: string) => void;

/** Tells the parts that are built on the broker, such as the audit log, what happens on this node. */
export class Events {
  private readonly listeners = new Set<EventListener>();

  /** Returns the function that ends the listening. */
  listen(listener: EventListener): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  /** The vhost is empty for an event of the whole broker. */
  announce(vhost: string, event: BrokerEvent): void {
    for (const listener of this.listeners) listener(event, vhost);
  }
}
