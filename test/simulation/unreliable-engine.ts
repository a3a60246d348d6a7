import { setImmediate } from 'node:timers/promises';
import { KIND } from '../../src/store/keys.ts';
import type { Engine, Keyspace } from '../../src/store/kv/engine.ts';
import type { Random } from '../crash/random.ts';

/** The reads of a running broker, which it repeats by itself. Any other failed read ends a start. */
const REPEATED_READS: number[] = [
  KIND.page,
  KIND.spilledPage,
  KIND.largePiece,
  KIND.delayed,
  KIND.delayedById,
  KIND.delayedPiece,
  KIND.delayRunPage,
];

/**
 * One life of a broker on `disk`. Commits and reads take a random number of turns and take effect at any point in
 * between. Some fail, and a failed commit may have been applied all the same. After the cut nothing is written.
 */
export class UnreliableEngine implements Engine {
  readonly location = 'the simulated disk';
  isFailing = false;
  failures = 0;
  pageReads = 0;
  #isCut = false;
  #countdown: { steps: number; reached(): void } | undefined;
  readonly #disk: Engine;
  readonly #random: Random;
  readonly #slowestTurns: number;

  constructor(disk: Engine, random: Random) {
    this.#disk = disk;
    this.#random = random;
    this.#slowestTurns = random.pick([1, 4, 16]);
  }

  /** A commit has two steps: it reaches the disk, and the broker hears of that. */
  afterSteps(steps: number, action: () => void): Promise<void> {
    return new Promise((resolve) => {
      this.#countdown = { steps, reached: () => resolve(action()) };
    });
  }

  cut(): void {
    this.#isCut = true;
  }

  keyspace(id: number): Keyspace {
    const disk = this.#disk.keyspace(id);
    return {
      commit: async (writes) => {
        await this.#step();
        await disk.commit(writes);
        await this.#step();
      },
      get: (key) => this.#read(key, () => disk.get(key)),
      range: (range) => this.#read(range.from, () => disk.range(range)),
      keys: (range) => this.#read(range.from, () => disk.keys(range)),
    };
  }

  keyspaceIds(): Promise<number[]> {
    return this.#disk.keyspaceIds();
  }

  async close(): Promise<void> {
    this.cut();
  }

  async #step(): Promise<void> {
    await this.#delay();
    if (this.#countdown && this.#countdown.steps-- === 0) this.#countdown.reached();
    if (this.#isCut) throw new Error('the power is off');
    this.#perhapsFail();
  }

  async #read<T>(key: Buffer, read: () => Promise<T>): Promise<T> {
    await this.#delay();
    if (key[0] === KIND.page) this.pageReads++;
    if (REPEATED_READS.includes(key[0] as number)) this.#perhapsFail();
    const result = await read();
    await this.#delay();
    return result;
  }

  #perhapsFail(): void {
    if (!this.isFailing || !this.#random.oneIn(25)) return;
    this.failures++;
    throw new Error('a simulated failure');
  }

  async #delay(): Promise<void> {
    for (let turns = this.#random.below(this.#slowestTurns + 1); turns > 0; turns--) await setImmediate();
  }
}
