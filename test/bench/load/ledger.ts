import { randomBytes } from 'node:crypto';
import { readInt32, writeInt32 } from '../client/bytes.ts';

// A body is: sequence number, route, random filler, and the first two again, mixed. The tail shows a
// body whose end belongs to another message.
const HEAD_BYTES = 8;
const TAIL_BYTES = 4;
/** Up to here a loop beats the call into `Buffer.compare`. */
const SHORT_BODY_BYTES = 48;

export interface LedgerPlan {
  readonly bodyBytes: number;
  /** The queue that each route leads to. Route `r` belongs to producer `r % producers`. */
  readonly queueOfRoute: readonly number[];
  /** Above 1, every message goes to the queues from 0 to `copies - 1`. */
  readonly copies: number;
  readonly producers: number;
  /** Consumer `c` reads queue `c % queues`. */
  readonly consumers: number;
  readonly queues: number;
  /** Whether a consumer must see each producer's messages in the order sent. */
  readonly ordered: boolean;
}

/** Numbers each message that leaves, and throws when one arrives damaged, twice, out of order or astray. */
export class Ledger {
  /** To be copied and stamped. */
  readonly blankBody: Buffer;
  published = 0;
  delivered = 0;
  private readonly plan: LedgerPlan;
  private readonly deliveredByProducer: Float64Array;
  private readonly latestSequences: Int32Array;
  private arrivalBits = new Uint8Array(1024);

  constructor(plan: LedgerPlan) {
    this.plan = plan;
    this.blankBody = randomBytes(plan.bodyBytes);
    this.deliveredByProducer = new Float64Array(plan.producers);
    this.latestSequences = new Int32Array(plan.consumers * plan.producers).fill(-1);
  }

  get owed(): number {
    return this.published * this.plan.copies - this.delivered;
  }

  /** How many of a producer's messages have arrived, all copies counted as one. */
  arrivedFrom(producer: number): number {
    return Math.floor((this.deliveredByProducer[producer] as number) / this.plan.copies);
  }

  /** Turns a copy of `blankBody`, which starts at `at` and ends at `end`, into the next message. */
  stamp(bytes: Buffer, at: number, end: number, route: number): number {
    const sequence = this.published++;
    writeInt32(bytes, at, sequence);
    writeInt32(bytes, at + 4, route);
    writeInt32(bytes, end - TAIL_BYTES, ~sequence ^ route);
    return sequence;
  }

  /** Records an arrival and returns its sequence number. */
  check(consumer: number, bytes: Buffer, at: number, size: number): number {
    const { bodyBytes, queueOfRoute, copies, producers, queues, ordered } = this.plan;
    if (size !== bodyBytes) throw new Error(`damaged: a body has ${size} bytes in place of ${bodyBytes}`);
    const sequence = readInt32(bytes, at);
    const route = readInt32(bytes, at + 4);
    if (readInt32(bytes, at + size - TAIL_BYTES) !== (~sequence ^ route) || !this.hasFiller(bytes, at)) {
      throw new Error(`damaged: the body of message ${sequence} has changed`);
    }
    if (sequence < 0 || sequence >= this.published) throw new Error(`damaged: message ${sequence} was never sent`);
    const queue = consumer % queues;
    if (copies === 1 && queueOfRoute[route] !== queue) throw new Error(`astray: message ${sequence} in queue ${queue}`);
    if (!this.markArrival(copies === 1 ? sequence : sequence * copies + queue)) {
      throw new Error(`doubled: queue ${queue} delivered message ${sequence} again`);
    }
    const producer = route % producers;
    const pair = consumer * producers + producer;
    if (ordered && sequence < (this.latestSequences[pair] as number)) {
      throw new Error(`out of order: queue ${queue} delivered message ${sequence} after ${this.latestSequences[pair]}`);
    }
    this.latestSequences[pair] = sequence;
    (this.deliveredByProducer[producer] as number)++;
    this.delivered++;
    return sequence;
  }

  private hasFiller(bytes: Buffer, at: number): boolean {
    const blank = this.blankBody;
    const end = blank.length - TAIL_BYTES;
    if (blank.length > SHORT_BODY_BYTES) return blank.compare(bytes, at + HEAD_BYTES, at + end, HEAD_BYTES, end) === 0;
    for (let index = HEAD_BYTES; index < end; index++) if (bytes[at + index] !== blank[index]) return false;
    return true;
  }

  /** False if the bit was set already. */
  private markArrival(bit: number): boolean {
    const index = bit >>> 3;
    if (index >= this.arrivalBits.length) {
      const larger = new Uint8Array(index * 2);
      larger.set(this.arrivalBits);
      this.arrivalBits = larger;
    }
    const before = this.arrivalBits[index] as number;
    this.arrivalBits[index] = before | (1 << (bit & 7));
    return this.arrivalBits[index] !== before;
  }
}
