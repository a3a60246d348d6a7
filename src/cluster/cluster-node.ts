import type { Socket } from 'node:net';
import { sleep } from '../base/sleep.ts';
import { SHUTDOWN_REASON } from '../broker/broker.ts';
import { type Clients, closeAll } from '../broker/node/clients.ts';
import type { ConnectionInfo } from '../broker/session/connection-info.ts';
import type { VhostSpec } from '../broker/vhost/vhost-spec.ts';
import type { Placement, Vhosts } from '../broker/vhost/vhosts.ts';
import { unusableDatabase } from '../store/kv/postgres/schema.ts';
import type { MetadataStore } from '../store/metadata/metadata-store.ts';
import { Directory } from './directory.ts';
import { Forwarding } from './forwarding.ts';
import { LeaseManager } from './lease-manager.ts';
import { LEASE_MS, Membership, type MembershipOptions } from './membership.ts';
import { PeerCalls } from './peer-calls.ts';
import type { ClientCertificate } from './peer-link.ts';
import type { NodeAddress, View } from './registry.ts';

interface ClusterNodeOptions extends Omit<MembershipOptions, 'onView' | 'onLapse'> {
  readonly vhosts: Vhosts;
  readonly clients: Clients;
  readonly metadata: MetadataStore;
  readonly certificate: () => ClientCertificate;
  /** Goes on with a client's connection that another node has logged in. */
  adopt(socket: Socket, info: ConnectionInfo): void;
  /** Answers the management side of another node. */
  manage(request: string, left: AbortSignal): Promise<string>;
  publishEvents(events: string): boolean;
  inviteEvents(): void;
}

/** A broker's part in a cluster. Call `join` once the broker listens, and `leave` once it has stopped. */
export class ClusterNode implements Placement {
  readonly membership: Membership;
  readonly peers: PeerCalls;
  readonly directory: Directory;
  readonly forwarding: Forwarding;
  private readonly leases: LeaseManager;
  private readonly options: ClusterNodeOptions;
  /** The latest batch of metadata that the other nodes were asked to read, and the wait for their answers. */
  private announced: { readonly batch: number; readonly caughtUp: Promise<unknown> } | undefined;

  constructor(options: ClusterNodeOptions) {
    const { vhosts, clients, metadata, engine, clock, log, certificate, adopt, manage } = options;
    this.options = options;
    this.membership = new Membership({
      ...options,
      onView: (previous) => this.viewChanged(previous),
      onLapse: () => this.leases.dropAllLeases('the lease could not be renewed'),
    });
    const { membership } = this;
    this.leases = new LeaseManager({ vhosts, metadataCommitter: metadata.committer, engine, membership, clock, log });
    engine.shared.keysOfChanges = () => metadata.keysOfChanges();
    engine.shared.events.on('conflict', (keys) => {
      metadata.reportConflicts(keys);
      log.warn(
        { records: keys.length },
        'Another node changed the same users, permissions or vhosts first; its change stands',
      );
    });
    this.peers = new PeerCalls({
      ownId: engine.nodeId,
      secret: engine.secret,
      certificate,
      clock,
      log,
      adopt,
      calls: (left) => ({
        manage: (request) => manage(request, left),
        publishEvents: options.publishEvents,
        inviteEvents: options.inviteEvents,
        serves: (vhost) => vhosts.get(vhost) !== undefined,
        catchUp: () => this.membership.nextView(),
        dismiss(names): void {
          const dismissed = new Set(names);
          const connections = [...clients.all].filter(({ info }) => dismissed.has(info.name));
          closeAll(connections, SHUTDOWN_REASON);
        },
      }),
    });
    this.directory = new Directory(vhosts, this.membership, this.peers, clock);
    this.forwarding = new Forwarding(vhosts, this.directory, this.peers, clock);
  }

  /** Resolves once the vhosts that fall to this node are loaded. */
  async join(address: NodeAddress): Promise<void> {
    await this.membership.join(address).catch((error: unknown) => {
      throw unusableDatabase(this.options.engine.location, error);
    });
    await this.leases.settled();
    await this.haveAllCatchUp();
  }

  async leave(): Promise<void> {
    await this.membership.leave();
    this.peers.close();
  }

  /** Nothing is loaded before `join`, since the other nodes must be able to reach what this one owns. */
  async start(): Promise<void> {}

  async saved(): Promise<void> {
    const batch = this.options.metadata.committer.committed;
    if (this.announced?.batch !== batch) this.announced = { batch, caughtUp: this.haveAllCatchUp() };
    await this.announced.caughtUp;
  }

  async created({ name }: VhostSpec): Promise<void> {
    await this.saved();
    await this.directory.find(name);
  }

  deleted(): void {
    void this.membership.nextView();
  }

  lost({ keyspaceId }: VhostSpec): void {
    this.leases.dropLease(keyspaceId, 'another node has taken it over');
  }

  nodesLacking(feature: string): string[] {
    return this.membership.others.filter(({ features }) => !features?.includes(feature)).map(({ name }) => name);
  }

  async stop(): Promise<void> {
    // The announcement is not waited for: it only keeps new vhosts away, and the database may not answer.
    this.membership.registry.announceLeaving().catch(() => undefined);
    await Promise.all([this.leases.stop(), this.forwarding.stop()]);
  }

  /** Waits for one lease at most, since a node that takes longer is out of the cluster by then. */
  private haveAllCatchUp(): Promise<unknown> {
    const calls = this.membership.others.map((node) => this.peers.call(node, 'catchUp'));
    const caughtUp = Promise.allSettled([...calls, this.membership.nextView()]);
    return Promise.race([caughtUp, sleep(this.options.clock, LEASE_MS)]);
  }

  private viewChanged(previous: View): void {
    const { view, others } = this.membership;
    const { log } = this.options;
    for (const { id, name, version } of others) {
      if (!previous.members.has(id)) log.info({ node: name, version }, 'A node has joined');
    }
    for (const { id, name } of previous.members.values()) {
      if (view.members.has(id)) continue;
      log.info({ node: name }, 'A node has left');
      this.peers.hangUpOn(id);
    }
    this.leases.reconcile();
  }
}
