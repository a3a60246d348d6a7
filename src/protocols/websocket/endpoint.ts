import type { IncomingMessage } from 'node:http';
import type { Duplex } from 'node:stream';
import { WebSocketServer } from 'ws';
import type { ClientSocket } from '../transport/client-socket.ts';
import { type MessageCutter, WebSocketStream } from './stream.ts';

export interface EndpointOptions {
  /** Without one, any path is taken. */
  readonly path?: string;
  /** The names that a client may offer, the preferred one first. */
  readonly subprotocols: readonly string[];
  readonly needsSubprotocol?: boolean;
  /** A message is read whole before the protocol sees it. */
  readonly maxMessageBytes: number;
  /** For a protocol whose clients expect one frame in each message. By default each write is one binary message. */
  readonly newCutter?: () => MessageCutter;
  accept(socket: ClientSocket): void;
}

const WHOLE_WRITES: MessageCutter = (bytes) => [{ bytes, binary: true }];

function refuseUpgrade(socket: Duplex, status: string, cause: string): void {
  const head = `HTTP/1.1 ${status}\r\nConnection: close\r\nContent-Type: text/plain\r\nContent-Length: ${cause.length + 1}`;
  socket.on('error', () => undefined).end(`${head}\r\n\r\n${cause}\n`, () => socket.destroy());
}

/** Turns the upgrade requests of an HTTP server into the sockets of one protocol. */
export class WebSocketEndpoint {
  private readonly server: WebSocketServer;
  private readonly options: EndpointOptions;

  constructor(options: EndpointOptions) {
    this.options = options;
    this.server = new WebSocketServer({
      noServer: true,
      clientTracking: false,
      autoPong: false,
      skipUTF8Validation: true,
      maxPayload: options.maxMessageBytes,
      handleProtocols: (offered) => options.subprotocols.find((name) => offered.has(name)) ?? false,
    });
  }

  upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): void {
    const { path, subprotocols, needsSubprotocol, newCutter, accept } = this.options;
    const offered = request.headers['sec-websocket-protocol']?.split(',').map((name) => name.trim());
    if (path !== undefined && request.url?.replace(/\?.*/s, '') !== path) {
      refuseUpgrade(socket, '404 Not Found', `The WebSocket is at ${encodeURI(path)}`);
    } else if (offered ? !offered.some((name) => subprotocols.includes(name)) : needsSubprotocol) {
      refuseUpgrade(socket, '400 Bad Request', `The subprotocol must be one of ${subprotocols.join(', ')}`);
    } else {
      this.server.handleUpgrade(request, socket, head, (webSocket) =>
        accept(new WebSocketStream(webSocket, request, newCutter?.() ?? WHOLE_WRITES)),
      );
    }
  }
}
