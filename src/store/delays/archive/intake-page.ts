import type { Message } from '../../../model/message.ts';
import { PAGE_BYTES } from '../../records.ts';
import { type DuePlace, earlier, NEVER_DUE } from '../delay-records.ts';
import { type Archived, type EntryHead, encodePage, writeEntry } from './archive-page.ts';

/** A page of the intake, as it is stored. An object for each entry would live long enough to burden the collector. */
export class IntakePage {
  readonly id: number;
  first: DuePlace = NEVER_DUE;
  /** One for each entry. */
  hashes: number[] = [];
  bytes: Buffer;
  private length = 0;

  /** `bytes` has room for a page. */
  constructor(id: number, bytes: Buffer) {
    this.id = id;
    this.bytes = bytes;
  }

  get isEmpty(): boolean {
    return this.length === 0;
  }

  get payload(): Buffer {
    return this.bytes.subarray(0, this.length);
  }

  hasRoomFor(entryBytes: number): boolean {
    return this.length + entryBytes <= PAGE_BYTES;
  }

  add(message: Message, head: EntryHead): void {
    this.length = writeEntry(this.bytes, this.length, message, head);
    this.hashes.push(head.hash);
    this.first = earlier(this.first, head);
  }

  /** The page moves to `bytes`, since the entries may lie in its own. */
  replaceWith(entries: readonly Archived[], bytes: Buffer): void {
    const { dueAtMs, id } = entries.reduce(earlier, NEVER_DUE);
    this.first = { dueAtMs, id };
    this.hashes = entries.map(({ hash }) => hash);
    this.bytes = bytes;
    this.length = encodePage(entries, bytes);
  }
}
