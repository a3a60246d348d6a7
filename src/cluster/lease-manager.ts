import { systemClock } from '../base/clock.ts';
import type { Broker } from '../broker/broker.ts';
import type { VhostSpec } from '../broker/vhost/core.ts';
import type { Vhost } from '../broker/vhost/vhost.ts';
import { StoreUnusable } from '../store/kv/engine.ts';
import { describeFailure } from '../store/kv/postgres/connections.ts';
import type { Lease, PostgresEngine } from '../store/kv/postgres.ts';
import type { Membership } from './membership.ts';
import { placeOrphans } from './placement.ts';

const MOST_STEPS_AT_ONCE = 4;
const RETRY_MS = 500;
const DAMAGE_RETRY_MS = 30_000;

type Step = () => Promise<void>;

/** Loads, hands over and empties keyspaces, one step at a time for each, until this node has what the view gives it. */
export class LeaseManager {
  private readonly broker: Broker;
  private readonly engine: PostgresEngine;
  private readonly membership: Membership;
  /** All by keyspace id. */
  private readonly held = new Map<number, Lease>();
  private readonly steps = new Map<number, Promise<void>>();
  private readonly retryAtMs = new Map<number, number>();
  /** Their last step is newer than the view. */
  private readonly unseen = new Map<number, Promise<void>>();
  /** What the view calls for beyond the steps under way. */
  private readonly waiting = new Map<number, Step>();
  private readonly handingOver = new Set<number>();
  private isStopped = false;

  constructor(broker: Broker, engine: PostgresEngine, membership: Membership) {
    this.broker = broker;
    this.engine = engine;
    this.membership = membership;
  }

  reconcile(): void {
    const { view, stored, id: self, name, outage } = this.membership;
    const { specs, deleted } = stored;
    if (this.isStopped || outage !== undefined) return;
    for (const [id, { epoch }] of this.held) {
      if ((view.leases.get(id)?.epoch ?? 0) > epoch) this.dropLease(id, 'another node has taken it over');
    }
    const placed = placeOrphans(view, new Set([...specs.keys(), ...deleted]));
    const otherHosts = new Set([...view.members.values()].filter(({ leaving }) => !leaving).map((node) => node.name));
    otherHosts.delete(name);

    const nextStep = (id: number): Step | undefined => {
      const [spec, lease, row] = [specs.get(id), this.held.get(id), view.leases.get(id)];
      if (!lease && row?.holder !== self && placed.get(id)?.id !== self) return undefined;
      const epoch = row?.epoch ?? 0;
      if (deleted.has(id)) return () => this.empty(id, epoch);
      const isMeantForAnother = otherHosts.has(row?.meantFor ?? name);
      if (!spec || isMeantForAnother) return () => this.handOver(id, epoch);
      return lease && this.broker.vhosts.get(spec.name) ? undefined : () => this.load(spec, epoch);
    };
    this.waiting.clear();
    for (const id of new Set([...specs.keys(), ...deleted, ...this.held.keys()])) {
      if (this.steps.has(id) || this.unseen.has(id) || systemClock.now() < (this.retryAtMs.get(id) ?? 0)) continue;
      const step = nextStep(id);
      if (step) this.waiting.set(id, step);
    }
    this.startSteps();
  }

  /** Resolves when there is nothing more to do at once. */
  async settled(): Promise<void> {
    while (this.steps.size + this.unseen.size > 0) {
      await Promise.all([...this.steps.values(), ...this.unseen.values()]);
    }
  }

  /** Stops serving a keyspace without writing anything more. */
  dropLease(id: number, cause: string): void {
    this.held.delete(id);
    this.engine.abandon(id);
    const vhost = this.vhostIn(id);
    if (!vhost) return;
    this.broker.context.log.warn({ vhost: vhost.name, cause }, 'Gave up a vhost');
    this.broker.vhosts.abandon(vhost, `vhost '${vhost.name}' is down on this node: ${cause}`);
  }

  forfeitAll(cause: string): void {
    for (const id of this.held.keys()) this.dropLease(id, cause);
  }

  /** Breaks off what the next owner can do as well. The loaded vhosts stay, for the broker to unload. */
  async stop(): Promise<void> {
    this.isStopped = true;
    for (const id of this.steps.keys()) if (!this.handingOver.has(id)) this.dropLease(id, 'this node is stopping');
    await Promise.all(this.steps.values());
  }

  private startSteps(): void {
    if (this.isStopped || this.membership.outage !== undefined) this.waiting.clear();
    for (const [id, step] of this.waiting) {
      if (this.steps.size >= MOST_STEPS_AT_ONCE) return;
      this.waiting.delete(id);
      this.steps.set(id, this.run(id, step));
    }
  }

  private async run(id: number, step: Step): Promise<void> {
    this.retryAtMs.delete(id);
    await step().catch((error: unknown) => {
      const cause = describeFailure(error);
      this.dropLease(id, cause);
      if (this.isStopped) return;
      // A damaged vhost stays here. Passing it on would only have every node fail in turn.
      const isDamaged = error instanceof StoreUnusable;
      this.retryAtMs.set(id, systemClock.now() + (isDamaged ? DAMAGE_RETRY_MS : RETRY_MS));
      this.broker.context.log[isDamaged ? 'error' : 'warn']({ keyspace: id, cause }, 'Placing a vhost failed');
    });
    this.steps.delete(id);
    const seen = this.membership.nextView().then(() => {
      this.unseen.delete(id);
      if (this.unseen.size === 0) this.reconcile();
    });
    this.unseen.set(id, seen);
    this.startSteps();
  }

  private async claim(id: number, seenEpoch: number): Promise<Lease | undefined> {
    const lease = await this.membership.registry.claim(id, seenEpoch);
    if (!lease || this.isStopped || this.membership.outage !== undefined) return undefined;
    this.held.set(id, lease);
    this.engine.adopt(lease);
    return lease;
  }

  private async load(spec: VhostSpec, seenEpoch: number): Promise<void> {
    const { vhosts, context } = this.broker;
    const lease = await this.claim(spec.keyspaceId, seenEpoch);
    if (!lease) return;
    await vhosts.load(spec);
    if (this.held.has(spec.keyspaceId)) context.log.info({ vhost: spec.name, epoch: lease.epoch }, 'Serving a vhost');
    else this.dropLease(spec.keyspaceId, 'the lease ended while it was loading');
  }

  private async handOver(id: number, epoch: number): Promise<void> {
    const vhost = this.vhostIn(id);
    if (vhost) {
      this.handingOver.add(id);
      const unloaded = this.broker.vhosts.unload(vhost, `vhost '${vhost.name}' is moving to another node`);
      await unloaded.finally(() => this.handingOver.delete(id));
      this.broker.context.log.info({ vhost: vhost.name }, 'Handed a vhost over');
    }
    this.dropLease(id, 'it is moving to another node');
    await this.membership.registry.release(id, epoch);
  }

  /** Under a new epoch, so that no commit of the deleted vhost can land behind the sweep. */
  private async empty(id: number, seenEpoch: number): Promise<void> {
    const { metadata, vhosts } = this.broker;
    this.dropLease(id, 'it is deleted');
    if (!(await this.claim(id, seenEpoch))) return;
    await this.engine.drop(id);
    this.dropLease(id, 'it is deleted');
    vhosts.abandonedKeyspaces.delete(String(id));
    await metadata.committer.flush();
  }

  private vhostIn(keyspaceId: number): Vhost | undefined {
    return this.broker.vhosts.loaded().find(({ spec }) => spec.keyspaceId === keyspaceId);
  }
}
