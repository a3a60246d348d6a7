import { copyBytes, copyOf, readUint8, readUint32, writeUint32 } from '../../base/bytes.ts';
import { type Annotations, Message } from '../../model/message.ts';

// A packed message: flags, the sizes of properties and body, then address, properties, body and any annotations.
const HEAD_BYTES = 9;
const PERSISTENT = 1;
const HAS_ANNOTATIONS = 2;

/** Annotations never change. They are measured and then written, and many dead letters share theirs. */
const ENCODED_ANNOTATIONS = new WeakMap<Annotations, Buffer>();

function encodeAnnotations(annotations: Annotations): Buffer {
  const known = ENCODED_ANNOTATIONS.get(annotations);
  if (known) return known;
  const encoded = Buffer.from(JSON.stringify(annotations));
  ENCODED_ANNOTATIONS.set(annotations, encoded);
  return encoded;
}

/** Neighbouring dead letters have the same annotations, and comparing them costs far less than parsing. */
let lastDecoded: { readonly encoded: Buffer; readonly annotations: Annotations } | undefined;

function decodeAnnotations(bytes: Buffer, start: number, end: number): Annotations {
  if (lastDecoded && hasBytes(bytes, start, end, lastDecoded.encoded)) return lastDecoded.annotations;
  const encoded = copyOf(bytes, start, end);
  lastDecoded = { encoded, annotations: JSON.parse(encoded.toString()) };
  return lastDecoded.annotations;
}

function hasBytes(bytes: Buffer, start: number, end: number, expected: Buffer): boolean {
  if (end - start !== expected.length) return false;
  for (let at = start; at < end; at++) if (bytes[at] !== expected[at - start]) return false;
  return true;
}

export function packedSize(message: Message): number {
  return HEAD_BYTES + message.size + (message.annotations ? 4 + encodeAnnotations(message.annotations).length : 0);
}

/** Returns the offset after it. */
export function packInto(message: Message, target: Buffer, offset: number): number {
  target[offset] = (message.persistent ? PERSISTENT : 0) | (message.annotations ? HAS_ANNOTATIONS : 0);
  writeUint32(target, offset + 1, message.propertiesEnd - message.propertiesStart);
  writeUint32(target, offset + 5, message.bodySize);
  let at = copyBytes(message.addressBytes, message.addressStart, message.addressEnd, target, offset + HEAD_BYTES);
  at = copyBytes(message.propertyBytes, message.propertiesStart, message.propertiesEnd, target, at);
  at = message.copyBody(target, at);
  if (!message.annotations) return at;
  const encoded = encodeAnnotations(message.annotations);
  writeUint32(target, at, encoded.length);
  return copyBytes(encoded, 0, encoded.length, target, at + 4);
}

export function pack(message: Message): Buffer {
  const bytes = Buffer.allocUnsafe(packedSize(message));
  packInto(message, bytes, 0);
  return bytes;
}

function addressEnd(bytes: Buffer, offset: number): number {
  const keyLengthAt = offset + HEAD_BYTES + 1 + readUint8(bytes, offset + HEAD_BYTES);
  return keyLengthAt + 1 + readUint8(bytes, keyLengthAt);
}

export function packedBodySize(bytes: Buffer, offset: number): number {
  return readUint32(bytes, offset + 5);
}

/** The offset after the message that starts at `offset`. */
export function packedEnd(bytes: Buffer, offset: number): number {
  const bodyEnd = addressEnd(bytes, offset) + readUint32(bytes, offset + 1) + packedBodySize(bytes, offset);
  return readUint8(bytes, offset) & HAS_ANNOTATIONS ? bodyEnd + 4 + readUint32(bytes, bodyEnd) : bodyEnd;
}

/** The message borrows `bytes`. */
export function unpack(bytes: Buffer, offset = 0): Message {
  const flags = readUint8(bytes, offset);
  const message = new Message();
  message.persistent = (flags & PERSISTENT) !== 0;
  message.addressBytes = bytes;
  message.addressStart = offset + HEAD_BYTES;
  message.addressEnd = addressEnd(bytes, offset);
  message.propertyBytes = bytes;
  message.propertiesStart = message.addressEnd;
  message.propertiesEnd = message.addressEnd + readUint32(bytes, offset + 1);
  message.bodyBytes = bytes;
  message.bodyStart = message.propertiesEnd;
  message.bodyEnd = message.propertiesEnd + packedBodySize(bytes, offset);
  if (flags & HAS_ANNOTATIONS)
    message.annotations = decodeAnnotations(bytes, message.bodyEnd + 4, packedEnd(bytes, offset));
  return message;
}
