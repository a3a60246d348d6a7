import type { SecureVersion } from 'node:tls';
import type * as backends from '../../auth-backends/config.ts';
import type { Term } from '../../base/erlang-terms.ts';
import type { BrokerSettings } from '../../model/broker-settings.ts';
import type { MqttSettings, StompSettings } from '../../model/protocol-settings.ts';

/** Without a host, all interfaces. Port 0 is any free port. */
export interface Address {
  readonly host?: string;
  readonly port: number;
}

export interface TlsConfig {
  readonly certFile?: string;
  readonly keyFile?: string;
  readonly keyPassword?: string;
  readonly caFile?: string;
  /** Ask clients for a certificate, and refuse one that `caFile` does not vouch for. */
  readonly verifyPeer?: boolean;
  /** True unless set. */
  readonly requirePeerCertificate?: boolean;
  /** The most intermediate authorities in the other side's chain. */
  readonly maxDepth?: number;
  readonly checkRevocation?: boolean;
  readonly crlFolders?: readonly string[];
  readonly versions?: readonly SecureVersion[];
  readonly ciphers?: readonly string[];
  readonly honorCipherOrder?: boolean;
  readonly honorEccOrder?: boolean;
  readonly allowRenegotiation?: boolean;
  readonly reuseSessions?: boolean;
  readonly dhFile?: string;
  readonly handshakeTimeoutMs?: number;
  /** The name that a server must prove, if not the one that it is reached by. */
  readonly serverName?: string;
}

export type WithTls<Config> = Config & { readonly tls?: TlsConfig };
export type LdapSettings = WithTls<backends.LdapConfig>;
export type IssuerSettings = WithTls<backends.IssuerConfig>;
type ByName<Config> = Readonly<Record<string, Config>>;

export type ProtocolName = 'stomp' | 'mqtt';
export type WebProtocolName = 'webStomp' | 'webMqtt';

type Each<Name extends string, Field extends string, Value> = { readonly [Key in `${Name}${Field}`]?: Value };

export interface ProtocolConfig
  extends Each<ProtocolName, 'Listeners' | 'TlsListeners', readonly Address[]>,
    Each<ProtocolName | WebProtocolName, 'Port', number>,
    Each<ProtocolName | WebProtocolName, 'ProxyProtocol', boolean>,
    Each<WebProtocolName, 'Host' | 'TlsHost' | 'Path', string>,
    Each<WebProtocolName, 'TlsPort', number>,
    Each<WebProtocolName, 'Tls', TlsConfig> {
  readonly stomp?: Partial<StompSettings>;
  readonly mqtt?: Partial<MqttSettings>;
  /** AMQP over WebSocket on the management ports. By default the list of plugins decides. */
  readonly webAmqp?: boolean;
  /** The address that the whole broker is confined to. */
  readonly protocolHost?: string;
}

export interface ServerConfig extends Partial<BrokerSettings>, ProtocolConfig {
  /** Replaces the host of every listener. */
  readonly host?: string;
  /** Replaces `listeners` by one on this port. */
  readonly port?: number;
  readonly listeners?: readonly Address[];
  readonly tlsListeners?: readonly Address[];
  readonly tls?: TlsConfig;

  readonly managementHost?: string;
  readonly managementPort?: number;
  /** Start without the management port if another program has it. */
  readonly managementPortOptional?: boolean;
  readonly managementTlsHost?: string;
  readonly managementTlsPort?: number;
  readonly managementTls?: TlsConfig;
  readonly metricsHost?: string;
  readonly metricsPort?: number;
  readonly metricsTlsHost?: string;
  readonly metricsTlsPort?: number;
  readonly metricsTls?: TlsConfig;
  /** The names in RabbitMQ's list of enabled plugins, and those that they depend on. Undefined without a list. */
  readonly plugins?: readonly string[];
  /** Listen for leveretctl on a socket in `dataDir`. */
  readonly controlSocket?: boolean;

  /** Holds the control socket, and the data unless `inMemory` or `store` is given. With none of the three: in memory. */
  readonly dataDir?: string;
  readonly inMemory?: boolean;
  /** A `postgres://` URL. */
  readonly store?: string;
  /** Where the other nodes of a cluster reach this one. */
  readonly advertise?: string;

  /** By their numbers. Without them the user table is the only backend. */
  readonly authBackends?: ByName<backends.ChainEntryConfig>;
  readonly httpAuthBackends?: ByName<backends.ChainEntryConfig>;
  readonly authCache?: backends.CacheConfig;
  readonly authHttp?: WithTls<backends.HttpConfig>;
  readonly authLdap?: LdapSettings;
  readonly oauthResourceServer?: backends.ResourceServerConfig;
  readonly oauthResourceServers?: ByName<backends.ResourceServerConfig>;
  readonly oauthProvider?: IssuerSettings;
  readonly oauthProviders?: ByName<IssuerSettings>;
  readonly signOnEnabled?: boolean;
  /** True unless set. */
  readonly signOnHidesPasswords?: boolean;
  readonly signOn?: backends.SignOnConfig;
  readonly signOns?: ByName<backends.SignOnConfig>;

  /** The path of a definitions file or of a folder of them, or the definitions themselves. */
  readonly definitions?: string | object;
  /** Takes the place of `definitions`. */
  readonly definitionsUrl?: string;
  readonly definitionsTls?: TlsConfig;
  readonly skipUnchangedDefinitions?: boolean;

  /** The static shovels by name. They are read at the start, which loads the code for them only if there is one. */
  readonly shovelTerms?: Readonly<Record<string, Term>>;
}

export const AMQP_PORT = 5672;
export const MANAGEMENT_PORT = 15_672;

export function formatAddress({ host = '::', port }: Address): string {
  return host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`;
}

export const isAllInterfaces = (host: string): boolean => /^[0.:]+$/.test(host);

/** Where this machine reaches a listener, which may be on all interfaces. */
export const localHostOf = (host: string): string => (isAllInterfaces(host) ? '127.0.0.1' : host);
