import { copyBytes } from '../../../base/bytes.ts';
import { type Message, SHARED_BODY_BYTES } from '../../../model/message.ts';

/** The waste that a piece is charged. A body has at least two, so one that is too short to be shared is always joined. */
const PIECE_WASTE_BYTES = SHARED_BODY_BYTES / 4;

/**
 * A body that comes in several parts. A long one stays in the socket's chunks, which saves a copy and half of the
 * garbage. It is joined in a buffer of its own once its pieces would waste half its size: they are many, or their
 * chunks hold much else.
 */
export class ContentBody {
  private readonly size: number;
  private pieces: Buffer[] = [];
  private wastedBytes = 0;
  private joined: Buffer | undefined = undefined;

  constructor(size: number) {
    this.size = size;
  }

  /** `offset` is how much came before. */
  add(bytes: Buffer, start: number, end: number, offset: number): void {
    if (!this.joined) {
      const isNewChunk = this.pieces.at(-1)?.buffer !== bytes.buffer;
      this.wastedBytes += PIECE_WASTE_BYTES + (isNewChunk ? bytes.buffer.byteLength : 0) - (end - start);
      if (2 * this.wastedBytes >= this.size) this.join();
    }
    if (this.joined) copyBytes(bytes, start, end, this.joined, offset);
    else this.pieces.push(bytes.subarray(start, end));
  }

  giveTo(message: Message): void {
    if (this.joined) message.setBody(this.joined);
    else message.setBodyPieces(this.pieces, this.size);
  }

  private join(): void {
    this.joined = Buffer.allocUnsafe(this.size);
    let at = 0;
    for (const piece of this.pieces) at += piece.copy(this.joined, at);
    this.pieces = [];
  }
}
