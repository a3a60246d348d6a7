import type { Broker } from '../broker/broker.ts';
import type { BrokerEvent } from '../broker/events.ts';
import type { Forwarder } from '../broker/session/connection-info.ts';
import type { Vhost } from '../broker/vhost/vhost.ts';
import { withoutLogins } from '../model/links/amqp-uri.ts';
import { LINK_BUFFER, LINK_COMPONENTS, SHOVEL } from '../model/links/components.ts';
import type { StaticShovel } from '../model/links/shovel-spec.ts';
import type { ClientSocket } from '../protocols/transport/client-socket.ts';
import { EventExchange, type EventPeers } from './events/event-exchange.ts';
import type { Link } from './links/link.ts';
import type { VhostLinks } from './links/vhost-links.ts';
import { resetProgress } from './shovel/progress.ts';
import { staticShovelsByVhost } from './shovel/static-homes.ts';

/** What the services need of a cluster. */
export interface ServicePeers extends EventPeers {
  readonly forward: Forwarder<ClientSocket>;
}

/** Runs what is built on a broker's vhosts, each on the vhost's owner. The code of links is loaded for the first one. */
export class Services {
  readonly events: EventExchange;
  private isRunning = false;
  private staticShovels = new Map<string, StaticShovel[]>();
  private readonly links = new Map<string, VhostLinks>();
  private readonly loading = new Map<Vhost, Promise<void>>();
  private readonly stopping = new Set<Promise<void>>();
  private readonly broker: Broker;
  private readonly peers: ServicePeers | undefined;

  constructor(broker: Broker, peers: ServicePeers | undefined) {
    this.broker = broker;
    this.peers = peers;
    this.events = new EventExchange(broker, peers);
    broker.context.events.listen((event, vhost) => this.onEvent(event, vhost));
  }

  /** Call once the definitions are imported and the ports are open, since a link may need either. */
  start(): void {
    this.isRunning = true;
    this.staticShovels = staticShovelsByVhost(this.broker);
    for (const vhost of this.broker.vhosts.loaded()) this.loadIfUsed(vhost);
  }

  /** Call before the broker stops, so that messages in flight need not be repeated. */
  async stop(): Promise<void> {
    this.isRunning = false;
    this.events.stop();
    for (const name of this.links.keys()) this.stopLinks(name);
    await Promise.all(this.stopping);
  }

  /** Undefined for a vhost that has had no link since it was loaded. */
  async linksOf(vhost: Vhost): Promise<VhostLinks | undefined> {
    await this.loading.get(vhost);
    return this.links.get(vhost.name);
  }

  /** As `linksOf`, without waiting for the links to be loaded. Metrics need that. */
  runningIn({ name }: Vhost): Link[] {
    const links = this.links.get(name);
    return links ? [...links.shovels.values(), ...links.federation.links()] : [];
  }

  isStaticShovel(vhost: Vhost, name: string): boolean {
    return this.staticShovels.get(vhost.name)?.some((shovel) => shovel.name === name) ?? false;
  }

  private onEvent(event: BrokerEvent, name: string): void {
    if (event.type === 'vhost.loaded') this.watch(event.vhost);
    else if (event.type === 'vhost.unloaded') this.stopLinks(name);
    else this.links.get(name)?.onEvent(event);
  }

  private watch(vhost: Vhost): void {
    for (const component of LINK_COMPONENTS) {
      vhost.parameters.watch(component, (name, value, user) => {
        const facts = { component, name, ...(value !== undefined && { value: withoutLogins(value) }) };
        vhost.topology.announce({ type: value === undefined ? 'parameter.cleared' : 'parameter.set', facts, user });
        if (component === SHOVEL && !this.isStaticShovel(vhost, name))
          resetProgress(vhost.parameters, name, value === undefined);
        this.links.get(vhost.name)?.parameterChanged(component, name);
        this.loadIfUsed(vhost);
      });
    }
    this.loadIfUsed(vhost);
  }

  private loadIfUsed(vhost: Vhost): void {
    if (!this.isRunning || this.links.has(vhost.name) || this.loading.has(vhost)) return;
    const isStored = (component: string): boolean => vhost.parameters.of(component).length > 0;
    if (!this.staticShovels.has(vhost.name) && ![...LINK_COMPONENTS, LINK_BUFFER].some(isStored)) return;
    const loaded = this.load(vhost).finally(() => this.loading.delete(vhost));
    this.loading.set(vhost, loaded);
    vhost.tasks.track(loaded);
  }

  private async load(vhost: Vhost): Promise<void> {
    const { VhostLinks } = await import('./links/vhost-links.ts');
    if (!this.isRunning || vhost.stopping) return;
    const staticShovels = this.staticShovels.get(vhost.name) ?? [];
    this.links.set(vhost.name, new VhostLinks(vhost, this.broker, this.peers?.forward, staticShovels));
  }

  private stopLinks(name: string): void {
    const stopped = this.links.get(name)?.stop();
    if (!stopped) return;
    this.links.delete(name);
    this.stopping.add(stopped);
    void stopped.then(() => this.stopping.delete(stopped));
  }
}
