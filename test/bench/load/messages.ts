import type { FrameSocket } from '../client/frame-socket.ts';
import { bodyFrames, type Envelope, FRAME_PREFIX_BYTES, publishFrames } from '../client/wire.ts';
import type { Ledger } from './ledger.ts';

/** In a routing key or a property, this becomes each message's `sequenceText`. */
export const SEQUENCE = '########';
export const sequenceText = (sequence: number): string => sequence.toString(16).padStart(SEQUENCE.length, '0');

const HEX_DIGITS = Buffer.from('0123456789abcdef');

interface Template {
  readonly frames: Buffer;
  readonly sequenceOffsets: readonly number[];
}

function template(envelope: Envelope, bodyBytes: number, deliveryMode: number): Template {
  const frames = publishFrames({ ...envelope, properties: { deliveryMode, ...envelope.properties } }, bodyBytes);
  const matches = frames.toString('latin1').matchAll(new RegExp(SEQUENCE, 'g'));
  return { frames, sequenceOffsets: Array.from(matches, (match) => match.index) };
}

/** Encodes each route once, so that a publish costs two copies and a stamp. */
export class Messages {
  private readonly ledger: Ledger;
  private readonly templates: readonly Template[];
  private readonly body: Buffer;

  constructor(ledger: Ledger, routes: readonly Envelope[], persistent: boolean) {
    this.ledger = ledger;
    this.templates = routes.map((route) => template(route, ledger.blankBody.length, persistent ? 2 : 1));
    this.body = bodyFrames(ledger.blankBody);
  }

  /** Queues the next message on `socket`. */
  write(socket: FrameSocket, route: number): void {
    const { frames, sequenceOffsets } = this.templates[route] as Template;
    const at = socket.append(frames);
    const bodyAt = socket.append(this.body) + FRAME_PREFIX_BYTES;
    const { output, outputBytes } = socket;
    const sequence = this.ledger.stamp(output, bodyAt, outputBytes - 1, route);
    for (const offset of sequenceOffsets) {
      for (let digit = 0; digit < SEQUENCE.length; digit++) {
        output[at + offset + digit] = HEX_DIGITS[(sequence >>> (28 - digit * 4)) & 15] as number;
      }
    }
  }
}
