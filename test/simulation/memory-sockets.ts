// TCP sizes its windows by real time, so over it no two runs of a seed are alike.
import net from 'node:net';
import { Duplex } from 'node:stream';
import { onTestFinished, vi } from 'vitest';

/** What is written arrives in the next turn, and the write ends once the other side has room. */
class MemorySocket extends Duplex {
  readonly remoteAddress = '127.0.0.1';
  peer: MemorySocket = this;
  #whenRead: (() => void) | undefined;

  constructor() {
    super({ allowHalfOpen: false, highWaterMark: 64 * 1024 });
  }

  setNoDelay() {}

  override _writev(writes: { chunk: Buffer }[], written: () => void) {
    const bytes = Buffer.concat(writes.map(({ chunk }) => chunk));
    setImmediate(() => {
      if (this.peer.destroyed || this.peer.push(bytes)) written();
      else this.peer.#whenRead = written;
    });
  }

  override _read() {
    const written = this.#whenRead;
    this.#whenRead = undefined;
    written?.();
  }

  override _final(ended: () => void) {
    this.#hangUp();
    ended();
  }

  override _destroy(error: Error | null, destroyed: (error: Error | null) => void) {
    this._read();
    this.#hangUp();
    destroyed(error);
  }

  #hangUp() {
    setImmediate(() => this.peer.push(null));
  }
}

/** Until the test ends, a client of this process reaches the latest server of this process through memory. */
export function connectThroughMemory(): void {
  const listen = vi.spyOn(net.Server.prototype, 'listen');
  const connect = vi.spyOn(net, 'connect').mockImplementation(((_options: object, onConnect: () => void) => {
    const [client, accepted] = [new MemorySocket(), new MemorySocket()];
    [client.peer, accepted.peer] = [accepted, client];
    setImmediate(() => {
      (listen.mock.contexts.at(-1) as net.Server).emit('connection', accepted);
      onConnect();
    });
    return client;
  }) as never);
  onTestFinished(() => {
    listen.mockRestore();
    connect.mockRestore();
  });
}
