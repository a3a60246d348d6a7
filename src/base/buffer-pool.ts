const SMALLEST_BITS = 8;
const LARGEST_BITS = 18;
const KEPT_BYTES = 12 * 1024 * 1024;

/**
 * Reuses buffers, in powers of two from 256 bytes to 256 KiB. A fresh buffer costs a microsecond and page faults,
 * and a slice of Node's shared pool would keep its 8 KiB of neighbours alive.
 */
export class BufferPool {
  private readonly free: Buffer[][] = Array.from({ length: LARGEST_BITS + 1 }, () => []);
  private freeBytes = 0;

  /** The buffer may be longer than asked for, and holds old bytes. */
  take(minimumBytes: number): Buffer {
    const bits = Math.max(SMALLEST_BITS, 32 - Math.clz32(minimumBytes - 1));
    if (bits > LARGEST_BITS) return Buffer.allocUnsafeSlow(minimumBytes);
    const buffer = this.free[bits]?.pop();
    if (!buffer) return Buffer.allocUnsafeSlow(1 << bits);
    this.freeBytes -= buffer.length;
    return buffer;
  }

  /** Only for a buffer from `take` that nothing refers to any more. */
  give(buffer: Buffer): void {
    if (buffer.length > 1 << LARGEST_BITS) return;
    if (this.freeBytes + buffer.length > KEPT_BYTES && !this.makeRoomFor(buffer)) return;
    this.free[31 - Math.clz32(buffer.length)]?.push(buffer);
    this.freeBytes += buffer.length;
  }

  clear(): void {
    for (const list of this.free) list.length = 0;
    this.freeBytes = 0;
  }

  /** Frees buffers of the size that takes the most room. Otherwise a size that once filled the pool would keep it for ever. */
  private makeRoomFor(buffer: Buffer): boolean {
    const heldBytes = (list: Buffer[]): number => list.length * (list[0]?.length ?? 0);
    const fullest = this.free.reduce((a, b) => (heldBytes(b) > heldBytes(a) ? b : a));
    if (fullest[0]?.length === buffer.length) return false;
    while (fullest.length > 0 && this.freeBytes + buffer.length > KEPT_BYTES) {
      this.freeBytes -= (fullest.pop() as Buffer).length;
    }
    return true;
  }
}

/** Gives buffers of exact lengths for the values of one read, and remembers the pool's buffer that each lies in. */
export class PooledValues {
  readonly pooledByValue = new Map<Buffer | undefined, Buffer>();
  private readonly pool: BufferPool;

  constructor(pool: BufferPool) {
    this.pool = pool;
  }

  readonly allocate = (length: number): Buffer => {
    const pooled = this.pool.take(length);
    const value = pooled.subarray(0, length);
    this.pooledByValue.set(value, pooled);
    return value;
  };
}
