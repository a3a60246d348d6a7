import type { QoS } from 'mqtt-packet';
import type { Timer } from '../../base/clock.ts';
import type { Authorizer } from '../../broker/auth/authorizer.ts';
import { type Principal, withoutSecret } from '../../broker/auth/backend.ts';
import type { StoredSessions } from '../../broker/vhost/stored-sessions.ts';
import type { ParsedFilter } from './topics.ts';

export interface TopicSubscription extends ParsedFilter {
  readonly qos: QoS;
  readonly noLocal?: boolean;
  readonly retainAsPublished?: boolean;
  readonly identifier?: number;
}

export interface Will {
  /** As a PUBLISH of version 5, in base64. */
  readonly packet: string;
  readonly delaySeconds: number;
}

export interface SessionRecord {
  readonly clientId: string;
  readonly principal: Principal;
  readonly expirySeconds: number;
  /** By the vhost's clock. Absent while the client is connected. */
  readonly disconnectedAtMs?: number;
  readonly subscriptions: readonly (readonly [text: string, subscription: TopicSubscription])[];
  readonly will?: Will;
  readonly exactlyOnce?: {
    readonly received: number[];
    readonly sent: [number, number][];
    readonly released: number[];
  };
}

/** The packet identifiers of the exchanges at QoS 2 that have not ended. */
export interface ExactlyOnceState {
  /** The client's messages that have been routed, until their PUBREL. */
  readonly received: Set<number>;
  /** The broker's messages until their PUBREC, by the token in their annotation. */
  readonly sent: Map<number, number>;
  /** The broker's messages from their PUBREC to their PUBCOMP. */
  readonly released: Set<number>;
}

/** An MQTT session without its messages, which are in its queues. It is stored if it outlives its connection. */
export class MqttSession {
  readonly clientId: string;
  principal: Principal;
  /** The authorizer of the latest connection. A session that was read from the store has none yet. */
  authorizer: Authorizer | undefined = undefined;
  expirySeconds = 0;
  disconnectedAtMs: number | undefined = undefined;
  /** By the filter as the client wrote it. */
  readonly subscriptions = new Map<string, TopicSubscription>();
  will: Will | undefined = undefined;
  /** The packet identifiers at QoS 1 that the last connection left unanswered, oldest first. They are not stored. */
  unansweredIds: number[] | undefined = undefined;
  connection: { takenOver(): void } | undefined = undefined;
  timer: Timer | undefined = undefined;
  private state: ExactlyOnceState | undefined = undefined;
  private recordId: number | undefined = undefined;
  private isErased = false;
  private readonly store: StoredSessions<SessionRecord>;

  constructor(clientId: string, principal: Principal, store: StoredSessions<SessionRecord>) {
    this.clientId = clientId;
    this.principal = principal;
    this.store = store;
  }

  static restore(recordId: number, record: SessionRecord, store: StoredSessions<SessionRecord>): MqttSession {
    const session = new MqttSession(record.clientId, record.principal, store);
    session.recordId = recordId;
    session.expirySeconds = record.expirySeconds;
    session.disconnectedAtMs = record.disconnectedAtMs;
    session.will = record.will;
    for (const [text, subscription] of record.subscriptions) session.subscriptions.set(text, subscription);
    if (record.exactlyOnce) {
      const { received, sent, released } = record.exactlyOnce;
      session.state = { received: new Set(received), sent: new Map(sent), released: new Set(released) };
    }
    return session;
  }

  get isStored(): boolean {
    return this.recordId !== undefined;
  }

  get hasUsedExactlyOnce(): boolean {
    return this.state !== undefined;
  }

  get exactlyOnce(): ExactlyOnceState {
    this.state ??= { received: new Set(), sent: new Map(), released: new Set() };
    return this.state;
  }

  startStoring(): void {
    this.recordId ??= this.store.nextId();
  }

  /** Puts it into the commit that holds the other changes of this turn. */
  changed(): void {
    if (this.recordId !== undefined)
      this.store.changed(this.recordId, () => (this.isErased ? undefined : this.toRecord()));
  }

  erase(): void {
    this.isErased = true;
    this.changed();
  }

  private toRecord(): SessionRecord {
    const { clientId, principal, expirySeconds, disconnectedAtMs, will, state } = this;
    const exactlyOnce = state && {
      received: [...state.received],
      sent: [...state.sent],
      released: [...state.released],
    };
    const subscriptions = [...this.subscriptions];
    return {
      clientId,
      principal: withoutSecret(principal),
      expirySeconds,
      disconnectedAtMs,
      subscriptions,
      will,
      exactlyOnce,
    };
  }
}
