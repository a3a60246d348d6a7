import { isUtf8 } from 'node:buffer';
import { exactInteger } from '../base/exact-json.ts';
import type { Field, FieldTable } from './field-table.ts';

export const textField = (value: string): Field => ({ type: 'S', value });
export const longField = (value: number): Field => ({ type: 'l', value: BigInt(value) });
export const booleanField = (value: boolean): Field => ({ type: 't', value });
export const arrayField = (value: readonly Field[]): Field => ({ type: 'A', value });
export const tableField = (value: FieldTable): Field => ({ type: 'F', value });

/** For names written in the code. Names from users go into a Map directly. */
export const tableOf = (entries: Record<string, Field>): FieldTable => new Map(Object.entries(entries));

/** What RabbitMQ calls each type in its refusals. */
export const TYPE_NAMES: Record<Field['type'], string> = {
  t: 'bool',
  b: 'byte',
  B: 'unsignedbyte',
  s: 'short',
  u: 'unsignedshort',
  I: 'signedint',
  i: 'unsignedint',
  l: 'long',
  f: 'float',
  d: 'double',
  D: 'decimal',
  S: 'longstr',
  x: 'binary',
  T: 'timestamp',
  A: 'array',
  F: 'table',
  V: 'void',
};

/** An integer of any width. */
export function integerOf(field: Field | undefined): number | undefined {
  return field && 'bBsuIil'.includes(field.type) ? Number(field.value) : undefined;
}

/** An integer, a float or a decimal. */
export function numberOf(field: Field | undefined): number | undefined {
  if (field?.type === 'D') return field.value.digits / 10 ** field.value.scale;
  return field?.type === 'f' || field?.type === 'd' ? field.value : integerOf(field);
}

export function textOf(field: Field | undefined): string | undefined {
  return field?.type === 'S' ? field.value.toString() : undefined;
}

/** A string, a number or a boolean, for a protocol whose headers are text. */
export function scalarText(field: Field): string | undefined {
  if (field.type === 'S')
    return typeof field.value === 'string' || isUtf8(field.value) ? field.value.toString() : undefined;
  return 'tlT'.includes(field.type) ? String(field.value) : numberOf(field)?.toString();
}

/** Equal for two fields exactly when they hold the same value, whatever their integer width or table order. */
export function fingerprint(field: Field): string {
  switch (field.type) {
    case 'S':
    case 'x':
      return typeof field.value === 'string'
        ? JSON.stringify(field.value)
        : `${field.type}${field.value.toString('hex')}`;
    case 'A':
      return `[${field.value.map(fingerprint)}]`;
    case 'F':
      return `{${[...field.value].map(([name, item]) => `${JSON.stringify(name)}:${fingerprint(item)}`).sort()}}`;
    case 'D':
      return `D${field.value.digits}e-${field.value.scale}`;
    case 'f':
    case 'd':
      return `d${field.value}`;
    case 'T':
      return `T${field.value}`;
    default:
      return String(field.value);
  }
}

/** A `bigint` is an integer beyond 2^53. `exactJson` writes it. */
export type JsonValue =
  null | boolean | number | bigint | string | readonly JsonValue[] | { readonly [name: string]: JsonValue };

/** RabbitMQ's way to put bytes into JSON without losing any. */
const BYTES_PREFIX = 'Not UTF-8, base64 is: ';

const bytesToJson = (bytes: Buffer): string =>
  isUtf8(bytes) ? bytes.toString() : BYTES_PREFIX + bytes.toString('base64');

/** Takes back exactly what `bytesToJson` writes, so that an exported binding still matches after an import. */
function textFromJson(text: string): Field {
  if (!text.startsWith(BYTES_PREFIX)) return textField(text);
  const bytes = Buffer.from(text.slice(BYTES_PREFIX.length), 'base64');
  return bytesToJson(bytes) === text ? { type: 'x', value: bytes } : textField(text);
}

export function fieldToJson(field: Field): JsonValue {
  switch (field.type) {
    case 'S':
    case 'x':
      return typeof field.value === 'string' ? field.value : bytesToJson(field.value);
    case 'A':
      return field.value.map(fieldToJson);
    case 'F':
      return tableToJson(field.value);
    case 'D':
      return numberOf(field) ?? null;
    case 'l':
    case 'T':
      return exactInteger(field.value);
    default:
      return field.value;
  }
}

export function tableToJson(table: FieldTable): Record<string, JsonValue> {
  return Object.fromEntries([...table].map(([name, field]) => [name, fieldToJson(field)]));
}

export function fieldFromJson(value: JsonValue): Field {
  if (value === null) return { type: 'V', value };
  if (typeof value === 'boolean') return booleanField(value);
  if (typeof value === 'string') return textFromJson(value);
  if (typeof value === 'bigint') return { type: 'l', value };
  if (typeof value === 'number') return Number.isSafeInteger(value) ? longField(value) : { type: 'd', value };
  if (Array.isArray(value)) return arrayField(value.map(fieldFromJson));
  return tableField(tableFromJson(value as Record<string, JsonValue>));
}

export function tableFromJson(object: Readonly<Record<string, JsonValue>>): FieldTable {
  return new Map(Object.entries(object).map(([name, value]) => [name, fieldFromJson(value)]));
}
