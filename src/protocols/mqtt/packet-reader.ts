import mqttPacket, { type IPublishPacket, type Packet, type QoS } from 'mqtt-packet';
import { readUint8, readUint16 } from '../../base/bytes.ts';
import { DecodeError } from '../../codec/wire.ts';
import { FrameSplitter, INCOMPLETE } from '../transport/frame-splitter.ts';
import { MqttError } from './reasons.ts';

export type MqttVersion = 3 | 4 | 5;

export interface PacketSink {
  readonly isPaused: boolean;
  /** Returns false to be given the packet again after the pause. */
  onPacket(packet: Packet): boolean;
}

/** The most that any packet but a PUBLISH may take, and the properties of a PUBLISH. */
export const MAX_CONTROL_BYTES = 64 * 1024;

const [CONNECT, PUBLISH, PUBACK] = [1, 3, 4];
const LONGEST_LENGTH_BYTES = 4;

/**
 * Finds each packet's end, so that one above the limit is refused at its first bytes. `mqtt-packet` decodes it, except
 * for a PUBLISH or PUBACK without properties: those are nearly all traffic, and it takes several times as long.
 */
export class PacketReader extends FrameSplitter {
  /** Undefined until the CONNECT has been read. */
  version: MqttVersion | undefined = undefined;
  /** Another broker's bridge, which expects No Local and Retain As Published in versions that have neither. */
  isBridge = false;
  maxPacketBytes: number;
  /** The offset after the number that `readLength` has returned. */
  private lengthEnd = 0;
  private readonly sink: PacketSink;

  constructor(sink: PacketSink, maxPacketBytes: number) {
    super();
    this.sink = sink;
    this.maxPacketBytes = maxPacketBytes;
  }

  protected override mayGoOn(): boolean {
    return !this.sink.isPaused;
  }

  protected override readFrame(bytes: Buffer, start: number): number {
    const first = readUint8(bytes, start);
    const type = first >> 4;
    if ((type === CONNECT) !== (this.version === undefined)) {
      throw new MqttError('protocolError', 'the first packet, and only the first, must be a CONNECT');
    }
    const length = this.readLength(bytes, start + 1, bytes.length);
    if (length === INCOMPLETE) return INCOMPLETE;
    const content = this.lengthEnd;
    const end = content + length;
    const limit = type === PUBLISH || type === CONNECT ? this.maxPacketBytes : MAX_CONTROL_BYTES;
    if (end - start > limit) throw new MqttError('packetTooLarge', `a packet of ${end - start} bytes exceeds ${limit}`);
    if (end > bytes.length) return INCOMPLETE;

    let packet: Packet | undefined;
    if (type === PUBLISH) packet = this.readPlainPublish(first, bytes, content, end);
    else if (first === PUBACK << 4 && length === 2) packet = { cmd: 'puback', messageId: readUint16(bytes, content) };
    return this.sink.onPacket(packet ?? decodePacket(bytes.subarray(start, end), this.version, this.isBridge))
      ? end
      : start;
  }

  private readLength(bytes: Buffer, start: number, end: number): number {
    let length = 0;
    for (let count = 0; count < LONGEST_LENGTH_BYTES; count++) {
      if (start + count >= end) return INCOMPLETE;
      const byte = readUint8(bytes, start + count);
      length |= (byte & 0x7f) << (7 * count);
      this.lengthEnd = start + count + 1;
      if (byte < 0x80) return length;
    }
    throw new DecodeError('a length has more than four bytes');
  }

  /** Undefined if it has properties. */
  private readPlainPublish(first: number, bytes: Buffer, start: number, end: number): IPublishPacket | undefined {
    const qos = (first >> 1) & 3;
    if (qos === 3) throw new DecodeError('a PUBLISH has the QoS 3');
    const topicEnd = start + 2 > end ? Infinity : start + 2 + readUint16(bytes, start);
    let payloadStart = qos === 0 ? topicEnd : topicEnd + 2;
    if (payloadStart > end) throw new DecodeError('a PUBLISH ends before its payload');
    const messageId = qos === 0 ? 0 : readUint16(bytes, topicEnd);
    if (qos > 0 && messageId === 0) throw new MqttError('protocolError', 'a PUBLISH has the packet identifier 0');
    if (this.version === 5) {
      const length = this.readLength(bytes, payloadStart, end);
      if (length === INCOMPLETE || this.lengthEnd + length > end)
        throw new DecodeError('a PUBLISH ends in its properties');
      if (length > MAX_CONTROL_BYTES)
        throw new MqttError('packetTooLarge', `properties exceed ${MAX_CONTROL_BYTES} bytes`);
      if (length > 0) return undefined;
      payloadStart = this.lengthEnd;
    }
    const topic = bytes.toString('utf8', start + 2, topicEnd);
    const payload = bytes.subarray(payloadStart, end);
    return { cmd: 'publish', topic, qos: qos as QoS, retain: (first & 1) !== 0, dup: false, messageId, payload };
  }
}

/** Takes the bytes of exactly one packet. */
export function decodePacket(bytes: Buffer, protocolVersion: MqttVersion | undefined, bridgeMode = false): Packet {
  let packet: Packet | undefined;
  const parser = mqttPacket.parser({ protocolVersion, bridgeMode }).on('packet', (decoded) => {
    packet = decoded;
  });
  try {
    // With no listener for errors, the parser throws them.
    parser.parse(bytes);
  } catch (error) {
    const { message } = error as Error;
    throw message === 'Invalid protocol version'
      ? new MqttError('unsupportedVersion', message)
      : new DecodeError(message);
  }
  if (!packet) throw new DecodeError('a packet ends too early');
  if (packet.messageId !== undefined && packet.messageId < 1) throw new DecodeError('a packet identifier is missing');
  if ('properties' in packet) checkProperties(packet.properties);
  if (packet.cmd === 'connect') checkProperties(packet.will?.properties);
  return packet;
}

/** The parser makes a list of a property that is repeated, and null or -1 of one that is cut short. */
function checkProperties(properties: object = {}): void {
  for (const [name, value] of Object.entries(properties)) {
    if (Array.isArray(value)) throw new MqttError('protocolError', `the property ${name} is repeated`);
    const values = name === 'userProperties' ? Object.values(value).flat() : [value];
    if (values.some((each) => each === null || each === undefined || each === -1)) {
      throw new DecodeError(`the property ${name} is cut short`);
    }
  }
}
