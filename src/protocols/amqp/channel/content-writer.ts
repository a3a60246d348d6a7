import { copyBytes, writeUint16, writeUint32, writeUint64 } from '../../../base/bytes.ts';
import {
  BASIC_CLASS_ID,
  CONTENT_HEAD_BYTES,
  FRAME_BODY,
  FRAME_END,
  FRAME_HEAD_BYTES,
  FRAME_HEADER,
  FRAME_METHOD,
  FRAME_OVERHEAD_BYTES,
} from '../../../codec/frames.ts';
import { methodCode } from '../../../codec/methods.ts';
import { WireWriter } from '../../../codec/wire.ts';
import { REPLY_CODES } from '../../../model/errors.ts';
import { type Message, SHARED_BODY_BYTES } from '../../../model/message.ts';
import type { Outbox } from '../../transport/outbox.ts';

const DELIVER = methodCode('basic.deliver');
const GET_OK = methodCode('basic.get-ok');
const PUBLISH = methodCode('basic.publish');
const RETURN = methodCode('basic.return');
/** The delivery tag and the redelivered flag. */
const DELIVERY_BYTES = 9;
const FRAME_END_BYTES = Buffer.of(FRAME_END);

/** What all of one consumer's deliveries start with. */
export function deliveryPrefix(consumerTag: string): Buffer {
  const writer = new WireWriter(8 + consumerTag.length);
  writer.uint32(DELIVER);
  writer.shortString(consumerTag);
  return writer.finish();
}

/** Writes the methods that carry a message, from its own bytes and straight into the outbox: this is the hot path. */
export class ContentWriter {
  private readonly outbox: Outbox;
  private readonly channel: number;
  private readonly bodyBytesPerFrame: number;

  constructor(outbox: Outbox, channel: number, frameMaxBytes: number) {
    this.outbox = outbox;
    this.channel = channel;
    this.bodyBytesPerFrame = frameMaxBytes - FRAME_OVERHEAD_BYTES;
  }

  deliver(prefix: Buffer, tag: number, redelivered: boolean, message: Message): void {
    const { addressBytes, addressStart, addressEnd } = message;
    let at = this.frame(FRAME_METHOD, prefix.length + DELIVERY_BYTES + addressEnd - addressStart);
    const { bytes } = this.outbox;
    at = copyBytes(prefix, 0, prefix.length, bytes, at);
    writeUint64(bytes, at, tag);
    bytes[at + 8] = redelivered ? 1 : 0;
    copyBytes(addressBytes, addressStart, addressEnd, bytes, at + DELIVERY_BYTES);
    this.content(message);
  }

  getOk(tag: number, redelivered: boolean, message: Message, messageCount: number): void {
    const fields = new WireWriter();
    fields.uint32(GET_OK);
    fields.uint64(tag);
    fields.uint8(Number(redelivered));
    fields.raw(message.addressBytes, message.addressStart, message.addressEnd);
    fields.uint32(messageCount);
    this.method(fields, message);
  }

  returned(reply: 'NO_ROUTE' | 'NO_CONSUMERS', message: Message): void {
    const fields = new WireWriter();
    fields.uint32(RETURN);
    fields.uint16(REPLY_CODES[reply]);
    fields.shortString(reply);
    fields.raw(message.addressBytes, message.addressStart, message.addressEnd);
    this.method(fields, message);
  }

  /** For a client. */
  publishMandatory(message: Message): void {
    const { addressBytes, addressStart, addressEnd } = message;
    const at = this.frame(FRAME_METHOD, 7 + addressEnd - addressStart);
    const { bytes } = this.outbox;
    writeUint32(bytes, at, PUBLISH);
    writeUint16(bytes, at + 4, 0);
    bytes[copyBytes(addressBytes, addressStart, addressEnd, bytes, at + 6)] = 1;
    this.content(message);
  }

  private method(fields: WireWriter, message: Message): void {
    const at = this.frame(FRAME_METHOD, fields.length);
    copyBytes(fields.bytes, 0, fields.length, this.outbox.bytes, at);
    this.content(message);
  }

  private content(message: Message): void {
    const { outbox, bodyBytesPerFrame } = this;
    const { copier } = outbox.flusher;
    const { propertyBytes, propertiesStart, propertiesEnd, bodyBytes, bodyStart, bodyEnd } = message;
    const at = this.frame(FRAME_HEADER, CONTENT_HEAD_BYTES + propertiesEnd - propertiesStart);
    writeUint32(outbox.bytes, at, BASIC_CLASS_ID << 16);
    writeUint64(outbox.bytes, at + 4, bodyEnd - bodyStart);
    copier.copy(propertyBytes, propertiesStart, propertiesEnd, outbox.bytes, at + CONTENT_HEAD_BYTES);

    if (bodyEnd - bodyStart > SHARED_BODY_BYTES) {
      this.longBody(message);
      return;
    }
    for (let start = bodyStart; start < bodyEnd; start += bodyBytesPerFrame) {
      const end = Math.min(start + bodyBytesPerFrame, bodyEnd);
      const payloadAt = this.frame(FRAME_BODY, end - start);
      copier.copy(bodyBytes, start, end, outbox.bytes, payloadAt);
    }
  }

  private longBody(message: Message): void {
    this.outbox.inOneWrite(() => this.framePieces(message.bodyPieces ?? [message.body], message.bodySize));
  }

  /** The frames are as long as they may be, wherever the pieces end. */
  private framePieces(pieces: readonly Buffer[], bodySize: number): void {
    const { outbox, bodyBytesPerFrame } = this;
    let written = 0;
    for (const piece of pieces) {
      for (let start = 0; start < piece.length; ) {
        const inFrame = written % bodyBytesPerFrame;
        const frameRest = Math.min(bodyBytesPerFrame - inFrame, bodySize - written);
        const length = Math.min(frameRest, piece.length - start);
        if (inFrame === 0) this.frameHead(outbox.claim(FRAME_HEAD_BYTES), FRAME_BODY, frameRest);
        outbox.addShared(piece, start, start + length);
        if (length === frameRest) outbox.add(FRAME_END_BYTES);
        start += length;
        written += length;
      }
    }
  }

  /** Writes all of a frame but its payload, and returns where that goes. */
  private frame(type: number, payloadBytes: number): number {
    const start = this.outbox.claim(payloadBytes + FRAME_OVERHEAD_BYTES);
    this.frameHead(start, type, payloadBytes);
    this.outbox.bytes[start + FRAME_HEAD_BYTES + payloadBytes] = FRAME_END;
    return start + FRAME_HEAD_BYTES;
  }

  private frameHead(at: number, type: number, payloadBytes: number): void {
    const { bytes } = this.outbox;
    bytes[at] = type;
    writeUint16(bytes, at + 1, this.channel);
    writeUint32(bytes, at + 3, payloadBytes);
  }
}
