import { systemClock } from '../../base/clock.ts';
import type { Authorizer } from '../../broker/auth/authorizer.ts';
import type { Broker } from '../../broker/broker.ts';
import type { ConnectionInfo, Forwarder } from '../../broker/session/connection-info.ts';
import type { Vhost } from '../../broker/vhost/vhost.ts';
import { connectionError } from '../../model/errors.ts';
import type { ClientSocket } from './client-socket.ts';
import { Flusher } from './outbox.ts';
import type { SocketTransport } from './socket-transport.ts';

/** How long clients get to answer the close of a broker that stops. Real time, whatever clock a test has put in. */
const STOP_GRACE_MS = 1000;

export type Opener = (vhost: Vhost, authorizer: Authorizer) => void;

/** Speaks one protocol on the sockets that it is given. It counts them, and lets their clients into vhosts. */
export abstract class ProtocolServer {
  readonly broker: Broker;
  readonly flusher = new Flusher();
  /** The open sockets, each with whether it counts towards `connection_max`. */
  private readonly transports = new Map<SocketTransport, boolean>();
  private uncounted = 0;
  private onEmpty: (() => void) | undefined = undefined;
  private readonly forwarder: Forwarder<ClientSocket> | undefined;

  constructor(broker: Broker, forwarder: Forwarder<ClientSocket> | undefined) {
    this.broker = broker;
    this.forwarder = forwarder;
  }

  /** Takes a client that has just connected. */
  abstract accept(socket: ClientSocket): void;
  /** Takes a client that another node has logged in, and that waits to be let into its vhost. */
  abstract adopt(socket: ClientSocket, info: ConnectionInfo): void;

  /** Rejects with the refusal. For a vhost of another node, the client goes there with what `forwarded` gives. */
  admit(
    transport: SocketTransport,
    info: ConnectionInfo,
    open: Opener,
    forwarded?: () => ConnectionInfo,
  ): Promise<void> {
    const { forwarder, broker } = this;
    if (this.transports.get(transport) === false) {
      const cause = `node connection limit (${broker.context.settings.maxConnections}) is reached`;
      return Promise.reject(connectionError('NOT_ALLOWED', `connection refused: ${cause}`));
    }
    transport.socket.loggedIn?.();
    return broker.admission.admit(
      info,
      (vhost, authorizer) => transport.socket.destroyed || open(vhost, authorizer),
      forwarder && forwarded && (() => forward(transport, forwarded(), forwarder)),
    );
  }

  /** Closes every socket without a word, as a failing network would. */
  dropAll(): void {
    for (const transport of this.transports.keys()) transport.drop('dropped on request');
  }

  /** Call when the broker has closed its connections. Resolves when all sockets are closed too. */
  async close(): Promise<void> {
    for (const transport of this.transports.keys()) if (transport.isInHandshake) transport.drop('stopping');
    if (this.transports.size === 0) return;
    const timer = systemClock.at(systemClock.now() + STOP_GRACE_MS, () => this.dropAll());
    await new Promise<void>((resolve) => {
      this.onEmpty = resolve;
    });
    timer.cancel();
  }

  /** How many of its sockets are beyond `connection_max`. */
  protected get spareSockets(): number {
    return this.uncounted;
  }

  /** Returns false at `connection_max`. */
  protected track(transport: SocketTransport, isForwarded = false): boolean {
    const isCounted = this.broker.admission.reserveSocket(isForwarded);
    if (!isCounted) this.uncounted++;
    this.transports.set(transport, isCounted);
    transport.socket.on('close', () => this.forget(transport));
    return isCounted;
  }

  protected forget(transport: SocketTransport): void {
    const isCounted = this.transports.get(transport);
    if (!this.transports.delete(transport)) return;
    if (isCounted) this.broker.admission.releaseSocket();
    else this.uncounted--;
    if (this.transports.size === 0) this.onEmpty?.();
  }

  protected dropAtLimit({ socket }: SocketTransport): void {
    const { settings, log } = this.broker.context;
    log.warn({ peer: socket.remoteAddress, limit: settings.maxConnections }, 'Connection refused: too many are open');
    socket.destroy();
  }
}

async function forward(
  transport: SocketTransport,
  info: ConnectionInfo,
  forwarder: Forwarder<ClientSocket>,
): Promise<boolean> {
  let isForwarded = false;
  transport.cancelTimer();
  transport.stopReading();
  try {
    isForwarded = await forwarder(transport.socket, info);
  } finally {
    if (!isForwarded) transport.startReading();
  }
  return isForwarded;
}
