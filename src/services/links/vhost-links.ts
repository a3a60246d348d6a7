import type { Broker } from '../../broker/broker.ts';
import type { BrokerEvent } from '../../broker/events.ts';
import type { Forwarder } from '../../broker/session/connection-info.ts';
import type { Vhost } from '../../broker/vhost/vhost.ts';
import { SHOVEL } from '../../model/links/components.ts';
import { parseShovel, type StaticShovel } from '../../model/links/shovel-spec.ts';
import type { ClientSocket } from '../../protocols/transport/client-socket.ts';
import { Federation } from '../federation/federation.ts';
import { type ShovelDefinition, ShovelPlan } from '../shovel/shovel-plan.ts';
import { Buffers } from './buffers.ts';
import { Connector } from './connector.ts';
import type { Link } from './link.ts';
import { LinkTable } from './link-table.ts';
import { readStored } from './stored.ts';

/** The links of one loaded vhost. They follow its parameters and policies. */
export class VhostLinks {
  readonly shovels = new Map<string, Link<ShovelPlan>>();
  readonly federation: Federation;
  private readonly table: LinkTable;
  private readonly buffers: Buffers;
  private readonly vhost: Vhost;
  private readonly broker: Broker;

  constructor(
    vhost: Vhost,
    broker: Broker,
    forward: Forwarder<ClientSocket> | undefined,
    staticShovels: readonly StaticShovel[],
  ) {
    const connector = new Connector(broker, forward);
    this.vhost = vhost;
    this.broker = broker;
    this.table = new LinkTable(vhost, connector, () => this.sweep());
    this.buffers = new Buffers(vhost, connector, (key) => this.table.planOf(key));
    this.federation = new Federation(vhost, broker, this.table, this.buffers, () => this.sweep());
    for (const shovel of staticShovels)
      this.shovels.set(shovel.name, this.table.start(this.planFor(shovel), undefined));
    for (const { name } of vhost.parameters.of(SHOVEL)) this.parameterChanged(SHOVEL, name);
    this.federation.reviewAll();
  }

  parameterChanged(component: string, name: string): void {
    if (component !== SHOVEL) {
      this.federation.reviewAll();
      return;
    }
    const { vhost, shovels, table } = this;
    const { log, settings } = vhost.context;
    const [old, parameter] = [shovels.get(name), vhost.parameters.get(SHOVEL, name)];
    if (old?.plan.type === 'static') {
      if (parameter)
        log.error({ vhost: vhost.name, shovel: name }, 'A shovel does not run, since a static one has its name');
      return;
    }
    const spec =
      parameter && readStored(parameter, vhost, () => parseShovel(parameter.value, settings.shovelsPredeclared));
    if (spec) shovels.set(name, table.start(this.planFor({ name, spec, parameter }), old));
    else if (old && shovels.delete(name)) table.remove(old);
  }

  onEvent(event: BrokerEvent): void {
    this.federation.onEvent(event);
  }

  /** The links go on wherever the vhost is loaded next, so their buffers stay unless the vhost is deleted. */
  async stop(): Promise<void> {
    const { vhost, buffers } = this;
    this.federation.stop();
    buffers.stop();
    await this.table.stopAll();
    if (this.broker.vhosts.spec(vhost.name)?.keyspaceId !== vhost.spec.keyspaceId) buffers.deleteAll();
  }

  private planFor(shovel: ShovelDefinition): ShovelPlan {
    return new ShovelPlan(shovel, this.vhost, this.buffers, () => this.broker.clusterName);
  }

  /** Waits for the review of the policies. Before that, a buffer would look unused only because its link has yet to start. */
  private sweep(): void {
    if (this.federation.isSettled) this.buffers.sweep();
  }
}
