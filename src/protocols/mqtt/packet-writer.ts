import mqttPacket, { type IPublishPacket, type Packet, type QoS } from 'mqtt-packet';
import { writeUint16 } from '../../base/bytes.ts';
import type { Message } from '../../model/message.ts';
import type { Outbox } from '../transport/outbox.ts';
import type { MqttVersion } from './packet-reader.ts';

// Otherwise its first packet makes it build 65,536 buffers, and keep them.
mqttPacket.writeToStream.cacheNumbers = false;

export type PublishProperties = NonNullable<IPublishPacket['properties']>;

/** The first bytes of the packets that answer a PUBLISH. */
export const [PUBACK, PUBREC, PUBREL, PUBCOMP] = [0x40, 0x50, 0x62, 0x70];

/** A message as one client gets it. */
export interface OutgoingPublish {
  readonly topic: string;
  readonly qos: QoS;
  readonly retain: boolean;
  /** As they are on the wire, with their length. Empty before version 5. */
  readonly properties: Buffer;
  readonly message: Message;
}

/** A type, a reason code and a packet identifier in one number, so that a waiting answer needs no object. */
export const answerOf = (type: number, packetId: number, reasonCode = 0): number =>
  (type << 24) | (reasonCode << 16) | packetId;

export const NO_PROPERTIES: Buffer = Buffer.from([0]);

export function encodeProperties(properties: PublishProperties): Buffer {
  const empty = { cmd: 'publish', topic: '', payload: '', qos: 0, retain: false, dup: false, properties } as const;
  const packet = mqttPacket.generate(empty, { protocolVersion: 5 });
  // They follow the type, the packet's length and the two bytes of the empty topic.
  return packet.subarray(packet.findIndex((byte, index) => index > 0 && byte < 0x80) + 3);
}

const lengthBytes = (length: number): number => (length < 0x80 ? 1 : length < 0x4000 ? 2 : length < 0x20_0000 ? 3 : 4);

const contentBytes = ({ qos, properties, message }: OutgoingPublish, topicBytes: number): number =>
  2 + topicBytes + (qos > 0 ? 2 : 0) + properties.length + message.bodySize;

export function publishBytes(delivery: OutgoingPublish): number {
  const length = contentBytes(delivery, Buffer.byteLength(delivery.topic));
  return 1 + lengthBytes(length) + length;
}

/** Writes a PUBLISH and its answers straight into the outbox, and leaves all other packets to `mqtt-packet`. */
export class PacketWriter {
  version: MqttVersion = 4;
  private readonly outbox: Outbox;

  constructor(outbox: Outbox) {
    this.outbox = outbox;
  }

  /** Returns its size. */
  packet(packet: Packet): number {
    const bytes = mqttPacket.generate(packet, { protocolVersion: this.version });
    this.outbox.add(bytes);
    return bytes.length;
  }

  answer(answer: number): void {
    const reasonCode = this.version === 5 ? (answer >> 16) & 0xff : 0;
    const at = this.outbox.claim(reasonCode === 0 ? 4 : 5);
    const { bytes } = this.outbox;
    bytes[at] = answer >> 24;
    bytes[at + 1] = reasonCode === 0 ? 2 : 3;
    writeUint16(bytes, at + 2, answer & 0xffff);
    if (reasonCode !== 0) bytes[at + 4] = reasonCode;
  }

  publish(delivery: OutgoingPublish, packetId: number, isRepeat: boolean): void {
    const { topic, qos, retain, properties, message } = delivery;
    const topicBytes = Buffer.byteLength(topic);
    let length = contentBytes(delivery, topicBytes);
    let at = this.outbox.claim(1 + lengthBytes(length) + length - message.bodySize);
    const { bytes } = this.outbox;
    bytes[at++] = 0x30 | (isRepeat ? 8 : 0) | (qos << 1) | (retain ? 1 : 0);
    for (; length >= 0x80; length >>= 7) bytes[at++] = length | 0x80;
    bytes[at++] = length;
    writeUint16(bytes, at, topicBytes);
    at += 2 + bytes.write(topic, at + 2);
    if (qos > 0) writeUint16(bytes, at, packetId);
    if (properties.length > 0) bytes.set(properties, qos > 0 ? at + 2 : at);
    this.outbox.addBody(message);
  }
}
