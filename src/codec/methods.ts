import { readUint32 } from '../base/bytes.ts';
import { type FieldTable, readEntries, writeTable } from './field-table.ts';
import { FRAME_END, FRAME_METHOD } from './frames.ts';
import { METHOD_TABLE } from './method-table.ts';
import { DecodeError, WireReader, WireWriter } from './wire.ts';

interface WireTypes {
  bit: boolean;
  octet: number;
  short: number;
  long: number;
  longlong: number;
  shortstr: string;
  text: string;
  longstr: Buffer;
  table: FieldTable;
}

type WireType = keyof WireTypes;
type ValueType = Exclude<WireType, 'bit'>;
type Values<Layout> = { readonly [Name in keyof Layout]: WireTypes[Layout[Name] & WireType] };

export type MethodName = keyof typeof METHOD_TABLE;
export type MethodFields<Name extends MethodName> = Values<(typeof METHOD_TABLE)[Name][2]>;
export type Method<Name extends MethodName = MethodName> = {
  [Each in Name]: { readonly name: Each } & MethodFields<Each>;
}[Name];

const READERS: { [Type in ValueType]: (reader: WireReader) => WireTypes[Type] } = {
  octet: (reader) => reader.uint8(),
  short: (reader) => reader.uint16(),
  long: (reader) => reader.uint32(),
  longlong: (reader) => reader.uint64(),
  shortstr: (reader) => reader.shortString(),
  text: (reader) => reader.bytes.toString('utf8', reader.skip(reader.uint8()), reader.offset),
  longstr: (reader) => reader.longBytes(),
  table: (reader) => readEntries(reader.section()),
};

const WRITERS: { [Type in ValueType]: (writer: WireWriter, value: WireTypes[Type]) => void } = {
  octet: (writer, value) => writer.uint8(value),
  short: (writer, value) => writer.uint16(value),
  long: (writer, value) => writer.uint32(value),
  longlong: (writer, value) => writer.uint64(value),
  shortstr: (writer, value) => writer.shortString(value),
  text: (writer, value) => writer.shortString(value),
  longstr: (writer, value) => writer.longString(value),
  table: writeTable,
};

/** The class id and method id as the one 32-bit number that starts a method frame. */
export function methodCode(name: MethodName): number {
  const [classId, methodId] = METHOD_TABLE[name];
  return classId * 0x1_0000 + methodId;
}

/** The code that a frame starts with, or 0 if it is no method frame or too short for one. */
export function methodCodeOfFrame(type: number, bytes: Buffer, start: number, end: number): number {
  return type === FRAME_METHOD && end - start >= 4 ? readUint32(bytes, start) : 0;
}

const LAYOUTS = new Map(
  (Object.keys(METHOD_TABLE) as MethodName[]).map((name) => [
    methodCode(name),
    { name, fields: Object.entries<WireType>(METHOD_TABLE[name][2]) },
  ]),
);

export function decodeMethod(bytes: Buffer, start: number, end: number): Method {
  const reader = new WireReader(bytes, start, end);
  const code = reader.uint32();
  const layout = LAYOUTS.get(code);
  if (!layout) throw new DecodeError(`cannot decode: unknown method ${code & 0xffff} of class ${code >>> 16}`);

  const method: Record<string, unknown> = { name: layout.name };
  let bits = 0;
  let nextBit = 0;
  for (const [field, type] of layout.fields) {
    if (type === 'bit') {
      if (nextBit === 0) bits = reader.uint8();
      method[field] = (bits & (1 << nextBit++)) !== 0;
    } else {
      nextBit = 0;
      method[field] = READERS[type](reader);
    }
  }
  if (!reader.atEnd) throw new DecodeError(`cannot decode: ${end - reader.offset} bytes follow ${layout.name}`);
  return method as Method;
}

export function encodeMethodFrame<Name extends MethodName>(
  channel: number,
  name: Name,
  fields: MethodFields<Name>,
): Buffer {
  const values: Record<string, unknown> = fields;
  const code = methodCode(name);
  const writer = new WireWriter();
  writer.uint8(FRAME_METHOD);
  writer.uint16(channel);
  writer.section(() => {
    writer.uint32(code);
    let bits = 0;
    let nextBit = 0;
    for (const [field, type] of LAYOUTS.get(code)?.fields ?? []) {
      if (type === 'bit') {
        if (nextBit === 0) writer.claim(1);
        bits = (nextBit === 0 ? 0 : bits) | (values[field] ? 1 << nextBit : 0);
        writer.bytes[writer.length - 1] = bits;
        nextBit++;
      } else {
        nextBit = 0;
        WRITERS[type](writer, values[field] as never);
      }
    }
  });
  writer.uint8(FRAME_END);
  return writer.finish();
}
