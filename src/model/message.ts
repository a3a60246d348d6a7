import { copyBytes, NO_BYTES, readUint8 } from '../base/bytes.ts';
import { EMPTY_TABLE, type FieldTable } from '../codec/field-table.ts';
import {
  checkProperties,
  editProperties,
  encodeProperties,
  type Properties,
  type PropertyEdits,
  propertyOf,
} from '../codec/properties.ts';
import { cutToShortString, WireWriter } from '../codec/wire.ts';

/** What an MQTT subscriber needs to know of an MQTT publisher's message, beyond AMQP's properties. */
export interface MqttAnnotation {
  /** Set if the routing key does not give it back, as with a dot in it. The same goes for the next three. */
  readonly topic?: string;
  readonly responseTopic?: string;
  readonly contentType?: string;
  readonly userProperties?: Record<string, string | string[]>;
  readonly isText?: boolean;
  /** By the vhost's clock. */
  readonly expiresAtMs?: number;
  readonly retain?: boolean;
  /** Set at QoS 2. It tells a redelivery of this message from that of any other. */
  readonly token?: number;
  /** The client identifier of a publisher that does not want its own messages. */
  readonly publisher?: string;
  /** It is a copy of a retained message, for a new subscription to this filter. */
  readonly retainedFor?: string;
}

/** The schedule of a recurring message. */
export interface Recurrence {
  readonly cron: string;
  readonly timezone: string;
  /** Its next time, by the wall clock. */
  readonly atMs: number;
}

/** What the broker remembers about a message and never shows to a consumer. */
export interface Annotations {
  /** The keys of its `BCC` header, which route it again when it is dead-lettered. */
  readonly hiddenKeys?: readonly string[];
  /** A dead-letter routing key has replaced all its keys, though the `CC` header stays. */
  readonly ignoresCopyKeys?: boolean;
  /** Set on every dead letter: the queues that it has died in since a client last published or rejected it. */
  readonly diedIn?: readonly string[];
  /** Into how many copies those deaths have multiplied it, if more than one. */
  readonly copies?: number;
  /** Its exchange and routing key at its last death, where `x-death` has those of an earlier one. */
  readonly diedAs?: readonly [exchange: string, routingKey: string];
  /** It was replayed, or is a consumer's retry, so it is no duplicate of what a queue has seen. */
  readonly skipsDeduplication?: boolean;
  /** Only while it waits in a delayed exchange. */
  readonly recurrence?: Recurrence;
  readonly mqtt?: MqttAnnotation;
}

/**
 * A message as three ranges of the bytes that it came in: its address (exchange and routing key, as two short
 * strings), its properties and its body. Views and strings would cost more than all else that happens to it.
 *
 * It borrows those bytes, from a socket's chunk or a queue's page. To keep one past the current call, `detach` it.
 */
export class Message {
  addressBytes = NO_BYTES;
  addressStart = 0;
  addressEnd = 0;
  propertyBytes = NO_BYTES;
  propertiesStart = 0;
  propertiesEnd = 0;
  bodyBytes = NO_BYTES;
  bodyStart = 0;
  bodyEnd = 0;
  /** A long body, left in the chunks that it came in. Then `bodyBytes` is empty, and its range gives only the size. */
  bodyPieces: readonly Buffer[] | undefined = undefined;
  persistent = false;
  /** Has a `CC` or `BCC` header. Known for a new publish only. */
  hasCopyKeys = false;
  annotations: Annotations | undefined = undefined;

  static from(exchange: string, routingKey: string, properties: Properties, body: Buffer): Message {
    return Message.to(encodeAddress(exchange, routingKey), properties, body);
  }

  /** For a caller that keeps the result of `encodeAddress` for many messages. */
  static to(address: Buffer, properties: Properties, body: Buffer): Message {
    const message = new Message();
    message.setAddressBytes(address);
    message.setProperties(encodeProperties(properties));
    message.setBody(body);
    checkProperties(message, message);
    return message;
  }

  get exchange(): string {
    return this.addressBytes.toString('utf8', this.addressStart + 1, this.keyStart - 1);
  }

  get routingKey(): string {
    return this.addressBytes.toString('utf8', this.keyStart, this.addressEnd);
  }

  get headers(): FieldTable {
    return propertyOf(this, 'headers') ?? EMPTY_TABLE;
  }

  /** Copies a body that is in pieces. */
  get body(): Buffer {
    return this.bodyPieces ? Buffer.concat(this.bodyPieces) : this.bodyBytes.subarray(this.bodyStart, this.bodyEnd);
  }

  get bodySize(): number {
    return this.bodyEnd - this.bodyStart;
  }

  /** Address, properties and body together. */
  get size(): number {
    return this.addressEnd - this.addressStart + this.propertiesEnd - this.propertiesStart + this.bodySize;
  }

  setAddress(exchange: string, routingKey: string): void {
    this.setAddressBytes(encodeAddress(exchange, routingKey));
  }

  setAddressBytes(bytes: Buffer): void {
    this.addressBytes = bytes;
    this.addressStart = 0;
    this.addressEnd = bytes.length;
  }

  setProperties(bytes: Buffer): void {
    this.propertyBytes = bytes;
    this.propertiesStart = 0;
    this.propertiesEnd = bytes.length;
  }

  setBody(bytes: Buffer): void {
    this.bodyBytes = bytes;
    this.bodyStart = 0;
    this.bodyEnd = bytes.length;
    this.bodyPieces = undefined;
  }

  /** Only for more than `SHARED_BODY_BYTES` in all. */
  setBodyPieces(pieces: readonly Buffer[], size: number): void {
    this.setBody(NO_BYTES);
    this.bodyEnd = size;
    this.bodyPieces = pieces;
  }

  /** Returns the offset after the copy. */
  copyBody(target: Buffer, offset: number): number {
    if (!this.bodyPieces) return copyBytes(this.bodyBytes, this.bodyStart, this.bodyEnd, target, offset);
    let at = offset;
    for (const piece of this.bodyPieces) at += piece.copy(target, at);
    return at;
  }

  /** A copy with other properties. It borrows the same address and body. */
  edited(edits: PropertyEdits): Message {
    return this.withProperties(editProperties(this, edits));
  }

  /** As `edited`, with properties that are encoded already. */
  withProperties(bytes: Buffer): Message {
    const copy = this.clone();
    copy.setProperties(bytes);
    return copy;
  }

  /** A copy that owns its bytes. */
  detach(): Message {
    const copy = this.clone();
    // A body too large for a page is never in a buffer that is reused, so it can be shared.
    const sharesBody = this.bodySize > SHARED_BODY_BYTES;
    const bytes = Buffer.allocUnsafe(this.size - (sharesBody ? this.bodySize : 0));
    copy.addressBytes = bytes;
    copy.addressStart = 0;
    copy.addressEnd = copyBytes(this.addressBytes, this.addressStart, this.addressEnd, bytes, 0);
    copy.propertyBytes = bytes;
    copy.propertiesStart = copy.addressEnd;
    copy.propertiesEnd = copyBytes(
      this.propertyBytes,
      this.propertiesStart,
      this.propertiesEnd,
      bytes,
      copy.addressEnd,
    );
    if (sharesBody) return copy;
    copy.bodyBytes = bytes;
    copy.bodyStart = copy.propertiesEnd;
    copy.bodyEnd = copyBytes(this.bodyBytes, this.bodyStart, this.bodyEnd, bytes, copy.propertiesEnd);
    return copy;
  }

  private get keyStart(): number {
    return this.addressStart + readUint8(this.addressBytes, this.addressStart) + 2;
  }

  /** Field by field, since `Object.assign` takes ten times as long. */
  private clone(): Message {
    const copy = new Message();
    copy.addressBytes = this.addressBytes;
    copy.addressStart = this.addressStart;
    copy.addressEnd = this.addressEnd;
    copy.propertyBytes = this.propertyBytes;
    copy.propertiesStart = this.propertiesStart;
    copy.propertiesEnd = this.propertiesEnd;
    copy.bodyBytes = this.bodyBytes;
    copy.bodyStart = this.bodyStart;
    copy.bodyEnd = this.bodyEnd;
    copy.bodyPieces = this.bodyPieces;
    copy.persistent = this.persistent;
    copy.hasCopyKeys = this.hasCopyKeys;
    copy.annotations = this.annotations;
    return copy;
  }
}

export function encodeAddress(exchange: string, routingKey: string): Buffer {
  const writer = new WireWriter(2 + exchange.length + routingKey.length);
  writer.shortString(exchange);
  // A key that was not UTF-8 has grown in decoding.
  writer.shortString(cutToShortString(routingKey));
  return writer.length === writer.bytes.length ? writer.bytes : writer.finish();
}

/** Above this size a body's bytes never change, and may be kept or handed to a socket as they are. */
export const SHARED_BODY_BYTES = 16_384;
