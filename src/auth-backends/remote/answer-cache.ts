import { LRUCache } from 'lru-cache';
import type { Clock } from '../../base/clock.ts';

const MAX_BYTES = 16 * 1024 * 1024;
const ENTRY_OVERHEAD_BYTES = 400;

/** The backend `cache`: a provider's answers, shared by all connections. A failure to answer is never kept. */
export class AnswerCache<Answer> {
  private readonly kept = new LRUCache<string, { readonly answer: Answer; readonly expiresAtMs: number }>({
    maxSize: MAX_BYTES,
    sizeCalculation: ({ answer }, key) => ENTRY_OVERHEAD_BYTES + 2 * (key.length + JSON.stringify(answer).length),
  });
  private readonly open = new Map<string, Promise<Answer>>();
  private readonly clock: Clock;
  private readonly ttlMs: number;
  private readonly keeps: (answer: Answer) => boolean;

  constructor(clock: Clock, ttlMs: number, keeps: (answer: Answer) => boolean) {
    this.clock = clock;
    this.ttlMs = ttlMs;
    this.keeps = keeps;
  }

  /** Those who need the same answer at the same time share one question, even if nothing is kept. */
  async get(key: string, ask: () => Promise<Answer>): Promise<Answer> {
    const kept = this.kept.get(key);
    if (kept && this.clock.now() < kept.expiresAtMs) return kept.answer;
    const answer = this.open.get(key) ?? this.askAndKeep(key, ask).finally(() => this.open.delete(key));
    this.open.set(key, answer);
    return answer;
  }

  clear(): void {
    this.kept.clear();
  }

  private async askAndKeep(key: string, ask: () => Promise<Answer>): Promise<Answer> {
    const answer = await ask();
    if (this.ttlMs > 0 && this.keeps(answer))
      this.kept.set(key, { answer, expiresAtMs: this.clock.now() + this.ttlMs });
    else this.kept.delete(key);
    return answer;
  }
}
