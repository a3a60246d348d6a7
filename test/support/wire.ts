// A slow, plain AMQP codec that shares nothing with the broker's and will write frames that no real client would.
import { METHODS, type MethodName, methodNamed, PROPERTIES } from './wire-methods.ts';

/** A field table that keeps order, duplicates and each value's type letter. */
export type Table = [name: string, type: string, value?: unknown][];
export type Fields = Record<string, unknown>;

export const PROTOCOL_HEADER = Buffer.from('AMQP\x00\x00\x09\x01', 'latin1');
export const FRAME = { method: 1, header: 2, body: 3, heartbeat: 8 } as const;
export const FRAME_END = 0xce;
export const FRAME_OVERHEAD_BYTES = 8;

const UNSIGNED_BYTES: Record<string, number> = { octet: 1, short: 2, long: 4, longlong: 8, B: 1, u: 2, i: 4, T: 8 };
const SIGNED_BYTES: Record<string, number> = { b: 1, s: 2, I: 4, l: 8, L: 8 };

export function integer(value: number | bigint, sizeBytes: number): Buffer {
  const bytes = Buffer.alloc(8);
  bytes.writeBigUInt64BE(BigInt.asUintN(64, BigInt(value)));
  return bytes.subarray(8 - sizeBytes);
}

const sized = (bytes: Buffer, sizeBytes: number): Buffer => Buffer.concat([integer(bytes.length, sizeBytes), bytes]);
const tagged = (type: string, value: unknown): Buffer => Buffer.concat([Buffer.from(type), encode(type, value)]);

/** A table's entries without the length before them. */
export function tableEntries(table: Table): Buffer {
  return Buffer.concat(table.flatMap(([name, type, value]) => [encode('shortstr', name), tagged(type, value)]));
}

/** A missing value is written as zero or empty. A type that is not known here takes its bytes as they are. */
function encode(type: string, value: unknown): Buffer {
  const sizeBytes = UNSIGNED_BYTES[type] ?? SIGNED_BYTES[type];
  if (sizeBytes) return integer((value ?? 0) as number, sizeBytes);
  switch (type) {
    case 't':
      return integer(Number(value), 1);
    case 'f':
      return Buffer.from(Float32Array.of(value as number).buffer).reverse();
    case 'd':
      return Buffer.from(Float64Array.of(value as number).buffer).reverse();
    case 'shortstr':
      return sized(Buffer.from((value ?? '') as string), 1);
    case 'longstr':
    case 'S':
    case 'x':
      return sized(Buffer.from((value ?? '') as string), 4);
    case 'table':
    case 'F':
      return sized(Buffer.isBuffer(value) ? value : tableEntries((value ?? []) as Table), 4);
    case 'A':
      return sized(Buffer.concat((value as [string, unknown][]).map((item) => tagged(...item))), 4);
    default:
      return (value as Buffer | undefined) ?? Buffer.alloc(0);
  }
}

class Reader {
  #rest: Buffer;

  constructor(bytes: Buffer) {
    this.#rest = bytes;
  }

  take(sizeBytes: number): Buffer {
    if (sizeBytes > this.#rest.length) throw new Error('The broker sent a truncated frame');
    const bytes = this.#rest.subarray(0, sizeBytes);
    this.#rest = this.#rest.subarray(sizeBytes);
    return bytes;
  }

  unsigned(sizeBytes: number): number {
    return this.take(sizeBytes).readUIntBE(0, sizeBytes);
  }

  end(): void {
    if (this.#rest.length > 0) throw new Error('The broker sent a frame with bytes left over');
  }

  /** Integers are numbers where that is exact, and long strings are text where they are UTF-8. */
  read(type: string): unknown {
    const sizeBytes = UNSIGNED_BYTES[type] ?? SIGNED_BYTES[type];
    if (sizeBytes) {
      const bits = BigInt(`0x${this.take(sizeBytes).toString('hex')}`);
      const value = type in SIGNED_BYTES ? BigInt.asIntN(sizeBytes * 8, bits) : bits;
      return Number.isSafeInteger(Number(value)) ? Number(value) : value;
    }
    switch (type) {
      case 't':
        return this.unsigned(1) !== 0;
      case 'f':
        return this.take(4).readFloatBE();
      case 'd':
        return this.take(8).readDoubleBE();
      case 'D':
        return this.take(5);
      case 'V':
        return undefined;
      case 'x':
        return this.take(this.unsigned(4));
      case 'shortstr':
        return this.take(this.unsigned(1)).toString();
      case 'longstr':
      case 'S': {
        const bytes = this.take(this.unsigned(4));
        return Buffer.from(bytes.toString()).equals(bytes) ? bytes.toString() : bytes;
      }
      case 'table':
      case 'F':
        return this.#list((items) => [items.read('shortstr'), ...items.#tagged()]);
      case 'A':
        return this.#list((items) => items.#tagged());
      default:
        throw new Error(`The broker sent the unknown field type '${type}'`);
    }
  }

  #tagged(): unknown[] {
    const type = this.take(1).toString();
    return type === 'V' ? [type] : [type, this.read(type)];
  }

  #list(readItem: (items: Reader) => unknown): unknown[] {
    const items = new Reader(this.take(this.unsigned(4)));
    const list = [];
    while (items.#rest.length > 0) list.push(readItem(items));
    return list;
  }
}

function layout(description: string): { name: string; type: string }[] {
  return Array.from(description.matchAll(/(\w+)(?::(\w+))?/g), ([, name = '', type = 'bit']) => ({ name, type }));
}

export function frame(type: number, channel: number, payload: Buffer = Buffer.alloc(0)): Buffer {
  return Buffer.concat([integer(type, 1), integer(channel, 2), sized(payload, 4), integer(FRAME_END, 1)]);
}

export function methodPayload(method: MethodName, fields: Fields = {}): Buffer {
  const [classId, methodId, description] = METHODS[method];
  const parts = [integer(classId, 2), integer(methodId, 2)];
  const bits = Buffer.alloc(1);
  let bitCount = 0;
  for (const { name, type } of layout(description)) {
    if (type !== 'bit') {
      parts.push(encode(type, fields[name]));
      continue;
    }
    // No method has more than one run of bits.
    if (bitCount === 0) parts.push(bits);
    bits.fill(bits.readUInt8() | (Number(Boolean(fields[name])) << bitCount++));
  }
  return Buffer.concat(parts);
}

export function methodFrame(channel: number, method: MethodName, fields?: Fields): Buffer {
  return frame(FRAME.method, channel, methodPayload(method, fields));
}

export function headerFrame(
  channel: number,
  bodyBytes: number | bigint,
  properties: Fields = {},
  classId = 60,
): Buffer {
  let flags = 0;
  const values = layout(PROPERTIES).flatMap(({ name, type }, index) => {
    if (properties[name] === undefined) return [];
    flags |= 0x8000 >> index;
    return encode(type, properties[name]);
  });
  const start = [integer(classId, 2), integer(0, 2), integer(bodyBytes, 8), integer(flags, 2)];
  return frame(FRAME.header, channel, Buffer.concat([...start, ...values]));
}

export function bodyFrame(channel: number, body: string | Buffer): Buffer {
  return frame(FRAME.body, channel, Buffer.from(body));
}

export function decodeMethod(payload: Buffer): { method: MethodName; fields: Fields } {
  const reader = new Reader(payload);
  const method = methodNamed(reader.unsigned(2), reader.unsigned(2));
  if (!method) throw new Error(`The broker sent an unknown method: ${payload.toString('hex', 0, 4)}`);
  const fields: Fields = {};
  let bits = 0;
  let bitCount = 0;
  for (const { name, type } of layout(METHODS[method][2])) {
    if (type === 'bit' && bitCount === 0) bits = reader.unsigned(1);
    fields[name] = type === 'bit' ? Boolean(bits & (1 << bitCount++)) : reader.read(type);
  }
  reader.end();
  return { method, fields };
}

export function decodeHeader(payload: Buffer): { bodyBytes: number; properties: Fields } {
  const reader = new Reader(payload.subarray(4));
  const bodyBytes = reader.read('longlong') as number;
  const flags = reader.unsigned(2);
  const present = layout(PROPERTIES).filter((_, index) => flags & (0x8000 >> index));
  const properties = Object.fromEntries(present.map(({ name, type }) => [name, reader.read(type)]));
  reader.end();
  return { bodyBytes, properties };
}
