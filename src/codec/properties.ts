import { copyOf, NO_BYTES, readUint8, readUint16, readUint32 } from '../base/bytes.ts';
import {
  type Field,
  type FieldTable,
  readEntries,
  readField,
  signedWidthOf,
  skipField,
  writeField,
  writeTable,
} from './field-table.ts';
import { DecodeError, WireReader, WireWriter } from './wire.ts';

/** In wire order. Each has a bit in the leading flags, from the highest down. */
const PROPERTY_TYPES = {
  contentType: 'shortstr',
  contentEncoding: 'shortstr',
  headers: 'table',
  deliveryMode: 'octet',
  priority: 'octet',
  correlationId: 'shortstr',
  replyTo: 'shortstr',
  expiration: 'shortstr',
  messageId: 'shortstr',
  timestamp: 'timestamp',
  type: 'shortstr',
  userId: 'shortstr',
  appId: 'shortstr',
  clusterId: 'shortstr',
} as const;

interface PropertyValues {
  shortstr: string;
  table: FieldTable;
  octet: number;
  timestamp: number;
}

export type PropertyName = keyof typeof PROPERTY_TYPES;
export type Properties = { readonly [Name in PropertyName]?: PropertyValues[(typeof PROPERTY_TYPES)[Name]] };

const NAMES = Object.keys(PROPERTY_TYPES) as PropertyName[];
const TYPES = Object.values(PROPERTY_TYPES);
const flagAt = (index: number): number => 0x8000 >>> index;

export const PROPERTY_FLAGS = Object.fromEntries(NAMES.map((name, index) => [name, flagAt(index)])) as Record<
  PropertyName,
  number
>;

/** Encoded properties, as a range of a buffer. They stay as they came, and are decoded one by one on demand. */
export interface PropertyBytes {
  readonly propertyBytes: Buffer;
  readonly propertiesStart: number;
  readonly propertiesEnd: number;
}

function readerOf(source: PropertyBytes): WireReader {
  return new WireReader(source.propertyBytes, source.propertiesStart, source.propertiesEnd);
}

function skipProperty(reader: WireReader, index: number): void {
  const type = TYPES[index];
  if (type === 'shortstr') reader.skip(reader.uint8());
  else if (type === 'table') reader.skip(reader.uint32());
  else reader.skip(type === 'octet' ? 1 : 8);
}

function readProperty(reader: WireReader, index: number): PropertyValues[keyof PropertyValues] {
  const type = TYPES[index];
  // Not checked for UTF-8: some clients put a binary id here.
  if (type === 'shortstr') return reader.bytes.toString('utf8', reader.skip(reader.uint8()), reader.offset);
  if (type === 'table') return readEntries(reader.section());
  return type === 'octet' ? reader.uint8() : reader.uint64();
}

function writeProperty(writer: WireWriter, index: number, value: PropertyValues[keyof PropertyValues]): void {
  if (typeof value === 'string') writer.shortString(value);
  else if (typeof value !== 'number') writeTable(writer, value);
  else if (TYPES[index] === 'octet') writer.uint8(value);
  else writer.uint64(value);
}

export function hasProperties(source: PropertyBytes, flags: number): boolean {
  return (readUint16(source.propertyBytes, source.propertiesStart) & flags) !== 0;
}

/** A reader that stands at the property, if it is there. */
function seek(source: PropertyBytes, flag: number): WireReader | undefined {
  if (!hasProperties(source, flag)) return undefined;
  const reader = readerOf(source);
  const flags = reader.uint16();
  for (let index = 0; flagAt(index) !== flag; index++) if (flags & flagAt(index)) skipProperty(reader, index);
  return reader;
}

export function propertyOf<Name extends PropertyName>(source: PropertyBytes, name: Name): Properties[Name] {
  const reader = seek(source, PROPERTY_FLAGS[name]);
  return (reader && readProperty(reader, NAMES.indexOf(name))) as Properties[Name];
}

/** `deliveryMode` or `priority` by its flag, or 0. */
export function octetProperty(source: PropertyBytes, flag: number): number {
  return seek(source, flag)?.uint8() ?? 0;
}

function nameIs(bytes: Buffer, start: number, end: number, name: string): boolean {
  if (end - start !== name.length) return false;
  for (let index = 0; index < name.length; index++) if (bytes[start + index] !== name.charCodeAt(index)) return false;
  return true;
}

/** A reader of the entries of the headers, if there are any. Features ask for these several times for each message. */
function headerEntries({ propertyBytes: bytes, propertiesStart }: PropertyBytes): WireReader | undefined {
  const flags = readUint16(bytes, propertiesStart);
  if (!(flags & PROPERTY_FLAGS.headers)) return undefined;
  let at = propertiesStart + 2;
  if (flags & PROPERTY_FLAGS.contentType) at += 1 + readUint8(bytes, at);
  if (flags & PROPERTY_FLAGS.contentEncoding) at += 1 + readUint8(bytes, at);
  return new WireReader(bytes, at + 4, at + 4 + readUint32(bytes, at));
}

/** Leaves the reader at the value of the first entry with this ASCII name. */
function seekHeader(entries: WireReader, name: string): boolean {
  for (; !entries.atEnd; skipField(entries)) {
    if (nameIs(entries.bytes, entries.skip(entries.uint8()), entries.offset, name)) return true;
  }
  return false;
}

/** Finds one header without decoding the others. The name must be ASCII. */
export function headerOf(source: PropertyBytes, name: string): Field | undefined {
  const entries = headerEntries(source);
  return entries && seekHeader(entries, name) ? readField(entries) : undefined;
}

/** As `headerOf`, for a name that a user has chosen and that need not be ASCII. */
export function headerReader(name: string): (source: PropertyBytes) => Field | undefined {
  if (Buffer.byteLength(name) === name.length) return (source) => headerOf(source, name);
  return (source) => propertyOf(source, 'headers')?.get(name);
}

/** The entries of the headers as they came. */
export function headerBytesOf(source: PropertyBytes): Buffer {
  const entries = headerEntries(source);
  return entries ? entries.bytes.subarray(entries.offset, entries.end) : NO_BYTES;
}

/** The prefixes must be ASCII. */
export function hasHeaderStartingWith(source: PropertyBytes, prefixes: readonly string[]): boolean {
  for (const entries = headerEntries(source); entries && !entries.atEnd; skipField(entries)) {
    const start = entries.skip(entries.uint8());
    for (const prefix of prefixes) {
      if (nameIs(entries.bytes, start, Math.min(entries.offset, start + prefix.length), prefix)) return true;
    }
  }
  return false;
}

/** A copy of the properties with one header's sign turned. Undefined unless that is a signed integer. */
export function withHeaderNegated(source: PropertyBytes, name: string): Buffer | undefined {
  const entries = headerEntries(source);
  if (!entries || !seekHeader(entries, name)) return undefined;
  const width = signedWidthOf(entries.uint8());
  if (width === undefined) return undefined;
  const copy = copyOf(source.propertyBytes, source.propertiesStart, source.propertiesEnd);
  const start = entries.offset - source.propertiesStart;
  for (let at = start + width - 1, carry = 1; at >= start; at--) {
    const sum = (readUint8(copy, at) ^ 0xff) + carry;
    copy[at] = sum;
    carry = sum >> 8;
  }
  return copy;
}

export interface PropertyFacts {
  persistent: boolean;
  /** Has a `CC` or `BCC` header. */
  hasCopyKeys: boolean;
}

const PERSISTENT_MODE = 2;

/** Checks that the properties are well formed, and notes in the same pass what every publish needs to know. */
export function checkProperties(source: PropertyBytes, facts: PropertyFacts): void {
  const reader = readerOf(source);
  const { bytes } = reader;
  let flags = readUint16(bytes, reader.skip(2));
  if (flags & 0b11) throw new DecodeError('cannot decode: unknown property flags are set');
  while (flags !== 0) {
    const index = Math.clz32(flags) - 16;
    const flag = flagAt(index);
    flags ^= flag;
    if (flag === PROPERTY_FLAGS.deliveryMode) {
      facts.persistent = readUint8(bytes, reader.skip(1)) === PERSISTENT_MODE;
    } else if (flag === PROPERTY_FLAGS.headers) {
      for (const entries = reader.section(); !entries.atEnd; skipField(entries)) {
        const start = entries.skip(entries.uint8());
        facts.hasCopyKeys ||= nameIs(bytes, start, entries.offset, 'CC') || nameIs(bytes, start, entries.offset, 'BCC');
      }
    } else {
      skipProperty(reader, index);
    }
  }
  if (!reader.atEnd) throw new DecodeError(`cannot decode: ${reader.end - reader.offset} bytes follow the properties`);
}

export function decodeProperties(source: PropertyBytes): Properties {
  const reader = readerOf(source);
  const flags = reader.uint16();
  const properties: Partial<Record<PropertyName, PropertyValues[keyof PropertyValues]>> = {};
  for (let index = 0; index < NAMES.length; index++) {
    if (flags & flagAt(index)) properties[NAMES[index] as PropertyName] = readProperty(reader, index);
  }
  return properties as Properties;
}

export function encodeProperties(properties: Properties): Buffer {
  const writer = new WireWriter();
  let flags = 0;
  for (const name in properties)
    if (properties[name as PropertyName] !== undefined) flags |= PROPERTY_FLAGS[name as PropertyName];
  writer.uint16(flags);
  for (let index = 0; index < NAMES.length; index++) {
    const value = flags & flagAt(index) ? properties[NAMES[index] as PropertyName] : undefined;
    if (value !== undefined) writeProperty(writer, index, value);
  }
  return writer.finish();
}

/** New values by name; null removes one. Or else encoded entries to add, whose names the message does not have. */
export type HeaderEdits = ReadonlyMap<string, Field | null> | Buffer;

/** A new value for each property that is named; null removes one. */
export type PropertyEdits = { readonly headers?: HeaderEdits | undefined } & {
  readonly [Name in Exclude<PropertyName, 'headers'>]?: Properties[Name] | null | undefined;
};

/** Enough for most new headers. The writer grows for longer ones. */
const BYTES_PER_EDIT = 64;

/** What is not edited stays byte for byte and in order. New headers come last. */
export function editProperties(source: PropertyBytes, edits: PropertyEdits): Buffer {
  const reader = readerOf(source);
  const { headers } = edits;
  const addedBytes = Buffer.isBuffer(headers) ? headers.length : BYTES_PER_EDIT * (headers?.size ?? 0);
  const writer = new WireWriter(reader.end - reader.offset + addedBytes + BYTES_PER_EDIT);
  const givenFlags = reader.uint16();
  let editedFlags = 0;
  let flags = givenFlags;
  for (const name in edits) {
    const edit = edits[name as PropertyName];
    const flag = PROPERTY_FLAGS[name as PropertyName];
    if (edit === undefined) continue;
    editedFlags |= flag;
    flags = edit === null ? flags & ~flag : flags | flag;
  }
  writer.uint16(flags);

  for (let left = givenFlags | flags; left !== 0; ) {
    const index = Math.clz32(left) - 16;
    const flag = flagAt(index);
    const start = reader.offset;
    left ^= flag;
    if (givenFlags & flag) skipProperty(reader, index);
    if (!(flags & flag)) continue;
    const edit = editedFlags & flag ? edits[NAMES[index] as PropertyName] : undefined;
    if (edit === undefined || edit === null) writer.raw(reader.bytes, start, reader.offset);
    else if (typeof edit !== 'object') writeProperty(writer, index, edit);
    else editHeaders(new WireReader(reader.bytes, givenFlags & flag ? start + 4 : start, reader.offset), edit, writer);
  }
  return writer.finish();
}

function editHeaders(entries: WireReader, edits: HeaderEdits, writer: WireWriter): void {
  if (Buffer.isBuffer(edits)) {
    writer.uint32(entries.end - entries.offset + edits.length);
    writer.raw(entries.bytes, entries.offset, entries.end);
    writer.raw(edits);
    return;
  }
  const written: string[] = [];
  const write = (field: Field | null, name: string): void => {
    if (!field || written.includes(name)) return;
    written.push(name);
    writer.shortString(name);
    writeField(writer, field);
  };
  writer.section(() => {
    while (!entries.atEnd) {
      const start = entries.offset;
      const name = entries.bytes.toString('utf8', entries.skip(entries.uint8()), entries.offset);
      const edit = edits.get(name);
      skipField(entries);
      if (edit === undefined) writer.raw(entries.bytes, start, entries.offset);
      else write(edit, name);
    }
    edits.forEach(write);
  });
}

/** RabbitMQ's API and tools spell the properties' names with underscores. */
export const snakeCase = (name: string): string => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
export const camelCase = (name: string): string => name.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
