import { NO_BYTES } from '../../../base/bytes.ts';
import type { Message } from '../../../model/message.ts';
import { PAGE_BYTES } from '../../records.ts';
import { type DuePlace, earlier, NEVER_DUE } from '../delay-records.ts';
import { type Archived, decodePage, type EntryHead, encodePage, writeEntry } from './archive-page.ts';

/** A page of the intake, as it is stored. An object for each entry would live long enough to burden the collector. */
export class IntakePage {
  readonly id: number;
  first: DuePlace = NEVER_DUE;
  /** One for each entry. */
  hashes: number[] = [];
  private bytes: Buffer = Buffer.allocUnsafeSlow(PAGE_BYTES);
  private length = 0;

  constructor(id: number) {
    this.id = id;
  }

  get isEmpty(): boolean {
    return this.length === 0;
  }

  get payload(): Buffer {
    return this.bytes.subarray(0, this.length);
  }

  /** They stay valid when the page changes. */
  get entries(): Archived[] {
    return decodePage(this.payload);
  }

  hasRoomFor(entryBytes: number): boolean {
    return this.length + entryBytes <= this.bytes.length;
  }

  add(message: Message, head: EntryHead): void {
    this.length = writeEntry(this.bytes, this.length, message, head);
    this.hashes.push(head.hash);
    this.first = earlier(this.first, head);
  }

  replaceWith(entries: readonly Archived[]): void {
    const { dueAtMs, id } = entries.reduce(earlier, NEVER_DUE);
    this.first = { dueAtMs, id };
    this.hashes = entries.map(({ hash }) => hash);
    this.bytes = entries.length > 0 ? Buffer.allocUnsafeSlow(PAGE_BYTES) : NO_BYTES;
    this.length = encodePage(entries).copy(this.bytes);
  }
}
