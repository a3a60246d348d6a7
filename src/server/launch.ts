import type { Broker } from '../broker/broker.ts';
import type { ListenerAddress } from '../management/node-control.ts';
import type { ProtocolUrls } from './config/protocol-options.ts';
import { WEB_PATH } from './config/protocol-ports.ts';
import { formatAddress, localHostOf, type ServerConfig } from './config/server-config.ts';
import { type LaunchOptions, Node } from './node.ts';

export type { LaunchOptions };

export interface RunningServer {
  /** Of the first AMQP listener; 0 and an empty `url` if there is none. */
  readonly port: number;
  /** With the default user's login and vhost. */
  readonly url: string;
  readonly managementPort: number | undefined;
  readonly managementUrl: string | undefined;
  readonly protocolUrls: ProtocolUrls;
  /** `node.startApp()` makes a new one. */
  readonly broker: Broker;
  readonly node: Node;
  /** Resolves when no work is under way in the background. */
  idle(): Promise<void>;
  close(): Promise<void>;
}

export async function launch(config: ServerConfig, options: LaunchOptions = {}): Promise<RunningServer> {
  const node = new Node(config, options);
  try {
    await node.open();
  } catch (error) {
    await node.close().catch(() => undefined);
    throw error;
  }
  const amqp = node.listeners().find(({ protocol }) => protocol.startsWith('amqp'));
  const http = node.listeners().find(({ protocol }) => protocol === 'http' || protocol === 'https');
  return {
    port: amqp?.port ?? 0,
    url: amqp ? amqpUrl(amqp, node.broker) : '',
    managementPort: http?.port,
    managementUrl: http && `${http.protocol}://${localAddress(http)}${config.httpPathPrefix ?? ''}`,
    protocolUrls: protocolUrls(node.listeners()),
    get broker(): Broker {
      return node.broker;
    },
    node,
    idle: () => node.broker.context.tasks.idle(),
    close: () => node.close(),
  };
}

function protocolUrls(listeners: readonly ListenerAddress[]): ProtocolUrls {
  const urlOf = (wanted: ListenerAddress['protocol'], scheme: string, path = ''): string | undefined => {
    const listener = listeners.find(({ protocol }) => protocol === wanted);
    return listener && `${scheme}://${localAddress(listener)}${path}`;
  };
  return {
    stompUrl: urlOf('stomp', 'stomp'),
    mqttUrl: urlOf('mqtt', 'mqtt'),
    webStompUrl: urlOf('http/web-stomp', 'ws', WEB_PATH),
    webMqttUrl: urlOf('http/web-mqtt', 'ws', WEB_PATH),
    webAmqpUrl: urlOf('http/web-amqp', 'ws'),
  };
}

function amqpUrl(listener: ListenerAddress, broker: Broker): string {
  const { defaultUser, defaultPassword, defaultVhost } = broker.context.settings;
  const scheme = listener.protocol === 'amqp' ? 'amqp' : 'amqps';
  const login = `${encodeURIComponent(defaultUser)}:${encodeURIComponent(defaultPassword)}`;
  const path = defaultVhost === '/' ? '' : `/${encodeURIComponent(defaultVhost)}`;
  return `${scheme}://${login}@${localAddress(listener)}${path}`;
}

function localAddress({ host, port }: ListenerAddress): string {
  return formatAddress({ host: localHostOf(host), port });
}
