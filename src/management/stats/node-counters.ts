import type { Broker } from '../../broker/broker.ts';
import type { BrokerEvent } from '../../broker/events.ts';
import type { ConnectionInfo } from '../../broker/session/connection-info.ts';
import type { Session } from '../../broker/session/session.ts';
import type { Vhost } from '../../broker/vhost/vhost.ts';
import { Traffic } from '../../model/traffic.ts';

type TrafficName = { [Name in keyof Traffic]: Traffic[Name] extends number ? Name : never }[keyof Traffic];
export type CounterName = TrafficName | BrokerEvent['type'] | keyof Vhost['queues']['totals'] | 'commitFailures';

export type SessionCounter = TrafficName | 'unconfirmed';
type SessionCounts = Record<SessionCounter, number>;

const TRAFFIC_NAMES = Object.keys(new Traffic()) as TrafficName[];

export const AMQP = 'amqp091';

/** RabbitMQ's label: `Web MQTT 5-0` is mqtt50. */
export function protocolOf({ protocol = '' }: ConnectionInfo): string {
  if (protocol.includes('MQTT')) return `mqtt${protocol.replace(/\D/g, '')}`;
  return protocol.includes('STOMP') ? 'stomp' : AMQP;
}

function addSession(byProtocol: Map<string, SessionCounts>, session: Session): void {
  const protocol = protocolOf(session.info);
  const counts = byProtocol.get(protocol) ?? noCounts();
  byProtocol.set(protocol, counts);
  for (const name of TRAFFIC_NAMES) counts[name] += session.traffic[name];
  counts.unconfirmed += session.status().unconfirmedCount;
}

const noCounts = (): SessionCounts => ({ ...new Traffic(), unconfirmed: 0 });

const countersOfVhost = ({ traffic, queues }: Vhost): object => ({ ...traffic, ...queues.totals });
const countersOfBroker = ({ commits }: Broker): object => ({ commitFailures: commits.failureCount });

/** The process's running totals. They keep what was counted by vhosts that are gone and by brokers that have stopped. */
export class NodeCounters {
  private readonly past = new Map<string, number>();
  private readonly ofClosedSessions = new Map([[AMQP, noCounts()]]);
  /** What `byProtocol` last gave for AMQP. */
  private readonly ofAmqp = noCounts();
  private broker: Broker | undefined;

  /** Call with each new broker before it starts. */
  watch(broker: Broker): void {
    if (this.broker) this.keep(countersOfBroker(this.broker));
    this.broker = broker;
    broker.context.events.listen((event) => {
      this.add(event.type, 1);
      if (event.type === 'channel.closed') addSession(this.ofClosedSessions, event.session);
      if (event.type === 'vhost.unloaded') this.keep(countersOfVhost(event.vhost));
    });
  }

  get(name: CounterName): number {
    const { broker } = this;
    const live = broker ? [countersOfBroker(broker), ...broker.vhosts.loaded().map(countersOfVhost)] : [];
    return live.reduce((sum: number, counters) => sum + (Reflect.get(counters, name) ?? 0), this.past.get(name) ?? 0);
  }

  /** As in RabbitMQ, all that is not MQTT or STOMP counts as AMQP, and so do the HTTP API and local links. */
  byProtocol(): Map<string, SessionCounts> {
    const totals = structuredClone(this.ofClosedSessions);
    for (const { sessions } of this.broker?.clients.all ?? []) {
      for (const session of sessions.values()) addSession(totals, session);
    }
    const amqp = totals.get(AMQP) as SessionCounts;
    const others = [...totals.values()].filter((counts) => counts !== amqp);
    for (const name of TRAFFIC_NAMES) {
      // A session counts a command to an exchange as a publish and its vhost does not, so the difference could fall.
      const rest = others.reduce((count, counts) => count - counts[name], this.get(name));
      this.ofAmqp[name] = Math.max(this.ofAmqp[name], rest);
      amqp[name] = this.ofAmqp[name];
    }
    return totals;
  }

  private keep(counters: object): void {
    for (const [name, count] of Object.entries(counters)) this.add(name, count);
  }

  private add(name: string, count: number): void {
    this.past.set(name, (this.past.get(name) ?? 0) + count);
  }
}
