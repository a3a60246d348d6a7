/** Erlang's `phash2` for a list of binaries, which is built on Bob Jenkins' lookup2. It never changes between releases. */

const GOLDEN_RATIO = 0x9e3779b9;
const BINARY_SEED = Math.imul(13, GOLDEN_RATIO);
const LIST_END_WORD = Math.imul(2, GOLDEN_RATIO);
const NIL_TAG = 2;
const BLOCK_BYTES = 12;
const RANGE = 2 ** 27;
const SHIFTS = [
  [13, 8, 13],
  [12, 16, 5],
  [3, 10, 15],
] as const;

type State = [a: number, b: number, c: number];

function mix([a, b, c]: State): State {
  for (const [first, second, third] of SHIFTS) {
    a = (a - b - c) ^ (c >>> first);
    b = (b - c - a) ^ (a << second);
    c = (c - a - b) ^ (b >>> third);
  }
  return [a, b, c];
}

function hashText(text: string, seed: number): number {
  const length = Buffer.byteLength(text);
  if (length === 0) return seed;
  const lastBlockAt = length - (length % BLOCK_BYTES);
  const bytes = Buffer.allocUnsafe(lastBlockAt + BLOCK_BYTES).fill(0);
  bytes.write(text);
  let state: State = [GOLDEN_RATIO, GOLDEN_RATIO, seed];
  for (let at = 0; at <= lastBlockAt; at += BLOCK_BYTES) {
    const third = bytes.readInt32LE(at + 8);
    // The last block is never full, and its third word makes room for the length.
    const added = at === lastBlockAt ? (third << 8) + length : third;
    state = mix([state[0] + bytes.readInt32LE(at), state[1] + bytes.readInt32LE(at + 4), state[2] + added]);
  }
  return state[2];
}

/** `texts` has at least one item. The result is below 2^27, as without a range in Erlang. */
export function erlangHash(texts: Iterable<string>): number {
  let hash = 0;
  for (const text of texts) hash = hashText(text, BINARY_SEED + hash);
  return mix([LIST_END_WORD + NIL_TAG, LIST_END_WORD, hash])[2] & (RANGE - 1);
}
