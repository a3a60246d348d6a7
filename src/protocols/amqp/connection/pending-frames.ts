import { copyOf } from '../../../base/bytes.ts';
import { Deque } from '../../../base/deque.ts';

interface HeldFrame {
  readonly type: number;
  readonly payload: Buffer;
}

interface Line {
  readonly frames: Deque<HeldFrame>;
  /** Tells this hold from a later one on the same channel. Undefined while the line is being worked off. */
  ticket: object | undefined;
}

export interface HoldsHost {
  handle(type: number, channel: number, payload: Buffer): void;
  /** So much is held that the socket should not be read. */
  setOverfull(overfull: boolean): void;
  allReleased(): void;
}

const OVERFULL_BYTES = 1024 * 1024;
const FRAME_OVERHEAD_BYTES = 128;

/** Keeps a channel's frames in order while it waits, for the disk or for an alarm. The other channels go on. */
export class PendingFrames {
  /** How many channels are held. */
  count = 0;
  private readonly lines = new Map<number, Line>();
  private heldBytes = 0;
  private readonly host: HoldsHost;

  constructor(host: HoldsHost) {
    this.host = host;
  }

  /** Returns a ticket for `release`. */
  hold(channel: number): object {
    const ticket = {};
    this.lines.set(channel, { frames: this.lines.get(channel)?.frames ?? new Deque(), ticket });
    this.count = this.lines.size;
    return ticket;
  }

  isCurrent(channel: number, ticket: object): boolean {
    return this.lines.get(channel)?.ticket === ticket;
  }

  /** Returns whether the channel is held, and the frame kept. */
  keep(type: number, channel: number, bytes: Buffer, start: number, end: number): boolean {
    const line = this.lines.get(channel);
    if (!line) return false;
    // A copy, or a few small frames could pin many chunks.
    line.frames.push({ type, payload: copyOf(bytes, start, end) });
    this.heldBytes += end - start + FRAME_OVERHEAD_BYTES;
    if (this.heldBytes > OVERFULL_BYTES) this.host.setOverfull(true);
    return true;
  }

  /** Handles the frames that have waited, until one of them holds the channel again. */
  release(channel: number): void {
    const line = this.lines.get(channel);
    if (!line) return;
    line.ticket = undefined;
    while (this.lines.get(channel) === line) {
      const frame = line.frames.shift();
      if (frame) {
        this.heldBytes -= frame.payload.length + FRAME_OVERHEAD_BYTES;
        this.host.handle(frame.type, channel, frame.payload);
      } else {
        this.lines.delete(channel);
      }
    }
    this.count = this.lines.size;
    if (this.heldBytes <= OVERFULL_BYTES) this.host.setOverfull(false);
    if (this.count === 0) this.host.allReleased();
  }

  clear(): void {
    this.lines.clear();
    this.count = 0;
  }
}
