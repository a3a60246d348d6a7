import type { FieldTable } from '../../../codec/field-table.ts';
import { booleanField, tableField, tableOf, textField } from '../../../codec/field-values.ts';
import { PROTOCOL_HEADER } from '../../../codec/frames.ts';
import { PRODUCT_VERSION, RABBITMQ_VERSION } from '../../../model/product.ts';
import type { ClientSocket } from '../../transport/client-socket.ts';

/** What clients from the days of 0-9 send. */
const OLD_PROTOCOL_HEADER = Buffer.from('AMQP\x01\x01\x00\x09', 'latin1');

/**
 * Leveret's own. If a client has this capability, its channels in confirm mode refuse every publish after one that was
 * refused or returned, until `confirm.select` is sent again. So a link keeps its order with many messages in flight.
 */
export const HALT_ON_REFUSAL = 'leveret_halt_on_refusal';

const CAPABILITIES = [
  'publisher_confirms',
  'exchange_exchange_bindings',
  'basic.nack',
  'consumer_cancel_notify',
  'connection.blocked',
  'consumer_priorities',
  'authentication_failure_close',
  'per_consumer_qos',
  'direct_reply_to',
];

/** Celery and others switch behaviour on `product` and `version`, so those are RabbitMQ's. */
export function serverProperties(clusterName: string): FieldTable {
  return tableOf({
    capabilities: tableField(new Map(CAPABILITIES.map((name) => [name, booleanField(true)]))),
    cluster_name: textField(clusterName),
    copyright: textField('Copyright (c) the Leveret authors'),
    information: textField('This is Leveret, a broker for the clients of RabbitMQ. Licensed under the MIT licence.'),
    [HALT_ON_REFUSAL]: booleanField(true),
    leveret_version: textField(PRODUCT_VERSION),
    platform: textField(`Leveret on Node.js ${process.versions.node}`),
    product: textField('RabbitMQ'),
    version: textField(RABBITMQ_VERSION),
  });
}

export function hasCapability(clientProperties: FieldTable, name: string): boolean {
  const capabilities = clientProperties.get('capabilities');
  return capabilities?.type === 'F' && capabilities.value.get(name)?.value === true;
}

/** Reads the eight bytes before the first frame, and leaves the socket paused. */
export function readProtocolHeader(socket: ClientSocket, done: (isSupported: boolean, header: Buffer) => void): void {
  let received: Buffer = Buffer.alloc(0);
  const onData = (chunk: Buffer): void => {
    received = Buffer.concat([received, chunk]);
    if (received.length < PROTOCOL_HEADER.length) return;
    socket.off('data', onData).pause();
    const header = received.subarray(0, PROTOCOL_HEADER.length);
    if (received.length > header.length) socket.unshift(received.subarray(header.length));
    done(header.equals(PROTOCOL_HEADER) || header.equals(OLD_PROTOCOL_HEADER), header);
  };
  socket.on('data', onData);
}
