import { setTimeout as delay } from 'node:timers/promises';
import { systemClock, type Timer } from '../base/clock.ts';
import type { Broker } from '../broker/broker.ts';
import type { VhostSpec } from '../broker/vhost/core.ts';
import { describeFailure } from '../store/kv/postgres/connections.ts';
import type { PostgresEngine } from '../store/kv/postgres.ts';
import { type Member, type NodeAddress, Registry, type View } from './registry.ts';

/** How long a node's vhosts stay its own without a renewal. It is real time, whatever clocks the broker was given. */
export const LEASE_MS = 3500;
const RENEWAL_INTERVAL_MS = 500;
/** After an outage every lease has run out. The others get this long to renew theirs, and so keep their vhosts. */
const RETURN_GRACE_MS = 2000;

/** The vhosts as the database has them. The broker's list also holds changes that may yet be overruled. */
interface StoredVhosts {
  /** By keyspace id. */
  readonly specs: ReadonlyMap<number, VhostSpec>;
  /** The ids of the keyspaces that are to be emptied. */
  readonly deleted: ReadonlySet<number>;
}

interface MembershipObserver {
  /** There is a new view, and the catalog is at least as new. */
  viewChanged(previous: View): void;
  /** The leases may have passed to other nodes. */
  lapsed(): void;
}

/** Keeps this node in the table of nodes, and its view of that table and of the catalog up to date. */
export class Membership {
  readonly id: string;
  readonly name: string;
  readonly registry: Registry;
  view: View = { members: new Map(), leases: new Map(), catalogNumber: -1 };
  stored: StoredVhosts = { specs: new Map(), deleted: new Set() };
  /** Why this node is out of the cluster, from the end of its lease until the next renewal. */
  outage: string | undefined = undefined;
  private readonly broker: Broker;
  private readonly engine: PostgresEngine;
  private readonly observer: MembershipObserver;
  private readonly left = new AbortController();
  private renewals: Promise<void> | undefined;
  private expiry: Timer | undefined;
  private failure: string | undefined;
  private expelsFromMs = 0;
  private isLooking = false;
  private isViewStale = false;
  private viewWaiters: (() => void)[] = [];

  constructor(broker: Broker, engine: PostgresEngine, url: string, observer: MembershipObserver) {
    this.id = engine.nodeId;
    this.name = broker.context.settings.nodeName;
    this.registry = new Registry(url, this, LEASE_MS, () => this.look());
    this.broker = broker;
    this.engine = engine;
    this.observer = observer;
  }

  get others(): Member[] {
    return [...this.view.members.values()].filter(({ id }) => id !== this.id);
  }

  async join(address: NodeAddress): Promise<void> {
    // An earlier life of this node may hold the name, on a machine that vanished without closing its sessions.
    const giveUpAtMs = systemClock.now() + LEASE_MS + RENEWAL_INTERVAL_MS;
    while (!(await this.registry.join(address))) {
      if (systemClock.now() > giveUpAtMs) throw this.nameTaken();
      await delay(RENEWAL_INTERVAL_MS);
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
      this.look();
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
    while (await delay(RENEWAL_INTERVAL_MS, true, { signal }).catch(() => false)) {
      try {
        await this.renew(address);
        this.look();
      } catch (error) {
        if (!signal.aborted) this.fail(describeFailure(error));
      }
    }
  }

  private async renew(address: NodeAddress): Promise<void> {
    // The database starts the lease later than this, so it ends here before anyone else can take it.
    const askedAtMs = systemClock.now();
    if (!(await this.registry.renew())) {
      this.lapse('the other nodes have expelled this one');
      if (!(await this.registry.join(address))) throw this.nameTaken();
    }
    this.expiry?.cancel();
    this.expiry = systemClock.at(askedAtMs + LEASE_MS, () => this.lapse(`no answer in ${LEASE_MS} ms`));
    if (this.left.signal.aborted) return;
    if (this.failure !== undefined) this.expelsFromMs = systemClock.now() + RETURN_GRACE_MS;
    this.failure = undefined;
    this.outage = undefined;
    this.broker.alarms.clear(this);

    if (systemClock.now() < this.expelsFromMs) return;
    for (const node of await this.registry.expelExpired()) {
      this.broker.context.log.warn({ node }, 'Expelled a node whose lease has run out');
    }
  }

  private fail(cause: string): void {
    this.failure ??= `cannot renew the lease in ${this.engine.location}: ${cause}`;
    this.broker.alarms.raise(this, { resource: 'store', reason: this.failure });
    this.engine.reconnect();
  }

  private lapse(cause: string): void {
    if (this.outage !== undefined) return;
    this.fail(cause);
    this.outage = this.failure;
    this.observer.lapsed();
  }

  private nameTaken(): Error {
    return new Error(`another node is running with the name '${this.name}'`);
  }

  /** Apart from the renewals, since reloading the catalog can take longer than a lease. */
  private look(): void {
    this.isViewStale = true;
    if (this.isLooking || this.renewals === undefined) return;
    this.isLooking = true;
    void this.catchUp();
  }

  private async catchUp(): Promise<void> {
    while (this.isViewStale && !this.left.signal.aborted) {
      this.isViewStale = false;
      const waiterCount = this.viewWaiters.length;
      try {
        const [previous, view] = [this.view, await this.registry.view()];
        if (view.catalogNumber !== previous.catalogNumber) await this.readCatalog(view.catalogNumber);
        this.view = view;
        this.broker.context.tasks.now(() => this.observer.viewChanged(previous));
        for (const resolve of this.viewWaiters.splice(0, waiterCount)) resolve();
      } catch (error) {
        if (this.failure !== undefined || this.left.signal.aborted) break;
        this.broker.context.log.warn({ cause: describeFailure(error) }, 'Cannot read the state of the cluster');
      }
    }
    this.isLooking = false;
  }

  private async readCatalog(catalogNumber: number): Promise<void> {
    const { vhosts } = this.broker;
    await this.broker.reloadMetadata();
    this.engine.shared.readNumber = catalogNumber;
    const specs = new Map(vhosts.specs().map((spec) => [spec.keyspaceId, spec]));
    // A deletion that was overruled leaves its keyspace on the list.
    this.stored = { specs, deleted: new Set(vhosts.abandonedKeyspaces.values().filter((id) => !specs.has(id))) };
  }
}
