import type { Timer } from '../../base/clock.ts';
import type { BrokerContext } from '../../broker/context.ts';
import type { ThrottleReason } from '../../broker/session/throttle.ts';
import type { ClientSocket } from './client-socket.ts';
import { type Flusher, Outbox } from './outbox.ts';

export type PauseReason = ThrottleReason | 'handshake' | 'new secret' | 'held frames' | 'unread replies';

/** A client that lets this much of the answers to its requests pile up is not read until it catches up. */
const UNREAD_REPLY_BYTES = 4 * 1024 * 1024;
const CLOSING_MS = 3000;

type TransportContext = Pick<BrokerContext, 'settings' | 'log' | 'networkClock' | 'tasks' | 'pool'>;

/** What every protocol needs of a socket: backpressure both ways, one timer, and a way to end. */
export abstract class SocketTransport {
  readonly socket: ClientSocket;
  readonly outbox: Outbox;
  receivedBytes = 0;
  protected readonly context: TransportContext;
  private pauses: PauseReason[] = [];
  private unreadReplyBytes = 0;
  private timer: Timer | undefined = undefined;
  private endCause = 'the client closed the socket';
  private readonly onData = (chunk: Buffer): void => this.read(chunk);

  constructor(socket: ClientSocket, context: TransportContext, flusher: Flusher) {
    this.socket = socket;
    this.context = context;
    this.outbox = new Outbox(socket, context.pool, flusher, () => this.drained());
    socket.setNoDelay(true);
    socket.on('error', (error) => {
      this.endCause = error.message;
    });
    socket.on('end', () => this.outbox.flush());
    socket.on('close', () => {
      this.timer?.cancel();
      context.tasks.now(() => this.onEnd(this.endCause));
    });
  }

  /** The client has not been let into a vhost, nor been refused. */
  abstract readonly isInHandshake: boolean;

  /** Call `taken` with what it has used of the chunk. */
  protected abstract read(chunk: Buffer): void;
  protected abstract onDrained(): void;
  /** The socket has closed. */
  protected abstract onEnd(cause: string): void;

  get isPaused(): boolean {
    return this.pauses.length > 0;
  }

  /** So many replies wait for the client that no more of its requests are read until the socket has drained. */
  get hasUnreadReplies(): boolean {
    return this.unreadReplyBytes > UNREAD_REPLY_BYTES;
  }

  startReading(): void {
    this.socket.on('data', this.onData);
    if (!this.isPaused) this.socket.resume();
  }

  /** Leaves the socket, which must be paused, to another reader. */
  stopReading(): void {
    this.outbox.flush();
    this.socket.off('data', this.onData);
  }

  /** Deliveries do not count: pausing for them would deadlock a client that reads only between its writes. */
  countReply(bytes: number): void {
    if (!this.outbox.isFull) return;
    this.unreadReplyBytes += bytes;
    if (this.hasUnreadReplies) this.pause('unread replies');
  }

  pause(reason: PauseReason): void {
    if (this.pauses.includes(reason)) return;
    this.pauses.push(reason);
    this.socket.pause();
  }

  resume(reason: PauseReason): void {
    if (!this.pauses.includes(reason)) return;
    this.pauses = this.pauses.filter((other) => other !== reason);
    if (!this.isPaused) this.socket.resume();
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

  /** Reads on, whatever had paused it. The socket closes at the latest after a short while. */
  beginClose(): void {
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

  /** `rest` is read again after the pause. */
  protected taken(chunk: Buffer, rest: Buffer | undefined): void {
    this.receivedBytes += chunk.length - (rest?.length ?? 0);
    if (rest) this.socket.unshift(rest);
  }

  private drained(): void {
    this.unreadReplyBytes = 0;
    this.resume('unread replies');
    this.context.tasks.now(() => this.onDrained());
  }
}
