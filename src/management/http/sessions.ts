import { randomBytes } from 'node:crypto';
import type { Clock } from '../../base/clock.ts';
import { type AuthBackend, hasSameName, isSameUser, type Principal } from '../../broker/auth/backend.ts';
import { Actor } from '../api/actor.ts';
import type { SessionEnd } from '../api-types.ts';

/** A session and its cookie are kept this long, so that whoever comes back after a weekend is told why it ended. */
export const SESSION_MEMORY_MS = 7 * 24 * 60 * 60_000;
const MAX_SESSIONS_PER_USER = 100;

/** So that no request begins with a token that expires under it. */
const RENEW_AHEAD_MS = 20_000;

/** How long a console may go on after a provider has changed the user's password or tags. */
const RECHECK_MS = 60_000;

/** What the session of a user from outside can ask of its provider. */
export interface SessionProvider {
  /** Logs in again, with a new token or the same password. Gives undefined if that fails. */
  readonly renew?: (() => Promise<Principal | undefined>) | undefined;
  readonly signOffUrl?: (() => Promise<URL | undefined>) | undefined;
}

interface Session {
  principal: Principal;
  provider: SessionProvider;
  renewedAtMs: number;
  /** A refresh token may work only once, so requests share a renewal. */
  renewal?: Promise<void> | undefined;
  readonly openedAtMs: number;
  /** Once set it stays, even if the cause is undone. */
  end?: SessionEnd;
}

/** The console's logins. They live in this node's memory only, so a restart logs everyone out. */
export class Sessions {
  private readonly clock: Clock;
  private readonly lifetimeMs: number;
  private readonly byToken = new Map<string, Session>();

  constructor(clock: Clock, lifetimeMs: number) {
    this.lifetimeMs = lifetimeMs;
    this.clock = clock;
  }

  open(principal: Principal, provider: SessionProvider): string {
    const nowMs = this.clock.now();
    let own = 0;
    for (const [token, session] of [...this.byToken].reverse()) {
      const isSurplus = isSameUser(session.principal, principal) && ++own >= MAX_SESSIONS_PER_USER;
      if (isSurplus || session.openedAtMs + SESSION_MEMORY_MS <= nowMs) this.close(token);
      else if (session.openedAtMs + this.lifetimeMs <= nowMs) session.provider = {};
    }
    const token = randomBytes(32).toString('base64url');
    this.byToken.set(token, { principal, provider, openedAtMs: nowMs, renewedAtMs: nowMs });
    return token;
  }

  /** The session's principal as the backend knows it now, or why the session has ended. */
  async resume(token: string, backend: AuthBackend): Promise<Principal | SessionEnd> {
    const session = this.byToken.get(token);
    if (!session) return 'unknown';
    if (!session.end && session.provider.renew && this.isRenewalDue(session)) {
      session.renewal ??= this.renew(session);
      await session.renewal;
    }
    const state = session.end ?? this.check(session, backend);
    if (typeof state === 'string') Object.assign(session, { end: state, provider: {} });
    return state;
  }

  close(token: string): SessionProvider | undefined {
    const session = this.byToken.get(token);
    this.byToken.delete(token);
    return session?.provider;
  }

  private isRenewalDue({ principal: { expiresAtMs }, renewedAtMs, openedAtMs }: Session): boolean {
    const { clock } = this;
    if (clock.now() >= openedAtMs + this.lifetimeMs) return false;
    return expiresAtMs === undefined
      ? clock.now() >= renewedAtMs + RECHECK_MS
      : clock.wallNow() >= expiresAtMs - RENEW_AHEAD_MS;
  }

  /** A failure ends the session, since more tries with an old password could lock the account. */
  private async renew(session: Session): Promise<void> {
    const renewed = await session.provider.renew?.();
    if (renewed && hasSameName(renewed, session.principal)) session.principal = renewed;
    else session.end = 'refused';
    session.renewedAtMs = this.clock.now();
    session.renewal = undefined;
  }

  private check({ principal, openedAtMs }: Session, backend: AuthBackend): Principal | SessionEnd {
    if (this.clock.now() >= openedAtMs + this.lifetimeMs) return 'expired';
    const current = backend.refresh(principal);
    return typeof current === 'string' || new Actor(current).is('management') ? current : 'no_tag';
  }
}
