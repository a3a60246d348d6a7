import { randomUUID } from 'node:crypto';
import { OPERATOR_PRINCIPAL, type Principal } from '../../broker/auth/backend.ts';
import type { Broker } from '../../broker/broker.ts';
import type { ClientTransport } from '../../broker/session/client.ts';
import { type ConnectionInfo, type Forwarder, localInfo } from '../../broker/session/connection-info.ts';
import { encodeTable } from '../../codec/field-table.ts';
import type { AmqpUri } from '../../model/links/amqp-uri.ts';
import { AmqpClient, type ClientOptions } from '../../protocols/amqp/client/amqp-client.ts';
import { type Endpoint, EndpointError } from '../../protocols/amqp/client/endpoint.ts';
import { clientPropertiesFor } from '../../protocols/amqp/client/log-in.ts';
import type { ClientSocket } from '../../protocols/transport/client-socket.ts';
import { socketPair } from '../../protocols/transport/socket-pair.ts';
import type { Creator } from '../../store/metadata/parameters.ts';
import { LocalEndpoint } from './local-endpoint.ts';

export interface ConnectRequest extends Omit<ClientOptions, 'services'> {
  /** Whose rights hold in this broker. Undefined for the operator. */
  readonly creator: Creator | undefined;
}

/** Opens the ends of links: in another broker, in a vhost of this node, or in one that another node serves. */
export class Connector {
  private readonly broker: Broker;
  private readonly forward: Forwarder<ClientSocket> | undefined;

  constructor(broker: Broker, forward: Forwarder<ClientSocket> | undefined) {
    this.broker = broker;
    this.forward = forward;
  }

  async connect(uri: AmqpUri, request: ConnectRequest): Promise<Endpoint> {
    const { broker, forward } = this;
    const { vhosts, context } = broker;
    const options = { ...request, services: context };
    if (uri.host !== undefined) return AmqpClient.connect(uri, options);

    const info = await this.infoFor(uri, request);
    const loaded = await vhosts.whenReady(info.vhost);
    // A link that came with an import must not declare a queue that the import is about to.
    if (loaded) await vhosts.pendingImports.resume(loaded);
    let endpoint: Endpoint | undefined;
    await broker.admission.admit(
      info,
      (vhost, authorizer) => {
        if (request.signal?.aborted) return;
        const open = (transport: ClientTransport): ReturnType<Broker['clients']['open']> =>
          broker.clients.open(info, vhost, authorizer, transport);
        const local = new LocalEndpoint(broker.clusterName, open, request.listener);
        request.signal?.addEventListener('abort', () => local.disconnect(), { signal: local.ended });
        endpoint = local;
      },
      forward &&
        (async () => {
          endpoint = await this.connectToOwner(uri, info, options, forward);
          return endpoint !== undefined;
        }),
    );
    if (!endpoint) throw new EndpointError('the connection was given up');
    return endpoint;
  }

  private async infoFor(uri: AmqpUri, { name, creator }: ConnectRequest): Promise<ConnectionInfo> {
    const { vhost = '/', frameMaxBytes, heartbeatSeconds } = uri;
    const principal = await this.principalOf(creator);
    const info = localInfo(`${name} ${randomUUID().slice(0, 8)}`, principal, vhost, 0);
    const connectedAtMs = Math.floor(this.broker.context.networkClock.wallNow());
    const clientProperties = encodeTable(clientPropertiesFor(name)).toString('base64');
    return { ...info, connectedAtMs, clientProperties, frameMaxBytes, heartbeatSeconds, channelMax: 2, isLink: true };
  }

  private async principalOf(creator: Creator | undefined): Promise<Principal> {
    if (!creator) return OPERATOR_PRINCIPAL;
    if (creator.backend !== undefined) return creator as Principal;
    const login = await this.broker.internalBackend.authenticate({ kind: 'certificate', username: creator.name });
    if ('refusal' in login) throw new EndpointError(`the link's creator '${creator.name}' is not a user here`);
    return login.principal;
  }

  /** The link is forwarded like a client that has logged in. Undefined if the vhost has come to this node meanwhile. */
  private async connectToOwner(
    uri: AmqpUri,
    info: ConnectionInfo,
    options: ClientOptions,
    forward: Forwarder<ClientSocket>,
  ): Promise<Endpoint | undefined> {
    const [near, far] = socketPair();
    const { frameMaxBytes, heartbeatSeconds, vhost: vhostName } = info;
    const handshake = { clusterName: this.broker.clusterName, vhostName, frameMaxBytes, heartbeatSeconds };
    if (!(await forward(far, info))) return undefined;
    return AmqpClient.open(near, options, uri.connectTimeoutMs, async () => ({ ...handshake, haltsOnRefusal: true }));
  }
}
