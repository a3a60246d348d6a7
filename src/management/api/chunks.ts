import type { Pacer } from '../../base/pacer.ts';

export const CHUNK_LENGTH = 64 * 1024;

export type Chunks = AsyncGenerator<string, void>;

/** Joins small pieces of text into chunks for a socket, and lets other work run between them. There is at least one. */
export async function* inChunks(pieces: Iterable<string>, pacer: Pacer): Chunks {
  let chunk = '';
  for (const piece of pieces) {
    if (chunk.length >= CHUNK_LENGTH) {
      yield chunk;
      chunk = '';
      if (pacer.mustRest()) await pacer.rest();
    }
    chunk += piece;
  }
  yield chunk;
}
