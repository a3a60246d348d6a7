import type { BrokerContext } from '../context.ts';
import { NO_PASSWORD, passwordMatches } from './passwords.ts';
import type { User, Users } from './users.ts';

/** The refusal is for the log. A client learns only that it was refused. */
export type Login = { readonly user: User } | { readonly refusal: string };

interface Failures {
  count: number;
  nextAttemptAtMs: number;
}

const FREE_FAILURES = 5;
const FIRST_WAIT_MS = 100;
const LONGEST_WAIT_MS = 3000;
const LONGEST_LINE_MS = 30_000;
const REMEMBERED_PEERS = 10_000;

const isLoopback = (address: string): boolean => /^(::1$|(::ffff:)?127\.)/.test(address);

/** Checks logins, for AMQP and HTTP alike. */
export class Logins {
  private readonly failures = new Map<string, Failures>();
  private readonly context: BrokerContext;
  private readonly users: Users;

  constructor(context: BrokerContext, users: Users) {
    this.context = context;
    this.users = users;
  }

  /** After a few failures, attempts for that user from that address take turns, so guessing in parallel is no faster. */
  async withPassword(name: string, password: string | Buffer, peerHost: string): Promise<Login> {
    const key = `${peerHost} ${name.slice(0, 255)}`;
    const earlier = this.failures.get(key);
    if (earlier && earlier.count >= FREE_FAILURES) {
      const { networkClock } = this.context;
      const waitMs = Math.min(FIRST_WAIT_MS * 2 ** (earlier.count - FREE_FAILURES), LONGEST_WAIT_MS);
      const turnAtMs = Math.max(earlier.nextAttemptAtMs, networkClock.now()) + waitMs;
      if (turnAtMs > networkClock.now() + LONGEST_LINE_MS) return { refusal: 'too many failed logins' };
      earlier.nextAttemptAtMs = turnAtMs;
      await new Promise<void>((resolve) => networkClock.at(turnAtMs, resolve));
    }
    if (passwordMatches(this.users.get(name) ?? NO_PASSWORD, password)) {
      this.failures.delete(key);
      return this.loginTrusted(name, peerHost);
    }
    this.noteFailure(key);
    return { refusal: 'invalid credentials' };
  }

  /** For a user whom a certificate or an earlier login has identified. */
  loginTrusted(name: string, peerHost: string): Login {
    const user = this.users.get(name);
    if (!user) return { refusal: 'no such user' };
    const isConfined = this.context.settings.loopbackUsers.includes(name);
    return isConfined && !isLoopback(peerHost) ? { refusal: 'this user can only connect via localhost' } : { user };
  }

  private noteFailure(key: string): void {
    const failures = this.failures.get(key) ?? { count: 0, nextAttemptAtMs: 0 };
    failures.count++;
    this.failures.delete(key);
    this.failures.set(key, failures);
    const [oldest] = this.failures.keys();
    if (this.failures.size > REMEMBERED_PEERS) this.failures.delete(oldest as string);
  }
}
