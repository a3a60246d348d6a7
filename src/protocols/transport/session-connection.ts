import type { Authorizer } from '../../broker/auth/authorizer.ts';
import type { Credentials, Principal } from '../../broker/auth/backend.ts';
import { nameInLog } from '../../broker/auth/backend.ts';
import { AnswerPending } from '../../broker/auth/pending-answers.ts';
import type { Client, ClientOutput, ClientTransport } from '../../broker/session/client.ts';
import type { ConnectionInfo } from '../../broker/session/connection-info.ts';
import type { Session, SessionListener } from '../../broker/session/session.ts';
import { type AmqpError, connectionError, REPLY_CODES } from '../../model/errors.ts';
import { type ClientSocket, endsOf, peerOf, protocolOn } from './client-socket.ts';
import type { FrameSplitter } from './frame-splitter.ts';
import type { ProtocolServer } from './protocol-server.ts';
import { SocketTransport } from './socket-transport.ts';

/** What a client's first frame settles, beside who it is. */
export type ConnectRequest = Required<
  Pick<ConnectionInfo, 'protocol' | 'vhost' | 'heartbeatSeconds' | 'clientProperties'>
>;

/** A connection that is one session, as those of STOMP and MQTT are. Its frames are handled strictly one after another. */
export abstract class SessionConnection extends SocketTransport implements ClientTransport, SessionListener {
  protected client: Client | undefined = undefined;
  protected phase: 'greeting' | 'admitting' | 'open' | 'closed' = 'greeting';
  protected abstract readonly protocolName: 'stomp' | 'mqtt';
  protected abstract readonly reader: FrameSplitter;
  private info: ConnectionInfo | undefined = undefined;
  private heardAtMs = 0;
  private readonly server: ProtocolServer;

  constructor(socket: ClientSocket, server: ProtocolServer) {
    super(socket, server.broker.context, server.flusher);
    this.server = server;
  }

  /** Takes up what another node has read of the first frame, as `enter` has passed it on. */
  protected abstract restore(handshake: string): void;
  /** The client has been let in. Answer its first frame and call `opened`, or hold the input until then. */
  protected abstract open(session: Session): void;
  /** Whether the error is a refusal that may be shown to the client, and no fault of the broker's. */
  protected abstract isRefusal(error: unknown): error is Error;
  protected abstract silenceError(limitMs: number): Error;
  protected abstract sendRefusal(error: Error, wasOpen: boolean): void;
  /** Gives back what the protocol holds, and calls `Client.end`. */
  protected abstract release(client: Client): void;

  get output(): ClientOutput {
    return this.outbox;
  }

  get isClosing(): boolean {
    return this.phase === 'closed';
  }

  override get isInHandshake(): boolean {
    return this.phase !== 'closed' && !this.client;
  }

  begin(): void {
    const { handshakeTimeoutMs } = this.context.settings;
    this.after(handshakeTimeoutMs, () => this.drop(`no handshake within ${handshakeTimeoutMs} ms`));
    this.startReading();
  }

  adopt(info: ConnectionInfo, handshake: string): void {
    this.restore(handshake);
    this.admit(info);
    this.startReading();
  }

  close(reason: string): void {
    this.fail(connectionError('CONNECTION_FORCED', reason));
  }

  timedOut(error: AmqpError): void {
    this.fail(error);
  }

  blocked(): void {
    // These protocols have no way to tell of an alarm.
  }

  confirmed(): void {
    // Their receipts wait in `OrderedReplies`, among the answers to other frames.
  }

  returned(): void {
    // They publish nothing as mandatory.
  }

  /** Tells the client why, and closes the connection. */
  fail(error: unknown): void {
    if (this.phase === 'closed') return;
    const { log } = this.context;
    const wasOpen = this.phase === 'open';
    const fields = this.logFields();
    const refusal = this.isRefusal(error) ? error : connectionError('INTERNAL_ERROR', 'see the log of the broker');
    if (refusal !== error) log.error({ ...fields, err: error }, 'A fault in serving a connection');
    const level = (refusal as AmqpError).replyCode === REPLY_CODES.CONNECTION_FORCED ? 'info' : 'warn';
    const cause = refusal.cause ?? refusal.message;
    log[level]({ ...fields, cause }, wasOpen ? 'Connection closed by the broker' : 'Connection refused');
    this.shut();
    this.sendRefusal(refusal, wasOpen);
    this.end();
  }

  protected authorizerFor(_info: ConnectionInfo, ofUser: Authorizer): Authorizer {
    return ofUser;
  }

  /** Reads nothing more until the promise has settled. A rejection closes the connection. */
  protected hold<Result>(until: Promise<Result>, then?: (result: Result) => void): void {
    this.pause('held frames');
    until
      .then((result) => {
        this.resume('held frames');
        if (this.phase !== 'closed') then?.(result);
      })
      .catch((error) => this.fail(error));
  }

  /** For a `catch`: holds the input for a permission that is being asked for, and throws any other error on. */
  protected holdForAnswer(error: unknown, asked: number, retry: (asked: number) => void): void {
    if (!(error instanceof AnswerPending)) throw error;
    this.hold(error.wait(asked), () => retry(asked + 1));
  }

  /** False during an alarm. The frame then has to be left unread, and comes again when the alarm has ended. */
  protected mayPublish(client: Client): boolean {
    const turn = client.throttle.beforePublish();
    if (turn) this.hold(turn);
    return turn === undefined;
  }

  /** `refused` makes the error that the client is told of. Its `cause` is for the log alone. */
  protected logIn(credentials: Credentials, refused: () => Error, then: (principal: Principal) => void): void {
    this.phase = 'admitting';
    this.hold(this.server.broker.logins.logIn(credentials, peerOf(this.socket), this.protocolName), (login) => {
      if ('principal' in login) then(login.principal);
      else
        this.fail(Object.assign(refused(), { cause: `user '${nameInLog(credentials.username)}': ${login.refusal}` }));
    });
  }

  /** `handshake` gives what another node would need to answer the first frame. */
  protected enter(
    request: ConnectRequest,
    principal: Principal,
    credentials: Credentials,
    handshake: () => string,
  ): void {
    const login = {
      principal,
      user: principal.name,
      authMechanism: credentials.kind === 'certificate' ? 'EXTERNAL' : 'PLAIN',
    };
    const connectedAtMs = Math.floor(this.context.networkClock.wallNow());
    const protocol = protocolOn(this.socket, request.protocol);
    const info = {
      ...endsOf(this.socket),
      ...login,
      ...request,
      protocol,
      connectedAtMs,
      channelMax: 0,
      frameMaxBytes: 0,
    };
    this.admit(info, () => ({ ...info, handshake: handshake() }));
  }

  private admit(info: ConnectionInfo, forwarded?: () => ConnectionInfo): void {
    const { server } = this;
    const { clients, admission } = server.broker;
    this.info = info;
    this.phase = 'admitting';
    this.pause('handshake');
    const admitted = server.admit(
      this,
      info,
      (vhost, authorizer) => {
        admission.checkChannelLimit(info.principal);
        this.client = clients.open(info, vhost, this.authorizerFor(info, authorizer), this);
        this.open(this.client.openSession(1, this));
      },
      forwarded,
    );
    admitted.catch((error) => this.fail(error));
  }

  /** A limit of 0 is none. `beat` is called at each `beatMs`. */
  protected opened(silenceLimitMs: number, beatMs = 0, beat?: () => void): void {
    this.phase = 'open';
    this.heardAtMs = this.context.networkClock.now();
    this.cancelTimer();
    if (silenceLimitMs > 0 || beatMs > 0) this.keepAlive(silenceLimitMs || Infinity, beatMs || Infinity, beat);
    this.resume('handshake');
    this.context.log.info(this.logFields(), 'Connection opened');
  }

  /** The client has said goodbye. */
  protected disconnected(): void {
    this.context.log.info(this.logFields(), 'Connection closed');
    this.shut();
  }

  protected override read(chunk: Buffer): void {
    if (this.phase === 'closed') return;
    this.heardAtMs = this.context.networkClock.now();
    try {
      const rest = this.reader.read(chunk);
      this.taken(chunk, this.isClosing ? undefined : rest);
    } catch (error) {
      this.fail(error);
    }
  }

  protected override onDrained(): void {
    this.client?.drained();
  }

  protected override onEnd(cause: string): void {
    if (this.phase === 'closed') return;
    this.context.log[this.client ? 'warn' : 'debug']({ ...this.logFields(), cause }, 'Connection lost');
    this.shut();
  }

  protected logFields(): object {
    const { info } = this;
    if (!info) return { connection: endsOf(this.socket).name };
    return { connection: info.name, user: info.user, vhost: info.vhost, protocol: info.protocol };
  }

  /** A client that is not being read is not judged silent, unless that is because it does not read. */
  private keepAlive(silenceLimitMs: number, beatMs: number, beat: (() => void) | undefined): void {
    const { networkClock, tasks } = this.context;
    const check = (): void => {
      const nowMs = networkClock.now();
      if (this.isPaused && !this.hasUnreadReplies) this.heardAtMs = nowMs;
      const leftMs = this.heardAtMs + silenceLimitMs - nowMs;
      if (leftMs <= 0) {
        tasks.now(() => this.fail(this.silenceError(silenceLimitMs)));
        return;
      }
      if (!this.outbox.isFull) beat?.();
      this.after(Math.min(leftMs, beatMs), check);
    };
    this.after(Math.min(silenceLimitMs, beatMs), check);
  }

  private shut(): void {
    this.phase = 'closed';
    if (this.client) this.release(this.client);
  }
}
