/**
 * Keeps failed logins from flooding a provider. The throttle of guesses counts for each user, so it does not stop a
 * client that changes the name or repeats one wrong password. This counts what reaches the provider from each address.
 */
import { LRUCache } from 'lru-cache';
import type { Clock } from '../base/clock.ts';
import { TokenBucket } from './token-bucket.ts';

const BURST = 40;
const REFILL_MS = 100;
const REPEAT_AFTER_MS = 5000;
const REMEMBERED = { max: 10_000 };

/** Credentials are known by their fingerprints. */
export class FailedLogins {
  private readonly byHost = new LRUCache<string, TokenBucket>(REMEMBERED);
  private readonly failedAtMs = new LRUCache<string, number>(REMEMBERED);
  private readonly accepted = new LRUCache<string, true>(REMEMBERED);
  private readonly clock: Clock;

  constructor(clock: Clock) {
    this.clock = clock;
  }

  /**
   * Many clients may share an address. So what was accepted before is always asked, and repeats of a failure may use only
   * half of the address's allowance, which leaves the other half to logins that are new.
   */
  mayAsk(host: string, fingerprint: string): boolean {
    if (this.accepted.has(fingerprint)) return true;
    const isRepeat = this.clock.now() < (this.failedAtMs.get(fingerprint) ?? -Infinity) + REPEAT_AFTER_MS;
    return (this.byHost.get(host)?.tokens ?? BURST) >= (isRepeat ? BURST / 2 : 1);
  }

  noteAccepted(fingerprint: string): void {
    this.accepted.set(fingerprint, true);
    this.failedAtMs.delete(fingerprint);
  }

  noteRefused(host: string, fingerprint: string): void {
    this.accepted.delete(fingerprint);
    this.noteUnanswered(host, fingerprint);
  }

  /** Counts as a failure, since some services answer a wrong password with an error. Credentials that were accepted are exempt. */
  noteUnanswered(host: string, fingerprint: string): void {
    if (this.accepted.has(fingerprint)) return;
    const bucket = this.byHost.get(host) ?? new TokenBucket(this.clock, BURST, REFILL_MS);
    bucket.take();
    this.byHost.set(host, bucket);
    this.failedAtMs.set(fingerprint, this.clock.now());
  }
}

export const TOO_MANY_FAILURES = 'not asked, after too many failed logins from this address';
