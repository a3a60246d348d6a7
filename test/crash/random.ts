import { createHash } from 'node:crypto';

/** The same seed gives the same choices. */
export class Random {
  #state: number;

  constructor(seed: string | number) {
    this.#state = createHash('sha1').update(String(seed)).digest().readInt32BE() || 1;
  }

  /** From 0 to `limit - 1`. */
  below(limit: number): number {
    this.#state ^= this.#state << 13;
    this.#state ^= this.#state >>> 17;
    this.#state ^= this.#state << 5;
    return Math.floor(((this.#state >>> 0) / 2 ** 32) * limit);
  }

  oneIn(count: number): boolean {
    return this.below(count) === 0;
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.below(choices.length)] as T;
  }
}
