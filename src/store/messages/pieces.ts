import type { Batch } from '../commit/batch.ts';
import type { Keyspace } from '../kv/engine.ts';
import { DamagedRecord, PAGE_BYTES, slicesOf, verifyChecksum } from '../records.ts';

/** Names the pieces of one value that is too large for a page. They sort in order, next to each other. */
export type PieceKey = (index: number) => Buffer;

const READ_SLICE_PIECES = 256;

export const pieceCount = (length: number): number => Math.ceil(length / PAGE_BYTES);

export function putPieces(target: Pick<Batch, 'put'>, keyAt: PieceKey, bytes: Buffer): void {
  for (let index = 0; index < pieceCount(bytes.length); index++) {
    target.put(keyAt(index), bytes.subarray(index * PAGE_BYTES, (index + 1) * PAGE_BYTES));
  }
}

export async function readPieces(keyspace: Keyspace, keyAt: PieceKey, length: number): Promise<Buffer> {
  const bytes = Buffer.allocUnsafe(length);
  let filled = 0;
  for await (const records of slicesOf(
    keyspace,
    { from: keyAt(0), to: keyAt(pieceCount(length)) },
    READ_SLICE_PIECES,
  )) {
    for (const { key, value } of records) filled += verifyChecksum(key, value).copy(bytes, filled);
  }
  if (filled !== length) throw new DamagedRecord(keyAt(0), `and its followers hold ${filled} of ${length} bytes`);
  return bytes;
}
