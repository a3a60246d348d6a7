import { NO_BYTES } from '../../base/bytes.ts';
import { nestsWithin } from '../../base/input.ts';
import type { Broker } from '../../broker/broker.ts';
import type { BrokerEvent, Facts } from '../../broker/events.ts';
import type { Exchange } from '../../broker/topology/exchange.ts';
import { eventVhostOf } from '../../broker/topology/exchanges.ts';
import { MAX_NESTING } from '../../codec/field-table.ts';
import { tableFromJson } from '../../codec/field-values.ts';
import { Message } from '../../model/message.ts';
import { EVENT_EXCHANGE } from '../../model/names.ts';
import { factsOf } from './event-facts.ts';

export interface PublishedEvent {
  readonly key: string;
  readonly atMs: number;
  readonly facts: Facts;
}

/** Carries events to the node that has the event exchange's vhost. */
export interface EventPeers {
  /** Resolves with what `EventExchange.publish` gives on that node. */
  sendEvents(vhost: string, events: readonly PublishedEvent[]): Promise<boolean>;
  /** Calls `EventExchange.invited` on every other node. */
  inviteEvents(): void;
}

/** While the owner cannot be reached, later events than these are dropped. */
const MOST_UNSENT = 10_000;
const EVENTS_PER_CALL = 200;
/** A frame of the smallest size that a consumer can ask for holds this much, with room for the rest of the header. */
const MOST_PROPERTY_BYTES = 4000;

/** Arguments and client properties may be too large for a consumer's frames, or too deep to be put in another table. */
function messageOf({ key, atMs, facts }: PublishedEvent): Message {
  const build = (shown: Facts): Message => {
    const headers = tableFromJson({ ...shown, timestamp_in_ms: atMs });
    return Message.from(
      EVENT_EXCHANGE,
      key,
      { headers, deliveryMode: 2, timestamp: Math.floor(atMs / 1000) },
      NO_BYTES,
    );
  };
  const message = nestsWithin(facts, MAX_NESTING) ? build(facts) : undefined;
  if (message && message.size <= MOST_PROPERTY_BYTES) return message;
  const isBrief = (value: unknown): boolean => typeof value !== 'object' && String(value).length <= 255;
  return build(Object.fromEntries(Object.entries(facts).filter(([, value]) => isBrief(value))));
}

/** Publishes what happens in every vhost to `amq.rabbitmq.event`. While nothing is bound there, it builds no event. */
export class EventExchange {
  private unsent: PublishedEvent[] = [];
  private isSending = false;
  /** In a cluster: as far as this node knows, something is bound on the node that has the exchange. */
  private isWantedElsewhere: boolean;
  private invitationCount = 0;
  private readonly vhostName: string;
  private readonly broker: Broker;
  private readonly peers: EventPeers | undefined;

  constructor(broker: Broker, peers: EventPeers | undefined) {
    this.broker = broker;
    this.peers = peers;
    this.vhostName = eventVhostOf(broker.context.settings);
    this.isWantedElsewhere = peers !== undefined;
    broker.context.events.listen((event, vhost) => this.note(event, vhost));
  }

  /** Returns whether anything here listens. */
  publish(events: readonly PublishedEvent[]): boolean {
    const { exchange } = this;
    const router = this.broker.vhosts.get(this.vhostName)?.router;
    if (!exchange || !router || exchange.bindings.size === 0) return false;
    for (const message of events.map(messageOf)) {
      const targets = router.route(exchange, message);
      if (!targets.isEmpty) router.sendOwn(message, targets);
    }
    return true;
  }

  /** A node that is leaving must not wait for the next owner of the exchange. */
  stop(): void {
    this.isWantedElsewhere = false;
    if (!this.exchange) this.unsent = [];
  }

  invited(): void {
    this.invitationCount++;
    this.isWantedElsewhere = true;
  }

  private get exchange(): Exchange | undefined {
    return this.broker.vhosts.get(this.vhostName)?.topology.exchanges.get(EVENT_EXCHANGE);
  }

  private note(event: BrokerEvent, vhost: string): void {
    const { exchange } = this;
    if (exchange ? exchange.bindings.size === 0 : !this.isWantedElsewhere) return;
    const isFirstBinding =
      event.type === 'binding.created' && event.binding.source === exchange && exchange.bindings.size === 1;
    if (isFirstBinding || (event.type === 'vhost.loaded' && vhost === this.vhostName)) this.peers?.inviteEvents();
    // Only for connections, since every request to the HTTP API is a login too.
    if (event.type === 'connection.created' && !event.client.info.isLink) {
      const { user: name, name: connection, peerHost } = event.client.info;
      this.note(
        { type: 'user.authentication.success', facts: { name, connection_name: connection, peer_host: peerHost } },
        '',
      );
    }
    const facts = factsOf(event);
    if (!facts || (!exchange && this.unsent.length >= MOST_UNSENT)) return;
    const { tasks, networkClock, settings } = this.broker.context;
    const place = { node: settings.nodeName, ...(vhost !== '' && { vhost }) };
    this.unsent.push({ key: event.type, atMs: Math.floor(networkClock.wallNow()), facts: { ...place, ...facts } });
    if (this.isSending) return;
    this.isSending = true;
    tasks.soon(() => tasks.track(this.send()));
  }

  private async send(): Promise<void> {
    const { pacer } = this.broker.context.tasks;
    while (this.unsent.length > 0) {
      const events = this.unsent.splice(0, EVENTS_PER_CALL);
      if (this.exchange) this.publish(events);
      else await this.sendToOwner(events);
      if (pacer.mustRest()) await pacer.rest();
    }
    this.isSending = false;
  }

  private async sendToOwner(events: readonly PublishedEvent[]): Promise<void> {
    const { invitationCount, vhostName } = this;
    try {
      const isWanted = this.broker.vhosts.spec(vhostName) && (await this.peers?.sendEvents(vhostName, events));
      if (isWanted || invitationCount !== this.invitationCount) return;
      this.isWantedElsewhere = false;
    } catch (error) {
      const fields = { events: events.length + this.unsent.length, cause: (error as Error).message };
      if (invitationCount > 0) this.broker.context.log.warn(fields, 'Events could not be sent to the event exchange');
    }
    this.unsent = [];
  }
}
