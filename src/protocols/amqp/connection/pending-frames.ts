import { copyOf } from '../../../base/bytes.ts';
import { Deque } from '../../../base/deque.ts';

interface HeldFrame {
  readonly type: number;
  readonly payload: Buffer;
}

interface HeldChannel {
  readonly frames: Deque<HeldFrame>;
  /** Tells this hold from a later one on the same channel. Undefined while its frames are being handled. */
  ticket: object | undefined;
}

export interface PendingFramesHost {
  handle(type: number, channel: number, payload: Buffer): void;
  /** Holds the channel again if its connection has had its turn, and says whether it did. */
  holdForTurn(channel: number): boolean;
  /** So much is held that the socket should not be read. */
  setOverfull(overfull: boolean): void;
  allReleased(): void;
}

const OVERFULL_BYTES = 1024 * 1024;
const HELD_FRAME_COST_BYTES = 128;

/** Keeps a channel's frames in order while it waits, for the disk or for an alarm. The other channels go on. */
export class PendingFrames {
  /** How many channels are held. */
  count = 0;
  private readonly byChannel = new Map<number, HeldChannel>();
  private heldBytes = 0;
  private readonly host: PendingFramesHost;

  constructor(host: PendingFramesHost) {
    this.host = host;
  }

  /** Returns a ticket for `release`. */
  hold(channel: number): object {
    const ticket = {};
    this.byChannel.set(channel, { frames: this.byChannel.get(channel)?.frames ?? new Deque(), ticket });
    this.count = this.byChannel.size;
    return ticket;
  }

  isCurrent(channel: number, ticket: object): boolean {
    return this.byChannel.get(channel)?.ticket === ticket;
  }

  /** Returns whether the channel is held, and the frame kept. */
  keep(type: number, channel: number, bytes: Buffer, start: number, end: number): boolean {
    const held = this.byChannel.get(channel);
    if (!held) return false;
    // A copy, or a few small frames could pin many chunks.
    held.frames.push({ type, payload: copyOf(bytes, start, end) });
    this.heldBytes += end - start + HELD_FRAME_COST_BYTES;
    if (this.heldBytes > OVERFULL_BYTES) this.host.setOverfull(true);
    return true;
  }

  /** Handles the frames that have waited, until one of them holds the channel again. */
  release(channel: number): void {
    const held = this.byChannel.get(channel);
    if (!held) return;
    held.ticket = undefined;
    while (this.byChannel.get(channel) === held) {
      if (held.frames.size > 0 && this.host.holdForTurn(channel)) break;
      const frame = held.frames.shift();
      if (frame) {
        this.heldBytes -= frame.payload.length + HELD_FRAME_COST_BYTES;
        this.host.handle(frame.type, channel, frame.payload);
      } else {
        this.byChannel.delete(channel);
      }
    }
    this.count = this.byChannel.size;
    if (this.heldBytes <= OVERFULL_BYTES) this.host.setOverfull(false);
    if (this.count === 0) this.host.allReleased();
  }

  clear(): void {
    this.byChannel.clear();
    this.count = 0;
  }
}
