import type { Clock, Timer } from '../base/clock.ts';
import type { Logger } from '../base/logger.ts';
import { sleep } from '../base/sleep.ts';
import type { Tasks } from '../base/tasks.ts';
import type { Alarms } from '../broker/node/alarms.ts';
import type { VhostSpec } from '../broker/vhost/vhost-spec.ts';
import type { Vhosts } from '../broker/vhost/vhosts.ts';
import { StoreUnusable } from '../store/kv/engine.ts';
import { describeFailure } from '../store/kv/postgres/connections.ts';
import type { PostgresEngine } from '../store/kv/postgres.ts';
import { JoinRefused, type Member, type NodeAddress, Registry, type View } from './registry.ts';

/** How long a node's vhosts stay its own without a renewal. */
export const LEASE_MS = 3500;
const RENEWAL_INTERVAL_MS = 500;
/** After an outage every lease has run out. The others get this long to renew theirs, and so keep their vhosts. */
const RETURN_GRACE_MS = 2000;

/** The vhosts as the database has them. The broker's list also holds changes that may yet lose a conflict. */
interface StoredVhosts {
  /** By keyspace id. */
  readonly specs: ReadonlyMap<number, VhostSpec>;
  /** The ids of the keyspaces that are to be emptied. */
  readonly deleted: ReadonlySet<number>;
}

export interface MembershipOptions {
  readonly nodeName: string;
  readonly engine: PostgresEngine;
  readonly url: string;
  readonly vhosts: Pick<Vhosts, 'specs' | 'abandonedKeyspaces'>;
  readonly alarms: Alarms;
  readonly tasks: Tasks;
  readonly clock: Clock;
  readonly log: Logger;
  reloadMetadata(): Promise<void>;
  /** Hears of a new view, once the metadata is at least as new. */
  onView(previous: View): void;
  /** Hears that this node's leases may have passed to other nodes. */
  onLapse(): void;
}

/** Keeps this node in the table of nodes, and its view of that table and of the metadata up to date. */
export class Membership {
  readonly id: string;
  readonly name: string;
  readonly registry: Registry;
  view: View = { members: new Map(), leases: new Map(), metadataNumber: -1 };
  stored: StoredVhosts = { specs: new Map(), deleted: new Set() };
  /** Why this node is out of the cluster, from the end of its lease until the next renewal. */
  outage: string | undefined = undefined;
  private readonly options: MembershipOptions;
  private readonly clock: Clock;
  private readonly left = new AbortController();
  private renewals: Promise<void> | undefined;
  private expiry: Timer | undefined;
  private failure: string | undefined;
  private expelsFromMs = 0;
  private isReadingView = false;
  private isViewStale = false;
  private viewWaiters: (() => void)[] = [];

  constructor(options: MembershipOptions) {
    this.id = options.engine.nodeId;
    this.name = options.nodeName;
    this.registry = new Registry(options.url, this, LEASE_MS, () => this.refreshView());
    this.clock = options.clock;
    this.options = options;
  }

  get others(): Member[] {
    return [...this.view.members.values()].filter(({ id }) => id !== this.id);
  }

  async join(address: NodeAddress): Promise<void> {
    // The node that stands in the way may have crashed a moment ago, so its lease gets the time to run out.
    const giveUpAtMs = this.clock.now() + LEASE_MS + RENEWAL_INTERVAL_MS;
    for (;;) {
      try {
        await this.registry.join(address);
        break;
      } catch (error) {
        if (!(error instanceof JoinRefused) || this.clock.now() > giveUpAtMs) throw error;
        await sleep(this.clock, RENEWAL_INTERVAL_MS);
      }
    }
    await this.renew(address);
    this.renewals = this.keepRenewing(address);
    await this.nextView();
  }

  /** Resolves with a view that was read after this call, however long the database is away, or on leaving. */
  nextView(): Promise<void> {
    if (this.left.signal.aborted) return Promise.resolve();
    return new Promise((resolve) => {
      this.viewWaiters.push(resolve);
      this.refreshView();
    });
  }

  /** Gives up every lease at once. If the database is away, they run out instead. */
  async leave(): Promise<void> {
    this.left.abort();
    this.outage = 'this node is stopping';
    if (this.failure !== undefined) await this.registry.close();
    await this.renewals;
    this.expiry?.cancel();
    await this.registry.leave().catch(() => undefined);
    await this.registry.close();
    for (const resolve of this.viewWaiters.splice(0)) resolve();
  }

  private async keepRenewing(address: NodeAddress): Promise<void> {
    const { signal } = this.left;
    for (;;) {
      await sleep(this.clock, RENEWAL_INTERVAL_MS, signal);
      if (signal.aborted) return;
      try {
        await this.renew(address);
        this.refreshView();
      } catch (error) {
        if (!signal.aborted) this.fail(describeFailure(error));
      }
    }
  }

  private async renew(address: NodeAddress): Promise<void> {
    // The database starts the lease later than this, so it ends here before anyone else can take it.
    const askedAtMs = this.clock.now();
    if (!(await this.registry.renew())) {
      this.lapse('the other nodes have expelled this one');
      await this.registry.join(address);
    }
    this.expiry?.cancel();
    this.expiry = this.clock.at(askedAtMs + LEASE_MS, () => this.lapse(`no answer in ${LEASE_MS} ms`));
    if (this.left.signal.aborted) return;
    if (this.failure !== undefined) this.expelsFromMs = this.clock.now() + RETURN_GRACE_MS;
    this.failure = undefined;
    this.outage = undefined;
    this.options.alarms.clear(this);

    if (this.clock.now() < this.expelsFromMs) return;
    for (const node of await this.registry.expelExpired()) {
      this.options.log.warn({ node }, 'Expelled a node whose lease has run out');
    }
  }

  private fail(cause: string): void {
    this.failure ??= `cannot renew the lease in ${this.options.engine.location}: ${cause}`;
    this.options.alarms.raise(this, { resource: 'store', reason: this.failure });
    this.options.engine.reconnect();
  }

  private lapse(cause: string): void {
    if (this.outage !== undefined) return;
    this.fail(cause);
    this.outage = this.failure;
    this.options.onLapse();
  }

  /** Reads the view beside the renewals and not in them, since reloading the metadata can take longer than a lease. */
  private refreshView(): void {
    this.isViewStale = true;
    if (this.isReadingView || this.renewals === undefined) return;
    this.isReadingView = true;
    void this.catchUp();
  }

  private async catchUp(): Promise<void> {
    while (this.isViewStale && !this.left.signal.aborted) {
      this.isViewStale = false;
      const waiterCount = this.viewWaiters.length;
      try {
        const [previous, view] = [this.view, await this.registry.view()];
        if (view.metadataNumber !== previous.metadataNumber) await this.readMetadata(view.metadataNumber);
        this.view = view;
        this.options.tasks.now(() => this.options.onView(previous));
        for (const resolve of this.viewWaiters.splice(0, waiterCount)) resolve();
      } catch (error) {
        // Another node has used a feature that this release lacks, in the moment when this one joined.
        if (error instanceof StoreUnusable) this.options.tasks.track(Promise.reject(error));
        if (this.failure !== undefined || this.left.signal.aborted) break;
        this.options.log.warn({ cause: describeFailure(error) }, 'Cannot read the state of the cluster');
      }
    }
    this.isReadingView = false;
  }

  private async readMetadata(metadataNumber: number): Promise<void> {
    const { vhosts } = this.options;
    await this.options.reloadMetadata();
    this.options.engine.shared.readNumber = metadataNumber;
    const specs = new Map(vhosts.specs().map((spec) => [spec.keyspaceId, spec]));
    // A deletion that lost a conflict leaves its keyspace on the list.
    this.stored = { specs, deleted: new Set(vhosts.abandonedKeyspaces.values().filter((id) => !specs.has(id))) };
  }
}
