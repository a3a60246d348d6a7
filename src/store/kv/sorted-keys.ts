const CHUNK_KEYS = 512;

/** Latin-1 gives one character per byte, so these strings sort as their bytes do. */
export const toText = (key: Buffer): string => key.toString('latin1');
export const toKey = (text: string): Buffer => Buffer.from(text, 'latin1');

/** The index of the first item for which `isBelow` is false. */
function firstNotBelow<T>(items: readonly T[], isBelow: (item: T) => boolean): number {
  let low = 0;
  let high = items.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (isBelow(items[middle] as T)) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** A sorted set of strings, kept in chunks so that a change moves a few hundred of them at most. */
export class SortedKeys {
  /** In order, and none is empty. */
  private readonly chunks: string[][] = [];

  /** The key must not be in the set. */
  add(key: string): void {
    const { chunk, chunkIndex, index } = this.locate(key);
    if (chunk === undefined) {
      this.chunks.push([key]);
      return;
    }
    chunk.splice(index, 0, key);
    if (chunk.length > CHUNK_KEYS) this.chunks.splice(chunkIndex + 1, 0, chunk.splice(CHUNK_KEYS / 2));
  }

  /** The key must be in the set. */
  delete(key: string): void {
    const { chunk, chunkIndex, index } = this.locate(key);
    chunk?.splice(index, 1);
    if (chunk?.length === 0) this.chunks.splice(chunkIndex, 1);
  }

  between(from: string, to: string, limit: number): string[] {
    const found: string[] = [];
    let { chunk, chunkIndex, index } = this.locate(from);
    while (chunk !== undefined && found.length < limit) {
      const key = chunk[index];
      if (key === undefined) {
        chunk = this.chunks[++chunkIndex];
        index = 0;
        continue;
      }
      if (key >= to) break;
      found.push(key);
      index++;
    }
    return found;
  }

  /** Where the key is, or would go. */
  private locate(key: string): { chunk: string[] | undefined; chunkIndex: number; index: number } {
    const endsBelow = (chunk: string[]): boolean => (chunk[chunk.length - 1] as string) < key;
    const chunkIndex = Math.min(firstNotBelow(this.chunks, endsBelow), this.chunks.length - 1);
    const chunk = this.chunks[chunkIndex];
    return { chunk, chunkIndex, index: firstNotBelow(chunk ?? [], (other) => other < key) };
  }
}
