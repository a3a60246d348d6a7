/** 96 bits of a key's hash. */
export interface KeyHash {
  readonly high: number;
  readonly low: number;
}

export interface DedupKey extends KeyHash {
  readonly seenAtMs: number;
  /** Of its stored record, or 0 if it is in memory only. */
  readonly recordId: number;
  /** Where its message is in the queue. */
  readonly position: number;
  /** Of its message's headers. */
  readonly headersChecksum: number;
}

/** The hash buckets of the keys from `firstSerial` on. Each holds the serial number of its newest key. */
interface Generation {
  readonly firstSerial: number;
  readonly buckets: Float64Array;
}

/** The six fields of a key, and the serial number of the next older key in its bucket. */
const COLUMNS = 7;
const CHUNK_KEYS = 64;
const LEAST_BUCKETS = 32;

/**
 * Keys in the order of their arrival, at about 65 bytes each and outside V8's heap. Only the oldest can be removed, so
 * a bucket's chain simply ends at a serial number that has left. The table never rehashes, which would hold the thread:
 * when its size has changed much, new keys get new buckets, and the old buckets leave with their last key.
 */
export class KeyTable {
  private firstSerial = 1;
  private nextSerial = 1;
  private readonly chunks = new Map<number, Float64Array>();
  /** Newest first. */
  private generations: Generation[] = [];

  get size(): number {
    return this.nextSerial - this.firstSerial;
  }

  get bytes(): number {
    return this.generations.reduce((sum, { buckets }) => sum + buckets.byteLength, this.size * COLUMNS * 8);
  }

  add({ high, low, seenAtMs, recordId, position, headersChecksum }: DedupKey): void {
    const { buckets } = this.generationToAddTo();
    const serial = this.nextSerial++;
    const chunkNumber = Math.floor(serial / CHUNK_KEYS);
    const chunk = this.chunks.get(chunkNumber) ?? new Float64Array(CHUNK_KEYS * COLUMNS);
    const older = buckets[low % buckets.length] as number;
    this.chunks.set(chunkNumber, chunk);
    chunk.set([high, low, seenAtMs, recordId, position, headersChecksum, older], (serial % CHUNK_KEYS) * COLUMNS);
    buckets[low % buckets.length] = serial;
  }

  /** The newest key with this hash. */
  find({ high, low }: KeyHash): DedupKey | undefined {
    for (const { buckets } of this.generations) {
      let serial = buckets[low % buckets.length] as number;
      for (; serial >= this.firstSerial; serial = this.cell(serial, 6)) {
        if (this.cell(serial, 0) === high && this.cell(serial, 1) === low) return this.keyAt(serial);
      }
    }
    return undefined;
  }

  oldest(): DedupKey | undefined {
    return this.size > 0 ? this.keyAt(this.firstSerial) : undefined;
  }

  removeOldest(): void {
    if (++this.firstSerial % CHUNK_KEYS === 0) this.chunks.delete(this.firstSerial / CHUNK_KEYS - 1);
    if (this.size === 0) this.generations = [];
    else if (this.generations.at(-2)?.firstSerial === this.firstSerial) this.generations.pop();
  }

  private generationToAddTo(): Generation {
    const [newest] = this.generations;
    const bucketCount = Math.max(LEAST_BUCKETS, this.size);
    if (newest && bucketCount <= 3 * newest.buckets.length && 8 * bucketCount >= newest.buckets.length) return newest;
    const generation = { firstSerial: this.nextSerial, buckets: new Float64Array(bucketCount) };
    this.generations.unshift(generation);
    return generation;
  }

  private keyAt(serial: number): DedupKey {
    const cell = (column: number): number => this.cell(serial, column);
    return {
      high: cell(0),
      low: cell(1),
      seenAtMs: cell(2),
      recordId: cell(3),
      position: cell(4),
      headersChecksum: cell(5),
    };
  }

  private cell(serial: number, column: number): number {
    const chunk = this.chunks.get(Math.floor(serial / CHUNK_KEYS)) as Float64Array;
    return chunk[(serial % CHUNK_KEYS) * COLUMNS + column] as number;
  }
}
