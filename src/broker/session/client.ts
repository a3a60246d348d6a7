import type { Timer } from '../../base/clock.ts';
import type { Steps } from '../../base/tasks.ts';
import type { Block, Producer } from '../../queue/queue.ts';
import { type Authorizer, type Caller, ExpiredAuthorizer } from '../auth/authorizer.ts';
import type { Principal } from '../auth/backend.ts';
import { retryWhenAnswered } from '../auth/pending-answers.ts';
import type { Announce } from '../events.ts';
import type { Vhost } from '../vhost/vhost.ts';
import type { ConnectionInfo } from './connection-info.ts';
import { Session, type SessionListener } from './session.ts';
import { Throttle, type ThrottledInput } from './throttle.ts';

/** What waits to be written to a client. When `isFull` has ended, the protocol calls `Client.drained`. */
export interface ClientOutput {
  readonly isFull: boolean;
  readonly waitingBytes: number;
  readonly sentBytes: number;
}

/** What the broker needs of the protocol that a client speaks. */
export interface ClientTransport extends ThrottledInput {
  readonly output: ClientOutput;
  readonly receivedBytes: number;
  /** The client has asked to close, and waits for the answer. */
  readonly isClosing: boolean;
  /** The client can send a new token. One that cannot is closed when its token expires. */
  readonly renewsTokens?: boolean;
  /** Tells the client why, and calls `Client.end` before it returns. */
  close(reason: string): void;
}

/** A receiver that was out of room, and wants to know when that may have changed. */
export interface Blocked {
  wake(): void;
}

/** One connection to a vhost, in any protocol. It owns the client's sessions and exclusive queues. */
export class Client implements Caller, Producer {
  readonly info: ConnectionInfo;
  readonly vhost: Vhost;
  /** Both are replaced when a token is renewed, and the authorizer when it expires. */
  principal: Principal;
  authorizer: Authorizer;
  readonly connection: object = this;
  readonly transport: ClientTransport;
  readonly output: ClientOutput;
  readonly throttle: Throttle;
  /** By their numbers. */
  readonly sessions = new Map<number, Session>();
  readonly awaitingOutput = new Set<Blocked>();
  readonly announce: Announce;
  /** What its open transactions hold. */
  transactionBytes = 0;
  private hasEnded = false;
  private expiry: Timer | undefined = undefined;

  /** `Clients.open` makes one that the API lists. One that is made here directly announces nothing. */
  constructor(
    info: ConnectionInfo,
    vhost: Vhost,
    authorizer: Authorizer,
    transport: ClientTransport,
    announce: Announce = () => undefined,
  ) {
    this.info = info;
    this.vhost = vhost;
    this.principal = info.principal;
    this.authorizer = authorizer;
    this.transport = transport;
    this.output = transport.output;
    this.announce = announce;
    this.throttle = new Throttle(transport, vhost.context.alarms, vhost.store.committer, vhost.tasks);
    this.watchExpiry();
  }

  get state(): Throttle['state'] | 'closing' {
    return this.hasEnded || this.transport.isClosing ? 'closing' : this.throttle.state;
  }

  openSession(number: number, listener: SessionListener): Session {
    const session = new Session(this, number, listener);
    this.sessions.set(number, session);
    this.announce({ type: 'channel.created', session });
    return session;
  }

  holds(block: Block, index: number): boolean {
    for (const session of this.sessions.values()) if (session.holds(block, index)) return true;
    return false;
  }

  drained(): void {
    for (const blocked of this.awaitingOutput) {
      if (this.output.isFull) return;
      this.awaitingOutput.delete(blocked);
      blocked.wake();
    }
  }

  renew(principal: Principal, authorizer: Authorizer): void {
    if (this.hasEnded) return;
    this.principal = principal;
    this.authorizer = authorizer;
    this.watchExpiry();
    this.permissionsChanged();
  }

  permissionsChanged(): void {
    retryWhenAnswered(() => this.cancelForbidden()).catch((error: Error) => this.close(error.message));
  }

  /** Cancels the consumers that may no longer read their queues, all before any other could be served in their place. */
  private cancelForbidden(): void {
    const forbidden = [...this.sessions.values()]
      .flatMap((session) => [...session.subscriptions.values()])
      .filter(({ queue }) => !this.authorizer.allows('read', 'queue', queue.name));
    for (const subscription of forbidden) subscription.cancelledByQueue();
    for (const { queue } of forbidden) queue.wake();
  }

  /** Closes the connection from the broker's side. Unless they are very many, its deliveries are back when this returns. */
  close(reason: string): void {
    this.transport.close(reason);
  }

  /** Gives back all that it holds. No session may take what another one returns, so all stop first. `whenDone` may run in a later turn. */
  end(whenDone?: () => void): void {
    if (this.hasEnded) return;
    this.hasEnded = true;
    this.expiry?.cancel();
    for (const session of this.sessions.values()) session.isOpen = false;
    const closings = Array.from(this.sessions.values(), (session) => session.shut());
    this.inTurns(this.giveBack([...closings, this.vhost.queues.removeAllOf(this)], whenDone));
  }

  /** Runs a job that may be long. The client's next requests wait for it. A vhost that stops has no later turns. */
  inTurns(steps: Steps): void {
    const { tasks, stopping } = this.vhost;
    let release: (() => void) | undefined;
    function* job(): Steps {
      yield* steps;
      release?.();
    }
    if (!tasks.inTurns(job(), stopping ? Infinity : undefined) && !this.hasEnded) release = this.throttle.hold();
  }

  private *giveBack(jobs: readonly Steps[], whenDone: (() => void) | undefined): Steps {
    for (const job of jobs) yield* job;
    this.announce({ type: 'connection.closed', client: this });
    whenDone?.();
  }

  private watchExpiry(): void {
    const { expiresAtMs } = this.principal;
    const { networkClock: clock } = this.vhost.context;
    this.expiry?.cancel();
    if (expiresAtMs === undefined) return;
    this.expiry = clock.at(clock.now() + expiresAtMs - clock.wallNow(), () => this.expire());
  }

  private expire(): void {
    const { name: connection, user, vhost } = this.info;
    this.vhost.context.log.warn({ connection, user, vhost }, "A connection's token has expired");
    this.authorizer = new ExpiredAuthorizer(user, vhost);
    if (this.transport.renewsTokens) this.permissionsChanged();
    else this.close('the token has expired');
  }
}
