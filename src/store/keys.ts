import { writeUint48 } from '../base/bytes.ts';
import type { ResourceKind } from '../model/errors.ts';
import { ALL_KEYS, type Bounds } from './kv/engine.ts';
import { ALL_KINDS, KIND, kindOf } from './record-kinds.ts';

export { KIND };

export const NUMBER_BYTES = 6;

/** The kind, then each number in six big-endian bytes, so that keys sort as their numbers do. */
export function keyOf(kind: number, ...numbers: number[]): Buffer {
  const key = Buffer.allocUnsafe(1 + NUMBER_BYTES * numbers.length);
  key[0] = kind;
  for (let index = 0; index < numbers.length; index++) {
    writeUint48(key, 1 + index * NUMBER_BYTES, numbers[index] as number);
  }
  return key;
}

/** The number at `index`, which counts from the end if it is negative. */
export function numberIn(key: Buffer, index: number): number {
  return key.readUIntBE((index < 0 ? key.length : 1) + index * NUMBER_BYTES, NUMBER_BYTES);
}

/** Every key that starts with the prefix. */
export function under(prefix: Buffer): Bounds {
  const to = Buffer.from(prefix.subarray(0, prefix.findLastIndex((byte) => byte !== 0xff) + 1));
  to.writeUInt8(to.readUInt8(to.length - 1) + 1, to.length - 1);
  return { from: prefix, to };
}

/** The prefixes of the keys that are deleted with a queue or an exchange. */
export function prefixesOwnedBy(owner: ResourceKind, id: number): Buffer[] {
  return ALL_KINDS.filter(({ deletedWith }) => deletedWith === owner).map(({ byte }) => keyOf(byte, id));
}

/** Whether the key is of a known kind, and as long as that kind's keys are. */
export function isWellFormed(key: Buffer): boolean {
  const kind = kindOf(key);
  if (kind === undefined) return false;
  return kind.keyNumbers === undefined ? key.length > 1 : key.length === 1 + kind.keyNumbers * NUMBER_BYTES;
}

/** The ranges between the kinds, where only a damaged key can be. */
export function unusedKeys(): Bounds[] {
  const used = ALL_KINDS.map(({ byte, keyNumbers }) =>
    keyNumbers === 0 ? { from: keyOf(byte), to: keyAfter(keyOf(byte)) } : under(keyOf(byte)),
  );
  return [ALL_KEYS.from, ...used.map(({ to }) => to)]
    .map((from, index) => ({ from, to: used[index]?.from ?? ALL_KEYS.to }))
    .filter(({ from, to }) => !from.equals(to));
}

/** The lowest key above this one. */
export function keyAfter(key: Buffer): Buffer {
  return Buffer.concat([key], key.length + 1);
}
