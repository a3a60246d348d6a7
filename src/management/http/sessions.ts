import { randomBytes } from 'node:crypto';
import type { Clock } from '../../base/clock.ts';

export interface Login {
  readonly userName: string;
  /** The session ends when the user's password is no longer this one. */
  readonly passwordHash: string;
}

export const SESSION_LIFETIME_MS = 8 * 60 * 60_000;
const MAX_SESSIONS_PER_USER = 100;

/** The console's logins. They live in this node's memory only, so a restart logs everyone out. */
export class Sessions {
  private readonly clock: Clock;
  private readonly byToken = new Map<string, Login & { readonly endsAtMs: number }>();

  constructor(clock: Clock) {
    this.clock = clock;
  }

  open(login: Login): string {
    let own = 0;
    for (const [token, session] of [...this.byToken].reverse()) {
      const isSurplus = session.userName === login.userName && ++own >= MAX_SESSIONS_PER_USER;
      if (isSurplus || session.endsAtMs <= this.clock.now()) this.close(token);
    }
    const token = randomBytes(32).toString('base64url');
    this.byToken.set(token, { ...login, endsAtMs: this.clock.now() + SESSION_LIFETIME_MS });
    return token;
  }

  find(token: string): Login | undefined {
    const session = this.byToken.get(token);
    return session && session.endsAtMs > this.clock.now() ? session : undefined;
  }

  close(token: string): void {
    this.byToken.delete(token);
  }
}
