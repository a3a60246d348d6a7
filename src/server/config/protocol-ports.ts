/** Works out which ports STOMP and MQTT open. A key of a listener or an option opens its own, and a plugin its default. */
import { narrower } from './resolve-listeners.ts';
import type { Address, ProtocolName, ServerConfig, TlsConfig } from './server-config.ts';

export type ListenerProtocol = ProtocolName | `${ProtocolName}/ssl` | `${'http' | 'https'}/web-${ProtocolName}`;

export interface ProtocolPort extends Address {
  readonly protocol: ListenerProtocol;
  readonly speaks: ProtocolName;
  readonly proxyProtocol: boolean;
  /** Makes it a port for WebSocket. */
  readonly path?: string;
  readonly tls?: { readonly keyPrefix: string; readonly config: TlsConfig | undefined };
}

export const PROTOCOLS = {
  stomp: { port: 61_613, tlsPort: 61_614, web: 'webStomp', webPort: 15_674, webTlsPort: 15_673 },
  mqtt: { port: 1883, tlsPort: 8883, web: 'webMqtt', webPort: 15_675, webTlsPort: 15_676 },
} as const;

const PROTOCOL_NAMES = Object.keys(PROTOCOLS) as ProtocolName[];
export const WEB_PATH = '/ws';

export const hasWebAmqp = ({ webAmqp, plugins }: ServerConfig): boolean =>
  webAmqp ?? plugins?.includes('leveret_web_amqp') === true;

export function protocolPorts(config: ServerConfig): ProtocolPort[] {
  return PROTOCOL_NAMES.flatMap((name) => [...socketPorts(config, name), ...webPorts(config, name)]).map((port) => ({
    ...port,
    host: config.host ?? narrower(port.host, config.protocolHost),
  }));
}

function socketPorts(config: ServerConfig, speaks: ProtocolName): ProtocolPort[] {
  const byPlugin: Address[] = config.plugins?.includes(`rabbitmq_${speaks}`) ? [{ port: PROTOCOLS[speaks].port }] : [];
  const [port, listeners = byPlugin] = [config[`${speaks}Port`], config[`${speaks}Listeners`]];
  const plain = port === undefined ? listeners : [{ host: listeners[0]?.host, port }];
  const common = { speaks, proxyProtocol: config[`${speaks}ProxyProtocol`] === true };
  const secure = {
    ...common,
    protocol: `${speaks}/ssl`,
    tls: { keyPrefix: 'ssl_options', config: config.tls },
  } as const;
  return [
    ...plain.map((address) => ({ ...address, ...common, protocol: speaks })),
    ...(config[`${speaks}TlsListeners`] ?? []).map((address) => ({ ...address, ...secure })),
  ];
}

function webPorts(config: ServerConfig, speaks: ProtocolName): ProtocolPort[] {
  const { web, webPort, webTlsPort } = PROTOCOLS[speaks];
  const isListed = config.plugins?.includes(`rabbitmq_web_${speaks}`);
  // `listener = none` leaves the field there, without a value.
  const port = `${web}Port` in config ? config[`${web}Port`] : isListed ? webPort : undefined;
  const tls = { keyPrefix: `web_${speaks}.ssl`, config: config[`${web}Tls`] };
  const tlsPort = `${web}TlsPort` in config ? config[`${web}TlsPort`] : tls.config && webTlsPort;
  const common = {
    speaks,
    path: config[`${web}Path`] ?? WEB_PATH,
    proxyProtocol: config[`${web}ProxyProtocol`] === true,
  };
  const ports: ProtocolPort[] = [];
  if (port !== undefined) ports.push({ ...common, protocol: `http/web-${speaks}`, host: config[`${web}Host`], port });
  if (tlsPort === undefined) return ports;
  return [...ports, { ...common, protocol: `https/web-${speaks}`, host: config[`${web}TlsHost`], port: tlsPort, tls }];
}
