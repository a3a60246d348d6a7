import type { BufferPool } from '../../base/buffer-pool.ts';
import { Copier, copyBytes, NO_BYTES, NO_VIEW, type ViewedBytes, viewOf } from '../../base/bytes.ts';
import { nextTurn } from '../../base/clock.ts';
import { type Message, SHARED_BODY_BYTES } from '../../model/message.ts';
import type { ClientSocket } from './client-socket.ts';

const SLAB_BYTES = 128 * 1024;
/** With this much waiting for the socket, deliveries stop. */
const FULL_BYTES = 256 * 1024;
/** So little is cheaper to copy than to write as a piece of its own. */
const COPIED_BELOW_BYTES = 16 * 1024;

/** Writes each socket once per turn of the event loop, however many publishers' reads have added to it. */
export class Flusher {
  /** For the copies of messages into the outboxes. */
  readonly copier = new Copier();
  private outboxes: Outbox[] = [];

  add(outbox: Outbox): void {
    if (this.outboxes.push(outbox) === 1) nextTurn(() => this.flush());
  }

  private flush(): void {
    const { outboxes } = this;
    this.outboxes = [];
    this.copier.turnTo(NO_BYTES);
    for (const outbox of outboxes) outbox.endTurn();
  }
}

/**
 * What is on its way to one socket. Frames are copied into one slab, since `writev` of small pieces is 2.4 times
 * slower. The slab goes back to the pool with each write, so an idle connection holds none.
 */
export class Outbox implements ViewedBytes {
  /** Write at the offset that `claim` returns. */
  bytes = NO_BYTES;
  view = NO_VIEW;
  isFull = false;
  sentBytes = 0;
  readonly flusher: Flusher;
  private length = 0;
  private usualLength = 0;
  private scheduled = false;
  private readonly socket: ClientSocket;
  private readonly pool: BufferPool;
  private readonly onDrained: () => void;

  constructor(socket: ClientSocket, pool: BufferPool, flusher: Flusher, onDrained: () => void) {
    this.socket = socket;
    this.pool = pool;
    this.flusher = flusher;
    this.onDrained = onDrained;
  }

  get waitingBytes(): number {
    return this.socket.writableLength + this.length;
  }

  /** Makes room and returns where it starts. It may replace `bytes` and `view`. */
  claim(length: number): number {
    if (this.length + length > this.bytes.length) this.makeRoom(length);
    const start = this.length;
    this.length += length;
    return start;
  }

  add(frame: Buffer): void {
    const start = this.claim(frame.length);
    this.bytes.set(frame, start);
  }

  addText(text: string): void {
    const start = this.claim(Buffer.byteLength(text));
    this.bytes.write(text, start);
  }

  /** For a protocol that sends a body in one piece. */
  addBody(message: Message): void {
    if (message.bodySize > SHARED_BODY_BYTES) {
      this.addLongBody(message.bodyPieces ?? [message.body]);
      return;
    }
    const start = this.claim(message.bodySize);
    this.flusher.copier.copy(message.bodyBytes, message.bodyStart, message.bodyEnd, this, start);
  }

  /** Runs `write` with the socket corked. Within it, `addShared` takes bytes that never change without a copy. */
  inOneWrite(write: () => void): void {
    this.socket.cork();
    write();
    this.flush();
    this.socket.uncork();
    this.isFull ||= this.socket.writableLength > FULL_BYTES;
  }

  addShared(bytes: Buffer, start: number, end: number): void {
    if (end - start < COPIED_BELOW_BYTES) {
      const at = this.claim(end - start);
      copyBytes(bytes, start, end, this.bytes, at);
      return;
    }
    this.flush();
    this.sentBytes += end - start;
    if (this.socket.writable) this.socket.write(bytes.subarray(start, end));
  }

  endTurn(): void {
    this.scheduled = false;
    this.flush();
  }

  flush(): void {
    const { bytes, length, socket } = this;
    if (length === 0) return;
    this.bytes = NO_BYTES;
    this.view = NO_VIEW;
    this.length = 0;
    this.usualLength = length;
    this.sentBytes += length;
    if (!socket.writable) {
      // Until the socket's end is noticed, this keeps a backlog from being poured into it.
      this.isFull = true;
      return;
    }
    socket.write(bytes.subarray(0, length), (error) => error || this.written(bytes));
    this.isFull ||= !socket.writableCorked && socket.writableLength > FULL_BYTES;
  }

  private addLongBody(pieces: readonly Buffer[]): void {
    this.inOneWrite(() => {
      for (const piece of pieces) this.addShared(piece, 0, piece.length);
    });
  }

  private written(slab: Buffer): void {
    this.pool.give(slab);
    if (!this.isFull || this.socket.writableLength > FULL_BYTES / 2) return;
    this.isFull = false;
    this.onDrained();
  }

  private makeRoom(length: number): void {
    if (this.length + length > SLAB_BYTES) this.flush();
    const outgrown = this.bytes;
    const wantedBytes = Math.min(SLAB_BYTES, Math.max(this.usualLength, 4 * outgrown.length));
    this.bytes = this.pool.take(Math.max(wantedBytes, this.length + length));
    this.view = viewOf(this.bytes);
    if (outgrown !== NO_BYTES) {
      copyBytes(outgrown, 0, this.length, this.bytes, 0);
      this.pool.give(outgrown);
    }
    if (!this.scheduled) this.flusher.add(this);
    this.scheduled = true;
  }
}
