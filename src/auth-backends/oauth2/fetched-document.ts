import type { Timer } from '../../base/clock.ts';
import { OAUTH2_BACKEND } from '../config.ts';
import { type BackendContext, errorText } from '../context.ts';
import { TokenBucket } from '../token-bucket.ts';

const BURST = 3;
const REFILL_MS = 5000;
/** How long a key that the provider has withdrawn may go on working. */
const REFRESH_MS = 5 * 60_000;

/**
 * A document that a provider publishes. It is fetched at its first use and then kept fresh. However many ask, fetches
 * go one at a time and at a limited rate, and one that fails leaves the last good document in place.
 */
export class FetchedDocument<Document> {
  latest: Document | undefined;
  /** Why the last fetch failed, if it did. */
  failure: string | undefined;
  private fetching: Promise<void> | undefined;
  private timer: Timer | undefined;
  private readonly allowance: TokenBucket;
  private readonly fetch: () => Promise<Document>;
  private readonly context: BackendContext;

  constructor(fetch: () => Promise<Document>, context: BackendContext) {
    this.fetch = fetch;
    this.context = context;
    this.allowance = new TokenBucket(context.clock, BURST, REFILL_MS);
    context.closed.addEventListener('abort', () => this.timer?.cancel());
  }

  async get(): Promise<Document> {
    if (this.latest === undefined) await this.refresh();
    if (this.latest === undefined) throw new Error(this.failure);
    return this.latest;
  }

  /** Never rejects. Does nothing if there were too many fetches of late. */
  async refresh(): Promise<void> {
    if (!this.fetching && this.allowance.tokens >= 1) {
      this.allowance.take();
      this.fetching = this.fetchNow();
    }
    await this.fetching;
  }

  private async fetchNow(): Promise<void> {
    const { clock, log, closed } = this.context;
    try {
      this.latest = await this.fetch();
      this.failure = undefined;
    } catch (error) {
      this.failure = errorText(error);
      if (!closed.aborted) log.warn({ cause: this.failure }, 'The provider of tokens could not be reached');
    }
    this.context.count(OAUTH2_BACKEND, this.failure === undefined ? 'answered' : 'failed');
    this.fetching = undefined;
    this.timer?.cancel();
    if (!closed.aborted) this.timer = clock.at(clock.now() + REFRESH_MS, () => void this.refresh());
  }
}
