import { randomBytes } from 'node:crypto';
import { rm, stat, statfs, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Clock, Timer } from '../../../base/clock.ts';
import { PRIVATE_FILE } from './folder.ts';

const CHUNK_BYTES = 256 * 1024;
const MOST_CHUNKS = 128;
/** On a small volume the reserve is this share of it. */
const VOLUME_SHARE = 1 / 8;
const RESTORE_DELAY_MS = 2000;

/** A file that only takes up room. Deleting records needs free pages too, so a full disk would otherwise stay full. */
export class DiskReserve {
  readonly #folder: string;
  readonly #file: string;
  readonly #clock: Clock;
  #timer: Timer | undefined;
  /** The file operations so far, which run one after another and never reject. */
  #work: Promise<void> = Promise.resolve();
  #closed = false;

  /** The file is written a little later, to keep it out of start-up. */
  constructor(folder: string, clock: Clock) {
    this.#folder = folder;
    this.#file = join(folder, 'reserve');
    this.#clock = clock;
    this.#restoreLater();
  }

  release(): Promise<void> {
    this.#restoreLater();
    return this.#enqueue(() => rm(this.#file, { force: true }));
  }

  close(): Promise<void> {
    this.#closed = true;
    this.#timer?.cancel();
    return this.#work;
  }

  #enqueue(operation: () => Promise<void>): Promise<void> {
    this.#work = this.#work.then(operation).catch(() => this.#restoreLater());
    return this.#work;
  }

  #restoreLater(): void {
    this.#timer?.cancel();
    if (this.#closed) return;
    this.#timer = this.#clock.at(this.#clock.now() + RESTORE_DELAY_MS, () => this.#enqueue(() => this.#restore()));
  }

  async #restore(): Promise<void> {
    const { bsize, blocks, bavail } = await statfs(this.#folder);
    const chunks = Math.min(MOST_CHUNKS, Math.floor((blocks * bsize * VOLUME_SHARE) / CHUNK_BYTES));
    const bytes = chunks * CHUNK_BYTES;
    const present = await stat(this.#file).catch(() => undefined);
    if (present?.size === bytes) return;
    // Taking back the last free space would fail the very commits that the reserve was released for.
    if (bavail * bsize < 2 * bytes) return this.#restoreLater();
    // Random, since some file systems store zeros in no room at all.
    await writeFile(this.#file, new Array<Buffer>(chunks).fill(randomBytes(CHUNK_BYTES)), { mode: PRIVATE_FILE });
  }
}
