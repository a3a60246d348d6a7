import type { IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import { Duplex } from 'node:stream';
import type { WebSocket } from 'ws';
import type { ClientSocket } from '../transport/client-socket.ts';
import { upgradeOf } from './origin.ts';

export interface WebSocketMessage {
  readonly bytes: Buffer;
  readonly binary: boolean;
}

/** Cuts what the broker writes into messages. It must copy what it keeps of a chunk. */
export type MessageCutter = (chunk: Buffer) => readonly WebSocketMessage[];

/** A client that does not read gets no more pongs than fit into this. */
const UNREAD_PONG_BYTES = 1024 * 1024;
/** A message is read whole before the protocol can judge it, so a client that has not logged in may send only this. */
const BYTES_BEFORE_LOGIN = 1024 * 1024;

/** A WebSocket as the stream of bytes that a protocol expects. A write ends only when its bytes have left. */
export class WebSocketStream extends Duplex implements ClientSocket {
  readonly remoteAddress: string | undefined;
  readonly remotePort: number | undefined;
  readonly localAddress: string | undefined;
  readonly localPort: number | undefined;
  readonly encrypted: boolean;
  readonly upgrade: ClientSocket['upgrade'];
  private readonly socket: Socket;
  private readonly webSocket: WebSocket;
  private readonly cut: MessageCutter;
  private bytesBeforeLogin = 0;
  private readonly countBeforeLogin = (chunk: Buffer): void => {
    this.bytesBeforeLogin += chunk.length;
    if (this.bytesBeforeLogin <= BYTES_BEFORE_LOGIN) return;
    // The protocol pauses while it checks a login, and a client need not wait for the answer before it publishes.
    if (this.isPaused()) this.webSocket.pause();
    else this.destroy(new Error(`more than ${BYTES_BEFORE_LOGIN} bytes came before the login`));
  };

  constructor(webSocket: WebSocket, request: IncomingMessage, cut: MessageCutter) {
    super({ allowHalfOpen: false });
    const { socket } = request;
    this.remoteAddress = socket.remoteAddress;
    this.remotePort = socket.remotePort;
    this.localAddress = socket.localAddress;
    this.localPort = socket.localPort;
    this.encrypted = 'encrypted' in socket;
    this.upgrade = upgradeOf(request);
    this.socket = socket;
    this.webSocket = webSocket;
    this.cut = cut;
    webSocket.on('message', (bytes) => this.push(bytes) || webSocket.pause());
    webSocket.on('ping', (bytes) => webSocket.bufferedAmount < UNREAD_PONG_BYTES && webSocket.pong(bytes));
    webSocket.on('error', (error) => this.destroy(error));
    webSocket.on('close', () => this.push(null));
    socket.on('data', this.countBeforeLogin);
  }

  loggedIn(): void {
    this.socket.off('data', this.countBeforeLogin);
    this.webSocket.resume();
  }

  setNoDelay(noDelay: boolean): void {
    this.socket.setNoDelay(noDelay);
  }

  override _read(): void {
    this.webSocket.resume();
  }

  override _write(chunk: Buffer, _encoding: string, done: (error?: Error) => void): void {
    const messages = this.cut(chunk);
    if (messages.length === 0) done();
    this.socket.cork();
    for (const [index, { bytes, binary }] of messages.entries()) {
      this.webSocket.send(bytes, { binary }, index === messages.length - 1 ? done : undefined);
    }
    this.socket.uncork();
  }

  override _final(done: () => void): void {
    this.webSocket.close(1000);
    done();
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this.webSocket.terminate();
    done(error);
  }
}
