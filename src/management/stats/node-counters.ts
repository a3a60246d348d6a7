import type { Broker } from '../../broker/broker.ts';
import type { Vhost } from '../../broker/vhost/vhost.ts';
import type { Traffic } from '../../model/traffic.ts';

type TrafficName = { [Name in keyof Traffic]: Traffic[Name] extends number ? Name : never }[keyof Traffic];
export type CounterName =
  TrafficName | keyof Broker['clients']['totals'] | keyof Vhost['queues']['totals'] | 'commitFailures';

const countersOfVhost = ({ traffic, queues }: Vhost): object => ({ ...traffic, ...queues.totals });
const countersOfBroker = ({ clients, commits }: Broker): object => ({
  ...clients.totals,
  commitFailures: commits.failureCount,
});

/** The process's running totals. They keep what was counted by vhosts that are gone and by brokers that have stopped. */
export class NodeCounters {
  private readonly past = new Map<string, number>();
  private broker: Broker | undefined;

  /** Call with each new broker before it starts. */
  watch(broker: Broker): void {
    if (this.broker) this.keep(countersOfBroker(this.broker));
    this.broker = broker;
    broker.vhosts.onUnloaded((vhost) => this.keep(countersOfVhost(vhost)));
  }

  get(name: CounterName): number {
    const { broker } = this;
    const live = broker ? [countersOfBroker(broker), ...broker.vhosts.loaded().map(countersOfVhost)] : [];
    return live.reduce((sum: number, counters) => sum + (Reflect.get(counters, name) ?? 0), this.past.get(name) ?? 0);
  }

  private keep(counters: object): void {
    for (const [name, count] of Object.entries(counters)) this.past.set(name, (this.past.get(name) ?? 0) + count);
  }
}
