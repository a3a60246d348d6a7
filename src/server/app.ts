import { createServer, type Socket } from 'node:net';
import { Broker, type BrokerOptions } from '../broker/broker.ts';
import { AmqpServer } from '../protocols/amqp/server.ts';
import { Services } from '../services/services.ts';
import type { Cluster, ClusterStore } from './cluster.ts';
import type { Address, ProtocolConfig } from './config/server-config.ts';
import type { Certificates } from './listeners/certificates.ts';
import { Listeners } from './listeners/listeners.ts';
import { ProtocolListeners } from './listeners/protocol-listeners.ts';
import { demandProxyHeader } from './listeners/proxy-protocol.ts';
import { ProtocolServers } from './protocol-servers.ts';
import { logStart } from './start-log.ts';
import type { StartupDefinitions } from './startup-definitions.ts';

export interface AmqpPort extends Address {
  /** Makes it a port with TLS. */
  readonly certificates?: Certificates;
}

/** What `start_app` starts and `stop_app` stops: a broker, its services and its clients' ports. */
export class App {
  readonly broker: Broker;
  readonly amqp: AmqpServer;
  readonly cluster: Cluster | undefined;
  readonly services: Services;
  readonly listeners: Listeners;
  readonly servers: ProtocolServers;
  readonly protocolListeners: ProtocolListeners;

  /** A cluster's store belongs to the app, and closes with it. */
  constructor(options: BrokerOptions, clusterStore: ClusterStore | undefined, protocols: ProtocolConfig) {
    this.cluster = clusterStore?.createNode(options, (socket, info) =>
      this.broker.context.tasks.track(this.servers.adopt(socket, info)),
    );
    this.broker = this.cluster?.broker ?? new Broker(options);
    this.amqp = this.cluster?.amqp ?? new AmqpServer(this.broker);
    this.services = this.cluster?.services ?? new Services(this.broker, undefined);
    this.listeners = new Listeners(options.log);
    this.servers = new ProtocolServers(this.amqp, protocols, this.cluster?.forward);
    this.protocolListeners = new ProtocolListeners(this.broker, this.servers);
  }

  /** Those of all protocols. */
  get allListeners(): Listeners[] {
    return [this.listeners, ...this.protocolListeners.all];
  }

  /** Call `stop` if it fails. */
  async start(ports: readonly AmqpPort[], definitions: StartupDefinitions | undefined): Promise<void> {
    const { broker, cluster } = this;
    await broker.start();
    if (!cluster) logStart(broker, false);
    if (!cluster) await definitions?.importInto(broker, undefined);
    for (const port of ports) await this.listen(port);
    if (!cluster) return this.services.start();
    // A node is given its vhosts only once the others can reach it.
    const listening = this.listeners.addresses.map((at, index) => ({
      ...at,
      certificates: ports[index]?.certificates,
    }));
    await cluster.join(listening);
    logStart(broker, cluster.others().length > 0);
    await definitions?.importInto(broker, cluster);
    this.services.start();
  }

  /** Rejects if what was left could not be stored. */
  async stop(): Promise<void> {
    for (const listeners of this.allListeners) listeners.stopAccepting();
    try {
      await this.services.stop();
      await this.broker.stop();
    } finally {
      await this.servers.close();
      await this.cluster?.leave().finally(() => this.broker.engine.close());
      for (const listeners of this.allListeners) listeners.close();
    }
  }

  private listen({ certificates, ...address }: AmqpPort): Promise<void> {
    const accept = (socket: Socket): void => this.amqp.accept(socket);
    const { context } = this.broker;
    const server = certificates?.tlsServer(context.settings.handshakeTimeoutMs, accept) ?? createServer(accept);
    if (context.settings.proxyProtocol) demandProxyHeader(server, context);
    return this.listeners.open(certificates ? 'amqp/ssl' : 'amqp', server, address);
  }
}
