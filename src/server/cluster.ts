import type { Socket } from 'node:net';
import type { Broker } from '../broker/broker.ts';
import { ClusterNode } from '../cluster/cluster-node.ts';
import { PEER_HEADER } from '../cluster/peer-link.ts';
import type { Peers } from '../management/node-control.ts';
import { AmqpServer } from '../protocols/amqp/server.ts';
import { PostgresEngine } from '../store/kv/postgres.ts';
import { defaultNodeName, reachableAddress } from './cluster-address.ts';
import { type Address, AMQP_PORT, type ServerConfig } from './config/server-config.ts';
import type { Certificates } from './listeners/certificates.ts';
import { OperatorError } from './operator-error.ts';

interface Listening extends Address {
  readonly certificates: Certificates | undefined;
}

/** The database of a node whose broker is yet to be made. */
export interface ClusterStore {
  readonly engine: PostgresEngine;
  readonly nodeName: string;
  /** Call before the broker starts. */
  attach(broker: Broker): Cluster;
}

export async function openClusterStore(url: string, config: ServerConfig): Promise<ClusterStore> {
  const [first = { port: AMQP_PORT }] = [...(config.listeners ?? []), ...(config.tlsListeners ?? [])];
  const listener = { host: config.host ?? first.host, port: config.port ?? first.port };
  const address = reachableAddress(listener, config.advertise);
  const engine = await PostgresEngine.open(url);
  return {
    engine,
    nodeName: config.nodeName ?? defaultNodeName(address),
    attach: (broker) => new Cluster(broker, engine, url, config),
  };
}

/** Ties a node's AMQP and management sides to the other nodes. */
export class Cluster implements Peers {
  readonly amqp: AmqpServer;
  /** Set by whoever has the management side. */
  answerPeer: (request: string) => Promise<string> = () => Promise.reject(new Error('it has no management API'));
  private readonly node: ClusterNode;
  private readonly advertise: string | undefined;
  private certificates: Certificates | undefined;

  constructor(broker: Broker, engine: PostgresEngine, url: string, config: ServerConfig) {
    this.advertise = config.advertise;
    this.node = new ClusterNode({
      broker,
      engine,
      url,
      certificate: () => {
        const { cert, key, passphrase } = this.certificates?.options ?? {};
        return { cert, key, passphrase };
      },
      adopt: (socket, session) => this.amqp.adopt(socket, session),
      manage: (request) => this.answerPeer(request),
    });
    broker.placement = this.node;
    this.amqp = new AmqpServer(broker, (socket, session) => this.node.forwarding.forward(socket, session));
    this.amqp.onOtherProtocol = (socket: Socket, header: Buffer): boolean => {
      if (!header.equals(PEER_HEADER)) return false;
      void this.node.peers.accept(socket);
      return true;
    };
  }

  /** Takes the AMQP listeners, of which the nodes use one with TLS if there is any. */
  join(listeners: readonly Listening[]): Promise<void> {
    const listener = listeners.find(({ certificates }) => certificates) ?? listeners[0];
    if (!listener) throw new OperatorError('a node of a cluster needs an AMQP listener');
    this.certificates = listener.certificates;
    return this.node.join({ ...reachableAddress(listener, this.advertise), tls: this.certificates !== undefined });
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

  async ask(name: string, request: string): Promise<string> {
    const { others, outage } = this.node.membership;
    const node = others.find((other) => other.name === name);
    if (outage !== undefined || !node) throw new Error(outage ?? `node '${name}' is not running`);
    return this.node.peers.call(node, 'manage', request);
  }

  moveVhost(vhost: string, node: string): Promise<void> {
    return this.node.directory.move(vhost, node);
  }
}
