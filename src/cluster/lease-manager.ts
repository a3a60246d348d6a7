import type { Clock } from '../base/clock.ts';
import type { Logger } from '../base/logger.ts';
import type { Vhost } from '../broker/vhost/vhost.ts';
import type { VhostSpec } from '../broker/vhost/vhost-spec.ts';
import type { Vhosts } from '../broker/vhost/vhosts.ts';
import type { Committer } from '../store/commit/committer.ts';
import { StoreUnusable } from '../store/kv/engine.ts';
import { describeFailure } from '../store/kv/postgres/connections.ts';
import type { Lease, PostgresEngine } from '../store/kv/postgres.ts';
import type { Membership } from './membership.ts';
import { placeOrphans } from './placement.ts';

const MOST_TRANSITIONS_AT_ONCE = 4;
const RETRY_MS = 500;
const DAMAGE_RETRY_MS = 30_000;

type Transition = () => Promise<void>;

interface LeaseManagerOptions {
  readonly vhosts: Vhosts;
  readonly metadataCommitter: Pick<Committer, 'flush'>;
  readonly engine: PostgresEngine;
  readonly membership: Membership;
  readonly clock: Clock;
  readonly log: Logger;
}

/** Loads, hands over and empties keyspaces, one transition at a time for each, until this node has what the view gives it. */
export class LeaseManager {
  private readonly vhosts: Vhosts;
  private readonly metadataCommitter: Pick<Committer, 'flush'>;
  private readonly clock: Clock;
  private readonly log: Logger;
  private readonly engine: PostgresEngine;
  private readonly membership: Membership;
  /** This map and those below are by keyspace id. */
  private readonly held = new Map<number, Lease>();
  private readonly transitions = new Map<number, Promise<void>>();
  private readonly retryAtMs = new Map<number, number>();
  /** The keyspaces whose last transition the view does not show yet, each with the wait for a view that does. */
  private readonly awaitingView = new Map<number, Promise<void>>();
  /** The transitions that the view calls for, which start as the running ones end. */
  private readonly waiting = new Map<number, Transition>();
  private readonly handingOver = new Set<number>();
  private isStopped = false;

  constructor({ vhosts, metadataCommitter, engine, membership, clock, log }: LeaseManagerOptions) {
    this.vhosts = vhosts;
    this.metadataCommitter = metadataCommitter;
    this.clock = clock;
    this.log = log;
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

    const nextTransition = (id: number): Transition | undefined => {
      const [spec, lease, row] = [specs.get(id), this.held.get(id), view.leases.get(id)];
      if (!lease && row?.holder !== self && placed.get(id)?.id !== self) return undefined;
      const epoch = row?.epoch ?? 0;
      if (deleted.has(id)) return () => this.empty(id, epoch);
      const isMeantForAnother = otherHosts.has(row?.meantFor ?? name);
      if (!spec || isMeantForAnother) return () => this.handOver(id, epoch);
      return lease && this.vhosts.get(spec.name) ? undefined : () => this.load(spec, epoch);
    };
    this.waiting.clear();
    for (const id of new Set([...specs.keys(), ...deleted, ...this.held.keys()])) {
      if (this.transitions.has(id) || this.awaitingView.has(id) || this.clock.now() < (this.retryAtMs.get(id) ?? 0))
        continue;
      const transition = nextTransition(id);
      if (transition) this.waiting.set(id, transition);
    }
    this.startTransitions();
  }

  /** Resolves when there is nothing more to do at once. */
  async settled(): Promise<void> {
    while (this.transitions.size + this.awaitingView.size > 0) {
      await Promise.all([...this.transitions.values(), ...this.awaitingView.values()]);
    }
  }

  /** Stops serving a keyspace without writing anything more. */
  dropLease(id: number, cause: string): void {
    this.held.delete(id);
    this.engine.abandon(id);
    const vhost = this.vhostIn(id);
    if (!vhost) return;
    this.log.warn({ vhost: vhost.name, cause }, 'Gave up a vhost');
    this.vhosts.abandon(vhost, `vhost '${vhost.name}' is down on this node: ${cause}`);
  }

  dropAllLeases(cause: string): void {
    for (const id of this.held.keys()) this.dropLease(id, cause);
  }

  /** Breaks off loading and emptying, which the next owner can do as well. The loaded vhosts stay, for the broker to unload. */
  async stop(): Promise<void> {
    this.isStopped = true;
    for (const id of this.transitions.keys())
      if (!this.handingOver.has(id)) this.dropLease(id, 'this node is stopping');
    await Promise.all(this.transitions.values());
  }

  private startTransitions(): void {
    if (this.isStopped || this.membership.outage !== undefined) this.waiting.clear();
    for (const [id, transition] of this.waiting) {
      if (this.transitions.size >= MOST_TRANSITIONS_AT_ONCE) return;
      this.waiting.delete(id);
      this.transitions.set(id, this.run(id, transition));
    }
  }

  private async run(id: number, transition: Transition): Promise<void> {
    this.retryAtMs.delete(id);
    await transition().catch((error: unknown) => {
      const cause = describeFailure(error);
      this.dropLease(id, cause);
      if (this.isStopped) return;
      // A damaged vhost stays here. Passing it on would only have every node fail in turn.
      const isDamaged = error instanceof StoreUnusable;
      this.retryAtMs.set(id, this.clock.now() + (isDamaged ? DAMAGE_RETRY_MS : RETRY_MS));
      this.log[isDamaged ? 'error' : 'warn']({ keyspace: id, cause }, 'Placing a vhost failed');
    });
    this.transitions.delete(id);
    const seen = this.membership.nextView().then(() => {
      this.awaitingView.delete(id);
      if (this.awaitingView.size === 0) this.reconcile();
    });
    this.awaitingView.set(id, seen);
    this.startTransitions();
  }

  private async claim(id: number, seenEpoch: number): Promise<Lease | undefined> {
    const lease = await this.membership.registry.claim(id, seenEpoch);
    if (!lease || this.isStopped || this.membership.outage !== undefined) return undefined;
    this.held.set(id, lease);
    this.engine.adopt(lease);
    return lease;
  }

  private async load(spec: VhostSpec, seenEpoch: number): Promise<void> {
    const lease = await this.claim(spec.keyspaceId, seenEpoch);
    if (!lease) return;
    await this.vhosts.load(spec);
    if (!this.held.has(spec.keyspaceId)) return this.dropLease(spec.keyspaceId, 'the lease ended while it was loading');
    const recovered = this.vhosts.get(spec.name)?.store.wasRecovered;
    this.log.info({ vhost: spec.name, epoch: lease.epoch, recovered }, 'Serving a vhost');
  }

  private async handOver(id: number, epoch: number): Promise<void> {
    const vhost = this.vhostIn(id);
    if (vhost) {
      this.handingOver.add(id);
      const unloaded = this.vhosts.unload(vhost, `vhost '${vhost.name}' is moving to another node`);
      await unloaded.finally(() => this.handingOver.delete(id));
      this.log.info({ vhost: vhost.name }, 'Handed a vhost over');
    }
    this.dropLease(id, 'it is moving to another node');
    await this.membership.registry.release(id, epoch);
  }

  /** Empties a deleted vhost's keyspace under a new epoch, so that no late commit of the vhost can add to it. */
  private async empty(id: number, seenEpoch: number): Promise<void> {
    this.dropLease(id, 'it is deleted');
    if (!(await this.claim(id, seenEpoch))) return;
    await this.engine.drop(id);
    this.dropLease(id, 'it is deleted');
    this.vhosts.abandonedKeyspaces.delete(String(id));
    await this.metadataCommitter.flush();
  }

  private vhostIn(keyspaceId: number): Vhost | undefined {
    return this.vhosts.loaded().find(({ spec }) => spec.keyspaceId === keyspaceId);
  }
}
