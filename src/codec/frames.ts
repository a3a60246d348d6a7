import { copyBytes, NO_BYTES, readUint8, readUint16, readUint32 } from '../base/bytes.ts';
import { DecodeError } from './wire.ts';

export const FRAME_METHOD = 1;
export const FRAME_HEADER = 2;
export const FRAME_BODY = 3;
export const FRAME_HEARTBEAT = 8;
export const FRAME_END = 0xce;

/** Type, channel and payload size. */
export const FRAME_HEAD_BYTES = 7;
export const FRAME_OVERHEAD_BYTES = FRAME_HEAD_BYTES + 1;
/** Class id, weight and body size, which precede the properties in a content header. */
export const CONTENT_HEAD_BYTES = 12;
export const BASIC_CLASS_ID = 60;

export const PROTOCOL_HEADER: Buffer = Buffer.from('AMQP\x00\x00\x09\x01', 'latin1');
export const HEARTBEAT_FRAME: Buffer = Buffer.from([FRAME_HEARTBEAT, 0, 0, 0, 0, 0, 0, FRAME_END]);

export interface FrameSink {
  /** The payload is `bytes` from `start` to `end`, and is never overwritten. Returns false to stop the reading. */
  onFrame(type: number, channel: number, bytes: Buffer, start: number, end: number): boolean;
}

/** A body may be cut into frames anywhere, so a body frame above this size can be handed on as several. */
const STREAMED_FROM_BYTES = 65_536;

/**
 * Cuts a byte stream into frames. A frame that lies within one chunk is handed on in place. One that spans
 * chunks is gathered into a buffer of its own size, so each byte is copied once at most, however it arrives.
 * A long body frame is handed on piece by piece instead, since a body is put together from pieces anyway.
 */
export class FrameReader {
  maxPayloadBytes: number;
  private readonly sink: FrameSink;
  /** The start of an unfinished frame: room for its head until that is whole, then for all of it. */
  private partial = NO_BYTES;
  private partialBytes = 0;
  /** Of the body frame being streamed: its channel, and how much of its payload is still to come. */
  private streamedChannel = 0;
  private streamedBytesLeft = 0;

  constructor(sink: FrameSink, maxPayloadBytes: number) {
    this.sink = sink;
    this.maxPayloadBytes = maxPayloadBytes;
  }

  /** Returns how much of the chunk it took, which is less than all only if the sink stopped it. */
  read(chunk: Buffer): number {
    let offset = 0;
    if (this.streamedBytesLeft > 0) {
      if (chunk.length <= this.streamedBytesLeft) return this.stream(chunk, 0);
      const end = this.streamedBytesLeft;
      this.streamedBytesLeft = 0;
      checkFrameEnd(FRAME_BODY, chunk, end);
      offset = end + 1;
      if (!this.sink.onFrame(FRAME_BODY, this.streamedChannel, chunk, 0, end)) return offset;
    } else if (this.partialBytes > 0) {
      offset = this.gather(chunk, 0);
      if (this.partialBytes < this.partial.length) return offset;
      const frame = this.partial;
      this.partial = NO_BYTES;
      this.partialBytes = 0;
      if (!this.emit(frame, 0, frame.length)) return offset;
    }
    while (chunk.length - offset >= FRAME_HEAD_BYTES) {
      const frameEnd = offset + this.frameBytes(chunk, offset);
      if (frameEnd > chunk.length) {
        if (chunk[offset] !== FRAME_BODY || frameEnd - offset < STREAMED_FROM_BYTES) break;
        this.streamedChannel = readUint16(chunk, offset + 1);
        this.streamedBytesLeft = frameEnd - offset - FRAME_OVERHEAD_BYTES;
        return this.stream(chunk, offset + FRAME_HEAD_BYTES);
      }
      if (!this.emit(chunk, offset, frameEnd)) return frameEnd;
      offset = frameEnd;
    }
    if (offset === chunk.length) return offset;
    this.partial = Buffer.allocUnsafe(FRAME_HEAD_BYTES);
    return this.gather(chunk, offset);
  }

  /** For the rest of a chunk that ends before the streamed frame does. */
  private stream(chunk: Buffer, start: number): number {
    let end = chunk.length;
    this.streamedBytesLeft -= end - start;
    if (this.streamedBytesLeft === 0) {
      // The last byte could complete a message, so it waits for the frame's end, as a frame of its own.
      const channel = this.streamedChannel;
      this.partial = Buffer.from([FRAME_BODY, channel >> 8, channel, 0, 0, 0, 1, readUint8(chunk, --end), 0]);
      this.partialBytes = FRAME_HEAD_BYTES + 1;
    }
    if (end > start) this.sink.onFrame(FRAME_BODY, this.streamedChannel, chunk, start, end);
    return chunk.length;
  }

  private gather(chunk: Buffer, start: number): number {
    const end = Math.min(chunk.length, start + this.partial.length - this.partialBytes);
    this.partialBytes = copyBytes(chunk, start, end, this.partial, this.partialBytes);
    if (this.partial.length > FRAME_HEAD_BYTES || this.partialBytes < FRAME_HEAD_BYTES) return end;

    const head = this.partial;
    this.partial = Buffer.allocUnsafe(this.frameBytes(head, 0));
    copyBytes(head, 0, FRAME_HEAD_BYTES, this.partial, 0);
    return this.gather(chunk, end);
  }

  private frameBytes(bytes: Buffer, start: number): number {
    const payloadBytes = readUint32(bytes, start + 3);
    if (payloadBytes > this.maxPayloadBytes) {
      const limit = this.maxPayloadBytes - FRAME_OVERHEAD_BYTES;
      throw new DecodeError(`type ${bytes[start]}: {frame_too_large,${payloadBytes},${limit}}`);
    }
    return payloadBytes + FRAME_OVERHEAD_BYTES;
  }

  private emit(bytes: Buffer, start: number, end: number): boolean {
    const type = readUint8(bytes, start);
    checkFrameEnd(type, bytes, end - 1);
    if ((type < FRAME_METHOD || type > FRAME_BODY) && type !== FRAME_HEARTBEAT) {
      throw new DecodeError(`type ${type}: unknown_frame`);
    }
    return this.sink.onFrame(type, readUint16(bytes, start + 1), bytes, start + FRAME_HEAD_BYTES, end - 1);
  }
}

function checkFrameEnd(type: number, bytes: Buffer, at: number): void {
  if (bytes[at] !== FRAME_END) throw new DecodeError(`type ${type}: {invalid_frame_end_marker,${bytes[at]}}`);
}
