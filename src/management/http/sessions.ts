import { randomBytes } from 'node:crypto';
import type { Clock } from '../../base/clock.ts';
import type { AuthBackend, Principal } from '../../broker/auth/backend.ts';
import { Actor } from '../api/actor.ts';
import type { SessionEnd } from '../api-types.ts';

/** A session and its cookie are kept this long, so that whoever comes back after a weekend is told why it ended. */
export const SESSION_MEMORY_MS = 7 * 24 * 60 * 60_000;
const MAX_SESSIONS_PER_USER = 100;

interface Session {
  readonly principal: Principal;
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

  open(principal: Principal): string {
    const nowMs = this.clock.now();
    let own = 0;
    for (const [token, session] of [...this.byToken].reverse()) {
      const isSurplus = session.principal.name === principal.name && ++own >= MAX_SESSIONS_PER_USER;
      if (isSurplus || session.openedAtMs + SESSION_MEMORY_MS <= nowMs) this.close(token);
    }
    const token = randomBytes(32).toString('base64url');
    this.byToken.set(token, { principal, openedAtMs: nowMs });
    return token;
  }

  /** The session's principal as the backend knows it now, or why the session has ended. */
  resume(token: string, backend: AuthBackend): Principal | SessionEnd {
    const session = this.byToken.get(token);
    if (!session) return 'unknown';
    const state = session.end ?? this.check(session, backend);
    if (typeof state === 'string') session.end = state;
    return state;
  }

  close(token: string): void {
    this.byToken.delete(token);
  }

  private check({ principal, openedAtMs }: Session, backend: AuthBackend): Principal | SessionEnd {
    if (this.clock.now() >= Math.min(openedAtMs + this.lifetimeMs, principal.expiresAtMs ?? Infinity)) return 'expired';
    const current = backend.refresh(principal);
    return typeof current === 'string' || new Actor(current).is('management') ? current : 'no_tag';
  }
}
