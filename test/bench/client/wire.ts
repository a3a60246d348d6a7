// The few AMQP 0-9-1 frames that the benchmark sends. It shares no code with the broker's codec, so that
// a mistake there cannot cancel itself out here.

export const FRAME = { method: 1, header: 2, body: 3, end: 0xce } as const;
export const FRAME_MAX_BYTES = 131_072;
/** Type, channel and size. */
export const FRAME_PREFIX_BYTES = 7;

const id = (classId: number, methodId: number): number => (classId << 16) | methodId;

/** The `-ok` of a request is the next number. */
export const METHOD = {
  connectionStart: id(10, 10),
  connectionTune: id(10, 30),
  connectionOpen: id(10, 40),
  connectionClose: id(10, 50),
  channelOpen: id(20, 10),
  channelClose: id(20, 40),
  exchangeDeclare: id(40, 10),
  exchangeDelete: id(40, 20),
  queueDeclare: id(50, 10),
  queueBind: id(50, 20),
  queuePurge: id(50, 30),
  queueDelete: id(50, 40),
  basicQos: id(60, 10),
  basicConsume: id(60, 20),
  basicPublish: id(60, 40),
  basicReturn: id(60, 50),
  basicDeliver: id(60, 60),
  basicAck: id(60, 80),
  basicNack: id(60, 120),
  confirmSelect: id(85, 10),
  txSelect: id(90, 10),
  txCommit: id(90, 20),
} as const;

export type Table = Readonly<Record<string, string | number | boolean>>;

export interface Properties {
  readonly contentType?: string;
  readonly headers?: Table;
  readonly deliveryMode?: number;
  readonly priority?: number;
  readonly correlationId?: string;
  readonly replyTo?: string;
  readonly expiration?: string;
  readonly messageId?: string;
  readonly timestamp?: number;
  readonly type?: string;
  readonly appId?: string;
}

export interface Envelope {
  readonly exchange: string;
  readonly key: string;
  readonly mandatory?: boolean;
  readonly properties?: Properties;
}

export function uint(bytes: 1 | 2 | 4 | 8, value: number): Buffer {
  const wide = Buffer.allocUnsafe(8);
  wide.writeBigUInt64BE(BigInt(value));
  return wide.subarray(8 - bytes);
}

const sized = (lengthBytes: 1 | 4, data: Buffer): Buffer => Buffer.concat([uint(lengthBytes, data.length), data]);
export const shortString = (text: string): Buffer => sized(1, Buffer.from(text));
export const longString = (text: string): Buffer => sized(4, Buffer.from(text));

function field(value: Table[string]): Buffer[] {
  if (typeof value === 'string') return [Buffer.from('S'), longString(value)];
  return typeof value === 'number' ? [Buffer.from('I'), uint(4, value)] : [Buffer.from('t'), uint(1, Number(value))];
}

export function table(entries: Table = {}): Buffer {
  return sized(
    4,
    Buffer.concat(Object.entries(entries).flatMap(([name, value]) => [shortString(name), ...field(value)])),
  );
}

function frame(type: number, channel: number, ...parts: Buffer[]): Buffer {
  return Buffer.concat([uint(1, type), uint(2, channel), sized(4, Buffer.concat(parts)), uint(1, FRAME.end)]);
}

/** Everything outside the connection class goes on channel 1, the only one that is opened. */
export function methodFrame(method: number, ...fields: Buffer[]): Buffer {
  return frame(FRAME.method, method >> 16 === 10 ? 0 : 1, uint(4, method), ...fields);
}

function encodeProperties(properties: Properties): Buffer {
  const fields: Buffer[] = [];
  let flags = 0;
  const add = <T>(bit: number, value: T | undefined, encode: (value: T) => Buffer): void => {
    if (value === undefined) return;
    flags |= 1 << bit;
    fields.push(encode(value));
  };
  add(15, properties.contentType, shortString);
  add(13, properties.headers, table);
  add(12, properties.deliveryMode, (mode) => uint(1, mode));
  add(11, properties.priority, (priority) => uint(1, priority));
  add(10, properties.correlationId, shortString);
  add(9, properties.replyTo, shortString);
  add(8, properties.expiration, shortString);
  add(7, properties.messageId, shortString);
  add(6, properties.timestamp, (seconds) => uint(8, seconds));
  add(5, properties.type, shortString);
  add(3, properties.appId, shortString);
  return Buffer.concat([uint(2, flags), ...fields]);
}

/** `basic.publish` and the content header: all of a message but its body. */
export function publishFrames({ exchange, key, mandatory, properties = {} }: Envelope, bodyBytes: number): Buffer {
  return Buffer.concat([
    methodFrame(METHOD.basicPublish, uint(2, 0), shortString(exchange), shortString(key), uint(1, mandatory ? 1 : 0)),
    frame(FRAME.header, 1, uint(2, 60), uint(2, 0), uint(8, bodyBytes), encodeProperties(properties)),
  ]);
}

export function bodyFrames(body: Buffer): Buffer {
  const payloadBytes = FRAME_MAX_BYTES - FRAME_PREFIX_BYTES - 1;
  const frames: Buffer[] = [];
  for (let at = 0; at < body.length; at += payloadBytes) {
    frames.push(frame(FRAME.body, 1, body.subarray(at, at + payloadBytes)));
  }
  return Buffer.concat(frames);
}
