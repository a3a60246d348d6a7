import { InputBuffer } from './input-buffer.ts';

export const INCOMPLETE = -1;

/** Cuts a stream of bytes into frames, for a protocol that says where each one ends. */
export abstract class FrameSplitter {
  private readonly input = new InputBuffer();

  /** If `mayGoOn` says no, it returns the bytes that it has not taken. They have to come again. */
  read(chunk: Buffer): Buffer | undefined {
    const bytes = this.input.join(chunk);
    let at = 0;
    while (at < bytes.length) {
      const end = this.readFrame(bytes, at);
      if (end === INCOMPLETE) break;
      at = end;
      if (this.mayGoOn()) continue;
      this.input.keep(bytes, bytes.length);
      return at < bytes.length ? bytes.subarray(at) : undefined;
    }
    this.input.keep(bytes, at);
    return undefined;
  }

  /**
   * Handles the frame at `start` and returns its end. It returns `INCOMPLETE` to be asked again with more bytes, and
   * `start` itself for a frame that has to wait until the input is resumed.
   */
  protected abstract readFrame(bytes: Buffer, start: number): number;
  protected abstract mayGoOn(): boolean;
}
