import type { Socket } from 'node:net';
import { setTimeout as delay } from 'node:timers/promises';
import { type Broker, SHUTDOWN_REASON } from '../broker/broker.ts';
import { type ConnectionInfo, closeAll } from '../broker/node/clients.ts';
import type { VhostSpec } from '../broker/vhost/core.ts';
import type { Placement } from '../broker/vhost/vhosts.ts';
import { unusableDatabase } from '../store/kv/postgres/schema.ts';
import type { PostgresEngine } from '../store/kv/postgres.ts';
import { Directory } from './directory.ts';
import { Forwarding } from './forwarding.ts';
import { LeaseManager } from './lease-manager.ts';
import { LEASE_MS, Membership } from './membership.ts';
import { PeerCalls } from './peer-calls.ts';
import type { ClientCertificate } from './peer-link.ts';
import type { NodeAddress, View } from './registry.ts';

interface ClusterNodeOptions {
  readonly broker: Broker;
  readonly engine: PostgresEngine;
  readonly url: string;
  readonly certificate: () => ClientCertificate;
  /** Goes on with a client's connection that another node has logged in. */
  adopt(socket: Socket, session: ConnectionInfo): void;
  /** Answers the management side of another node. */
  manage(request: string): Promise<string>;
}

/** A broker's part in a cluster. Call `join` once the broker listens, and `leave` once it has stopped. */
export class ClusterNode implements Placement {
  readonly membership: Membership;
  readonly peers: PeerCalls;
  readonly directory: Directory;
  readonly forwarding: Forwarding;
  private readonly broker: Broker;
  private readonly tenancy: LeaseManager;
  /** The latest batch of the catalog that the nodes were told of. */
  private told: { readonly batch: number; readonly heard: Promise<unknown> } | undefined;

  constructor({ broker, engine, url, certificate, adopt, manage }: ClusterNodeOptions) {
    const { vhosts, clients, context } = broker;
    this.broker = broker;
    this.membership = new Membership(broker, engine, url, {
      viewChanged: (previous) => this.viewChanged(previous),
      lapsed: () => this.tenancy.forfeitAll('the lease could not be renewed'),
    });
    this.tenancy = new LeaseManager(broker, engine, this.membership);
    engine.shared.onOverruled = (keys): void => {
      broker.metadata.reportConflicts(keys);
      context.log.warn(
        { records: keys.length },
        'Another node changed the same users, permissions or vhosts first; its change stands',
      );
    };
    this.peers = new PeerCalls({
      ownId: engine.nodeId,
      secret: engine.secret,
      certificate,
      log: context.log,
      adopt,
      calls: {
        manage,
        serves: (vhost) => vhosts.get(vhost) !== undefined,
        catchUp: () => this.membership.nextView(),
        dismiss(names): void {
          const dismissed = new Set(names);
          const connections = [...clients.all].filter(({ session }) => dismissed.has(session.name));
          closeAll(connections, SHUTDOWN_REASON);
        },
      },
    });
    this.directory = new Directory(vhosts, this.membership, this.peers);
    this.forwarding = new Forwarding(vhosts, this.directory, this.peers);
  }

  /** Resolves once the vhosts that fall to this node are loaded. */
  async join(address: NodeAddress): Promise<void> {
    await this.membership.join(address).catch((error: unknown) => {
      throw unusableDatabase(this.broker.engine.location, error);
    });
    await this.tenancy.settled();
    await this.haveAllCatchUp();
  }

  async leave(): Promise<void> {
    await this.membership.leave();
    this.peers.close();
  }

  /** Nothing is loaded before `join`, since the other nodes must be able to reach what this one owns. */
  async start(): Promise<void> {}

  async saved(): Promise<void> {
    const batch = this.broker.metadata.committer.committed;
    if (this.told?.batch !== batch) this.told = { batch, heard: this.haveAllCatchUp() };
    await this.told.heard;
  }

  async created({ name }: VhostSpec): Promise<void> {
    await this.saved();
    await this.directory.find(name);
  }

  deleted(): void {
    void this.membership.nextView();
  }

  lost({ keyspaceId }: VhostSpec): void {
    this.tenancy.dropLease(keyspaceId, 'another node has taken it over');
  }

  async stop(): Promise<void> {
    // Not waited for: it only keeps new vhosts away, and the database may not answer.
    this.membership.registry.announceLeaving().catch(() => undefined);
    await Promise.all([this.tenancy.stop(), this.forwarding.stop()]);
  }

  /** A node that takes longer than a lease is out of the cluster. */
  private haveAllCatchUp(): Promise<unknown> {
    const calls = this.membership.others.map((node) => this.peers.call(node, 'catchUp'));
    const caughtUp = Promise.allSettled([...calls, this.membership.nextView()]);
    return Promise.race([caughtUp, delay(LEASE_MS, undefined, { ref: false })]);
  }

  private viewChanged(previous: View): void {
    const { view, others } = this.membership;
    const { log } = this.broker.context;
    for (const { id, name, version } of others) {
      if (!previous.members.has(id)) log.info({ node: name, version }, 'A node has joined');
    }
    for (const { id, name } of previous.members.values()) {
      if (view.members.has(id)) continue;
      log.info({ node: name }, 'A node has left');
      this.peers.hangUpOn(id);
    }
    this.tenancy.reconcile();
  }
}
