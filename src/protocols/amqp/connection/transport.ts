import { FrameReader, type FrameSink, HEARTBEAT_FRAME } from '../../../codec/frames.ts';
import { encodeMethodFrame, type MethodFields, type MethodName } from '../../../codec/methods.ts';
import { cutToShortString } from '../../../codec/wire.ts';
import type { AmqpError } from '../../../model/errors.ts';
import { SocketTransport } from '../../transport/socket-transport.ts';
import { ClosingState } from './closing-state.ts';

/** The stage that a socket is in: the handshake, the open connection, or its closing. */
export interface Stage {
  readonly isHandshake?: boolean;
  onFrame(type: number, channel: number, bytes: Buffer, start: number, end: number): void;
  /** `onFrame` has thrown, or the bytes are not frames. */
  onFault(error: unknown): void;
  onDrained?(): void;
  /** The socket has closed. */
  onEnd?(cause: string): void;
}

/** In half intervals. */
const SILENT_BEATS_ALLOWED = 4;
const CLOSE_OK_FRAME = encodeMethodFrame(0, 'connection.close-ok', {});

/** A socket as a stream of AMQP's frames, with heartbeats. */
export class Transport extends SocketTransport implements FrameSink {
  readonly reader = new FrameReader(this, this.context.settings.initialFrameMaxBytes);
  stage: Stage = new ClosingState(this);
  /** The frame boundaries are lost. */
  private garbled = false;

  override get isInHandshake(): boolean {
    return this.stage.isHandshake === true;
  }

  onFrame(type: number, channel: number, bytes: Buffer, start: number, end: number): boolean {
    try {
      this.stage.onFrame(type, channel, bytes, start, end);
    } catch (error) {
      this.stage.onFault(error);
    }
    return !this.isPaused;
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

  /** A client that is blocked or not being read is not judged silent, unless that is because it does not read. */
  keepAlive(intervalSeconds: number, isBlocked: () => boolean): void {
    let seenBytes = -1;
    let silentBeats = 0;
    const beat = (): void => {
      const isExcused = (this.isPaused || isBlocked()) && !this.hasUnreadReplies;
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

  /** Discards all input but the client's side of the close. */
  override beginClose(): void {
    this.stage = new ClosingState(this);
    super.beginClose();
  }

  protected override read(chunk: Buffer): void {
    if (this.garbled) {
      if (chunk.includes(CLOSE_OK_FRAME)) this.end();
      return;
    }
    try {
      const takenBytes = this.reader.read(chunk);
      this.taken(chunk, takenBytes < chunk.length ? chunk.subarray(takenBytes) : undefined);
    } catch (error) {
      this.garbled = true;
      this.stage.onFault(error);
    }
  }

  protected override onDrained(): void {
    this.stage.onDrained?.();
  }

  protected override onEnd(cause: string): void {
    this.stage.onEnd?.(cause);
  }
}
