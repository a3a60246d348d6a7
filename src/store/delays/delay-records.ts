import { NO_BYTES, writeUint48 } from '../../base/bytes.ts';
import { cutToShortString, WireReader, WireWriter } from '../../codec/wire.ts';
import type { Message } from '../../model/message.ts';
import { KIND, keyOf, NUMBER_BYTES, numberIn, prefixesOwnedBy, under } from '../keys.ts';
import type { Bounds, StoredRecord } from '../kv/engine.ts';
import { unpack } from '../messages/message-format.ts';
import { type PieceKey, pieceCount, putPieces, readPieces } from '../messages/pieces.ts';
import { DamagedRecord, decodeJson, encodeJson, PAGE_BYTES, scan, verifyChecksum } from '../records.ts';
import type { VhostStore } from '../vhost-store.ts';

/** A place in due order. The id keeps messages with one due time in the order of their publishing. */
export interface DuePlace {
  readonly dueAtMs: number;
  readonly id: number;
}

export const START: DuePlace = { dueAtMs: 0, id: 0 };
export const NEVER_DUE: DuePlace = { dueAtMs: Infinity, id: 0 };

export const compareDue = (a: DuePlace, b: DuePlace): number =>
  a.dueAtMs === b.dueAtMs ? a.id - b.id : a.dueAtMs - b.dueAtMs;

export const earlier = (a: DuePlace, b: DuePlace): DuePlace => (compareDue(a, b) <= 0 ? a : b);

export interface Delayed extends DuePlace {
  readonly durable: boolean;
  /** Its message has a schedule. Such a one is never in the archive. */
  readonly recurs?: boolean;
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
const RECURS = 4;

/** The records of one delayed exchange: its messages in due order, an index by message id, and their count. */
export class DelayRecords {
  private readonly store: VhostStore;
  private readonly exchangeId: number;

  constructor(store: VhostStore, exchangeId: number) {
    this.store = store;
    this.exchangeId = exchangeId;
  }

  get prefixes(): Buffer[] {
    return prefixesOwnedBy('exchange', this.exchangeId);
  }

  /** From this place on. */
  bounds(from: DuePlace): Bounds {
    return { from: this.key(from), to: under(keyOf(KIND.delayed, this.exchangeId)).to };
  }

  put(entry: Delayed, packed: Buffer): void {
    const { committer } = this.store;
    const inline = packed.length <= INLINE_BYTES;
    const writer = new WireWriter(64 + (inline ? packed.length : 0));
    writer.uint8(
      (entry.durable ? DURABLE : 0) |
        (entry.recurs ? RECURS : 0) |
        (entry.messageId === undefined ? 0 : HAS_MESSAGE_ID),
    );
    writer.uint32(packed.length);
    writer.shortString(cutToShortString(entry.routingKey));
    writer.longString(entry.messageId ?? '');
    if (entry.messageId !== undefined) committer.put(this.indexKey(entry.messageId, entry), writer.finish());
    writer.raw(inline ? packed : NO_BYTES);
    committer.put(this.key(entry), writer.finish());
    if (!inline) putPieces(committer, this.pieceKey(entry), packed);
  }

  delete(entry: Delayed): void {
    const { committer } = this.store;
    committer.delete(this.key(entry));
    if (entry.messageId !== undefined) committer.delete(this.indexKey(entry.messageId, entry));
    if (entry.packedSize <= INLINE_BYTES) return;
    for (let index = 0; index < pieceCount(entry.packedSize); index++) committer.delete(this.pieceKey(entry)(index));
  }

  /** Of a message's record or its index entry, which is the same without the message. */
  decode({ key, value }: StoredRecord): Delayed {
    return entryOf(key, verifyChecksum(key, value));
  }

  async withMessageId(messageId: string): Promise<Delayed[]> {
    const found: Delayed[] = [];
    await scan(this.store.keyspace, under(this.indexKey(messageId)), (key, payload) =>
      found.push(entryOf(key, payload)),
    );
    return found;
  }

  async readMessage(entry: Delayed): Promise<Message> {
    const { keyspace } = this.store;
    if (entry.packedSize > INLINE_BYTES)
      return unpack(await readPieces(keyspace, this.pieceKey(entry), entry.packedSize));
    const key = this.key(entry);
    return unpack(verifyChecksum(key, await keyspace.get(key)).subarray(-entry.packedSize));
  }

  async readCount(): Promise<number> {
    const value = await this.store.keyspace.get(this.countKey);
    return value ? decodeJson<number>(verifyChecksum(this.countKey, value)) : 0;
  }

  countRecord(count: number): [key: Buffer, payload: Buffer] {
    return [this.countKey, encodeJson(count)];
  }

  /** A key that has changed can move its record out of the exchange's range. Only the count tells. */
  shortfall(missingCount: number): DamagedRecord {
    return new DamagedRecord(this.countKey, `counts ${missingCount} more messages than are stored`);
  }

  private get countKey(): Buffer {
    return keyOf(KIND.delayCount, this.exchangeId);
  }

  private key({ dueAtMs, id }: DuePlace): Buffer {
    return keyOf(KIND.delayed, this.exchangeId, dueAtMs, id);
  }

  private pieceKey({ id }: DuePlace): PieceKey {
    return (index) => keyOf(KIND.delayedPiece, this.exchangeId, id, index);
  }

  /** Without a place, the prefix of all entries for the id. */
  private indexKey(messageId: string, place?: DuePlace): Buffer {
    const idBytes = Buffer.byteLength(messageId);
    const head = keyOf(KIND.delayedById, this.exchangeId, idBytes);
    const key = Buffer.allocUnsafe(head.length + idBytes + (place ? 2 * NUMBER_BYTES : 0));
    key.set(head);
    const placeAt = head.length + key.write(messageId, head.length);
    if (!place) return key;
    writeUint48(key, placeAt, place.dueAtMs);
    writeUint48(key, placeAt + NUMBER_BYTES, place.id);
    return key;
  }
}

export const isDurable = (payload: Buffer): boolean => (payload.readUInt8(0) & DURABLE) !== 0;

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
    durable: isDurable(payload),
    recurs: (flags & RECURS) !== 0,
    messageId: flags & HAS_MESSAGE_ID ? messageId : undefined,
    routingKey,
    packedSize,
    packed: reader.atEnd ? undefined : payload.subarray(reader.offset),
  };
}
