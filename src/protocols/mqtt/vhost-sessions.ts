import { OPERATOR } from '../../broker/auth/authorizer.ts';
import { type AuthBackend, isSameUser, type Principal } from '../../broker/auth/backend.ts';
import { ClientAuthorizer } from '../../broker/auth/client-authorizer.ts';
import { retryWhenAnswered } from '../../broker/auth/pending-answers.ts';
import type { Client } from '../../broker/session/client.ts';
import { inLocalSession } from '../../broker/session/local-session.ts';
import { RetainedMessages } from '../../broker/vhost/retained.ts';
import { StoredSessions } from '../../broker/vhost/stored-sessions.ts';
import type { Vhost } from '../../broker/vhost/vhost.ts';
import type { MqttSettings } from '../../model/protocol-settings.ts';
import { TopicAddress } from './messages.ts';
import { publishPacket } from './publishing.ts';
import { MqttError } from './reasons.ts';
import { MqttSession, type SessionRecord } from './session.ts';
import { SessionQueues } from './session-queues.ts';
import { publishOfWill } from './wills.ts';

export interface SessionRequest {
  readonly clientId: string;
  readonly isCleanStart: boolean;
  readonly expirySeconds: number;
}

/** The sessions and retained messages of one loaded vhost. It decides when a session begins and ends. */
export class VhostSessions {
  readonly vhost: Vhost;
  readonly settings: MqttSettings;
  readonly retained: RetainedMessages;
  readonly queues: SessionQueues;
  private readonly byClientId = new Map<string, MqttSession>();
  /** The batch that erases the stored session that has ended last. */
  private endBatch = 0;
  private readonly stored: StoredSessions<SessionRecord>;
  private readonly backend: AuthBackend;

  private constructor(vhost: Vhost, settings: MqttSettings, backend: AuthBackend) {
    this.vhost = vhost;
    this.settings = settings;
    this.backend = backend;
    this.retained = new RetainedMessages(vhost.store);
    this.stored = new StoredSessions(vhost.store);
    this.queues = new SessionQueues(vhost, settings);
  }

  static async load(vhost: Vhost, settings: MqttSettings, backend: AuthBackend): Promise<VhostSessions> {
    const sessions = new VhostSessions(vhost, settings, backend);
    const { byClientId } = sessions;
    await sessions.retained.load();
    await sessions.stored.load((id, record) => {
      const session = MqttSession.restore(id, record, sessions.stored);
      byClientId.set(session.clientId, session);
    });
    if (vhost.stopping) return sessions;
    sessions.queues.restore(byClientId.values());
    await vhost.tasks.pacer.each([...byClientId.values()], (session) => {
      // A client that was connected when the broker died counts as having left now.
      if (session.disconnectedAtMs === undefined) sessions.disconnected(session);
      else sessions.review(session);
    });
    return sessions;
  }

  get hasUnsavedEnd(): boolean {
    return this.endBatch > this.vhost.store.committer.committed;
  }

  /** Throws `AnswerPending` until all permissions are known that `open` and taking up the subscriptions may check. */
  askAhead(client: Client, clientId: string, isCleanStart: boolean): void {
    const old = this.byClientId.get(clientId);
    const kept = old && isSameUser(old.principal, client.principal) ? old.subscriptions.values() : [];
    const imported = this.queues.imported(clientId).map(({ subscription }) => subscription);
    this.queues.askAhead(client, clientId, isCleanStart ? [] : [...kept, ...imported]);
  }

  /** Starts or resumes a session, and closes its earlier connection. Throws if the client identifier is another user's. */
  open(client: Client, request: SessionRequest): { session: MqttSession; isPresent: boolean } {
    const { clientId, isCleanStart, expirySeconds } = request;
    const { principal } = client.info;
    const { context } = this.vhost;
    if (expirySeconds > 0) context.features.use('mqtt');
    let session = this.release(clientId, principal, isCleanStart);
    let isPresent = session !== undefined;
    if (!session) {
      if (expirySeconds > 0) context.heapRoom.checkRoomFor('session');
      session = new MqttSession(clientId, principal, this.stored);
      if (!isCleanStart && expirySeconds > 0) isPresent = this.queues.adopt(client, session);
      else this.queues.removeAll(client, session);
      this.byClientId.set(clientId, session);
    }
    session.timer?.cancel();
    session.principal = principal;
    session.authorizer = client.authorizer;
    session.expirySeconds = expirySeconds;
    session.disconnectedAtMs = undefined;
    session.will = undefined;
    if (expirySeconds > 0) session.startStoring();
    session.changed();
    return { session, isPresent };
  }

  disconnected(session: MqttSession): void {
    session.connection = undefined;
    session.disconnectedAtMs = Math.floor(this.vhost.clock.now());
    session.changed();
    this.review(session);
  }

  /** Call when the vhost has been unloaded. */
  stop(): void {
    for (const { timer } of this.byClientId.values()) timer?.cancel();
  }

  /** Frees the client identifier for a new connection, and returns the session if that may resume it. */
  private release(clientId: string, principal: Principal, isCleanStart: boolean): MqttSession | undefined {
    const old = this.byClientId.get(clientId);
    if (!old) return undefined;
    const isOwn = isSameUser(old.principal, principal);
    const isAbandoned = !this.queues.isIntact(old) || this.backend.refresh(old.principal) === 'user_deleted';
    if (!isOwn && !isAbandoned) throw new MqttError('notAuthorized', "the client identifier is another user's");
    old.connection?.takenOver();
    if (!this.byClientId.has(clientId)) return undefined;
    if (!isCleanStart && !isAbandoned) return old;
    this.end(old);
    return undefined;
  }

  /** Does what has fallen due for a session without a connection, and waits for the next. */
  private review(session: MqttSession): void {
    const { clock, tasks, stopping } = this.vhost;
    const leftAtMs = session.disconnectedAtMs as number;
    const endsAtMs = leftAtMs + session.expirySeconds * 1000;
    const willAtMs = (): number => leftAtMs + (session.will?.delaySeconds ?? Infinity) * 1000;
    if (clock.now() >= endsAtMs) {
      this.end(session);
      return;
    }
    if (clock.now() >= willAtMs()) this.sendWill(session);
    const dueAtMs = Math.min(endsAtMs, willAtMs());
    if (!stopping) session.timer = clock.at(dueAtMs, () => tasks.now(() => this.review(session)));
  }

  private end(session: MqttSession): void {
    session.timer?.cancel();
    this.byClientId.delete(session.clientId);
    this.queues.removeAll(OPERATOR, session);
    this.sendWill(session);
    session.erase();
    if (session.isStored) this.endBatch = this.vhost.store.committer.pendingBatch;
  }

  private sendWill(session: MqttSession): void {
    const { vhost } = this;
    const { will, principal, clientId } = session;
    if (!will) return;
    session.will = undefined;
    const send = async (): Promise<void> => {
      // With the connection's authorizer the will is sent in this turn, which a vhost that is stopping needs.
      const authorizer = session.authorizer ?? (await this.backend.authorize(principal, vhost.name));
      session.changed();
      if (vhost.context.networkClock.wallNow() >= (principal.expiresAtMs ?? Infinity))
        throw new Error('the token has expired');
      if (!authorizer) throw new Error(`user '${principal.name}' may no longer use the vhost`);
      await inLocalSession(
        `the will of ${clientId}`,
        principal,
        vhost,
        session.authorizer ?? new ClientAuthorizer(authorizer, clientId),
        async (local) => {
          const packet = publishOfWill(will);
          const address = new TopicAddress(this.settings.exchange, packet.topic);
          let tries = 0;
          await retryWhenAnswered(() => {
            if (tries++ > 0 && vhost.stopping) throw new Error('the vhost stopped while a permission was asked for');
            return publishPacket(local, this.retained, address, packet, undefined);
          });
        },
      );
    };
    const failed = ({ message: cause }: Error): void =>
      vhost.context.log.warn({ vhost: vhost.name, clientId, cause }, 'An MQTT will was not published');
    vhost.tasks.track(send().catch(failed));
  }
}
