import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';

/** A link to a port on loopback that a test can break in several ways. */
export class Link {
  targetPort: number;
  readonly #sockets = new Set<Socket>();
  readonly #server = createServer({ noDelay: true }, (client) => this.#carry(client));
  #isCut = false;
  #recorded: Buffer[] | undefined;
  #losesAnswerTo: string | undefined;

  private constructor(targetPort: number) {
    this.targetPort = targetPort;
  }

  static async to(targetPort: number) {
    const link = new Link(targetPort);
    await once(link.#server.listen(0, '127.0.0.1'), 'listening');
    return link;
  }

  /** The same URL, through this link. */
  reroute(url: string) {
    const rerouted = new URL(url);
    rerouted.port = String((this.#server.address() as AddressInfo).port);
    return rerouted.href;
  }

  /** Bytes vanish and neither end is told, as when a cable is pulled. */
  cut() {
    this.#isCut = true;
  }

  mend() {
    this.#isCut = false;
    for (const socket of this.#sockets) socket.destroy();
  }

  /** Passes on the next request that holds this text, and breaks the connection when the answer comes. */
  loseAnswerTo(text: string) {
    this.#losesAnswerTo = text;
  }

  get hasLostAnswer() {
    return this.#losesAnswerTo === undefined;
  }

  /** Returns a function that gives all bytes that have passed since. */
  record() {
    const recorded: Buffer[] = [];
    this.#recorded = recorded;
    return () => Buffer.concat(recorded).toString('latin1');
  }

  close() {
    this.mend();
    this.#server.close();
  }

  #carry(client: Socket) {
    const server = connect({ host: '127.0.0.1', port: this.targetPort, noDelay: true });
    client.on('data', (bytes) => {
      if (this.#losesAnswerTo === undefined || !bytes.includes(this.#losesAnswerTo)) return;
      this.#losesAnswerTo = undefined;
      server.prependOnceListener('data', () => client.destroy());
    });
    for (const [from, to] of [
      [client, server],
      [server, client],
    ] as const) {
      this.#sockets.add(from);
      from.on('data', (bytes) => this.#isCut || to.write(bytes));
      from.on('data', (bytes) => this.#recorded?.push(bytes));
      from.on('error', () => {});
      from.on('close', () => {
        this.#sockets.delete(from);
        if (!this.#isCut) to.end();
      });
    }
  }
}
