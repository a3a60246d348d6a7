import type { BufferPool } from '../../base/buffer-pool.ts';
import type { Write } from '../kv/engine.ts';
import { addChecksum, CHECKSUM_BYTES } from '../records.ts';

/** Smaller values come from Node's shared pool, which is quicker at that size. */
const POOLED_FROM_BYTES = 2048;

/** The writes of one commit. */
export class Batch {
  readonly writes: Write[] = [];
  private readonly borrowed: Buffer[] = [];
  private readonly callbacks: (() => void)[] = [];
  private readonly pool: BufferPool;

  constructor(pool: BufferPool) {
    this.pool = pool;
  }

  /** Copies the payload. */
  put(key: Buffer, payload: Buffer): void {
    const length = payload.length + CHECKSUM_BYTES;
    this.writes.push({ key, value: addChecksum(key, payload, this.allocate(length)) });
  }

  delete(key: Buffer): void {
    this.writes.push({ key, value: undefined });
  }

  whenCommitted(callback: () => void): void {
    this.callbacks.push(callback);
  }

  finish(): void {
    for (const buffer of this.borrowed) this.pool.give(buffer);
    for (const callback of this.callbacks) callback();
  }

  private allocate(length: number): Buffer {
    if (length < POOLED_FROM_BYTES) return Buffer.allocUnsafe(length);
    const buffer = this.pool.take(length);
    this.borrowed.push(buffer);
    return buffer.subarray(0, length);
  }
}
