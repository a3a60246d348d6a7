import { isUtf8 } from 'node:buffer';
import { FrameSplitter, INCOMPLETE } from '../transport/frame-splitter.ts';
import type { WebSocketMessage } from '../websocket/stream.ts';

const LINE_FEED = 10;

/**
 * Puts each of the broker's frames into a WebSocket message of its own, as browsers' clients expect. It works on the
 * bytes, since those of a forwarded client come from another node. A frame that is not UTF-8 goes as binary.
 */
export class WebFrames extends FrameSplitter {
  private messages: WebSocketMessage[] = [];
  private readonly isAlwaysBinary: boolean;

  constructor(isAlwaysBinary: boolean) {
    super();
    this.isAlwaysBinary = isAlwaysBinary;
  }

  cut(chunk: Buffer): WebSocketMessage[] {
    this.read(Buffer.from(chunk));
    return this.messages.splice(0);
  }

  protected override mayGoOn(): boolean {
    return true;
  }

  protected override readFrame(bytes: Buffer, start: number): number {
    const end = bytes[start] === LINE_FEED ? start + 1 : frameEnd(bytes, start);
    if (end > bytes.length) return INCOMPLETE;
    const frame = bytes.subarray(start, end);
    this.messages.push({ bytes: frame, binary: this.isAlwaysBinary || !isUtf8(frame) });
    return end;
  }
}

/** The broker writes `content-length` as the last header of a frame with a body, and a line feed after the NUL. */
function frameEnd(bytes: Buffer, start: number): number {
  const headEnd = bytes.indexOf('\n\n', start);
  if (headEnd === -1) return Infinity;
  const lastLine = bytes.toString('latin1', bytes.lastIndexOf(LINE_FEED, headEnd - 1) + 1, headEnd);
  const bodyBytes = lastLine.startsWith('content-length:') ? Number(lastLine.slice('content-length:'.length)) : 0;
  return headEnd + '\n\n'.length + bodyBytes + '\0\n'.length;
}
