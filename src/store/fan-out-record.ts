import { writeUint48 } from '../base/bytes.ts';
import type { Message } from '../model/message.ts';
import type { Batch } from './commit/batch.ts';
import type { BatchSource } from './commit/committer.ts';
import { KIND, keyOf, NUMBER_BYTES, numberIn, under } from './keys.ts';
import { pack, packedSize, unpack } from './messages/message-format.ts';
import { type PieceKey, pieceCount, putPieces } from './messages/pieces.ts';
import { scan } from './records.ts';
import type { VhostStore } from './vhost-store.ts';

// The content is the number of queues, the size of the packed message, the queues' ids and that message.
const [CONTENT, PROGRESS] = [0, 1];
const HEAD_BYTES = 8;

/** A message on its way to many queues. */
export interface FanOutState {
  readonly message: Message;
  readonly queues: readonly { readonly id: number }[];
  /** A bit for each queue, which is set once that has its copy. */
  readonly progress: Buffer;
}

export const progressBytesFor = (queueCount: number): number => Math.ceil(queueCount / 8);

const messageStart = (queueCount: number): number => HEAD_BYTES + queueCount * NUMBER_BYTES;

function encodeContent({ message, queues }: FanOutState): Buffer {
  const head = Buffer.allocUnsafe(messageStart(queues.length));
  head.writeUInt32BE(queues.length, 0);
  head.writeUInt32BE(packedSize(message), 4);
  queues.forEach(({ id }, index) => {
    writeUint48(head, messageStart(index), id);
  });
  return Buffer.concat([head, pack(message)]);
}

/** Undefined if a piece is missing, as it may be after a salvage. */
function decode(content: Buffer, progress: Buffer): FanOutState | undefined {
  if (content.length < HEAD_BYTES) return undefined;
  const count = content.readUInt32BE(0);
  const isWhole =
    content.length === messageStart(count) + content.readUInt32BE(4) && progress.length === progressBytesFor(count);
  if (!isWhole) return undefined;
  const queues = Array.from({ length: count }, (_, index) => ({
    id: content.readUIntBE(messageStart(index), NUMBER_BYTES),
  }));
  return { message: unpack(content, messageStart(count)), queues, progress };
}

/**
 * Keeps a fan-out that spans several commits all or nothing. Each of those commits says which queues have their copies,
 * so a start can make the rest. A fan-out that ends within one commit writes nothing.
 */
export class FanOutRecord implements BatchSource {
  /** Undefined once every queue has its copy. */
  state: FanOutState | undefined;
  readonly id: number;
  private storedKeys: Buffer[] = [];
  private readonly store: VhostStore;

  constructor(store: VhostStore, state: FanOutState | undefined, id = store.nextId()) {
    this.store = store;
    this.state = state;
    this.id = id;
  }

  /** Oldest first. One that is not whole has no `state`. */
  static async recover(store: VhostStore): Promise<FanOutRecord[]> {
    const piecesById = new Map<number, { key: Buffer; payload: Buffer }[]>();
    await scan(store.keyspace, under(keyOf(KIND.fanOut)), (key, payload) => {
      const pieces = piecesById.get(numberIn(key, 0)) ?? [];
      pieces.push({ key, payload });
      piecesById.set(numberIn(key, 0), pieces);
    });
    return Array.from(piecesById, ([id, pieces]) => {
      const joined = (part: number): Buffer =>
        Buffer.concat(pieces.filter(({ key }) => numberIn(key, 1) === part).map(({ payload }) => payload));
      const record = new FanOutRecord(store, decode(joined(CONTENT), joined(PROGRESS)), id);
      record.storedKeys = pieces.map(({ key }) => key);
      return record;
    });
  }

  /** Call in each turn that makes copies. */
  changed(): void {
    this.store.committer.include(this);
  }

  finish(): void {
    this.state = undefined;
    this.changed();
  }

  writeTo(batch: Batch): void {
    const { state } = this;
    if (!state) {
      for (const key of this.storedKeys.splice(0)) batch.delete(key);
    } else if (this.storedKeys.length > 0) {
      putPieces(batch, this.keysOf(PROGRESS), state.progress);
    } else {
      this.storedKeys = [
        ...this.put(batch, CONTENT, encodeContent(state)),
        ...this.put(batch, PROGRESS, state.progress),
      ];
    }
  }

  private put(batch: Batch, part: number, bytes: Buffer): Buffer[] {
    const keyAt = this.keysOf(part);
    putPieces(batch, keyAt, bytes);
    return Array.from({ length: pieceCount(bytes.length) }, (_, index) => keyAt(index));
  }

  private keysOf(part: number): PieceKey {
    return (index) => keyOf(KIND.fanOut, this.id, part, index);
  }
}
