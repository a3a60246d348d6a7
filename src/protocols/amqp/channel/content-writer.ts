import { copyBytes, copyWords, viewOf, writeUint16, writeUint32 } from '../../../base/bytes.ts';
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
export interface DeliveryPrefix {
  readonly view: DataView;
  readonly length: number;
}

export function deliveryPrefix(consumerTag: string): DeliveryPrefix {
  const writer = new WireWriter(8 + consumerTag.length);
  writer.uint32(DELIVER);
  writer.shortString(consumerTag);
  return { view: viewOf(writer.bytes), length: writer.length };
}

/** `DataView` takes 64 bits only as a BigInt, which would be allocated. */
function setUint64(view: DataView, at: number, value: number): void {
  view.setUint32(at, value < 0x1_0000_0000 ? 0 : Math.floor(value / 0x1_0000_0000));
  view.setUint32(at + 4, value >>> 0);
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

  deliver(prefix: DeliveryPrefix, tag: number, redelivered: boolean, message: Message): void {
    const { outbox } = this;
    const { addressBytes, addressStart, addressEnd } = message;
    const start = this.frame(FRAME_METHOD, prefix.length + DELIVERY_BYTES + addressEnd - addressStart);
    const { view } = outbox;
    const tagAt = start + prefix.length;
    copyWords(prefix.view, 0, prefix.length, view, start);
    setUint64(view, tagAt, tag);
    view.setUint8(tagAt + 8, redelivered ? 1 : 0);
    outbox.flusher.copier.copy(addressBytes, addressStart, addressEnd, outbox, tagAt + DELIVERY_BYTES);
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
    outbox.view.setUint32(at, BASIC_CLASS_ID << 16);
    setUint64(outbox.view, at + 4, bodyEnd - bodyStart);
    copier.copy(propertyBytes, propertiesStart, propertiesEnd, outbox, at + CONTENT_HEAD_BYTES);

    if (bodyEnd - bodyStart > SHARED_BODY_BYTES) {
      this.longBody(message);
      return;
    }
    for (let start = bodyStart; start < bodyEnd; start += bodyBytesPerFrame) {
      const end = Math.min(start + bodyBytesPerFrame, bodyEnd);
      const payloadAt = this.frame(FRAME_BODY, end - start);
      copier.copy(bodyBytes, start, end, outbox, payloadAt);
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
    this.outbox.view.setUint8(start + FRAME_HEAD_BYTES + payloadBytes, FRAME_END);
    return start + FRAME_HEAD_BYTES;
  }

  private frameHead(at: number, type: number, payloadBytes: number): void {
    const { view } = this.outbox;
    view.setUint8(at, type);
    view.setUint16(at + 1, this.channel);
    view.setUint32(at + 3, payloadBytes);
  }
}
