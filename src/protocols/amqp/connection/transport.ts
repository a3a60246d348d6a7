import type { Socket } from 'node:net';
import type { Timer } from '../../../base/clock.ts';
import type { BrokerContext } from '../../../broker/context.ts';
import type { ThrottleReason } from '../../../broker/session/throttle.ts';
import { FrameReader, type FrameSink, HEARTBEAT_FRAME } from '../../../codec/frames.ts';
import { encodeMethodFrame, type MethodFields, type MethodName } from '../../../codec/methods.ts';
import { cutToShortString } from '../../../codec/wire.ts';
import type { AmqpError } from '../../../model/errors.ts';
import { ClosingState } from './closing-state.ts';
import { type Flusher, Outbox } from './outbox.ts';

/** The stage that a socket is in: the handshake, the open connection, or its closing. */
export interface Stage {
  onFrame(type: number, channel: number, bytes: Buffer, start: number, end: number): void;
  /** `onFrame` has thrown, or the bytes are not frames. */
  onFault(error: unknown): void;
  onDrained?(): void;
  /** The socket has closed. */
  onEnd?(cause: string): void;
}

export type PauseReason = ThrottleReason | 'handshake' | 'held frames' | 'unread replies';

/** Frames may be this large until the tuning. */
const INITIAL_FRAME_BYTES = 8192;
/** A client that lets this much of the answers to its requests pile up is not read until it catches up. */
const UNREAD_REPLY_BYTES = 4 * 1024 * 1024;
/** In half intervals. */
const SILENT_BEATS_ALLOWED = 4;
const CLOSING_MS = 3000;
const CLOSE_OK_FRAME = encodeMethodFrame(0, 'connection.close-ok', {});

/** A socket as a stream of frames, with backpressure both ways, heartbeats, and a way to end. */
export class Transport implements FrameSink {
  readonly socket: Socket;
  readonly outbox: Outbox;
  readonly reader = new FrameReader(this, INITIAL_FRAME_BYTES);
  stage: Stage;
  receivedBytes = 0;
  private pauses: PauseReason[] = [];
  private unreadReplyBytes = 0;
  /** The frame boundaries are lost. */
  private garbled = false;
  private timer: Timer | undefined = undefined;
  private endCause = 'the client closed the socket';
  private readonly context: BrokerContext;
  private readonly onData = (chunk: Buffer): void => this.read(chunk);

  constructor(socket: Socket, context: BrokerContext, flusher: Flusher) {
    this.socket = socket;
    this.context = context;
    this.stage = new ClosingState(this);
    this.outbox = new Outbox(socket, context.pool, flusher, () => this.drained());
    socket.setNoDelay(true);
    socket.on('error', (error) => {
      this.endCause = error.message;
    });
    socket.on('end', () => this.outbox.flush());
    socket.on('close', () => {
      this.timer?.cancel();
      context.tasks.now(() => this.stage.onEnd?.(this.endCause));
    });
  }

  startReading(): void {
    this.socket.on('data', this.onData);
    if (this.pauses.length === 0) this.socket.resume();
  }

  /** Leaves the socket, which must be paused, to another reader. */
  stopReading(): void {
    this.outbox.flush();
    this.socket.off('data', this.onData);
  }

  onFrame(type: number, channel: number, bytes: Buffer, start: number, end: number): boolean {
    try {
      this.stage.onFrame(type, channel, bytes, start, end);
    } catch (error) {
      this.stage.onFault(error);
    }
    return this.pauses.length === 0;
  }

  send<Name extends MethodName>(channel: number, name: Name, fields: MethodFields<Name>): void {
    const frame = encodeMethodFrame(channel, name, fields);
    this.outbox.add(frame);
    this.countReply(frame.length);
  }

  sendClose(channel: number, error: AmqpError, failedMethodCode: number): void {
    this.send(channel, channel === 0 ? 'connection.close' : 'channel.close', {
      replyCode: error.replyCode,
      replyText: cutToShortString(error.message, '...'),
      classId: failedMethodCode >>> 16,
      methodId: failedMethodCode & 0xffff,
    });
  }

  /** Deliveries do not count: pausing for them would deadlock a client that reads only between its writes. */
  countReply(bytes: number): void {
    if (!this.outbox.isFull) return;
    this.unreadReplyBytes += bytes;
    if (this.hasUnreadReplies) this.pause('unread replies');
  }

  /** So many that no more requests are read, until the socket has drained. */
  get hasUnreadReplies(): boolean {
    return this.unreadReplyBytes > UNREAD_REPLY_BYTES;
  }

  pause(reason: PauseReason): void {
    if (this.pauses.includes(reason)) return;
    this.pauses.push(reason);
    this.socket.pause();
  }

  resume(reason: PauseReason): void {
    if (!this.pauses.includes(reason)) return;
    this.pauses = this.pauses.filter((other) => other !== reason);
    if (this.pauses.length === 0) this.socket.resume();
  }

  /** Replaces any earlier timer. */
  after(delayMs: number, action: () => void): void {
    const { networkClock } = this.context;
    this.timer?.cancel();
    this.timer = this.socket.destroyed ? undefined : networkClock.at(networkClock.now() + delayMs, action);
  }

  cancelTimer(): void {
    this.timer?.cancel();
  }

  /** A client that is blocked or not being read is not judged silent, unless that is because it does not read. */
  keepAlive(intervalSeconds: number, isBlocked: () => boolean): void {
    let seenBytes = -1;
    let silentBeats = 0;
    const beat = (): void => {
      const isExcused = (this.pauses.length > 0 || isBlocked()) && !this.hasUnreadReplies;
      silentBeats = this.receivedBytes === seenBytes && !isExcused ? silentBeats + 1 : 0;
      seenBytes = this.receivedBytes;
      if (silentBeats >= SILENT_BEATS_ALLOWED) {
        this.drop(`missed heartbeats from client, timeout: ${intervalSeconds}s`);
        return;
      }
      if (!this.outbox.isFull) this.outbox.add(HEARTBEAT_FRAME);
      this.after(intervalSeconds * 500, beat);
    };
    if (intervalSeconds > 0) this.after(intervalSeconds * 500, beat);
    else this.cancelTimer();
  }

  /** Discards all input but the client's side of the close. The socket closes at the latest after a short while. */
  beginClose(): void {
    this.stage = new ClosingState(this);
    this.pauses = [];
    this.socket.resume();
    this.after(CLOSING_MS, () => this.socket.destroy());
  }

  /** Closes the socket once what was sent has left. */
  end(): void {
    this.beginClose();
    this.outbox.flush();
    this.socket.end();
  }

  drop(cause: string): void {
    this.endCause = cause;
    this.socket.destroy();
  }

  private read(chunk: Buffer): void {
    if (this.garbled) {
      if (chunk.includes(CLOSE_OK_FRAME)) this.end();
      return;
    }
    try {
      const takenBytes = this.reader.read(chunk);
      this.receivedBytes += takenBytes;
      if (takenBytes < chunk.length) this.socket.unshift(chunk.subarray(takenBytes));
    } catch (error) {
      this.garbled = true;
      this.stage.onFault(error);
    }
  }

  private drained(): void {
    this.unreadReplyBytes = 0;
    this.resume('unread replies');
    this.context.tasks.now(() => this.stage.onDrained?.());
  }
}
