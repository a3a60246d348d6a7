import { readInt32, writeInt32 } from './bytes.ts';
import { type Endpoint, type FrameListener, FrameSocket } from './frame-socket.ts';
import {
  FRAME,
  FRAME_MAX_BYTES,
  longString,
  METHOD,
  methodFrame,
  shortString,
  type Table,
  table,
  uint,
} from './wire.ts';

/** Silence for this long, while something is owed, counts as a loss. */
export const STALL_MS = 60_000;

const RESERVED = uint(2, 0);
const ACK = methodFrame(METHOD.basicAck, uint(8, 0), uint(1, 0));
const QUEUE_FLAGS = { passive: 1, durable: 2, exclusive: 4 } as const;
const NO_ACK = 2;

interface Waiter {
  readonly method: number;
  resolve(fields: Buffer): void;
  reject(error: Error): void;
}

/** The body is `bytes[at, at + size)`, valid during the call only. */
type MessageHandler = (consumer: number, deliveryTag: number, bytes: Buffer, at: number, size: number) => void;

const unexpected = (what: string) => (): never => {
  throw new Error(`${what} came when none was owed`);
};

/** One connection with one channel. Requests may be pipelined. */
export class Connection implements FrameListener {
  readonly socket: FrameSocket;
  onMessage: MessageHandler = unexpected('a delivery');
  onConfirm: (tag: number, multiple: boolean) => void = unexpected('a confirm');
  onProgress: (() => void) | undefined;

  private readonly url: URL;
  private readonly onEnd: ((error?: Error) => void) | undefined;
  private readonly waiters: Waiter[] = [];
  private ended = false;

  // The delivery that is arriving.
  private consumer = 0;
  private deliveryTag = 0;
  private bodyBytes = 0;
  private pieces = Buffer.alloc(0);
  private piecesBytes = 0;

  /** `onEnd` is called once, with an error unless this side ended the connection. */
  constructor(endpoint: Endpoint, onEnd?: (error?: Error) => void) {
    this.url = endpoint.url;
    this.onEnd = onEnd;
    this.socket = new FrameSocket(endpoint, this);
    this.socket.onSilence(STALL_MS, () => {
      if (this.waiters.length > 0) this.failed(new Error('the broker does not answer'));
    });
  }

  async open(): Promise<this> {
    const user = decodeURIComponent(this.url.username || 'guest');
    const password = decodeURIComponent(this.url.password || 'guest');
    const vhost = decodeURIComponent(this.url.pathname.slice(1)) || '/';
    const login = [table(), shortString('PLAIN'), longString(`\0${user}\0${password}`), shortString('en_US')];
    await this.request(Buffer.from('AMQP\0\0\x09\x01'), METHOD.connectionStart);
    await this.request(methodFrame(METHOD.connectionStart + 1, ...login), METHOD.connectionTune);
    const noHeartbeats = uint(2, 0);
    this.socket.append(methodFrame(METHOD.connectionTune + 1, uint(2, 1), uint(4, FRAME_MAX_BYTES), noHeartbeats));
    await this.call(METHOD.connectionOpen, shortString(vhost), shortString(''), uint(1, 0));
    await this.call(METHOD.channelOpen, shortString(''));
    return this;
  }

  async close(): Promise<void> {
    await this.call(METHOD.connectionClose, uint(2, 200), shortString(''), uint(4, 0));
  }

  destroy(): void {
    this.end();
  }

  /** Sends frames, and resolves with the fields of the method that answers them. */
  request(frames: Buffer, reply: number): Promise<Buffer> {
    if (this.ended) return Promise.reject(new Error('the connection was closed'));
    this.socket.append(frames);
    this.socket.flush();
    return new Promise((resolve, reject) => this.waiters.push({ method: reply, resolve, reject }));
  }

  /** Resolves with the fields of the method's `-ok`. */
  call(method: number, ...fields: Buffer[]): Promise<Buffer> {
    return this.request(methodFrame(method, ...fields), method + 1);
  }

  /** Resolves with the number of ready messages. */
  async declareQueue(name: string, kind: keyof typeof QUEUE_FLAGS, args?: Table): Promise<number> {
    const ok = await this.call(
      METHOD.queueDeclare,
      RESERVED,
      shortString(name),
      uint(1, QUEUE_FLAGS[kind]),
      table(args),
    );
    return ok.readUInt32BE(1 + ok.readUInt8(0));
  }

  async declareExchange(name: string, type: string, args?: Table): Promise<void> {
    const durable = uint(1, 2);
    await this.call(METHOD.exchangeDeclare, RESERVED, shortString(name), shortString(type), durable, table(args));
  }

  async bind(queue: string, exchange: string, key: string, args?: Table): Promise<void> {
    await this.call(METHOD.queueBind, RESERVED, ...[queue, exchange, key].map(shortString), uint(1, 0), table(args));
  }

  async purgeQueue(name: string): Promise<number> {
    return (await this.call(METHOD.queuePurge, RESERVED, shortString(name), uint(1, 0))).readUInt32BE(0);
  }

  async deleteQueue(name: string): Promise<number> {
    return (await this.call(METHOD.queueDelete, RESERVED, shortString(name), uint(1, 0))).readUInt32BE(0);
  }

  async deleteExchange(name: string): Promise<void> {
    await this.call(METHOD.exchangeDelete, RESERVED, shortString(name), uint(1, 0));
  }

  async setPrefetch(count: number): Promise<void> {
    await this.call(METHOD.basicQos, uint(4, 0), uint(2, count), uint(1, 0));
  }

  /** `consumer` comes back with each of its deliveries. */
  async consume(queue: string, consumer: number, autoAck: boolean, args?: Table): Promise<void> {
    const flags = uint(1, autoAck ? NO_ACK : 0);
    await this.call(
      METHOD.basicConsume,
      RESERVED,
      shortString(queue),
      shortString(String(consumer)),
      flags,
      table(args),
    );
  }

  /** Leaves with the next flush, which follows every read. */
  ack(deliveryTag: number, multiple = false): void {
    const end = this.socket.append(ACK) + ACK.length;
    writeInt32(this.socket.output, end - 6, deliveryTag);
    if (multiple) this.socket.output[end - 2] = 1;
  }

  frame(type: number, bytes: Buffer, at: number, size: number): void {
    if (type === FRAME.body) this.body(bytes, at, size);
    else if (type === FRAME.header) this.bodyBytes = readInt32(bytes, at + 8);
    else if (type === FRAME.method) this.method(readInt32(bytes, at), bytes, at + 4, at + size);
  }

  progress(): void {
    this.onProgress?.();
  }

  failed(error: Error): void {
    this.end(error);
  }

  private end(error?: Error): void {
    if (this.ended) return;
    this.ended = true;
    this.socket.destroy();
    for (const waiter of this.waiters.splice(0)) waiter.reject(error ?? new Error('the connection was closed'));
    this.onEnd?.(error);
  }

  // Tags are read and written by their low 31 bits: no run gets further.
  private method(method: number, bytes: Buffer, at: number, end: number): void {
    if (method === METHOD.basicDeliver) {
      const tagEnd = at + 1 + (bytes[at] as number);
      let consumer = 0;
      for (let digit = at + 1; digit < tagEnd; digit++) consumer = consumer * 10 + (bytes[digit] as number) - 0x30;
      this.consumer = consumer;
      this.deliveryTag = readInt32(bytes, tagEnd + 4);
    } else if (method === this.waiters[0]?.method) {
      this.waiters.shift()?.resolve(Buffer.from(bytes.subarray(at, end)));
      if (method === METHOD.connectionClose + 1) this.end();
    } else if (method === METHOD.basicAck) {
      this.onConfirm(readInt32(bytes, at + 4), bytes[at + 8] === 1);
    } else {
      throw new Error(describeSurprise(method, bytes.subarray(at, end)));
    }
  }

  private body(bytes: Buffer, at: number, size: number): void {
    if (size === this.bodyBytes) {
      this.onMessage(this.consumer, this.deliveryTag, bytes, at, size);
      return;
    }
    if (this.piecesBytes + size > this.bodyBytes) throw new Error('a body is longer than its header says');
    if (this.pieces.length < this.bodyBytes) this.pieces = Buffer.allocUnsafe(this.bodyBytes);
    this.piecesBytes += bytes.copy(this.pieces, this.piecesBytes, at, at + size);
    if (this.piecesBytes < this.bodyBytes) return;
    this.piecesBytes = 0;
    this.onMessage(this.consumer, this.deliveryTag, this.pieces, 0, this.bodyBytes);
  }
}

function describeSurprise(method: number, fields: Buffer): string {
  const reply = (): string => `${fields.readUInt16BE(0)} ${fields.toString('utf8', 3, 3 + fields.readUInt8(2))}`;
  if (method === METHOD.connectionClose || method === METHOD.channelClose) return `closed by the broker: ${reply()}`;
  if (method === METHOD.basicReturn) return `a publish was returned: ${reply()}`;
  if (method === METHOD.basicNack) return 'a publish was nacked';
  return `unexpected method ${method >> 16}.${method & 0xffff}`;
}
