// Load in MQTT 3.1.1 and STOMP 1.2. Each pair is one publisher and one subscriber, whose messages carry their number.
import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import mqttPacket from 'mqtt-packet';
import { STALL_MS } from '../client/connection.ts';
import type { Run } from '../run.ts';

export interface PairLoad {
  readonly bodyBytes: number;
  /** The most messages between their publish and their delivery. */
  readonly window: number;
}

/** Takes the frame at `start` and returns its end, or a place beyond the bytes if it is incomplete. */
type FrameReader = (bytes: Buffer, start: number) => number;

async function dial(run: Run, url: URL): Promise<Socket> {
  const socket = connect({ host: url.hostname, port: Number(url.port), noDelay: true });
  run.closeAtEnd(socket);
  socket.on('error', (error) => run.fail(error)).on('end', () => run.fail(new Error('the broker closed a connection')));
  await once(socket, 'connect');
  return socket;
}

async function ask(socket: Socket, request: Buffer | string): Promise<Buffer> {
  socket.write(request);
  return (await once(socket, 'data', { signal: AbortSignal.timeout(STALL_MS) }))[0];
}

function readFrames(socket: Socket, read: FrameReader, afterChunk: () => void): void {
  let rest: Buffer = Buffer.alloc(0);
  socket.on('data', (chunk) => {
    const bytes = rest.length > 0 ? Buffer.concat([rest, chunk]) : chunk;
    let at = 0;
    while (at < bytes.length) {
      const end = read(bytes, at);
      if (end > bytes.length) break;
      at = end;
    }
    rest = bytes.subarray(at);
    afterChunk();
  });
}

export class Pair {
  published = 0;
  delivered = 0;
  confirmed = 0;
  isPublishing = false;
  private readonly run: Run;
  private readonly load: PairLoad;
  private readonly publisher: Socket;
  private readonly needsConfirms: boolean;
  private readonly batchOf: (first: number, count: number) => Buffer;

  constructor(run: Run, load: PairLoad, publisher: Socket, needsConfirms: boolean, batchOf: Pair['batchOf']) {
    this.run = run;
    this.load = load;
    this.publisher = publisher;
    this.needsConfirms = needsConfirms;
    this.batchOf = batchOf;
  }

  get owed(): number {
    return this.published - (this.needsConfirms ? Math.min(this.confirmed, this.delivered) : this.delivered);
  }

  readonly topUp = (): void => {
    const room = this.load.window - this.owed;
    if (!this.isPublishing || 2 * room < this.load.window) return;
    this.publisher.write(this.batchOf(this.published, room));
    this.published += room;
  };

  arrived(bytes: Buffer, bodyStart: number, bodyEnd: number): void {
    const number = bytes.readUInt32BE(bodyStart);
    if (number !== this.delivered++ || bodyEnd - bodyStart !== this.load.bodyBytes) {
      this.run.fail(new Error(`message ${number} came in place of ${this.delivered - 1}, or not whole`));
    }
  }
}

/** Copies of a frame, each changed by `stamp`. */
function batchesOf(frame: Buffer, stamp: (batch: Buffer, end: number, number: number) => void): Pair['batchOf'] {
  return (first, count) => {
    const batch = Buffer.alloc(count * frame.length, frame);
    for (let index = 0; index < count; index++) stamp(batch, (index + 1) * frame.length, first + index);
    return batch;
  };
}

export async function mqttClient(run: Run, filter?: string, qos: 0 | 1 = 0, isStored = false): Promise<Socket> {
  const url = run.urlOf('mqtt');
  const socket = await dial(run, url);
  const login = url.username ? { username: url.username, password: Buffer.from(url.password) } : {};
  const hello = { cmd: 'connect', clientId: run.newName(), clean: !isStored, keepalive: 600, ...login } as const;
  if ((await ask(socket, mqttPacket.generate(hello)))[3] !== 0) throw new Error('the CONNECT was refused');
  if (isStored) run.deleteAtEnd(`mqtt-subscription-${hello.clientId}qos${qos}`);
  if (filter === undefined) return socket;
  const subscribe = mqttPacket.generate({ cmd: 'subscribe', messageId: 1, subscriptions: [{ topic: filter, qos }] });
  if ((await ask(socket, subscribe))[4] !== qos) throw new Error('the SUBSCRIBE was refused');
  return socket;
}

export const newTopic = (run: Run): string => run.newName().replaceAll('.', '/');

export async function mqttPair(run: Run, load: PairLoad, qos: 0 | 1, isStored = false): Promise<Pair> {
  const topic = newTopic(run);
  const [subscriber, publisher] = [await mqttClient(run, topic, qos, isStored), await mqttClient(run)];
  const { bodyBytes } = load;
  const payload = Buffer.alloc(bodyBytes, 'x');
  const frame = mqttPacket.generate({ cmd: 'publish', topic, payload, qos, messageId: 1, retain: false, dup: false });
  const batchOf = batchesOf(frame, (batch, end, number) => {
    batch.writeUInt32BE(number, end - bodyBytes);
    if (qos > 0) batch.writeUInt16BE((number % 65_535) + 1, end - bodyBytes - 2);
  });
  const pair = new Pair(run, load, publisher, qos > 0, batchOf);
  const acks: number[] = [];
  const readPublish: FrameReader = (bytes, start) => {
    const end = start + frame.length;
    if (end > bytes.length) return end;
    pair.arrived(bytes, end - bodyBytes, end);
    if (qos > 0) acks.push(0x40, 2, bytes[end - bodyBytes - 2] as number, bytes[end - bodyBytes - 1] as number);
    return end;
  };
  readFrames(subscriber, readPublish, () => {
    if (acks.length > 0) subscriber.write(Buffer.from(acks.splice(0)));
    pair.topUp();
  });
  const readAck: FrameReader = (bytes, start) => {
    if (start + 4 <= bytes.length) pair.confirmed++;
    return start + 4;
  };
  readFrames(publisher, readAck, pair.topUp);
  return pair;
}

async function stompClient(run: Run): Promise<Socket> {
  const url = run.urlOf('stomp');
  const socket = await dial(run, url);
  const login = url.username ? `login:${url.username}\npasscode:${url.password}\n` : '';
  const answer = await ask(socket, `CONNECT\naccept-version:1.2\nhost:/\n${login}\n\0`);
  if (!answer.includes('CONNECTED')) throw new Error(`the CONNECT was refused: ${answer}`);
  return socket;
}

/** If `isDurable`, each message is persistent, and has a receipt and an ACK. */
export async function stompPair(run: Run, load: PairLoad, isDurable: boolean): Promise<Pair> {
  const [subscriber, publisher] = [await stompClient(run), await stompClient(run)];
  const destination = `destination:/amq/queue/${await run.declareQueue()}\n`;
  const acking = isDurable ? `ack:client-individual\nprefetch-count:${load.window}\n` : '';
  await ask(subscriber, `SUBSCRIBE\nid:1\n${destination}${acking}receipt:ready\n\n\0`);
  const { bodyBytes } = load;
  const head = `SEND\n${destination}${isDurable ? 'persistent:true\nreceipt:r\n' : ''}content-length:${bodyBytes}\n\n`;
  const frame = Buffer.from(`${head}${'x'.repeat(bodyBytes)}\0`);
  const batchOf = batchesOf(frame, (batch, end, number) => batch.writeUInt32BE(number, end - 1 - bodyBytes));
  const pair = new Pair(run, load, publisher, isDurable, batchOf);
  let acks = '';
  const readMessage: FrameReader = (bytes, start) => {
    if (bytes[start] === 10) return start + 1;
    const bodyStart = bytes.indexOf('\n\n', start) + 2;
    if (bodyStart === 1 || bodyStart + bodyBytes >= bytes.length) return Infinity;
    pair.arrived(bytes, bodyStart, bytes.indexOf(0, bodyStart + 4));
    if (isDurable) acks += `ACK\nid:${/\nack:(.*)/.exec(bytes.toString('latin1', start, bodyStart))?.[1]}\n\n\0`;
    return bodyStart + bodyBytes + 1;
  };
  readFrames(subscriber, readMessage, () => {
    if (acks !== '') subscriber.write(acks);
    acks = '';
    pair.topUp();
  });
  const readReceipt: FrameReader = (bytes, start) => {
    const end = bytes.indexOf(0, start) + 1;
    if (end > 0) pair.confirmed++;
    return end || Infinity;
  };
  readFrames(publisher, readReceipt, pair.topUp);
  return pair;
}
