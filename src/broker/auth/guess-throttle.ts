/**
 * Slows the guessing of passwords, for each user at each address.
 *
 * Holding back refusals is not enough, since a guesser would take silence for a refusal and move on. So the checks
 * themselves take turns, and a wrong password delays the next check, whether that one is right or wrong. Only a password
 * that has not been tried yet is a guess: clients that repeat an outdated one take no turn from the right one.
 */
import type { Clock } from '../../base/clock.ts';
import { sleep } from '../../base/sleep.ts';
import type { Credentials, Login } from './backend.ts';
import { Fingerprints } from './fingerprints.ts';

const FREE_FAILURES = 5;
const FIRST_PAUSE_MS = 50;
const GUESSES_PER_DOUBLING = 250;
const FIRST_REFUSAL_DELAY_MS = 100;
const LONGEST_DELAY_MS = 3000;
/** Half of the default handshake timeout, so that a client is still there when its turn comes. */
const LONGEST_LINE_MS = 5000;
const FORGET_AFTER_MS = 10 * 60_000;
const REMEMBERED_PASSWORDS = 32;
const REMEMBERED_SOURCES = 10_000;

type Check = () => Promise<Login>;

/** SourceAttempts that wait with the same password share one check. */
interface Turn {
  readonly check: Check;
  readonly waiters: ((login: Login) => void)[];
}

/** Sets and maps iterate in the order of insertion, so this drops the oldest entry. */
function trim(entries: Set<string> | Map<string, unknown>, maxSize: number): void {
  if (entries.size > maxSize) entries.delete(entries.keys().next().value as string);
}

/** The attempts for one user from one address. Passwords are known by their fingerprints. */
class SourceAttempts {
  private failures = 0;
  private lastFailureAtMs = 0;
  private wrongGuesses = 0;
  private nextTurnAtMs = 0;
  private isServing = false;
  private readonly knownWrong = new Set<string>();
  /** In the order of arrival. */
  private readonly line = new Map<string, Turn>();
  private readonly clock: Clock;

  constructor(clock: Clock) {
    this.clock = clock;
  }

  get canBeForgotten(): boolean {
    return !this.isServing && (this.wrongGuesses === 0 || this.clock.now() >= this.lastFailureAtMs + FORGET_AFTER_MS);
  }

  async attempt(fingerprint: string, check: Check): Promise<Login> {
    // A password that was wrong is checked again, since it may have become the user's password meanwhile.
    const login = await (this.knownWrong.has(fingerprint) ? check() : this.inTurn(fingerprint, check));
    if ('principal' in login) {
      this.knownWrong.delete(fingerprint);
      return login;
    }
    this.lastFailureAtMs = this.clock.now();
    if (++this.failures <= FREE_FAILURES) return login;
    const delayMs = Math.min(FIRST_REFUSAL_DELAY_MS * 2 ** (this.failures - FREE_FAILURES - 1), LONGEST_DELAY_MS);
    await sleep(this.clock, delayMs);
    return login;
  }

  private get pauseMs(): number {
    if (this.wrongGuesses <= FREE_FAILURES) return 0;
    return Math.min(FIRST_PAUSE_MS * 2 ** Math.floor(this.wrongGuesses / GUESSES_PER_DOUBLING), LONGEST_DELAY_MS);
  }

  private inTurn(fingerprint: string, check: Check): Promise<Login> {
    return new Promise((resolve) => {
      const turn = this.line.get(fingerprint) ?? { check, waiters: [] };
      turn.waiters.push(resolve);
      this.line.set(fingerprint, turn);
      this.shortenLine();
      if (!this.isServing) void this.serveLine();
    });
  }

  /** The oldest attempts go unchecked, so that a burst of guesses does not keep out whoever comes after it. */
  private shortenLine(): void {
    for (const [fingerprint, { waiters }] of this.line) {
      if (this.line.size * this.pauseMs <= LONGEST_LINE_MS) return;
      this.line.delete(fingerprint);
      for (const resolve of waiters) resolve({ refusal: 'too many failed logins' });
    }
  }

  private async serveLine(): Promise<void> {
    this.isServing = true;
    while (this.line.size > 0) {
      const waitMs = this.nextTurnAtMs - this.clock.now();
      if (waitMs > 0) await sleep(this.clock, waitMs);
      const [fingerprint, { check, waiters }] = this.line.entries().next().value as [string, Turn];
      this.line.delete(fingerprint);
      const login = await check();
      if ('refusal' in login) this.noteWrongGuess(fingerprint);
      for (const resolve of waiters) resolve(login);
    }
    this.isServing = false;
  }

  private noteWrongGuess(fingerprint: string): void {
    this.knownWrong.add(fingerprint);
    trim(this.knownWrong, REMEMBERED_PASSWORDS);
    this.wrongGuesses++;
    this.lastFailureAtMs = this.clock.now();
    this.nextTurnAtMs = this.clock.now() + this.pauseMs;
    this.shortenLine();
  }
}

export class GuessThrottle {
  private readonly bySource = new Map<string, SourceAttempts>();
  private readonly fingerprints = new Fingerprints();
  private readonly clock: Clock;

  constructor(clock: Clock) {
    this.clock = clock;
  }

  /** Runs `check`, which must not reject, when it is this password's turn among the attempts from `source`. */
  async attempt(source: string, credentials: Credentials, check: Check): Promise<Login> {
    const earlier = this.bySource.get(source);
    const attempts = earlier && !earlier.canBeForgotten ? earlier : new SourceAttempts(this.clock);
    this.bySource.delete(source);
    this.bySource.set(source, attempts);
    trim(this.bySource, REMEMBERED_SOURCES);
    const login = await attempts.attempt(this.fingerprints.of(credentials), check);
    if (attempts.canBeForgotten && this.bySource.get(source) === attempts) this.bySource.delete(source);
    return login;
  }
}
