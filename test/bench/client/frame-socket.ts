import net from 'node:net';
import tls from 'node:tls';
import { readInt32 } from './bytes.ts';
import { FRAME, FRAME_MAX_BYTES, FRAME_PREFIX_BYTES } from './wire.ts';

// Every socket reads into this one buffer, since a read is handled before the next begins. A socket's
// unfinished frame is put back just in front of the new bytes, so frames are always parsed in place.
const READ_START = FRAME_MAX_BYTES;
const input = Buffer.allocUnsafeSlow(READ_START + 512 * 1024);
const readArea = input.subarray(READ_START);
const NOTHING = Buffer.alloc(0);

export interface Endpoint {
  readonly url: URL;
  /** A certificate to trust in place of the system's. */
  readonly ca?: Buffer;
}

export interface FrameListener {
  /** The payload is valid during the call only. */
  frame(type: number, bytes: Buffer, at: number, size: number): void;
  /** A read has been handled or a write has finished. */
  progress(): void;
  failed(error: Error): void;
}

/** A socket that allocates nothing per frame, so that one core of load outruns one core of broker. */
export class FrameSocket {
  /** Where `append` copies to. It may be another buffer after each call. */
  output: Buffer = NOTHING;
  outputBytes = 0;
  private unfinished = NOTHING;
  private readonly socket: net.Socket;
  private readonly listener: FrameListener;
  private readonly written = (): void => this.listener.progress();

  constructor({ url, ca }: Endpoint, listener: FrameListener) {
    const secure = url.protocol === 'amqps:';
    const options = {
      host: url.hostname.replace(/^\[|\]$/g, ''),
      port: Number(url.port || (secure ? 5671 : 5672)),
      onread: { buffer: readArea, callback: (bytes: number): boolean => this.read(bytes) },
    };
    this.listener = listener;
    this.socket = (secure ? tls.connect({ ...options, ca }) : net.connect(options)).setNoDelay();
    this.socket.on('error', (error) => listener.failed(error));
    this.socket.on('close', () => listener.failed(new Error('the broker closed the socket')));
  }

  /** True while the kernel has not taken all that was flushed. */
  get isFull(): boolean {
    return this.socket.writableLength > 0;
  }

  onSilence(silenceMs: number, callback: () => void): void {
    this.socket.setTimeout(silenceMs).on('timeout', callback);
  }

  /** Queues a copy of `frames` and returns its offset in `output`, where it may be patched until `flush`. */
  append(frames: Buffer): number {
    const at = this.outputBytes;
    this.outputBytes += frames.length;
    if (this.outputBytes > this.output.length) {
      const larger = Buffer.allocUnsafe(this.outputBytes * 2);
      this.output.copy(larger, 0, 0, at);
      this.output = larger;
    }
    this.output.set(frames, at);
    return at;
  }

  flush(): void {
    if (this.outputBytes === 0) return;
    this.socket.write(this.output.subarray(0, this.outputBytes), this.written);
    this.outputBytes = 0;
    if (this.isFull) this.output = Buffer.allocUnsafe(this.output.length); // The socket still holds the old one.
  }

  destroy(): void {
    this.socket.destroy();
  }

  private read(bytes: number): boolean {
    try {
      this.parse(READ_START + bytes);
      this.flush();
      this.listener.progress();
    } catch (error) {
      this.listener.failed(error as Error);
    }
    return true;
  }

  private parse(end: number): void {
    let at = READ_START - this.unfinished.length;
    input.set(this.unfinished, at);
    while (at + FRAME_PREFIX_BYTES <= end) {
      const size = readInt32(input, at + 3) >>> 0;
      const next = at + FRAME_PREFIX_BYTES + size + 1;
      if (next - at > FRAME_MAX_BYTES) throw new Error(`a frame of ${next - at} bytes is above the agreed size`);
      if (next > end) break;
      if (input[next - 1] !== FRAME.end) throw new Error('a frame has no end marker');
      this.listener.frame(input[at] as number, input, at + FRAME_PREFIX_BYTES, size);
      at = next;
    }
    this.unfinished = at === end ? NOTHING : Buffer.from(input.subarray(at, end));
  }
}
