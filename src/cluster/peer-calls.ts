import type { Socket } from 'node:net';
import { addAbortSignal } from 'node:stream';
import type { Server } from 'node:tls';
import type { Clock } from '../base/clock.ts';
import type { Logger } from '../base/logger.ts';
import { Multimap } from '../base/multimap.ts';
import type { ConnectionInfo } from '../broker/session/connection-info.ts';
import { describeFailure } from '../store/kv/postgres/connections.ts';
import {
  type ClientCertificate,
  dial,
  HANDSHAKE_TIMEOUT_MS,
  linkKey,
  linkServer,
  openLink,
  PEER_HEADER,
  readMessage,
  writeMessage,
} from './peer-link.ts';
import type { NodeIdentity } from './registry.ts';

/** What one node can ask of another. Nodes of different releases meet, so calls and arguments are only ever added. */
interface Calls {
  serves(vhost: string): boolean;
  /** Resolves once that node has read the metadata again. */
  catchUp(): Promise<void>;
  /** Closes the connections with these names, as at a shutdown. */
  dismiss(names: string[]): void;
  manage(request: string): Promise<string>;
  /** Takes events as JSON, and tells whether anything is bound to the event exchange. */
  publishEvents(events: string): boolean;
  /** Something has been bound to the event exchange. */
  inviteEvents(): void;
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
  readonly clock: Clock;
  readonly log: Logger;
  /** `left` is aborted when the caller hangs up. */
  calls(left: AbortSignal): Calls;
  /** The socket carries the rest of a client's connection to a vhost that `serves` has just affirmed. */
  adopt(socket: Socket, info: ConnectionInfo): void;
}

/** Each call and each forwarded client has a link of its own, so none can hold up another. */
export class PeerCalls {
  private readonly options: PeerCallsOptions;
  private readonly server: Server;
  private readonly sockets = new Set<Socket>();
  private readonly linksByNode = new Multimap<string, Socket>();

  constructor(options: PeerCallsOptions) {
    this.options = options;
    this.server = linkServer(
      linkKey(options.secret, options.ownId),
      (link) => void this.serve(link),
      (error) => this.logRefusal(error),
    );
  }

  call<Name extends keyof Calls>(
    node: NodeIdentity,
    call: Name,
    ...args: Parameters<Calls[Name]>
  ): Promise<Awaited<ReturnType<Calls[Name]>>> {
    return this.callUntil(undefined, node, call, ...args);
  }

  /** Hangs up at the signal, so that the other node can stop its work. */
  async callUntil<Name extends keyof Calls>(
    signal: AbortSignal | undefined,
    node: NodeIdentity,
    call: Name,
    ...args: Parameters<Calls[Name]>
  ): Promise<Awaited<ReturnType<Calls[Name]>>> {
    const request = { caller: this.options.ownId, call, args };
    const [socket, result] = await this.send<Awaited<ReturnType<Calls[Name]>>>(node, request, signal);
    socket.destroy();
    return result;
  }

  /** Hands a client to the node. Gives the socket for its bytes, or undefined if the node does not serve the vhost. */
  async forward(node: NodeIdentity, info: ConnectionInfo): Promise<Socket | undefined> {
    const [socket, isAdopted] = await this.send<boolean>(node, { caller: this.options.ownId, session: info });
    if (isAdopted) return socket;
    socket.destroy();
    return undefined;
  }

  /** Takes over a socket if the header that it has sent is a node's, and returns whether it is. */
  accept(socket: Socket, header: Buffer): boolean {
    if (!header.equals(PEER_HEADER)) return false;
    this.track(socket);
    this.server.emit('connection', socket);
    return true;
  }

  private async serve(socket: Socket): Promise<void> {
    const { adopt } = this.options;
    const hangUp = new AbortController();
    const calls = this.options.calls(hangUp.signal);
    try {
      const request = await readMessage<Request>(socket);
      this.trackByNode(request.caller, socket);
      if ('session' in request) {
        const result = calls.serves(request.session.vhost);
        writeMessage(socket, { result });
        if (result) return adopt(socket, request.session);
      } else {
        // Only a socket that is being read notices its end.
        socket.once('close', () => hangUp.abort()).resume();
        writeMessage(socket, await this.answer(calls, request.call, request.args));
      }
      socket.end().resume();
    } catch (error) {
      socket.destroy();
      this.logRefusal(error);
    }
  }

  /** Closes the links to a node that has left, since one that is frozen or cut off closes nothing itself. */
  hangUpOn(nodeId: string): void {
    for (const socket of this.linksByNode.get(nodeId)) socket.destroy(new Error('it has left the cluster'));
  }

  close(): void {
    for (const socket of this.sockets) socket.destroy();
  }

  private async answer(calls: Calls, call: keyof Calls, args: unknown[]): Promise<Answer<unknown>> {
    if (!Object.hasOwn(calls, call)) return { failure: `its release does not know the call '${call}'` };
    try {
      return { result: await Reflect.apply(calls[call], calls, args) };
    } catch (error) {
      return { failure: describeFailure(error) };
    }
  }

  private async send<Result>(node: NodeIdentity, request: Request, signal?: AbortSignal): Promise<[Socket, Result]> {
    const { certificate, secret, clock } = this.options;
    const socket = dial(node.address, certificate());
    const giveUp = (): Socket => socket.destroy(new Error(`no answer in ${HANDSHAKE_TIMEOUT_MS} ms`));
    const timeout = clock.at(clock.now() + HANDSHAKE_TIMEOUT_MS, giveUp);
    this.track(socket);
    this.trackByNode(node.id, socket);
    try {
      const link = await openLink(socket, linkKey(secret, node.id)).finally(() => timeout.cancel());
      if (signal) addAbortSignal(signal, link);
      writeMessage(link, request);
      const answer = await readMessage<Answer<Result>>(link);
      if ('failure' in answer) throw new Error(answer.failure);
      return [link, answer.result];
    } catch (cause) {
      socket.destroy();
      const { host, port } = node.address;
      throw new Error(`node '${node.name}' at ${host}:${port}: ${describeFailure(cause)}`, { cause });
    }
  }

  private logRefusal(error: unknown): void {
    this.options.log.warn({ cause: describeFailure(error) }, 'Refused a link from another node');
  }

  private track(socket: Socket): void {
    this.sockets.add(socket.once('close', () => this.sockets.delete(socket)));
  }

  private trackByNode(nodeId: string, socket: Socket): void {
    this.linksByNode.add(nodeId, socket);
    socket.once('close', () => this.linksByNode.delete(nodeId, socket));
  }
}
