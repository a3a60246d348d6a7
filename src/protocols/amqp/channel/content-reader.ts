import { readUint8, readUint16, readUint64 } from '../../../base/bytes.ts';
import { checkBodySize } from '../../../broker/session/publish-checks.ts';
import { BASIC_CLASS_ID, CONTENT_HEAD_BYTES, FRAME_BODY, FRAME_HEADER, FRAME_METHOD } from '../../../codec/frames.ts';
import { checkProperties } from '../../../codec/properties.ts';
import { DecodeError } from '../../../codec/wire.ts';
import { connectionError } from '../../../model/errors.ts';
import { Message } from '../../../model/message.ts';
import { ContentBody } from './content-body.ts';

/** Class id, method id and the reserved ticket. */
const PUBLISH_HEAD_BYTES = 6;
/** What the half-sent messages of one connection may add up to, beside one of the largest size. */
const UNFINISHED_BYTES = 128 * 1024 * 1024;
const NO_MESSAGE = new Message();

/** Joins the frames of a publish into a message. It reads them in place, since this is the hot path. */
export class ContentReader {
  /** The type of frame that has to come next. */
  expected = FRAME_METHOD;
  flags = 0;
  private message = NO_MESSAGE;
  private bodySize = 0;
  private receivedBytes = 0;
  private body: ContentBody | undefined = undefined;
  /** This publish's part of the budget. */
  private heldBytes = 0;
  private readonly budget: { unfinishedBytes: number };
  private readonly maxMessageBytes: number;

  constructor(budget: { unfinishedBytes: number }, maxMessageBytes: number) {
    this.budget = budget;
    this.maxMessageBytes = maxMessageBytes;
  }

  onPublish(bytes: Buffer, start: number, end: number): void {
    this.begin(bytes, start + PUBLISH_HEAD_BYTES, end - 1);
    this.flags = readUint8(bytes, end - 1);
  }

  /** Starts a message, whose method has its exchange and routing key in this range. */
  begin(bytes: Buffer, addressStart: number, addressEnd: number): void {
    const keyAt = addressStart + 1 + readUint8(bytes, addressStart);
    // A length that was read from past the frame's end can only lead further past it.
    if (keyAt + 1 + readUint8(bytes, keyAt) !== addressEnd)
      throw new DecodeError('cannot decode: the fields of basic.publish do not fit its frame');
    const message = new Message();
    message.addressBytes = bytes;
    message.addressStart = addressStart;
    message.addressEnd = addressEnd;
    this.message = message;
    this.expected = FRAME_HEADER;
  }

  /** Returns the message if this frame completes it. */
  onContent(type: number, bytes: Buffer, start: number, end: number): Message | undefined {
    if (type !== this.expected) throw this.unexpected();
    const isComplete = type === FRAME_HEADER ? this.onHeader(bytes, start, end) : this.onBody(bytes, start, end);
    if (!isComplete) return undefined;
    const { message } = this;
    this.discard();
    return message;
  }

  unexpected(): Error {
    const refusals: Record<number, string> = {
      [FRAME_METHOD]: 'expected method frame, got non method frame instead',
      [FRAME_HEADER]: `expected content header for class ${BASIC_CLASS_ID}, got non content header frame instead`,
      [FRAME_BODY]: 'expected content body, got non content body frame instead',
    };
    return connectionError('UNEXPECTED_FRAME', refusals[this.expected] as string);
  }

  discard(): void {
    this.budget.unfinishedBytes -= this.heldBytes;
    this.heldBytes = 0;
    this.message = NO_MESSAGE;
    this.body = undefined;
    this.expected = FRAME_METHOD;
  }

  private onHeader(bytes: Buffer, start: number, end: number): boolean {
    if (end - start < CONTENT_HEAD_BYTES) throw new DecodeError('cannot decode: the content header is cut short');
    const classId = readUint16(bytes, start);
    if (classId !== BASIC_CLASS_ID) {
      const expected = `expected content header for class ${BASIC_CLASS_ID}`;
      throw connectionError('UNEXPECTED_FRAME', `${expected}, got one for class ${classId} instead`);
    }
    const bodySize = readUint64(bytes, start + 4);
    checkBodySize(bodySize, this.maxMessageBytes);
    const { message } = this;
    message.propertyBytes = bytes;
    message.propertiesStart = start + CONTENT_HEAD_BYTES;
    message.propertiesEnd = end;
    checkProperties(message, message);
    this.hold(end - start);
    this.bodySize = bodySize;
    this.receivedBytes = 0;
    this.expected = FRAME_BODY;
    return bodySize === 0;
  }

  private onBody(bytes: Buffer, start: number, end: number): boolean {
    const { message, bodySize } = this;
    const offset = this.receivedBytes;
    this.receivedBytes += end - start;
    // As in RabbitMQ, a body that is longer than declared never ends, and the next method is refused.
    if (this.receivedBytes > bodySize || start === end) return false;
    if (end - start === bodySize) {
      message.bodyBytes = bytes;
      message.bodyStart = start;
      message.bodyEnd = end;
      return true;
    }
    if (!this.body) {
      this.hold(bodySize);
      this.body = new ContentBody(bodySize);
    }
    this.body.add(bytes, start, end, offset);
    if (this.receivedBytes < bodySize) return false;
    this.body.giveTo(message);
    return true;
  }

  private hold(bytes: number): void {
    if (this.budget.unfinishedBytes > UNFINISHED_BYTES) {
      throw connectionError('RESOURCE_ERROR', `unfinished messages add up to more than ${UNFINISHED_BYTES} bytes`);
    }
    this.budget.unfinishedBytes += bytes;
    this.heldBytes += bytes;
  }
}
