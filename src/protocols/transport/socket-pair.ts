import { Duplex } from 'node:stream';
import type { ClientSocket } from './client-socket.ts';

/** One end of a connection within the process. It copies what is written, since an outbox reuses its buffers. */
class PairedSocket extends Duplex implements ClientSocket {
  peer: PairedSocket = this;
  private onRead: (() => void) | undefined = undefined;

  setNoDelay(): void {
    // It has no delay to switch off.
  }

  override _read(): void {
    const { onRead } = this;
    this.onRead = undefined;
    onRead?.();
  }

  override _write(chunk: Buffer, _encoding: string, done: () => void): void {
    this.peer.onRead = done;
    this.peer.push(Buffer.from(chunk));
  }

  override _final(done: () => void): void {
    this.peer.push(null);
    done();
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this.peer.destroy();
    done(error);
  }
}

export function socketPair(): [ClientSocket, ClientSocket] {
  const [near, far] = [new PairedSocket({ allowHalfOpen: false }), new PairedSocket({ allowHalfOpen: false })];
  near.peer = far;
  far.peer = near;
  return [near, far];
}
