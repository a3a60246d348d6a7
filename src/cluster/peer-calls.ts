import type { Socket } from 'node:net';
import type { Logger } from '../base/logger.ts';
import { Multimap } from '../base/multimap.ts';
import type { ConnectionInfo } from '../broker/node/clients.ts';
import { describeFailure } from '../store/kv/postgres/connections.ts';
import { admit, type ClientCertificate, dial, introduce, PEER_HEADER, readMessage, writeMessage } from './peer-link.ts';
import type { NodeIdentity } from './registry.ts';

/** What one node can ask of another. Nodes of different releases meet, so calls and arguments are only ever added. */
interface Calls {
  serves(vhost: string): boolean;
  /** Resolves once that node has read the catalog again. */
  catchUp(): Promise<void>;
  /** Closes the connections with these names, as at a shutdown. */
  dismiss(names: string[]): void;
  manage(request: string): Promise<string>;
}

type Request = { readonly caller: string } & (
  | { readonly call: keyof Calls; readonly args: unknown[] }
  | { readonly session: ConnectionInfo }
);
type Answer<Result> = { readonly result: Result } | { readonly failure: string };

interface PeerCallsOptions {
  readonly ownId: string;
  readonly secret: Buffer;
  readonly certificate: () => ClientCertificate;
  readonly log: Logger;
  readonly calls: Calls;
  /** The socket carries the rest of a client's connection to a vhost that `serves` has just affirmed. */
  adopt(socket: Socket, session: ConnectionInfo): void;
}

/** Each call and each forwarded client has a link of its own, so none can hold up another. */
export class PeerCalls {
  private readonly options: PeerCallsOptions;
  private readonly links = new Set<Socket>();
  private readonly linksByNode = new Multimap<string, Socket>();

  constructor(options: PeerCallsOptions) {
    this.options = options;
  }

  async call<Name extends keyof Calls>(
    node: NodeIdentity,
    call: Name,
    ...args: Parameters<Calls[Name]>
  ): Promise<Awaited<ReturnType<Calls[Name]>>> {
    const request = { caller: this.options.ownId, call, args };
    const [socket, result] = await this.send<Awaited<ReturnType<Calls[Name]>>>(node, request);
    socket.destroy();
    return result;
  }

  /** A link on which the node goes on with the client's connection, or undefined if it does not serve the vhost. */
  async carry(node: NodeIdentity, session: ConnectionInfo): Promise<Socket | undefined> {
    const [socket, isAdopted] = await this.send<boolean>(node, { caller: this.options.ownId, session });
    if (isAdopted) return socket;
    socket.destroy();
    return undefined;
  }

  /** Takes over a socket if the header that it has sent is a node's, and returns whether it is. */
  accept(socket: Socket, header: Buffer): boolean {
    if (!header.equals(PEER_HEADER)) return false;
    void this.serve(socket);
    return true;
  }

  private async serve(socket: Socket): Promise<void> {
    const { secret, ownId, calls, adopt, log } = this.options;
    const peerHost = socket.remoteAddress;
    this.track(socket);
    try {
      await admit(socket, secret, ownId);
      const request = await readMessage<Request>(socket);
      this.file(request.caller, socket);
      if ('session' in request) {
        const result = calls.serves(request.session.vhost);
        writeMessage(socket, { result });
        if (result) return adopt(socket, request.session);
      } else {
        writeMessage(socket, await this.answer(request.call, request.args));
      }
      socket.end().resume();
    } catch (error) {
      socket.destroy();
      log.warn({ peerHost, cause: describeFailure(error) }, 'Refused a link from another node');
    }
  }

  /** A node that is frozen or cut off closes nothing by itself. */
  hangUpOn(nodeId: string): void {
    for (const socket of this.linksByNode.get(nodeId)) socket.destroy(new Error('it has left the cluster'));
  }

  close(): void {
    for (const socket of this.links) socket.destroy();
  }

  private async answer(call: keyof Calls, args: unknown[]): Promise<Answer<unknown>> {
    const { calls } = this.options;
    if (!Object.hasOwn(calls, call)) return { failure: `its release does not know the call '${call}'` };
    try {
      return { result: await Reflect.apply(calls[call], calls, args) };
    } catch (error) {
      return { failure: describeFailure(error) };
    }
  }

  private async send<Result>(node: NodeIdentity, request: Request): Promise<[Socket, Result]> {
    const socket = dial(node, this.options.certificate());
    this.track(socket);
    this.file(node.id, socket);
    try {
      await introduce(socket, this.options.secret, node.id);
      writeMessage(socket, request);
      const answer = await readMessage<Answer<Result>>(socket);
      if ('failure' in answer) throw new Error(answer.failure);
      return [socket, answer.result];
    } catch (cause) {
      socket.destroy();
      const { host, port } = node.address;
      throw new Error(`node '${node.name}' at ${host}:${port}: ${describeFailure(cause)}`, { cause });
    }
  }

  private track(socket: Socket): void {
    this.links.add(socket.once('close', () => this.links.delete(socket)));
  }

  private file(nodeId: string, socket: Socket): void {
    this.linksByNode.add(nodeId, socket);
    socket.once('close', () => this.linksByNode.delete(nodeId, socket));
  }
}
