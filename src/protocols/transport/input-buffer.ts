import { NO_BYTES } from '../../base/bytes.ts';

/**
 * Keeps the start of a frame until its end has come. It grows by doubling, so a frame that comes byte by byte still
 * takes linear time. It never overwrites bytes that it has handed out, so a message may go on borrowing them.
 */
export class InputBuffer {
  private storage = NO_BYTES;
  private length = 0;

  /** The bytes that were kept, followed by the chunk. */
  join(chunk: Buffer): Buffer {
    if (this.length === 0) return chunk;
    const joinedLength = this.length + chunk.length;
    if (joinedLength > this.storage.length) {
      const grown = Buffer.allocUnsafe(joinedLength + this.length);
      this.storage.copy(grown, 0, 0, this.length);
      this.storage = grown;
    }
    this.length += chunk.copy(this.storage, this.length);
    return this.storage.subarray(0, joinedLength);
  }

  /** Keeps what follows `from` in the bytes that `join` has returned. */
  keep(bytes: Buffer, from: number): void {
    if (from === 0 && this.length > 0) return;
    this.storage = from === bytes.length ? NO_BYTES : bytes.subarray(from);
    this.length = this.storage.length;
  }
}
