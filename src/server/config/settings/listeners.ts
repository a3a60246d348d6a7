import { AMQP_PORT } from '../server-config.ts';
import { append, type ConfigOption, set } from '../setting.ts';
import * as value from '../values.ts';

export const LISTENERS: readonly ConfigOption[] = [
  {
    keys: ['listeners.tcp.*', 'listeners.tcp'],
    help: 'AMQP listeners, each a port or address:port; "none" opens none',
    byDefault: AMQP_PORT,
    read: append('listeners', value.address),
  },
  {
    keys: ['listeners.ssl.*', 'listeners.ssl'],
    help: 'AMQP listeners with TLS, usually on 5671',
    read: append('tlsListeners', value.address),
  },
  {
    keys: ['proxy_protocol'],
    help: 'true makes the AMQP listeners require a PROXY header, and read the address of the client from it',
    byDefault: 'false',
    read: set('proxyProtocol', value.boolean),
  },
  {
    keys: ['management.tcp.ip', 'management.listener.ip'],
    help: 'The address of the management port',
    byDefault: 'all interfaces',
    read: set('managementHost', value.nonEmpty),
  },
  {
    keys: ['management.listener.ssl'],
    help: 'true puts TLS on the management port itself',
    read: set('managementPortHasTls', value.boolean),
  },
  {
    keys: ['management.ssl.port'],
    help: 'The management port with TLS; 15671 if only its certificate is set. The plain port then opens only if you set it too',
    read: set('managementTlsPort', value.port),
  },
  {
    keys: ['management.ssl.ip'],
    help: 'The address of the management port with TLS',
    byDefault: 'all interfaces',
    read: set('managementTlsHost', value.nonEmpty),
  },
  {
    keys: ['prometheus.tcp.port'],
    help: 'A port that serves /metrics alone, by default with no login; usually 15692',
    read: set('metricsPort', value.port),
  },
  {
    keys: ['prometheus.tcp.ip'],
    help: 'The address of that port',
    byDefault: 'all interfaces',
    read: set('metricsHost', value.nonEmpty),
  },
  {
    keys: ['prometheus.tcp.listener'],
    help: '"none" keeps that port shut',
    read: set('metricsPort', value.oneOf({ none: undefined })),
  },
  {
    keys: ['prometheus.ssl.port'],
    help: 'The same with TLS; 15691 if only its certificate is set',
    read: set('metricsTlsPort', value.port),
  },
  {
    keys: ['prometheus.ssl.ip'],
    help: 'The address of the metrics port with TLS',
    byDefault: 'all interfaces',
    read: set('metricsTlsHost', value.nonEmpty),
  },
];
