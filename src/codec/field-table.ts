import { isUtf8 } from 'node:buffer';
import { cutToShortString, DecodeError, WireReader, WireWriter } from './wire.ts';

/** A value with its type letter, as RabbitMQ and its clients spell them. The specification's letters differ. */
export type Field =
  | { readonly type: 't'; readonly value: boolean }
  | { readonly type: NumberType; readonly value: number }
  | { readonly type: 'l' | 'T'; readonly value: bigint }
  | { readonly type: 'D'; readonly value: { readonly scale: number; readonly digits: number } }
  /** A long string is a Buffer only where it is not UTF-8. */
  | { readonly type: 'S'; readonly value: string | Buffer }
  | { readonly type: 'x'; readonly value: Buffer }
  | { readonly type: 'A'; readonly value: readonly Field[] }
  | { readonly type: 'F'; readonly value: FieldTable }
  | { readonly type: 'V'; readonly value: null };

export type FieldTable = ReadonlyMap<string, Field>;

export const EMPTY_TABLE: FieldTable = new Map();

/** How deep tables and arrays may lie in each other. */
export const MAX_NESTING = 64;

const NUMBER_TYPES = {
  b: { width: 1, read: 'readInt8', write: 'writeInt8' },
  B: { width: 1, read: 'readUInt8', write: 'writeUInt8' },
  s: { width: 2, read: 'readInt16BE', write: 'writeInt16BE' },
  u: { width: 2, read: 'readUInt16BE', write: 'writeUInt16BE' },
  I: { width: 4, read: 'readInt32BE', write: 'writeInt32BE' },
  i: { width: 4, read: 'readUInt32BE', write: 'writeUInt32BE' },
  f: { width: 4, read: 'readFloatBE', write: 'writeFloatBE' },
  d: { width: 8, read: 'readDoubleBE', write: 'writeDoubleBE' },
} as const;

type NumberType = keyof typeof NUMBER_TYPES;

const isNumberType = (type: string): type is NumberType => Object.hasOwn(NUMBER_TYPES, type);

/** By type letter's code; -1 for the types whose length is on the wire, and for unknown ones. */
const FIXED_WIDTHS = new Int8Array(256).fill(-1);
for (const [type, { width }] of Object.entries(NUMBER_TYPES)) FIXED_WIDTHS[type.charCodeAt(0)] = width;
for (const [type, width] of Object.entries({ t: 1, l: 8, L: 8, T: 8, D: 5, V: 0 })) {
  FIXED_WIDTHS[type.charCodeAt(0)] = width;
}

const SIGNED_TYPES = new Set(Buffer.from('bsIl'));

/** Undefined unless this is the code of a signed integer's type letter. */
export const signedWidthOf = (code: number): number | undefined =>
  SIGNED_TYPES.has(code) ? FIXED_WIDTHS[code] : undefined;

function unknownType(type: string): DecodeError {
  return new DecodeError(`cannot decode: unknown field type ${JSON.stringify(type)}`);
}

function deeper(depth: number): number {
  if (depth >= MAX_NESTING) throw new DecodeError(`cannot decode: tables are nested more than ${MAX_NESTING} deep`);
  return depth + 1;
}

export function readField(reader: WireReader, depth = 1): Field {
  const type = String.fromCharCode(reader.uint8());
  switch (type) {
    case 'S': {
      const bytes = reader.longBytes();
      return { type, value: isUtf8(bytes) ? bytes.toString() : Buffer.from(bytes) };
    }
    case 't':
      return { type, value: reader.uint8() !== 0 };
    // The commonest number is spared the table.
    case 'I':
      return { type, value: reader.uint32() | 0 };
    case 'l':
    case 'L':
      return { type: 'l', value: reader.bytes.readBigInt64BE(reader.skip(8)) };
    case 'T':
      return { type, value: reader.bytes.readBigUInt64BE(reader.skip(8)) };
    case 'D':
      return { type, value: { scale: reader.uint8(), digits: reader.uint32() } };
    case 'x':
      return { type, value: Buffer.from(reader.longBytes()) };
    case 'A': {
      const items = reader.section();
      const itemDepth = deeper(depth);
      const value: Field[] = [];
      while (!items.atEnd) value.push(readField(items, itemDepth));
      return { type, value };
    }
    case 'F':
      return { type, value: readEntries(reader.section(), deeper(depth)) };
    case 'V':
      return { type, value: null };
    default: {
      if (!isNumberType(type)) throw unknownType(type);
      const { width, read } = NUMBER_TYPES[type];
      return { type, value: reader.bytes[read](reader.skip(width)) };
    }
  }
}

/** Reads to the reader's end. Of two entries with one name the first counts. */
export function readEntries(reader: WireReader, depth = 1): FieldTable {
  if (reader.atEnd) return EMPTY_TABLE;
  const table = new Map<string, Field>();
  while (!reader.atEnd) {
    // Clients put any bytes into these names, and RabbitMQ lets them. What is not UTF-8 grows in decoding.
    const nameStart = reader.skip(reader.uint8());
    const name = cutToShortString(reader.bytes.toString('utf8', nameStart, reader.offset));
    const field = readField(reader, depth);
    if (!table.has(name)) table.set(name, field);
  }
  return table;
}

/** Checks a field as `readField` does, without building it. */
export function skipField(reader: WireReader, depth = 1): void {
  const code = reader.uint8();
  const width = FIXED_WIDTHS[code] as number;
  if (width >= 0) {
    reader.skip(width);
    return;
  }
  const type = String.fromCharCode(code);
  if (type === 'S' || type === 'x') {
    reader.skip(reader.uint32());
    return;
  }
  if (type !== 'A' && type !== 'F') throw unknownType(type);
  const items = reader.section();
  const itemDepth = deeper(depth);
  while (!items.atEnd) {
    if (type === 'F') items.skip(items.uint8());
    skipField(items, itemDepth);
  }
}

export function writeField(writer: WireWriter, field: Field): void {
  writer.uint8(field.type.charCodeAt(0));
  switch (field.type) {
    case 't':
      writer.uint8(field.value ? 1 : 0);
      break;
    case 'l':
    case 'T':
      writer.uint64(field.value);
      break;
    case 'D':
      writer.uint8(field.value.scale);
      writer.uint32(field.value.digits);
      break;
    case 'S':
    case 'x':
      writer.longString(field.value);
      break;
    case 'A':
      writer.section(() => {
        for (const item of field.value) writeField(writer, item);
      });
      break;
    case 'F':
      writeTable(writer, field.value);
      break;
    case 'V':
      break;
    default: {
      const { width, write } = NUMBER_TYPES[field.type];
      const at = writer.claim(width);
      writer.bytes[write](field.value, at);
    }
  }
}

export function writeTable(writer: WireWriter, table: FieldTable): void {
  writer.section(() => {
    for (const [name, field] of table) {
      writer.shortString(name);
      writeField(writer, field);
    }
  });
}

export function encodeTable(table: FieldTable): Buffer {
  const writer = new WireWriter();
  writeTable(writer, table);
  return writer.finish();
}

/** Without the length that a table starts with. */
export const encodeEntries = (table: FieldTable): Buffer => encodeTable(table).subarray(4);

export function decodeTable(bytes: Buffer): FieldTable {
  return readEntries(new WireReader(bytes).section());
}
