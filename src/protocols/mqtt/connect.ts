// What a CONNECT asks for.
import mqttPacket, { type IConnectPacket } from 'mqtt-packet';
import type { Credentials } from '../../broker/auth/backend.ts';
import type { Broker } from '../../broker/broker.ts';
import { type ConnectionInfo, clientPropertiesOf } from '../../broker/session/connection-info.ts';
import { encodeTable } from '../../codec/field-table.ts';
import { tableOf, textField, textOf } from '../../codec/field-values.ts';
import { generatedName } from '../../model/names.ts';
import type { MqttSettings } from '../../model/protocol-settings.ts';
import type { ClientSocket } from '../transport/client-socket.ts';
import { anonymousCredentials, certificateCredentials } from '../transport/credentials.ts';
import type { ConnectRequest } from '../transport/session-connection.ts';
import { TopicAddress } from './messages.ts';
import { MqttError } from './reasons.ts';
import { MAX_CLIENT_ID_BYTES } from './session-queues.ts';

const NEVER_SECONDS = 0xffff_ffff;
const PROTOCOL_NAMES = { 3: 'MQTT 3-1-0', 4: 'MQTT 3-1-1', 5: 'MQTT 5-0' };

/** Throws the refusal of a CONNECT that no login could make good. */
export function checkConnect({ clientId, clean, protocolVersion, properties, will }: IConnectPacket): void {
  if (properties?.authenticationMethod !== undefined) {
    throw new MqttError('badAuthenticationMethod', 'enhanced authentication is not supported');
  }
  if (properties?.receiveMaximum === 0 || properties?.maximumPacketSize === 0) {
    throw new MqttError('protocolError', 'Receive Maximum and Maximum Packet Size must be above 0');
  }
  if (clientId === '' && !clean && protocolVersion !== 5) {
    throw new MqttError('invalidClientId', 'a stored session needs a client identifier');
  }
  if (/[\p{Cc}\uFFFD]/u.test(clientId) || Buffer.byteLength(clientId) > MAX_CLIENT_ID_BYTES) {
    throw new MqttError(
      'invalidClientId',
      `a client identifier is at most ${MAX_CLIENT_ID_BYTES} bytes of printable text`,
    );
  }
  if (!will) return;
  if ((will.qos as number) === 3) throw new MqttError('malformedPacket', 'the will has the QoS 3');
  new TopicAddress('', will.topic);
}

/** As in RabbitMQ, a client whose certificate lacks the name, or that shows none, may use any identifier. */
export function checkClientId(
  { clientId }: IConnectPacket,
  socket: ClientSocket,
  mqtt: MqttSettings,
  broker: Broker,
): void {
  if (!mqtt.clientIdFrom) return;
  const named = certificateCredentials(socket, {
    ...broker.context.settings,
    certificateLoginFrom: mqtt.clientIdFrom,
    certificateAltNameType: mqtt.clientIdAltNameType,
    certificateAltNameIndex: mqtt.clientIdAltNameIndex,
  });
  if (!named || named.username === clientId) return;
  throw new MqttError('invalidClientId', "the client identifier is not the one in the client's certificate");
}

export const assignClientId = (): string => generatedName('leveret-');

/** The vhost is that of the certificate, of a user name such as `vhost:user`, of the port, or else the default. */
export function loginOf(
  { username, password }: IConnectPacket,
  socket: ClientSocket,
  settings: MqttSettings,
  broker: Broker,
): { credentials: Credentials; vhost: string } {
  const mapped = (parameter: string, key: string): string | undefined => {
    const mapping = Object(broker.globalParameters.get(parameter)?.value);
    return Object.hasOwn(mapping, key) && typeof mapping[key] === 'string' ? mapping[key] : undefined;
  };
  const vhost = mapped('mqtt_port_to_vhost_mapping', String(socket.localPort)) ?? settings.defaultVhost;
  if (username !== undefined) {
    const colon = settings.ignoreColons ? -1 : username.lastIndexOf(':');
    const credentials = { kind: 'password', username: username.slice(colon + 1), password: password ?? '' } as const;
    return { credentials, vhost: colon === -1 ? vhost : username.slice(0, colon) };
  }
  const certificate = settings.certificateLogin ? certificateCredentials(socket, broker.context.settings) : undefined;
  if (certificate)
    return { credentials: certificate, vhost: mapped('mqtt_default_vhosts', certificate.username) ?? vhost };
  const { anonymousUser, anonymousPassword } = broker.context.settings;
  const anonymous = {
    ...broker.context.settings,
    anonymousUser: settings.defaultUser ?? anonymousUser,
    anonymousPassword: settings.defaultPassword ?? anonymousPassword,
  };
  const credentials = settings.allowAnonymous && !password ? anonymousCredentials(anonymous) : undefined;
  if (!credentials) throw new MqttError('badLogin', 'a login needs a user name');
  return { credentials, vhost };
}

export function connectRequestOf(
  { protocolVersion = 4, keepalive = 0 }: IConnectPacket,
  clientId: string,
  vhost: string,
): ConnectRequest {
  const clientProperties = encodeTable(tableOf({ client_id: textField(clientId) })).toString('base64');
  return { protocol: PROTOCOL_NAMES[protocolVersion], vhost, heartbeatSeconds: keepalive, clientProperties };
}

/** The CONNECT without its login, for the node that owns the vhost. */
export function handshakeOf(connect: IConnectPacket, assignedId: string): string {
  // `mqtt-packet` writes no empty identifier in version 3.1, or without a clean start. A new one has no session anyway.
  const identity = connect.clientId === '' && {
    clientId: connect.protocolVersion === 5 ? '' : assignedId,
    clean: true,
  };
  return mqttPacket.generate({ ...connect, ...identity, username: undefined, password: undefined }).toString('base64');
}

export const clientIdOf = (info: ConnectionInfo): string => textOf(clientPropertiesOf(info).get('client_id')) as string;

/** Before version 5, a session that is not clean is kept for as long as the broker keeps any. */
export function sessionExpiryOf({ protocolVersion, clean, properties }: IConnectPacket): number {
  if (protocolVersion === 5) return properties?.sessionExpiryInterval ?? 0;
  return clean ? 0 : NEVER_SECONDS;
}
