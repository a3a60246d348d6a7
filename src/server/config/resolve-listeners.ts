/** Works out which ports open, and where, from settings that overlap. A general one never widens a specific one. */
import { OperatorError } from '../operator-error.ts';
import { type Address, AMQP_PORT, isAllInterfaces, MANAGEMENT_PORT } from './server-config.ts';
import type { ServeConfig } from './setting.ts';

const MANAGEMENT_TLS_PORT = 15_671;
const METRICS_PORT = 15_692;
const METRICS_TLS_PORT = 15_691;

/** Who can reach an address: this machine, one network, or all. */
function reachOf(host: string | undefined): number {
  if (host === undefined) return 3;
  if (isAllInterfaces(host)) return 2;
  return /^(localhost$|::1$|127\.)/.test(host) ? 0 : 1;
}

export const narrower = (own: string | undefined, general: string | undefined): string | undefined =>
  reachOf(general) < reachOf(own) ? general : own;

export const isPlainAmqpOff = ({ listeners }: ServeConfig): boolean => listeners?.length === 0;

/** Gives each listener its own address, so that `host` and `port` are no longer needed. */
export function resolveListeners(given: ServeConfig): ServeConfig {
  const { host, port, nodeAddress, ...config } = { ...given, ...managementPorts(given) };
  const { listeners = [{ port: AMQP_PORT }], tlsListeners = [] } = config;
  const amqp = (address: Address): Address => ({ ...address, host: narrower(address.host, host ?? nodeAddress) });
  const http = (own: string | undefined): string | undefined => narrower(own, host) ?? nodeAddress;
  return withPluginPorts({
    ...config,
    listeners: (port === undefined ? listeners : listeners.slice(0, 1).map((first) => ({ ...first, port }))).map(amqp),
    tlsListeners: tlsListeners.map(amqp),
    protocolHost: host ?? nodeAddress,
    managementHost: http(config.managementHost),
    managementTlsHost: http(config.managementTlsHost),
    metricsHost: http(config.metricsHost),
    metricsTlsHost: http(config.metricsTlsHost),
    metricsTlsPort: config.metricsTlsPort ?? (config.metricsTls && METRICS_TLS_PORT),
  });
}

/** Adds the plain HTTP ports that the list of plugins opens, where no key has set, shut or replaced them. */
export function withPluginPorts(config: ServeConfig): ServeConfig {
  const { plugins = ['rabbitmq_management'], managementTlsPort, metricsTlsPort } = config;
  const hasConsole = plugins.includes('rabbitmq_management') && managementTlsPort === undefined;
  const hasMetrics = plugins.includes('rabbitmq_prometheus') && metricsTlsPort === undefined;
  return {
    // A second broker, started with only another AMQP port, is not kept from running by a port it never asked for.
    ...(hasConsole &&
      !('managementPort' in config) && { managementPort: MANAGEMENT_PORT, managementPortOptional: true }),
    ...(hasMetrics && { metricsPort: METRICS_PORT }),
    ...config,
  };
}

function managementPorts(config: ServeConfig): ServeConfig {
  const hasPlainPort = 'managementPort' in config;
  if (config.managementPortHasTls) {
    if (config.managementTlsPort !== undefined) {
      throw new OperatorError('management.listener.ssl and management.ssl.port exclude each other');
    }
    const managementTlsPort = hasPlainPort ? config.managementPort : MANAGEMENT_TLS_PORT;
    return { managementPort: undefined, managementTlsPort, managementTlsHost: config.managementHost };
  }
  if (hasPlainPort || config.managementTlsPort !== undefined) return {};
  return config.managementTls ? { managementTlsPort: MANAGEMENT_TLS_PORT } : {};
}
