import type { BufferPool } from '../../../base/buffer-pool.ts';
import type { Clock, Timer } from '../../../base/clock.ts';
import { Deque } from '../../../base/deque.ts';
import { FRAME_HEARTBEAT, FrameReader, type FrameSink, HEARTBEAT_FRAME } from '../../../codec/frames.ts';
import { encodeMethodFrame, type Method, type MethodFields, type MethodName } from '../../../codec/methods.ts';
import type { ClientSocket } from '../../transport/client-socket.ts';
import { Flusher, Outbox } from '../../transport/outbox.ts';
import { EndpointError } from './endpoint.ts';

export interface ClientServices {
  readonly networkClock: Clock;
  readonly pool: BufferPool;
}

export interface ConnectionListener {
  /** What it throws ends the connection. */
  onFrame(type: number, channel: number, bytes: Buffer, start: number, end: number): void;
  onDrained(): void;
  onEnd(error: EndpointError): void;
}

interface Call {
  readonly expected: MethodName;
  resolve(method: Method): void;
  reject(error: EndpointError): void;
}

/** Another broker passes on properties as large as its publishers sent them, whatever frame size was agreed. */
const MOST_FRAME_BYTES = 16 * 1024 * 1024;
/** In half intervals. */
const SILENT_BEATS_ALLOWED = 4;

/** A client's socket as frames: calls with their replies, heartbeats, and one way to end. */
export class ClientConnection implements FrameSink {
  readonly outbox: Outbox;
  /** Why it has ended. */
  error: EndpointError | undefined = undefined;
  private readonly calls = new Map<number, Deque<Call>>();
  private silentBeats = 0;
  private timer: Timer | undefined = undefined;
  private readonly socket: ClientSocket;
  private readonly clock: Clock;
  private readonly listener: ConnectionListener;

  constructor(socket: ClientSocket, { networkClock, pool }: ClientServices, listener: ConnectionListener) {
    this.socket = socket;
    this.clock = networkClock;
    this.listener = listener;
    this.outbox = new Outbox(socket, pool, new Flusher(), () => listener.onDrained());
    const reader = new FrameReader(this, MOST_FRAME_BYTES);
    socket.setNoDelay(true);
    // Trying several addresses of a host fails with a code and no message.
    socket.on('error', ({ message, code }: NodeJS.ErrnoException) => this.end(new EndpointError(message || `${code}`)));
    socket.on('close', () => this.end(new EndpointError('the broker closed the socket')));
    socket.on('data', (chunk: Buffer) => {
      this.silentBeats = 0;
      try {
        reader.read(chunk);
      } catch (error) {
        const cause = `what the other side sends is not AMQP 0-9-1: ${(error as Error).message}`;
        this.end(error instanceof EndpointError ? error : new EndpointError(cause));
      }
    });
  }

  onFrame(type: number, channel: number, bytes: Buffer, start: number, end: number): boolean {
    if (type !== FRAME_HEARTBEAT) this.listener.onFrame(type, channel, bytes, start, end);
    return !this.error;
  }

  send<Name extends MethodName>(channel: number, name: Name, fields: MethodFields<Name>): void {
    if (!this.error) this.outbox.add(encodeMethodFrame(channel, name, fields));
  }

  /** Waits for the channel's next reply. */
  expect<Name extends MethodName>(channel: number, expected: Name): Promise<Method<Name>> {
    if (this.error) return Promise.reject(this.error);
    const calls = this.calls.get(channel) ?? new Deque();
    this.calls.set(channel, calls);
    return new Promise((resolve, reject) => calls.push({ expected, resolve: resolve as Call['resolve'], reject }));
  }

  call<Name extends MethodName>(
    channel: number,
    name: Name,
    fields: MethodFields<Name>,
  ): Promise<Method<`${Name}-ok` & MethodName>> {
    this.send(channel, name, fields);
    return this.expect(channel, `${name}-ok` as `${Name}-ok` & MethodName);
  }

  onReply(channel: number, method: Method): void {
    const calls = this.calls.get(channel);
    const answers = method.name === 'basic.get-empty' ? 'basic.get-ok' : method.name;
    if (calls?.first()?.expected !== answers) throw new EndpointError(`the broker sent ${method.name} unasked`);
    calls.shift()?.resolve(method);
  }

  refuseCalls(channel: number, error: EndpointError): void {
    const calls = this.calls.get(channel);
    while (calls?.size) calls.shift()?.reject(error);
  }

  setReading(isReading: boolean): void {
    if (isReading) this.socket.resume();
    else this.socket.pause();
  }

  /** Ends it after this long, unless another deadline or `keepAlive` comes first. */
  setDeadline(delayMs: number, cause: string): void {
    this.after(delayMs, () => this.end(new EndpointError(cause)));
  }

  keepAlive(intervalSeconds: number): void {
    this.timer?.cancel();
    if (intervalSeconds === 0) return;
    this.after(intervalSeconds * 500, () => {
      if (!this.socket.isPaused() && ++this.silentBeats > SILENT_BEATS_ALLOWED) {
        this.end(new EndpointError(`missed heartbeats from the broker, timeout: ${intervalSeconds}s`));
        return;
      }
      if (!this.outbox.isFull) this.outbox.add(HEARTBEAT_FRAME);
      this.keepAlive(intervalSeconds);
    });
  }

  end(error: EndpointError): void {
    if (this.error) return;
    this.error = error;
    this.timer?.cancel();
    this.outbox.flush();
    this.socket.destroy();
    for (const channel of this.calls.keys()) this.refuseCalls(channel, error);
    this.listener.onEnd(error);
  }

  private after(delayMs: number, action: () => void): void {
    this.timer?.cancel();
    this.timer = this.error ? undefined : this.clock.at(this.clock.now() + delayMs, action);
  }
}
