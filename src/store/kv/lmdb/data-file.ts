// Reads LMDB's file without LMDB. LMDB maps the file and trusts every byte, so a short file or a garbled page ends
// the process with a signal; here they are findings. The layout is that of 64-bit little-endian builds of `lmdb` 3.5.
import { fstatSync, readSync } from 'node:fs';
import { NO_BYTES } from '../../../base/bytes.ts';
import type { StoredRecord } from '../engine.ts';

export const LMDB_PAGE_BYTES = 16_384;
export const META_PAGES = 2;
/** Each key starts with the id of its keyspace. */
export const KEYSPACE_ID_BYTES = 4;

const HEADER = { number: 0, commit: 8, kind: 18, pointerBytes: 20, nodesStart: 22, pages: 20, bytes: 24 } as const;
/** The mask takes in two flags of pages in memory, with which LMDB would refuse every commit that touches the page. */
const KIND = { branch: 1, leaf: 2, overflow: 4, meta: 8, mask: 0xc06f } as const;
const META = {
  magic: 24,
  version: 28,
  pageBytes: 48,
  freeTree: 48,
  recordTree: 96,
  lastPage: 144,
  commit: 152,
} as const;
const TREE = { flags: 4, depth: 6, leafPages: 16, entries: 32, root: 40 } as const;
const NODE = { flags: 4, keyBytes: 6, bytes: 8, overflowFlag: 1, overflowPages: 16, overflowBytes: 24 } as const;
const MAGIC = 0xbeefc0de;
const VERSION = 2;
const FREE_TREE_FLAGS = 8;
const DEEPEST_TREE = 32;
/** Each value page is a seek of its own, and 4,096 of them would add half a second to a cold start. */
const VALUES_CHECKED = 512;

interface Tree {
  readonly root: number;
  readonly depth: number;
  readonly leafPages: number;
  readonly entries: number;
}

interface Meta {
  readonly commit: number;
  readonly lastPage: number;
  readonly freeTree: Tree;
  readonly recordTree: Tree;
}

/** What a leaf says of one record. The value is at `valueAt` in the leaf, unless it has pages of its own. */
interface Entry {
  readonly keyAt: number;
  readonly valueAt: number;
  readonly valueBytes: number;
  readonly overflow: Overflow | undefined;
}

interface Overflow {
  readonly first: number;
  readonly pages: number;
}

class Damage extends Error {}

const readNumber = (bytes: Buffer, at: number): number => bytes.readInt32LE(at + 4) * 2 ** 32 + bytes.readUInt32LE(at);

function readTree(page: Buffer, at: number): Tree {
  return {
    root: readNumber(page, at + TREE.root),
    depth: page.readUInt16LE(at + TREE.depth),
    leafPages: readNumber(page, at + TREE.leafPages),
    entries: readNumber(page, at + TREE.entries),
  };
}

/** One pass over a file that nobody is writing to. It goes on past damage, and notes it in `findings`. */
export class DataFile {
  readonly findings: string[] = [];
  private readonly fd: number;
  private readonly fileBytes: number;
  private readonly meta: Meta | undefined;
  /** 1 for each page that a tree has led to. */
  private readonly used: Uint8Array;

  constructor(fd: number) {
    this.fd = fd;
    this.fileBytes = fstatSync(fd).size;
    this.used = new Uint8Array(Math.floor(this.fileBytes / LMDB_PAGE_BYTES));
    this.meta = this.attempt(() => this.newestMeta());
  }

  /** LMDB's number for the last commit, unless both header pages are lost. */
  get lastCommit(): number | undefined {
    return this.meta?.commit;
  }

  /**
   * Checks the free list and the branches, the leaves if there are at most `mostLeaves`, and some value pages. Returns
   * whether it has read the leaves.
   */
  checkTrees(mostLeaves: number): boolean {
    if (this.meta === undefined) return false;
    const { recordTree, lastPage } = this.meta;
    // A sound file may end before its last page, if that was freed before it was written. Only the leaves can tell.
    const withLeaves = recordTree.leafPages <= mostLeaves || lastPage >= this.used.length;
    let valuesLeft = VALUES_CHECKED;
    let previous = { page: NO_BYTES, keyAt: 0, valueAt: 0 };
    for (const { page, entries } of this.leaves(recordTree, withLeaves)) {
      for (const { keyAt, valueAt, overflow } of entries) {
        // A key that has changed hides its record, and others, from the reads that would notice its checksum.
        if (page.compare(previous.page, previous.keyAt, previous.valueAt, keyAt, valueAt) <= 0) {
          this.findings.push('its keys are damaged: they are out of order');
        }
        previous = { page, keyAt, valueAt };
        if (overflow && valuesLeft-- > 0) this.attempt(() => this.readOverflow(overflow, 0));
      }
    }
    this.checkFreeList(this.meta);
    return withLeaves;
  }

  /** Reads every page in use, and yields the records that can be reached, in key order. */
  *records(): Generator<StoredRecord> {
    if (this.meta === undefined) return;
    yield* this.recordsOf(this.meta.recordTree);
    this.checkFreeList(this.meta);
  }

  private attempt<T>(read: () => T): T | undefined {
    try {
      return read();
    } catch (error) {
      if (!(error instanceof Damage)) throw error;
      if (!this.findings.slice(-2).includes(error.message)) this.findings.push(error.message);
      return undefined;
    }
  }

  private read(position: number, length: number): Buffer {
    const bytes = Buffer.allocUnsafe(length);
    if (readSync(this.fd, bytes, 0, length, position) < length) throw this.truncated();
    return bytes;
  }

  private truncated(): Damage {
    return new Damage(`it is truncated: it ends after ${this.fileBytes} bytes, before the last page in use`);
  }

  private newestMeta(): Meta | undefined {
    if (this.fileBytes === 0) throw new Damage('it is empty (0 bytes)');
    const [first, second] = [0, 1].map((number) => this.attempt(() => this.readMeta(number)));
    if (first === undefined || second === undefined) {
      if (first ?? second) this.findings.push('one header page is left, so the last commit may be missing');
      return first ?? second;
    }
    // Commits take turns on the two pages. LMDB would quietly fall back on the older one, and lose a commit.
    if (Math.abs(first.commit - second.commit) > 1) this.findings.push('its two header pages do not belong together');
    return first.commit >= second.commit ? first : second;
  }

  private readMeta(number: number): Meta {
    const page = Buffer.alloc(LMDB_PAGE_BYTES);
    const length = readSync(this.fd, page, 0, LMDB_PAGE_BYTES, number * LMDB_PAGE_BYTES);
    const isOurs =
      page.readUInt16LE(HEADER.kind) === KIND.meta &&
      page.readUInt32LE(META.magic) === MAGIC &&
      page.readUInt16LE(META.version) === VERSION &&
      page.readUInt32LE(META.pageBytes) === LMDB_PAGE_BYTES &&
      page.readUInt16LE(META.freeTree + TREE.flags) === FREE_TREE_FLAGS &&
      page.readUInt16LE(META.recordTree + TREE.flags) === 0;
    if (!isOurs && number === 0) throw new Damage('it is not a Leveret data file, or its first page is damaged');
    if (length < LMDB_PAGE_BYTES) throw this.truncated();
    const meta = {
      commit: readNumber(page, META.commit),
      lastPage: readNumber(page, META.lastPage),
      freeTree: readTree(page, META.freeTree),
      recordTree: readTree(page, META.recordTree),
    };
    const isSound = ({ root, depth, entries }: Tree): boolean =>
      depth === 0 ? root === -1 && entries === 0 : depth <= DEEPEST_TREE;
    const isInRange = meta.commit >= 0 && meta.lastPage >= META_PAGES - 1 && meta.lastPage < 2 ** 32;
    if (isOurs && isInRange && isSound(meta.freeTree) && isSound(meta.recordTree)) return meta;
    throw new Damage(`header page ${number} is damaged`);
  }

  /** Marks the pages as used, which also ends any loop in a damaged tree. */
  private claim(first: number, count: number): void {
    if (first < META_PAGES || first + count - 1 > (this.meta as Meta).lastPage) {
      throw new Damage(`a record points to page ${first}, which does not exist`);
    }
    if (first + count > this.used.length) throw this.truncated();
    for (let number = first; number < first + count; number++) {
      if (this.used[number] === 1) throw new Damage(`page ${number} is used twice`);
      this.used[number] = 1;
    }
  }

  private readPage(number: number, kind: number, length = LMDB_PAGE_BYTES): Buffer {
    const page = this.read(number * LMDB_PAGE_BYTES, length);
    const isSound =
      readNumber(page, HEADER.number) === number &&
      (page.readUInt16LE(HEADER.kind) & KIND.mask) === kind &&
      // LMDB takes a page from a later commit for one of its own, and writes to it through a read-only map.
      page.readBigUInt64LE(HEADER.commit) <= (this.meta as Meta).commit;
    if (!isSound) throw new Damage(`page ${number} is damaged`);
    return page;
  }

  /** Where the nodes of a branch or leaf start, each with its key inside the page. */
  private nodesOf(page: Buffer, number: number): number[] {
    const pointersEnd = HEADER.bytes + page.readUInt16LE(HEADER.pointerBytes);
    const nodesStart = HEADER.bytes + page.readUInt16LE(HEADER.nodesStart);
    if (
      pointersEnd === HEADER.bytes ||
      pointersEnd % 2 !== 0 ||
      pointersEnd > nodesStart ||
      nodesStart > LMDB_PAGE_BYTES
    ) {
      throw new Damage(`page ${number} is damaged`);
    }
    const nodes: number[] = [];
    for (let pointer = HEADER.bytes; pointer < pointersEnd; pointer += 2) {
      const at = HEADER.bytes + page.readUInt16LE(pointer);
      const keyAt = at + NODE.bytes;
      if (
        at < nodesStart ||
        keyAt > LMDB_PAGE_BYTES ||
        keyAt + page.readUInt16LE(at + NODE.keyBytes) > LMDB_PAGE_BYTES
      ) {
        throw new Damage(`page ${number} is damaged`);
      }
      nodes.push(at);
    }
    return nodes;
  }

  private readBranch(number: number): number[] {
    this.claim(number, 1);
    const page = this.readPage(number, KIND.branch);
    return this.nodesOf(page, number).map((at) => page.readUIntLE(at, 6));
  }

  private readLeaf(number: number): { page: Buffer; entries: Entry[] } {
    this.claim(number, 1);
    const page = this.readPage(number, KIND.leaf);
    const entries: Entry[] = [];
    for (const at of this.nodesOf(page, number)) {
      const entry = this.attempt(() => this.readEntry(page, number, at));
      if (entry !== undefined) entries.push(entry);
    }
    return { page, entries };
  }

  private readEntry(page: Buffer, number: number, at: number): Entry {
    const flags = page.readUInt16LE(at + NODE.flags);
    const keyAt = at + NODE.bytes;
    const valueAt = keyAt + page.readUInt16LE(at + NODE.keyBytes);
    const valueBytes = page.readUInt32LE(at);
    const end = valueAt + (flags === 0 ? valueBytes : NODE.overflowBytes);
    if (flags > NODE.overflowFlag || valueAt - keyAt < KEYSPACE_ID_BYTES || end > LMDB_PAGE_BYTES) {
      throw new Damage(`page ${number} is damaged`);
    }
    if (flags === 0) return { keyAt, valueAt, valueBytes, overflow: undefined };
    const first = readNumber(page, valueAt);
    const pages = readNumber(page, valueAt + NODE.overflowPages);
    if (HEADER.bytes + valueBytes > pages * LMDB_PAGE_BYTES) throw new Damage(`page ${number} is damaged`);
    this.claim(first, pages);
    return { keyAt, valueAt, valueBytes, overflow: { first, pages } };
  }

  private readOverflow({ first, pages }: Overflow, valueBytes: number): Buffer {
    const page = this.readPage(first, KIND.overflow, HEADER.bytes + valueBytes);
    if (page.readUInt32LE(HEADER.pages) !== pages) throw new Damage(`page ${first} is damaged`);
    return page.subarray(HEADER.bytes);
  }

  private *leafNumbers(number: number, depth: number): Generator<number> {
    if (depth === 1) yield number;
    if (depth <= 1) return;
    for (const child of this.attempt(() => this.readBranch(number)) ?? []) yield* this.leafNumbers(child, depth - 1);
  }

  private *leaves(tree: Tree, read = true): Generator<{ page: Buffer; entries: Entry[] }> {
    let count = 0;
    for (const number of this.leafNumbers(tree.root, tree.depth)) {
      const leaf = this.attempt(() => (read ? this.readLeaf(number) : void this.claim(number, 1)));
      if (leaf === undefined) continue;
      count += leaf.entries.length;
      yield leaf;
    }
    if (read && count !== tree.entries) this.findings.push(`${count} of ${tree.entries} records can be reached`);
  }

  private *recordsOf(tree: Tree): Generator<StoredRecord> {
    for (const { page, entries } of this.leaves(tree)) {
      for (const { keyAt, valueAt, valueBytes, overflow } of entries) {
        const value = this.attempt(() =>
          overflow ? this.readOverflow(overflow, valueBytes) : page.subarray(valueAt, valueAt + valueBytes),
        );
        if (value !== undefined) yield { key: page.subarray(keyAt, valueAt), value };
      }
    }
  }

  /** A wrong entry here would let the next commit write over a record. */
  private checkFreeList({ freeTree, lastPage }: Meta): void {
    const lists = [...this.recordsOf(freeTree)];
    this.attempt(() => {
      for (const { value } of lists) {
        for (const [first, count] of freeRuns(value)) {
          const exists = first >= META_PAGES && first + count - 1 <= lastPage;
          if (!exists || this.used.subarray(first, first + count).includes(1)) throw damagedFreeList();
        }
      }
    });
  }
}

const damagedFreeList = (): Damage => new Damage('its list of free pages is damaged');

/** A list is its length, then slots: 0 for nothing, a page's number, or minus a count before a run's first page. */
function* freeRuns(list: Buffer): Generator<[first: number, count: number]> {
  const slot = (index: number): number => {
    if ((index + 1) * 8 > list.length) throw damagedFreeList();
    return readNumber(list, index * 8);
  };
  const length = slot(0);
  if (length < 0) throw damagedFreeList();
  for (let index = 1; index <= length; index++) {
    const entry = slot(index);
    if (entry > 0) yield [entry, 1];
    else if (entry < 0) yield [slot(++index), -entry];
  }
}
