import { EventEmitter, once } from 'node:events';
import { connect, type Socket } from 'node:net';
import { failedMethod, type Refusal } from './refusals.ts';
import {
  bodyFrame,
  decodeHeader,
  decodeMethod,
  type Fields,
  FRAME,
  FRAME_END,
  FRAME_OVERHEAD_BYTES,
  headerFrame,
  methodFrame,
  PROTOCOL_HEADER,
  type Table,
} from './wire.ts';
import type { MethodName } from './wire-methods.ts';

/** A method from the broker, with its fields beside it, and its content if it carries any. */
export type Received = Fields & { channel: number; method: MethodName; content?: { properties: Fields; body: Buffer } };

export interface Handshake {
  capabilities?: string[];
  /** Fields that replace the usual ones in `start-ok`, `tune-ok` and `open`. */
  startOk?: Fields;
  tuneOk?: Fields;
  open?: Fields;
}

const WITH_CONTENT = new Set<MethodName>(['basic.deliver', 'basic.get-ok', 'basic.return']);
const TUNING = { channelMax: 2047, frameMax: 131_072, heartbeat: 0 };

/** A client that sends exactly the frames it is told to, and answers nothing by itself. */
export class RawClient {
  heartbeats = 0;
  largestFrameBytes = 0;
  isDropped = false;
  serverProperties: Table = [];
  /** Bytes that make no whole frame, such as a protocol header. */
  leftover: Buffer = Buffer.alloc(0);

  readonly #url: URL;
  readonly #socket: Socket;
  readonly #events = new EventEmitter();
  readonly #received: Received[] = [];
  readonly #awaitingContent = new Map<
    number,
    { method: Received; properties: Fields; parts: Buffer[]; missingBytes: number }
  >();
  #frameMax = TUNING.frameMax;

  private constructor(url: string) {
    this.#url = new URL(url);
    this.#socket = connect({ host: this.#url.hostname, port: Number(this.#url.port || 5672), noDelay: true });
    this.#socket.on('data', (chunk) => this.#read(chunk));
    // A reset is one way of being dropped; `close` follows it.
    this.#socket.on('error', () => {});
    this.#socket.on('close', () => {
      this.isDropped = true;
      this.#events.emit('change');
    });
  }

  /** Opens the socket and says nothing. */
  static async dial(url: string): Promise<RawClient> {
    const client = new RawClient(url);
    await once(client.#socket, 'connect');
    return client;
  }

  /** Logs in and opens channel 1. */
  static async connect(url: string, handshake?: Handshake): Promise<RawClient> {
    const client = await RawClient.dial(url);
    await client.logIn(handshake);
    await client.tune(handshake);
    await client.call(0, 'connection.open', { vhost: '/', ...handshake?.open });
    await client.call(1, 'channel.open');
    return client;
  }

  get credentials(): { user: string; password: string } {
    const { username, password } = this.#url;
    return { user: decodeURIComponent(username || 'guest'), password: decodeURIComponent(password || 'guest') };
  }

  startOk({ capabilities = [], startOk }: Handshake = {}): Buffer {
    return methodFrame(0, 'connection.start-ok', {
      properties: [['capabilities', 'F', capabilities.map((name) => [name, 't', true])]],
      mechanism: 'PLAIN',
      response: `\0${this.credentials.user}\0${this.credentials.password}`,
      locale: 'en_US',
      ...startOk,
    });
  }

  /** The handshake as far as `start-ok`. Returns the broker's `start`. */
  async logIn(handshake?: Handshake): Promise<Received> {
    this.write(PROTOCOL_HEADER);
    const start = await this.expect('connection.start');
    this.serverProperties = start.properties as Table;
    this.write(this.startOk(handshake));
    return start;
  }

  /** Waits for the broker's `tune`, answers it and returns it. */
  async tune({ tuneOk }: Handshake = {}): Promise<Received> {
    const offer = await this.expect('connection.tune');
    const answer = { ...TUNING, ...tuneOk };
    this.#frameMax = answer.frameMax;
    this.send(0, 'connection.tune-ok', answer);
    return offer;
  }

  write(...frames: Buffer[]): void {
    this.#socket.write(Buffer.concat(frames));
  }

  /** Queues the same bytes many times, which costs this process no memory. */
  flood(bytes: Buffer, times: number): void {
    for (let count = 0; count < times; count++) this.#socket.write(bytes);
  }

  send(channel: number, method: MethodName, fields?: Fields): void {
    this.write(methodFrame(channel, method, fields));
  }

  /** Sends a request and waits for its `-ok`, which must be the next thing to arrive. */
  call(channel: number, method: MethodName, fields?: Fields): Promise<Received> {
    this.send(channel, method, fields);
    return this.expect(`${method}-ok` as MethodName);
  }

  publish(channel: number, fields: Fields, body: string | Buffer, properties?: Fields): void {
    const bytes = Buffer.from(body);
    const frames = [methodFrame(channel, 'basic.publish', fields), headerFrame(channel, bytes.length, properties)];
    const step = this.#frameMax - FRAME_OVERHEAD_BYTES;
    for (let at = 0; at < bytes.length; at += step) frames.push(bodyFrame(channel, bytes.subarray(at, at + step)));
    this.write(...frames);
  }

  /** Takes the message at the head of a queue, which must have one. */
  async get(queue: string): Promise<{ properties: Fields; body: Buffer }> {
    const { content } = await this.call(1, 'basic.get', { queue, noAck: true });
    if (!content) throw new Error('A get-ok came without content');
    return content;
  }

  async next(): Promise<Received> {
    for (;;) {
      const received = this.#received.shift();
      if (received) return received;
      if (this.isDropped) throw new Error('The broker dropped the connection');
      await once(this.#events, 'change');
    }
  }

  async expect(method: MethodName): Promise<Received> {
    const received = await this.next();
    if (received.method !== method) throw new Error(`Expected ${method}, got ${JSON.stringify(received)}`);
    return received;
  }

  /** The next method, which must close a channel or the connection. */
  async refusal(): Promise<Refusal> {
    const close = await this.next();
    if (!close.method.endsWith('.close')) throw new Error(`Expected a close, got ${JSON.stringify(close)}`);
    return {
      scope: close.method === 'channel.close' ? 'channel' : 'connection',
      code: close.replyCode as number,
      method: failedMethod(close.classId as number, close.methodId as number),
      text: close.replyText as string,
    };
  }

  /** Takes what has arrived and has not been read. */
  unread(): Received[] {
    return this.#received.splice(0);
  }

  /** Waits until the broker closes the socket, and returns what was left unread. */
  async dropped(): Promise<Received[]> {
    while (!this.isDropped) await once(this.#events, 'change');
    return this.unread();
  }

  stopReading(): void {
    this.#socket.pause();
  }

  resumeReading(): void {
    this.#socket.resume();
  }

  /** Closes the socket with no AMQP goodbye. */
  destroy(): void {
    this.#socket.destroy();
  }

  #read(chunk: Buffer): void {
    let bytes = Buffer.concat([this.leftover, chunk]);
    while (bytes.length >= FRAME_OVERHEAD_BYTES) {
      const frameBytes = bytes.readUInt32BE(3) + FRAME_OVERHEAD_BYTES;
      if (bytes.length < frameBytes) break;
      if (bytes[frameBytes - 1] !== FRAME_END) throw new Error('The broker sent a frame with a bad end');
      this.largestFrameBytes = Math.max(this.largestFrameBytes, frameBytes);
      this.#accept(bytes.readUInt8(0), bytes.readUInt16BE(1), bytes.subarray(7, frameBytes - 1));
      bytes = bytes.subarray(frameBytes);
    }
    this.leftover = bytes;
    this.#events.emit('change');
  }

  #accept(type: number, channel: number, payload: Buffer): void {
    if (type === FRAME.heartbeat) {
      this.heartbeats++;
      return;
    }
    const pending = this.#awaitingContent.get(channel);
    if ((type === FRAME.method) === Boolean(pending)) throw new Error(`The broker sent frame type ${type} out of turn`);
    if (!pending) {
      const { method: name, fields } = decodeMethod(payload);
      const method = { ...fields, channel, method: name };
      if (WITH_CONTENT.has(name))
        this.#awaitingContent.set(channel, { method, properties: {}, parts: [], missingBytes: 0 });
      else this.#received.push(method);
      return;
    }
    if (type === FRAME.header) {
      const { properties, bodyBytes } = decodeHeader(payload);
      pending.properties = properties;
      pending.missingBytes = bodyBytes;
    } else {
      pending.parts.push(payload);
      pending.missingBytes -= payload.length;
    }
    if (pending.missingBytes > 0) return;
    this.#awaitingContent.delete(channel);
    const content = { properties: pending.properties, body: Buffer.concat(pending.parts) };
    this.#received.push({ ...pending.method, content });
  }
}
