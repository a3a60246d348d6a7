import type { Clock } from '../base/clock.ts';
import { exactJson, parseExactJson } from '../base/exact-json.ts';
import { Broker, type BrokerOptions } from '../broker/broker.ts';
import type { ConnectionInfo, Forwarder } from '../broker/session/connection-info.ts';
import { ClusterNode } from '../cluster/cluster-node.ts';
import type { Peers } from '../management/node-control.ts';
import { AmqpServer } from '../protocols/amqp/server.ts';
import type { ClientSocket } from '../protocols/transport/client-socket.ts';
import { Services } from '../services/services.ts';
import { PostgresEngine } from '../store/kv/postgres.ts';
import { defaultNodeName, reachableAddress } from './cluster-address.ts';
import { type Address, AMQP_PORT, type ServerConfig } from './config/server-config.ts';
import type { Certificates } from './listeners/certificates.ts';
import { OperatorError } from './operator-error.ts';

interface Listening extends Address {
  readonly certificates: Certificates | undefined;
}

/** Takes a client that another node has forwarded. */
type Adopter = (socket: ClientSocket, info: ConnectionInfo) => void;

/** The database of a node whose broker is yet to be made. */
export interface ClusterStore {
  readonly engine: PostgresEngine;
  readonly nodeName: string;
  createNode(options: BrokerOptions, adopt: Adopter): Cluster;
}

interface ClusterOptions {
  /** Times the leases. It must keep pace with the database's clock, so it is not the broker's network clock. */
  readonly clock: Clock;
  /** Answers a request from the management side of another node. */
  answerPeer(request: string, left: AbortSignal): Promise<string>;
}

export async function openClusterStore(
  url: string,
  config: ServerConfig,
  options: ClusterOptions,
): Promise<ClusterStore> {
  const [first = { port: AMQP_PORT }] = [...(config.listeners ?? []), ...(config.tlsListeners ?? [])];
  const listener = { host: config.host ?? first.host, port: config.port ?? first.port };
  const address = reachableAddress(listener, config.advertise);
  const engine = await PostgresEngine.open(url);
  return {
    engine,
    nodeName: config.nodeName ?? defaultNodeName(address),
    createNode: (brokerOptions, adopt) =>
      new Cluster({ ...brokerOptions, engine }, url, config.advertise, options, adopt),
  };
}

/** Ties a node's AMQP and management sides to the other nodes. */
export class Cluster implements Peers {
  readonly broker: Broker;
  readonly amqp: AmqpServer;
  readonly forward: Forwarder<ClientSocket> = (socket, info) => this.node.forwarding.forward(socket, info);
  readonly services: Services;
  private readonly node: ClusterNode;
  private readonly advertise: string | undefined;
  private certificates: Certificates | undefined;

  constructor(
    options: BrokerOptions & { engine: PostgresEngine },
    url: string,
    advertise: string | undefined,
    { clock, answerPeer }: ClusterOptions,
    adopt: Adopter,
  ) {
    const broker = new Broker({ ...options, clusterPlacement: () => this.node });
    this.broker = broker;
    this.advertise = advertise;
    this.node = new ClusterNode({
      nodeName: options.settings.nodeName,
      vhosts: broker.vhosts,
      clients: broker.clients,
      metadata: broker.metadata,
      alarms: broker.alarms,
      tasks: broker.context.tasks,
      reloadMetadata: () => broker.reloadMetadata(),
      log: options.log,
      clock,
      engine: options.engine,
      url,
      certificate: () => {
        const { cert, key, passphrase } = this.certificates?.options ?? {};
        return { cert, key, passphrase };
      },
      adopt,
      manage: answerPeer,
      publishEvents: (events) => this.services.events.publish(parseExactJson(events)),
      inviteEvents: () => this.services.events.invited(),
    });
    this.services = new Services(broker, {
      forward: this.forward,
      sendEvents: async (vhost, events) => {
        const found = await this.node.directory.find(vhost);
        if (broker.vhosts.get(vhost)) return this.services.events.publish(events);
        if (!found.owner) throw new Error(found.cause);
        return this.node.peers.call(found.owner, 'publishEvents', exactJson(events));
      },
      inviteEvents: () => {
        // A node that misses this has either left, or will ask again when it has started.
        for (const other of this.node.membership.others)
          this.node.peers.call(other, 'inviteEvents').catch(() => undefined);
      },
    });
    this.amqp = new AmqpServer(broker, {
      forward: this.forward,
      accept: (socket, header) => this.node.peers.accept(socket, header),
    });
  }

  /** Takes the AMQP listeners, of which the nodes use one with TLS if there is any. */
  join(listeners: readonly Listening[]): Promise<void> {
    const listener = listeners.find(({ certificates }) => certificates) ?? listeners[0];
    if (!listener) throw new OperatorError('a node of a cluster needs an AMQP listener');
    this.certificates = listener.certificates;
    const { proxyProtocol } = this.broker.context.settings;
    const tls = this.certificates !== undefined;
    return this.node.join({ ...reachableAddress(listener, this.advertise), tls, proxyProtocol });
  }

  leave(): Promise<void> {
    return this.node.leave();
  }

  others(): string[] {
    return this.node.membership.others.map(({ name }) => name);
  }

  async ownerOf(vhost: string): Promise<string | undefined> {
    return (await this.node.directory.find(vhost)).owner?.name;
  }

  async ask(name: string, request: string, left?: AbortSignal): Promise<string> {
    const { others, outage } = this.node.membership;
    const node = others.find((other) => other.name === name);
    if (outage !== undefined || !node) throw new Error(outage ?? `node '${name}' is not running`);
    return this.node.peers.callUntil(left, node, 'manage', request);
  }

  moveVhost(vhost: string, node: string): Promise<void> {
    return this.node.directory.move(vhost, node);
  }
}
