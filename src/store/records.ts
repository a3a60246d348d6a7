import { crc32 } from 'node:zlib';
import { yieldTurn } from '../base/clock.ts';
import { exactJson, parseExactJson } from '../base/exact-json.ts';
import { keyAfter } from './keys.ts';
import { type Bounds, type Keyspace, PAGE_VALUE_BYTES, type StoredRecord } from './kv/engine.ts';

export const CHECKSUM_BYTES = 4;

/** What fits in a record of one page, beside its checksum. */
export const PAGE_BYTES = PAGE_VALUE_BYTES - CHECKSUM_BYTES;

/** A record that is missing, or is not what was written. */
export class DamagedRecord extends Error {
  constructor(key: Buffer, cause: string) {
    super(`record ${key.toString('hex')} ${cause}`);
  }
}

export type DamageListener = (error: DamagedRecord, messageCount: number) => void;

/** The checksum covers the key too, so that a sound value under the wrong key is noticed. */
function checksumOf(key: Buffer, payload: Buffer): number {
  // zlib answers 0 for an empty buffer that has no memory, whatever the sum so far.
  return payload.length === 0 ? crc32(key) : crc32(payload, crc32(key));
}

/** Fills `value` with the payload and its checksum. `value` must have exactly their length. */
export function addChecksum(key: Buffer, payload: Buffer, value: Buffer): Buffer {
  value.set(payload);
  value.writeUInt32BE(checksumOf(key, payload), payload.length);
  return value;
}

export function verifyChecksum(key: Buffer, value: Buffer | undefined): Buffer {
  if (!value) throw new DamagedRecord(key, 'is missing');
  const length = value.length - CHECKSUM_BYTES;
  const payload = value.subarray(0, length);
  if (length < 0 || value.readUInt32BE(length) !== checksumOf(key, payload)) {
    throw new DamagedRecord(key, 'does not match its checksum');
  }
  return payload;
}

export const encodeJson = (value: unknown): Buffer => Buffer.from(exactJson(value));

/** The checksum vouches for the shape. */
export const decodeJson = <Value>(payload: Buffer): Value => parseExactJson(payload.toString());

const SCAN_SLICE_RECORDS = 2000;

/** Yields a range in slices, with a turn for other work between them. The checksums are not yet verified. */
export async function* slicesOf(
  keyspace: Keyspace,
  bounds: Bounds,
  limit = SCAN_SLICE_RECORDS,
): AsyncGenerator<StoredRecord[]> {
  for (let from = bounds.from; ; await yieldTurn()) {
    const records = await keyspace.range({ from, to: bounds.to, limit });
    yield records;
    const last = records[limit - 1];
    if (!last) return;
    from = keyAfter(last.key);
  }
}

/** Visits every record of a range. Throws at a damaged one. */
export async function scan(
  keyspace: Keyspace,
  bounds: Bounds,
  visit: (key: Buffer, payload: Buffer) => void,
): Promise<void> {
  for await (const records of slicesOf(keyspace, bounds)) {
    for (const { key, value } of records) {
      try {
        visit(key, verifyChecksum(key, value));
      } catch (error) {
        const isUndecodable = error instanceof SyntaxError || error instanceof RangeError;
        throw isUndecodable ? new DamagedRecord(key, 'cannot be decoded') : error;
      }
    }
  }
}
