// Clients of STOMP and MQTT that say exactly what a test tells them to, and hand it each answer in order.
import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import mqttPacket, { type IConnectPacket, type IPublishPacket, type ISubscription, type Packet } from 'mqtt-packet';
import { expect, onTestFinished } from 'vitest';
import { type StompFrame, StompFrameReader } from '../../src/protocols/stomp/frames.ts';

class PacketClient<Item> {
  readonly socket: Socket;
  readonly closed: Promise<unknown>;
  readonly unread: Item[] = [];
  #changed = () => {};

  constructor(port: number) {
    this.socket = connect({ host: '127.0.0.1', port, noDelay: true }).on('error', () => {});
    this.closed = new Promise((resolve) => this.socket.once('close', resolve));
    this.socket.on('close', () => this.#changed());
    onTestFinished(() => void this.socket.destroy());
  }

  protected arrived(item: Item) {
    this.unread.push(item);
    this.#changed();
    return true;
  }

  async next(): Promise<Item> {
    while (this.unread.length === 0) {
      if (this.socket.closed) throw new Error('the broker has closed the socket');
      await new Promise<void>((resolve) => {
        this.#changed = resolve;
      });
    }
    return this.unread.shift() as Item;
  }

  /** All that comes until the broker closes the socket. */
  async lastWords(): Promise<Item[]> {
    await this.closed;
    return this.unread.splice(0);
  }

  /** Ends the socket without a goodbye, and waits until the broker has noticed. */
  async vanish() {
    await once(this.socket.end(), 'close');
  }
}

// biome-ignore lint/suspicious/noExplicitAny: a test reads the fields of whichever packet it expects
type AnyPacket = Packet & Record<string, any>;

export class MqttClient extends PacketClient<AnyPacket> {
  connack!: AnyPacket;
  readonly #options: { protocolVersion: number };
  #lastId = 0;

  constructor(port: number, protocolVersion = 5) {
    super(port);
    this.#options = { protocolVersion };
    const parser = mqttPacket.parser(this.#options).on('packet', (packet) => this.arrived(packet));
    this.socket.on('data', (chunk) => parser.parse(chunk));
  }

  static async connect(port: number, fields: Partial<IConnectPacket> = {}) {
    const { protocolVersion = 5 } = fields;
    const client = new MqttClient(port, protocolVersion);
    const protocolId = protocolVersion === 3 ? 'MQIsdp' : 'MQTT';
    client.send({ cmd: 'connect', protocolId, protocolVersion, clientId: '', clean: true, ...fields });
    client.connack = await client.next();
    return client;
  }

  send(packet: Packet) {
    this.socket.write(mqttPacket.generate(packet, this.#options));
  }

  /** Resolves with the PUBACK or PUBREC, or at QoS 0 once the broker has read it. */
  async publish(topic: string, payload: string | Buffer, fields: Partial<IPublishPacket> = {}) {
    const { qos = 1 } = fields;
    this.send({ cmd: 'publish', topic, payload, qos, retain: false, dup: false, messageId: ++this.#lastId, ...fields });
    return qos === 0 ? this.#ping() : this.#answer(qos === 1 ? 'puback' : 'pubrec');
  }

  async subscribe(topic: string, options: Partial<ISubscription> = {}, properties?: object): Promise<number> {
    this.send({
      cmd: 'subscribe',
      messageId: ++this.#lastId,
      subscriptions: [{ topic, qos: 1, ...options }],
      properties,
    });
    return (await this.#answer('suback')).granted[0];
  }

  async unsubscribe(topic: string) {
    this.send({ cmd: 'unsubscribe', messageId: ++this.#lastId, unsubscriptions: [topic] });
    return (await this.#answer('unsuback')).granted?.[0];
  }

  /** What has come by the time that a ping is answered. */
  async pending() {
    await this.#ping();
    return this.unread.splice(0);
  }

  /** The same as `topic payload`, with each one at QoS 1 acknowledged, until no more come. */
  async messages(): Promise<string[]> {
    const packets = await this.pending();
    for (const { qos, messageId } of packets) if (qos === 1) this.send({ cmd: 'puback', messageId });
    const lines = packets.map(({ topic, payload }) => `${topic} ${payload}`);
    return packets.length === 0 ? [] : [...lines, ...(await this.messages())];
  }

  async disconnect(fields: object = {}) {
    this.send({ cmd: 'disconnect', ...fields });
    await this.closed;
  }

  #ping() {
    this.send({ cmd: 'pingreq' });
    return this.#answer('pingresp');
  }

  async #answer(cmd: string) {
    const passed: AnyPacket[] = [];
    let packet = await this.next();
    for (; packet.cmd !== cmd && packet.cmd !== 'disconnect'; packet = await this.next()) passed.push(packet);
    this.unread.unshift(...passed);
    return packet;
  }
}

export interface Frame {
  command: string;
  headers: Record<string, string>;
  body: string;
}

export const frameText = (command: string, headers: Record<string, unknown> = {}, body = '') =>
  `${command}\n${Object.entries(headers)
    .map(([name, value]) => `${name}:${value}\n`)
    .join('')}\n${body}\0`;

export class StompClient extends PacketClient<Frame> {
  connected!: Frame;
  received = '';
  #lastReceipt = 0;

  constructor(port: number) {
    super(port);
    const onFrame = ({ command, headers, body }: StompFrame) =>
      this.arrived({ command, headers: Object.fromEntries(headers), body: body.toString() });
    const reader = new StompFrameReader({ isPaused: false, onFrame });
    reader.maxFrameBytes = Infinity;
    this.socket.on('data', (chunk) => {
      this.received += chunk;
      reader.read(chunk);
    });
  }

  static async connect(port: number, headers: Record<string, string> = {}) {
    const client = new StompClient(port);
    client.send('CONNECT', { 'accept-version': '1.2', ...headers });
    client.connected = await client.next();
    return client;
  }

  send(command: string, headers?: Record<string, unknown>, body?: string) {
    this.socket.write(frameText(command, headers, body));
  }

  /** Resolves with the RECEIPT or an ERROR. */
  async ask(command: string, headers: Record<string, unknown> = {}, body?: string): Promise<Frame> {
    const receipt = `r${++this.#lastReceipt}`;
    const passed: Frame[] = [];
    this.send(command, { ...headers, receipt }, body);
    let frame = await this.next();
    for (; frame.headers['receipt-id'] !== receipt; frame = await this.next()) passed.push(frame);
    this.unread.unshift(...passed);
    return frame;
  }

  async call(command: string, headers?: Record<string, unknown>, body?: string) {
    const answer = await this.ask(command, headers, body);
    expect(answer.command, answer.body).toBe('RECEIPT');
  }

  /** What has come by the end of a round trip. */
  async pending() {
    this.send('BEGIN', { transaction: 'round trip' });
    await this.call('ABORT', { transaction: 'round trip' });
    return this.unread.splice(0);
  }

  async bodies() {
    return (await this.pending()).map(({ body }) => body);
  }
}
