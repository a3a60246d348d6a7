import { DecodeError } from '../../codec/wire.ts';
import { FrameSplitter, INCOMPLETE } from '../transport/frame-splitter.ts';

export type StompVersion = '1.0' | '1.1' | '1.2';
export type StompHeaders = ReadonlyMap<string, string>;

export interface StompFrame {
  readonly command: string;
  /** Of a repeated header, the first value. */
  readonly headers: StompHeaders;
  readonly body: Buffer;
}

export interface StompFrameSink {
  readonly isPaused: boolean;
  /** Returns false to be given the frame again after the pause. */
  onFrame(frame: StompFrame): boolean;
}

/** The most that a command and its headers may take, and a whole frame before the login. */
export const MAX_HEAD_BYTES = 64 * 1024;

const [NUL, LF, CR] = [0, 10, 13];
const UNESCAPED: Readonly<Record<string, string>> = { '\\n': '\n', '\\r': '\r', '\\c': ':', '\\\\': '\\' };
const ESCAPED = Object.fromEntries(Object.entries(UNESCAPED).map(([sequence, character]) => [character, sequence]));

interface Head {
  readonly command: string;
  readonly headers: StompHeaders;
  /** With the blank line after it. */
  readonly length: number;
  readonly contentLength: number | undefined;
}

/** Throws a DecodeError at bytes that are no frame, and at a frame above the limit as soon as its size is plain. */
export class StompFrameReader extends FrameSplitter {
  maxFrameBytes: number = MAX_HEAD_BYTES;
  /** Version 1.0 has no escapes. */
  hasEscapes = true;
  private head: Head | undefined = undefined;
  /** How much of the unfinished frame has been searched for the end of its head or body. */
  private searchedBytes = 0;
  private readonly sink: StompFrameSink;

  constructor(sink: StompFrameSink) {
    super();
    this.sink = sink;
  }

  protected override mayGoOn(): boolean {
    return !this.sink.isPaused;
  }

  protected override readFrame(bytes: Buffer, start: number): number {
    // A line end between frames is a heart-beat.
    if (bytes[start] === LF || bytes[start] === CR) return start + 1;
    this.head ??= this.readHead(bytes, start);
    const { head } = this;
    if (!head) return INCOMPLETE;
    const end = this.findBodyEnd(bytes, start, head);
    if (end === INCOMPLETE) return INCOMPLETE;
    this.head = undefined;
    this.searchedBytes = 0;
    const frame = { command: head.command, headers: head.headers, body: bytes.subarray(start + head.length, end) };
    return this.sink.onFrame(frame) ? end + 1 : start;
  }

  private readHead(bytes: Buffer, start: number): Head | undefined {
    const limit = Math.min(bytes.length, start + MAX_HEAD_BYTES);
    for (let at = start + this.searchedBytes; at < limit; at++) {
      const byte = bytes[at];
      if (byte === NUL) throw new DecodeError('a frame ends before the blank line that follows its headers');
      if (byte !== LF) continue;
      const lastLineEnd = bytes[at - 1] === CR ? at - 2 : at - 1;
      if (bytes[lastLineEnd] !== LF) continue;
      this.searchedBytes = at + 1 - start;
      return this.parseHead(bytes.toString('utf8', start, lastLineEnd), this.searchedBytes);
    }
    this.searchedBytes = limit - start;
    if (this.searchedBytes < MAX_HEAD_BYTES) return undefined;
    throw new DecodeError(`the headers of a frame are larger than ${MAX_HEAD_BYTES} bytes`);
  }

  private parseHead(text: string, length: number): Head {
    const lines = text.includes('\r') ? text.replace(/\r$|\r(?=\n)/g, '') : text;
    let end = lineEnd(lines, 0);
    const command = lines.slice(0, end);
    const isEscaped = this.hasEscapes && command !== 'CONNECT' && lines.includes('\\');
    const headers = new Map<string, string>();
    for (let start = end + 1; start < lines.length; start = end + 1) {
      const colon = lines.indexOf(':', start);
      end = lineEnd(lines, start);
      if (colon <= start || colon > end) {
        throw new DecodeError(`expected a header as name:value, found ${quoted(lines.slice(start, end))}`);
      }
      const name = isEscaped ? unescaped(lines.slice(start, colon)) : lines.slice(start, colon);
      const value = isEscaped ? unescaped(lines.slice(colon + 1, end)) : lines.slice(colon + 1, end);
      if (!headers.has(name)) headers.set(name, value);
    }
    const contentLength = headers.get('content-length')?.trim();
    if (contentLength !== undefined && !/^\d+$/.test(contentLength)) {
      throw new DecodeError(`content-length must be a number of bytes, not ${quoted(contentLength)}`);
    }
    return { command, headers, length, contentLength: contentLength === undefined ? undefined : Number(contentLength) };
  }

  /** Where the frame's closing NUL is. */
  private findBodyEnd(bytes: Buffer, start: number, { length, contentLength }: Head): number {
    const end =
      contentLength === undefined ? bytes.indexOf(NUL, start + this.searchedBytes) : start + length + contentLength;
    if ((end === -1 ? bytes.length : end) - start >= this.maxFrameBytes) {
      throw new DecodeError(`the frame is larger than ${this.maxFrameBytes} bytes`);
    }
    this.searchedBytes = bytes.length - start;
    if (end === -1 || end >= bytes.length) return INCOMPLETE;
    if (bytes[end] !== NUL) throw new DecodeError('the body is longer than its content-length');
    return end;
  }
}

function lineEnd(text: string, start: number): number {
  const end = text.indexOf('\n', start);
  return end === -1 ? text.length : end;
}

/** A client's text in a refusal, cut short. */
export const quoted = (text: string): string => JSON.stringify(text.length > 100 ? `${text.slice(0, 100)}...` : text);

function unescaped(text: string): string {
  return text.replace(/\\.?/gs, (sequence) => {
    const character = UNESCAPED[sequence];
    if (character === undefined) throw new DecodeError(`a header has the unknown escape ${quoted(sequence)}`);
    return character;
  });
}

/**
 * One line of a frame's head. No version can carry a NUL, so such a header is left out. Version 1.0 has no escapes
 * and 1.1 none for a carriage return, but what would break the frame is escaped there all the same.
 */
export function headerLine(name: string, value: string, version: StompVersion): string {
  if (!/[\0\r\n:\\]/.test(name) && !/[\0\r\n:\\]/.test(value)) return name === '' ? '' : `${name}:${value}\n`;
  if (name === '' || name.includes('\0') || value.includes('\0')) return '';
  const escaped = (text: string, special: RegExp): string => text.replace(special, (found) => ESCAPED[found] as string);
  return `${escaped(name, /[\r\n:\\]/g)}:${escaped(value, version === '1.0' ? /[\r\n]/g : /[\r\n:\\]/g)}\n`;
}

/** Headers without a value are left out. */
export function encodeFrame(
  command: string,
  headers: Readonly<Record<string, string | undefined>>,
  version: StompVersion,
  body = '',
): Buffer {
  let head = `${command}\n`;
  for (const name in headers) if (headers[name] !== undefined) head += headerLine(name, headers[name], version);
  if (body !== '') head += `content-length:${Buffer.byteLength(body)}\n`;
  return Buffer.from(`${head}\n${body}\0\n`);
}
