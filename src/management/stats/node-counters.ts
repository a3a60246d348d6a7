import type { Broker } from '../../broker/broker.ts';
import type { BrokerEvent } from '../../broker/events.ts';
import type { Vhost } from '../../broker/vhost/vhost.ts';
import type { Traffic } from '../../model/traffic.ts';

type TrafficName = { [Name in keyof Traffic]: Traffic[Name] extends number ? Name : never }[keyof Traffic];
export type CounterName = TrafficName | BrokerEvent['type'] | keyof Vhost['queues']['totals'] | 'commitFailures';

const countersOfVhost = ({ traffic, queues }: Vhost): object => ({ ...traffic, ...queues.totals });
const countersOfBroker = ({ commits }: Broker): object => ({ commitFailures: commits.failureCount });

/** The process's running totals. They keep what was counted by vhosts that are gone and by brokers that have stopped. */
export class NodeCounters {
  private readonly past = new Map<string, number>();
  private broker: Broker | undefined;

  /** Call with each new broker before it starts. */
  watch(broker: Broker): void {
    if (this.broker) this.keep(countersOfBroker(this.broker));
    this.broker = broker;
    broker.context.events.listen((event) => {
      this.add(event.type, 1);
      if (event.type === 'vhost.unloaded') this.keep(countersOfVhost(event.vhost));
    });
  }

  get(name: CounterName): number {
    const { broker } = this;
    const live = broker ? [countersOfBroker(broker), ...broker.vhosts.loaded().map(countersOfVhost)] : [];
    return live.reduce((sum: number, counters) => sum + (Reflect.get(counters, name) ?? 0), this.past.get(name) ?? 0);
  }

  private keep(counters: object): void {
    for (const [name, count] of Object.entries(counters)) this.add(name, count);
  }

  private add(name: string, count: number): void {
    this.past.set(name, (this.past.get(name) ?? 0) + count);
  }
}
