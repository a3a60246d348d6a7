import { booleanField, tableField, tableOf, textField, textOf } from '../../../codec/field-values.ts';
import { PROTOCOL_HEADER } from '../../../codec/frames.ts';
import type { AmqpUri } from '../../../model/links/amqp-uri.ts';
import { PRODUCT_VERSION } from '../../../model/product.ts';
import { HALT_ON_REFUSAL } from '../connection/greeting.ts';
import type { ClientConnection } from './client-connection.ts';
import { EndpointError } from './endpoint.ts';

const CAPABILITIES = [
  'publisher_confirms',
  'basic.nack',
  'consumer_cancel_notify',
  'connection.blocked',
  'authentication_failure_close',
  HALT_ON_REFUSAL,
];

/** What a handshake has settled. */
export interface HandshakeResult {
  readonly clusterName: string;
  readonly vhostName: string;
  readonly frameMaxBytes: number;
  readonly heartbeatSeconds: number;
  readonly haltsOnRefusal: boolean;
}

export const clientPropertiesFor = (connectionName: string): ReturnType<typeof tableOf> =>
  tableOf({
    capabilities: tableField(new Map(CAPABILITIES.map((name) => [name, booleanField(true)]))),
    connection_name: textField(connectionName),
    product: textField('Leveret'),
    version: textField(PRODUCT_VERSION),
  });

/** Runs a client's side of the handshake, up to `connection.open`. */
export async function logIn(
  connection: ClientConnection,
  uri: AmqpUri,
  connectionName: string,
): Promise<HandshakeResult> {
  const { mechanism, username, password, heartbeatSeconds, vhost: vhostName = '/' } = uri;
  connection.outbox.add(PROTOCOL_HEADER);
  const { serverProperties, mechanisms } = await connection.expect(0, 'connection.start');
  if (!mechanisms.toString().split(' ').includes(mechanism)) {
    throw new EndpointError(`the broker does not offer the login mechanism ${mechanism}`);
  }
  connection.send(0, 'connection.start-ok', {
    clientProperties: clientPropertiesFor(connectionName),
    mechanism,
    response: Buffer.from(mechanism === 'PLAIN' ? `\0${username}\0${password}` : ''),
    locale: 'en_US',
  });
  const { channelMax, frameMax } = await connection.expect(0, 'connection.tune');
  const frameMaxBytes = Math.min(Math.max(frameMax || Infinity, 4096), uri.frameMaxBytes);
  connection.send(0, 'connection.tune-ok', { channelMax, frameMax: frameMaxBytes, heartbeat: heartbeatSeconds });
  connection.send(0, 'connection.open', { virtualHost: vhostName, capabilities: '', insist: false });
  return {
    clusterName: textOf(serverProperties.get('cluster_name')) ?? uri.display,
    vhostName,
    frameMaxBytes,
    heartbeatSeconds,
    haltsOnRefusal: serverProperties.has(HALT_ON_REFUSAL),
  };
}
