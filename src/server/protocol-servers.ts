import type { Broker } from '../broker/broker.ts';
import type { ConnectionInfo, Forwarder } from '../broker/session/connection-info.ts';
import { MQTT_DEFAULTS, STOMP_DEFAULTS } from '../model/protocol-settings.ts';
import type { AmqpServer } from '../protocols/amqp/server.ts';
import type { ClientSocket } from '../protocols/transport/client-socket.ts';
import type { ProtocolServer } from '../protocols/transport/protocol-server.ts';
import type { EndpointOptions, WebSocketEndpoint } from '../protocols/websocket/endpoint.ts';
import type { ProtocolConfig, ProtocolName } from './config/server-config.ts';

/** What a WebSocket message may have beside a body of the largest size. */
const MESSAGE_OVERHEAD_BYTES = 1024 * 1024;

/** A broker's server for each protocol. All but AMQP's are loaded when they are first asked for. */
export class ProtocolServers {
  private readonly loaded = new Map<ProtocolName, Promise<ProtocolServer>>();
  private readonly ready: ProtocolServer[];
  private amqpEndpoint: Promise<WebSocketEndpoint> | undefined;
  private readonly amqp: AmqpServer;
  private readonly broker: Broker;
  private readonly config: ProtocolConfig;
  private readonly forward: Forwarder<ClientSocket> | undefined;

  constructor(amqp: AmqpServer, config: ProtocolConfig, forward: Forwarder<ClientSocket> | undefined) {
    this.amqp = amqp;
    this.ready = [amqp];
    this.broker = amqp.broker;
    this.config = config;
    this.forward = forward;
  }

  get(name: ProtocolName): Promise<ProtocolServer> {
    const server = this.loaded.get(name) ?? this.load(name).then((loaded) => this.keep(loaded));
    this.loaded.set(name, server);
    return server;
  }

  /** Takes a client that another node has forwarded. This node need have no port for its protocol. */
  async adopt(socket: ClientSocket, info: ConnectionInfo): Promise<void> {
    const name = /STOMP|MQTT/.exec(info.protocol ?? '')?.[0].toLowerCase() as ProtocolName | undefined;
    const server = name ? await this.get(name) : this.amqp;
    if (!socket.destroyed) server.adopt(socket, info);
  }

  webAmqp(): Promise<WebSocketEndpoint> {
    this.amqpEndpoint ??= this.webSocketEndpoint('amqp');
    return this.amqpEndpoint;
  }

  async webSocketEndpoint(name: ProtocolName | 'amqp', path?: string): Promise<WebSocketEndpoint> {
    const { WebSocketEndpoint } = await import('../protocols/websocket/endpoint.ts');
    const server = name === 'amqp' ? this.amqp : await this.get(name);
    const maxMessageBytes = this.broker.context.settings.maxMessageBytes + MESSAGE_OVERHEAD_BYTES;
    const accept = (socket: ClientSocket): void => server.accept(socket);
    return new WebSocketEndpoint({ path, maxMessageBytes, accept, ...(await this.webOptions(name)) });
  }

  dropAll(): void {
    for (const server of this.ready) server.dropAll();
  }

  async close(): Promise<void> {
    await Promise.all(this.ready.map((server) => server.close()));
  }

  private keep(server: ProtocolServer): ProtocolServer {
    this.ready.push(server);
    return server;
  }

  private async load(name: ProtocolName): Promise<ProtocolServer> {
    const { broker, forward, config } = this;
    if (name === 'mqtt') {
      const { MqttServer } = await import('../protocols/mqtt/server.ts');
      return new MqttServer(broker, forward, { ...MQTT_DEFAULTS, ...config.mqtt });
    }
    const { StompServer } = await import('../protocols/stomp/server.ts');
    return new StompServer(broker, forward, { ...STOMP_DEFAULTS, ...config.stomp });
  }

  private async webOptions(
    name: ProtocolName | 'amqp',
  ): Promise<Pick<EndpointOptions, 'subprotocols'> & Partial<EndpointOptions>> {
    if (name === 'amqp') return { subprotocols: ['amqp'] };
    if (name === 'mqtt') return { subprotocols: ['mqtt', 'mqttv3.1'], needsSubprotocol: true };
    const { WebFrames } = await import('../protocols/stomp/web-frames.ts');
    const { binaryFrames, maxFrameBytes } = { ...STOMP_DEFAULTS, ...this.config.stomp };
    return {
      subprotocols: ['v12.stomp', 'v11.stomp', 'v10.stomp'],
      maxMessageBytes: maxFrameBytes + MESSAGE_OVERHEAD_BYTES,
      newCutter: () => {
        const frames = new WebFrames(binaryFrames);
        return (chunk) => frames.cut(chunk);
      },
    };
  }
}
