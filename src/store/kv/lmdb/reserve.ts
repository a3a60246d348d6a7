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
/** Taking back the last free space would fail the very commits that the reserve was released for. */
const ROOM_TO_RESTORE = 2;

/** A file that only takes up room. Deleting records needs free pages too, so a full disk would otherwise stay full. */
export class DiskReserve {
  /** While there is no reserve, this much has to stay free in its place. */
  withheldBytes = 0;
  private bytes = 0;
  private readonly folder: string;
  private readonly file: string;
  private readonly clock: Clock;
  private timer: Timer | undefined;
  /** The file operations so far, which run one after another and never reject. */
  private work: Promise<void> = Promise.resolve();
  private closed = false;

  /** The file is written a little later, to keep it out of start-up. */
  constructor(folder: string, clock: Clock) {
    this.folder = folder;
    this.file = join(folder, 'reserve');
    this.clock = clock;
    this.restoreLater();
  }

  isDiskFull(): Promise<boolean> {
    return statfs(this.folder).then(
      ({ bavail, bsize }) => bavail * bsize < CHUNK_BYTES,
      () => false,
    );
  }

  /** Whether that much can be written to the disk. The reserve is released if that makes the difference. */
  async makeRoomFor(bytes: number): Promise<boolean> {
    const { bavail, bsize } = await statfs(this.folder);
    if (bytes <= bavail * bsize) return true;
    const present = await stat(this.file).catch(() => undefined);
    if (bytes > bavail * bsize + (present?.size ?? 0)) return false;
    await this.release();
    return true;
  }

  release(): Promise<void> {
    this.withheldBytes = ROOM_TO_RESTORE * this.bytes;
    this.restoreLater();
    return this.enqueue(() => rm(this.file, { force: true }));
  }

  close(): Promise<void> {
    this.closed = true;
    this.timer?.cancel();
    return this.work;
  }

  private enqueue(operation: () => Promise<void>): Promise<void> {
    this.work = this.work.then(operation).catch(() => this.restoreLater());
    return this.work;
  }

  private restoreLater(): void {
    this.timer?.cancel();
    if (this.closed) return;
    this.timer = this.clock.at(this.clock.now() + RESTORE_DELAY_MS, () => this.enqueue(() => this.restore()));
  }

  private async restore(): Promise<void> {
    const { bsize, blocks, bavail } = await statfs(this.folder);
    const chunks = Math.min(MOST_CHUNKS, Math.floor((blocks * bsize * VOLUME_SHARE) / CHUNK_BYTES));
    const bytes = chunks * CHUNK_BYTES;
    this.bytes = bytes;
    const present = await stat(this.file).catch(() => undefined);
    this.withheldBytes = present?.size === bytes ? 0 : ROOM_TO_RESTORE * bytes;
    if (this.withheldBytes === 0) return;
    if (bavail * bsize < this.withheldBytes) return this.restoreLater();
    // Random, since some file systems store zeros in no room at all.
    await writeFile(this.file, new Array<Buffer>(chunks).fill(randomBytes(CHUNK_BYTES)), { mode: PRIVATE_FILE });
    this.withheldBytes = 0;
  }
}
