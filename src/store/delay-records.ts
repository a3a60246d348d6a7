import { NO_BYTES } from '../base/bytes.ts';
import { cutToShortString, WireReader, WireWriter } from '../codec/wire.ts';
import type { Message } from '../model/message.ts';
import type { StoredRecord } from './engines/engine.ts';
import { type Bounds, KIND, keyOf, numberIn, under } from './keys.ts';
import { unpack } from './message-format.ts';
import { type PieceKey, pieceCount, putPieces, readPieces } from './pieces.ts';
import { decodeJson, encodeJson, PAGE_BYTES, scan, unseal } from './records.ts';
import type { Space } from './space.ts';

/** A place in due order. The id keeps messages with one due time in the order of their publishing. */
export interface DuePlace {
  readonly dueAtMs: number;
  readonly id: number;
}

export interface Delayed extends DuePlace {
  readonly durable: boolean;
  readonly messageId: string | undefined;
  readonly routingKey: string;
  readonly packedSize: number;
  /** The packed message, where it is at hand. */
  packed: Buffer | undefined;
}

/** Leaves room for the record's head, which holds the routing key and the message id. */
export const INLINE_BYTES = PAGE_BYTES - 1100;

const DURABLE = 1;
const HAS_MESSAGE_ID = 2;

/** The records of one delayed exchange: its messages in due order, an index by message id, and their count. */
export class DelayRecords {
  private readonly space: Space;
  private readonly exchangeId: number;

  constructor(space: Space, exchangeId: number) {
    this.space = space;
    this.exchangeId = exchangeId;
  }

  get prefixes(): Buffer[] {
    return [KIND.delayCount, KIND.delayed, KIND.delayedById, KIND.delayedPiece].map((kind) =>
      keyOf(kind, this.exchangeId),
    );
  }

  /** From this place on. */
  bounds(from: DuePlace): Bounds {
    return { from: this.key(from), to: under(keyOf(KIND.delayed, this.exchangeId)).to };
  }

  put(entry: Delayed, packed: Buffer): void {
    const { committer } = this.space;
    const inline = packed.length <= INLINE_BYTES;
    const writer = new WireWriter(64 + (inline ? packed.length : 0));
    writer.uint8((entry.durable ? DURABLE : 0) | (entry.messageId === undefined ? 0 : HAS_MESSAGE_ID));
    writer.uint32(packed.length);
    writer.shortString(cutToShortString(entry.routingKey));
    writer.longString(entry.messageId ?? '');
    if (entry.messageId !== undefined) committer.put(this.indexKey(entry.messageId, entry), writer.finish());
    writer.raw(inline ? packed : NO_BYTES);
    committer.put(this.key(entry), writer.finish());
    if (!inline) putPieces(committer, this.pieceKey(entry), packed);
  }

  delete(entry: Delayed): void {
    const { committer } = this.space;
    committer.delete(this.key(entry));
    if (entry.messageId !== undefined) committer.delete(this.indexKey(entry.messageId, entry));
    if (entry.packedSize <= INLINE_BYTES) return;
    for (let index = 0; index < pieceCount(entry.packedSize); index++) committer.delete(this.pieceKey(entry)(index));
  }

  /** Of a message's record or its index entry, which is the same without the message. */
  decode({ key, value }: StoredRecord): Delayed {
    return entryOf(key, unseal(key, value));
  }

  async withMessageId(messageId: string): Promise<Delayed[]> {
    const found: Delayed[] = [];
    await scan(this.space.keyspace, under(this.indexKey(messageId)), (key, payload) =>
      found.push(entryOf(key, payload)),
    );
    return found;
  }

  async readMessage(entry: Delayed): Promise<Message> {
    const { keyspace } = this.space;
    if (entry.packedSize > INLINE_BYTES)
      return unpack(await readPieces(keyspace, this.pieceKey(entry), entry.packedSize));
    const key = this.key(entry);
    return unpack(unseal(key, await keyspace.get(key)).subarray(-entry.packedSize));
  }

  async readCount(): Promise<number> {
    const key = keyOf(KIND.delayCount, this.exchangeId);
    const value = await this.space.keyspace.get(key);
    return value ? decodeJson<number>(unseal(key, value)) : 0;
  }

  countRecord(count: number): [key: Buffer, payload: Buffer] {
    return [keyOf(KIND.delayCount, this.exchangeId), encodeJson(count)];
  }

  private key({ dueAtMs, id }: DuePlace): Buffer {
    return keyOf(KIND.delayed, this.exchangeId, dueAtMs, id);
  }

  private pieceKey({ id }: DuePlace): PieceKey {
    return (index) => keyOf(KIND.delayedPiece, this.exchangeId, id, index);
  }

  /** Without a place, the prefix of all entries for the id. */
  private indexKey(messageId: string, place?: DuePlace): Buffer {
    const id = Buffer.from(messageId);
    const suffix = place ? keyOf(0, place.dueAtMs, place.id).subarray(1) : NO_BYTES;
    return Buffer.concat([keyOf(KIND.delayedById, this.exchangeId, id.length), id, suffix]);
  }
}

export const placeOf = (key: Buffer): DuePlace => ({ dueAtMs: numberIn(key, -2), id: numberIn(key, -1) });

function entryOf(key: Buffer, payload: Buffer): Delayed {
  const reader = new WireReader(payload);
  const flags = reader.uint8();
  const packedSize = reader.uint32();
  const routingKey = reader.shortString();
  const messageId = reader.longBytes().toString();
  const { dueAtMs, id } = placeOf(key);
  return {
    dueAtMs,
    id,
    durable: (flags & DURABLE) !== 0,
    messageId: flags & HAS_MESSAGE_ID ? messageId : undefined,
    routingKey,
    packedSize,
    packed: reader.atEnd ? undefined : payload.subarray(reader.offset),
  };
}
