/** Erlang's external term format, which is what RabbitMQ encrypts. It covers the terms that a setting can hold. */
import { BadTerm, isAtom, type Term } from './erlang-terms.ts';

const VERSION = 131;
const MAX_DEPTH = 32;
const TAG = {
  float: 70,
  smallInteger: 97,
  integer: 98,
  latin1Atom: 100,
  tuple: 104,
  emptyList: 106,
  string: 107,
  list: 108,
  binary: 109,
  atom: 119,
} as const;

function sized(tag: number, lengthBytes: number, content: Buffer): Buffer {
  if (content.length >= 256 ** lengthBytes) throw new BadTerm('the value is too long');
  const head = Buffer.alloc(2 + lengthBytes);
  head.set([VERSION, tag]);
  head.writeUIntBE(content.length, 2, lengthBytes);
  return Buffer.concat([head, content]);
}

/** `Term` does not tell a string from a binary, so the caller does. */
export function termToBinary(term: Term, isBinary: boolean): Buffer {
  if (isAtom(term)) return sized(TAG.atom, 1, Buffer.from(term.atom));
  if (typeof term === 'string')
    return isBinary ? sized(TAG.binary, 4, Buffer.from(term)) : sized(TAG.string, 2, Buffer.from(term));
  if (typeof term !== 'number' || term !== (term | 0))
    throw new BadTerm('expected a string, a binary, an atom or a whole number');
  const bytes = Buffer.from([VERSION, TAG.integer, 0, 0, 0, 0]);
  bytes.writeInt32BE(term, 2);
  return bytes;
}

/** Throws for bytes that are not exactly one term. `isBinary` says that the term is a binary, and not a string. */
export function binaryToTerm(bytes: Buffer): { term: Term; isBinary: boolean } {
  let offset = 0;
  function take(count: number): Buffer {
    offset += count;
    if (offset > bytes.length) throw new BadTerm('the term is cut short');
    return bytes.subarray(offset - count, offset);
  }
  const unsigned = (size: number): number => take(size).readUIntBE(0, size);

  function members(count: number, depth: number): Term[] {
    const terms: Term[] = [];
    while (terms.length < count) terms.push(read(depth + 1));
    return terms;
  }

  function read(depth: number): Term {
    switch (depth > MAX_DEPTH ? undefined : unsigned(1)) {
      case TAG.float:
        return take(8).readDoubleBE();
      case TAG.smallInteger:
        return unsigned(1);
      case TAG.integer:
        return take(4).readInt32BE();
      case TAG.latin1Atom:
        return { atom: take(unsigned(2)).toString('latin1') };
      case TAG.atom:
        return { atom: take(unsigned(1)).toString() };
      case TAG.tuple:
        return { tuple: members(unsigned(1), depth) };
      case TAG.emptyList:
        return [];
      case TAG.string:
        return take(unsigned(2)).toString();
      case TAG.binary:
        return take(unsigned(4)).toString();
      case TAG.list:
        // The last member is the list's tail.
        return members(unsigned(4) + 1, depth).slice(0, -1);
      default:
        throw new BadTerm('no setting holds such a term');
    }
  }

  if (unsigned(1) !== VERSION) throw new BadTerm('it is no Erlang term');
  const term = read(0);
  if (offset < bytes.length) throw new BadTerm('something follows the term');
  return { term, isBinary: bytes[1] === TAG.binary };
}
