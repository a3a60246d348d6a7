import { DEFAULT_SETTINGS } from '../../../model/broker-settings.ts';
import {
  MQTT_DEFAULTS,
  type MqttSettings,
  STOMP_DEFAULTS,
  type StompSettings,
} from '../../../model/protocol-settings.ts';
import { PROTOCOLS, WEB_PATH } from '../protocol-ports.ts';
import type { ProtocolName } from '../server-config.ts';
import { append, type ConfigOption, set } from '../setting.ts';
import * as value from '../values.ts';
import { altNameType, certificatePart } from './access.ts';

/** The most that an MQTT packet can say of its own length. */
const LARGEST_PACKET_BYTES = 268_435_455;

const path: value.Parse<string> = (text) => (text.startsWith('/') ? text : `/${text}`);

function listenerOptions(name: ProtocolName): ConfigOption[] {
  const { port, tlsPort, web, webPort, webTlsPort } = PROTOCOLS[name];
  const title = name.toUpperCase();
  return [
    {
      flag: `--${name}-port <port>`,
      help: `Opens one ${title} listener on this port`,
      read: set(`${name}Port`, value.port),
    },
    {
      keys: [`${name}.listeners.tcp.*`, `${name}.listeners.tcp`],
      help: `${title} listeners, each a port or address:port; the plugin rabbitmq_${name} opens ${port}, unless this is "none"`,
      read: append(`${name}Listeners`, value.address),
    },
    {
      keys: [`${name}.listeners.ssl.*`, `${name}.listeners.ssl`],
      help: `${title} listeners with TLS and ssl_options, usually on ${tlsPort}`,
      read: append(`${name}TlsListeners`, value.address),
    },
    {
      keys: [`${name}.proxy_protocol`],
      help: 'true requires a PROXY header, on the ports with and without TLS',
      read: set(`${name}ProxyProtocol`, value.boolean),
    },
    {
      keys: [`web_${name}.tcp.port`, `web_${name}.port`],
      help: `The port for ${title} over WebSocket; the plugin rabbitmq_web_${name} opens ${webPort}`,
      read: set(`${web}Port`, value.port),
    },
    { keys: [`web_${name}.tcp.ip`], help: 'The address of that port', read: set(`${web}Host`, value.nonEmpty) },
    {
      keys: [`web_${name}.tcp.listener`],
      help: '"none" keeps that port shut',
      read: set(`${web}Port`, value.oneOf({ none: undefined })),
    },
    {
      keys: [`web_${name}.ssl.port`],
      help: `The same with TLS; ${webTlsPort} if only its certificate is set. web_${name}.ssl accepts the keys of ssl_options`,
      read: set(`${web}TlsPort`, value.port),
    },
    {
      keys: [`web_${name}.ssl.listener`],
      help: '"none" keeps the port with TLS shut',
      read: set(`${web}TlsPort`, value.oneOf({ none: undefined })),
    },
    {
      keys: [`web_${name}.ssl.ip`],
      help: 'The address of the port with TLS',
      read: set(`${web}TlsHost`, value.nonEmpty),
    },
    {
      keys: [`web_${name}.ws_path`],
      help: 'The path of the WebSocket',
      byDefault: WEB_PATH,
      read: set(`${web}Path`, path),
    },
    {
      keys: [`web_${name}.proxy_protocol`],
      help: 'true requires a PROXY header, on the ports with and without TLS',
      read: set(`${web}ProxyProtocol`, value.boolean),
    },
  ];
}

function optionsOf<Settings>(name: ProtocolName, defaults: Settings) {
  return <Field extends keyof Settings>(
    key: string,
    field: Field,
    parse: value.Parse<Settings[Field]>,
    help: string,
  ): ConfigOption => ({
    keys: [key],
    help,
    byDefault: defaults[field] === undefined ? undefined : String(defaults[field]),
    read: (text, _name, earlier) => ({ [name]: { ...earlier[name], [field]: parse(text) } }),
  });
}

const stomp = optionsOf<StompSettings>('stomp', STOMP_DEFAULTS);
const mqtt = optionsOf<MqttSettings>('mqtt', MQTT_DEFAULTS);
const BY_CERTIFICATE = 'true logs in a client without credentials as the user that its certificate names';

export const STOMP: readonly ConfigOption[] = [
  ...listenerOptions('stomp'),
  stomp(
    'stomp.default_user',
    'defaultUser',
    value.nonEmpty,
    'The user of a client without a login; by default anonymous_login_user',
  ),
  { ...stomp('stomp.default_pass', 'defaultPassword', String, "That user's password"), isSecret: true },
  stomp('stomp.default_vhost', 'defaultVhost', value.nonEmpty, 'The vhost of a client without a host header'),
  stomp('stomp.default_topic_exchange', 'topicExchange', value.nonEmpty, 'The exchange behind /topic'),
  stomp(
    'stomp.default_nack_requeue',
    'nackRequeues',
    value.boolean,
    'Whether a NACK without a requeue header requeues',
  ),
  stomp('stomp.implicit_connect', 'implicitConnect', value.boolean, 'true lets a client begin without CONNECT'),
  stomp('stomp.ssl_cert_login', 'certificateLogin', value.boolean, BY_CERTIFICATE),
  stomp('stomp.hide_server_info', 'hideServerInfo', value.boolean, 'true leaves the server header out of CONNECTED'),
  stomp(
    'stomp.max_frame_size',
    'maxFrameBytes',
    value.bytes(1024, 2 ** 30),
    'The largest frame that a client may send',
  ),
  stomp(
    'web_stomp.use_http_auth',
    'useHttpAuth',
    value.boolean,
    "true logs in a client without a login by its request's Basic credentials",
  ),
  {
    ...stomp(
      'web_stomp.ws_frame',
      'binaryFrames',
      value.oneOf({ text: false, binary: true }),
      'text or binary messages. A frame that is not UTF-8 is always binary',
    ),
    byDefault: 'text',
  },
];

export const MQTT: readonly ConfigOption[] = [
  ...listenerOptions('mqtt'),
  mqtt('mqtt.allow_anonymous', 'allowAnonymous', value.boolean, 'false refuses a client without a user name'),
  mqtt(
    'mqtt.default_user',
    'defaultUser',
    value.nonEmpty,
    'The user of a client without a user name; by default anonymous_login_user',
  ),
  { ...mqtt('mqtt.default_pass', 'defaultPassword', String, "That user's password"), isSecret: true },
  mqtt(
    'mqtt.disconnect_on_unauthorized',
    'closesOnRefusal',
    value.boolean,
    'false keeps a client connected after a forbidden publish or subscription',
  ),
  mqtt('mqtt.vhost', 'defaultVhost', value.nonEmpty, 'The vhost of a client that names none'),
  mqtt('mqtt.exchange', 'exchange', value.nonEmpty, 'The topic exchange behind the topics'),
  mqtt(
    'mqtt.prefetch',
    'prefetch',
    value.integer(1, 30_000),
    'The most deliveries at QoS 1 and 2 that a client may leave unanswered',
  ),
  mqtt(
    'mqtt.max_session_expiry_interval_seconds',
    'maxSessionExpirySeconds',
    value.orWord(value.integer(0, 2 ** 32 - 1), 'infinity', 2 ** 32 - 1),
    'How long a stored session waits for its client at most, or "infinity"',
  ),
  mqtt(
    'mqtt.durable_queue_type',
    'durableQueueType',
    value.oneOf({ classic: 'classic', quorum: 'quorum' }),
    "The type of stored sessions' queues",
  ),
  mqtt('mqtt.ssl_cert_login', 'certificateLogin', value.boolean, BY_CERTIFICATE),
  mqtt(
    'mqtt.ssl_cert_client_id_from',
    'clientIdFrom',
    certificatePart,
    "The part of a client's certificate that its client identifier must equal, as in ssl_cert_login_from",
  ),
  mqtt('mqtt.ssl_cert_login_san_type', 'clientIdAltNameType', altNameType, 'The type of that alternative name'),
  mqtt(
    'mqtt.ssl_cert_login_san_index',
    'clientIdAltNameIndex',
    value.integer(0, 65_535),
    'Its position among the names of that type, from 0',
  ),
  mqtt('mqtt.ignore_colons_in_username', 'ignoreColons', value.boolean, 'true reads vhost:user as one user name'),
  mqtt(
    'mqtt.max_packet_size_unauthenticated',
    'maxConnectBytes',
    value.bytes(16, LARGEST_PACKET_BYTES),
    'The largest CONNECT',
  ),
  mqtt(
    'mqtt.max_packet_size_authenticated',
    'maxPacketBytes',
    value.bytes(16, LARGEST_PACKET_BYTES),
    'The largest PUBLISH; by default as large as max_message_size allows',
  ),
];

export const WEB_AND_ANONYMOUS: readonly ConfigOption[] = [
  {
    keys: ['web_amqp.enabled'],
    help: 'true accepts AMQP over WebSocket on the management ports, as the plugin leveret_web_amqp does',
    read: set('webAmqp', value.boolean),
  },
  {
    keys: ['anonymous_login_user'],
    help: 'The user of a STOMP or MQTT client without credentials; "none" refuses such a client',
    byDefault: String(DEFAULT_SETTINGS.anonymousUser),
    read: set('anonymousUser', value.orWord(value.nonEmpty, 'none', null)),
  },
  {
    keys: ['anonymous_login_pass'],
    help: "That user's password",
    byDefault: DEFAULT_SETTINGS.anonymousPassword,
    isSecret: true,
    read: set('anonymousPassword', String),
  },
];
