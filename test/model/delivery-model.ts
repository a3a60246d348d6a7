// Which message one queue should deliver next, and when, under groups, limits, a pause, the isolation of suspects
// and schedules.

export interface Rules {
  'group-by'?: 'routing-key' | 'header:customer';
  'rate-limit'?: number;
  'max-unacked'?: number;
}

export interface Item {
  name: string;
  routingKey: string;
  customer?: string;
  deadlineMs: number;
  state: 'ready' | 'unacked' | 'waiting';
  retryAtMs: number;
  deliveredAtMs: number;
  returns: number;
  wasLost: boolean;
  /** It was let out as a suspect. */
  isIsolated: boolean;
}

/** Large primes, and a step takes 1 ms, so that what different steps set off does not coincide. */
export const RETRY_MS = 1_000_003;
export const RATE_INTERVAL_MS = 700_001;
export const TTL_MS = 2_300_017;
export const DELAY_MS = 500_009;
/** The period of the recurring message. */
const TEN_MINUTES_MS = 600_000;
export const DELIVERY_LIMIT = 2;

export class DeliveryModel {
  nowMs: number;
  rules: Rules = {};
  isPaused = false;
  items: Item[] = [];
  /** In the delayed exchange, by message id. */
  readonly scheduled = new Map<string, { name: string; dueAtMs: number; recurs: boolean }>();
  /** How many more messages the consumers take. */
  credit = 0;
  readonly happened = new Set<string>();
  readonly #retries: boolean;
  #deliveredAtMs: number[] = [];
  #isolation = { batchSize: 1, patienceMs: 3000, latestAtMs: 0 };

  constructor(nowMs: number, retries: boolean) {
    this.nowMs = nowMs;
    this.#retries = retries;
  }

  in(state: Item['state']): Item[] {
    return this.items.filter((item) => item.state === state);
  }

  groupOf(item: Item): string | undefined {
    const groupBy = this.rules['group-by'];
    return groupBy && (groupBy === 'routing-key' ? item.routingKey : item.customer);
  }

  get obstacle(): string | undefined {
    const { 'max-unacked': maxUnacked = Infinity, 'rate-limit': rateLimit = Infinity } = this.rules;
    if (this.isPaused) return 'paused';
    if (this.in('unacked').length >= maxUnacked) return 'unacked-limited';
    const recent = this.#deliveredAtMs.filter((atMs) => atMs + RATE_INTERVAL_MS > this.nowMs);
    return recent.length >= rateLimit ? 'rate-limited' : undefined;
  }

  get next(): Item | undefined {
    const held = new Set(this.items.filter(({ state }) => state !== 'ready').map((item) => this.groupOf(item)));
    held.delete(undefined);
    const next = this.in('ready').find((item) => !held.has(this.groupOf(item)));
    if (next && this.obstacle) this.happened.add(this.obstacle);
    else if (next && next !== this.in('ready')[0]) this.happened.add('overtaken');
    return this.obstacle ? undefined : next;
  }

  get nextEventAtMs(): number {
    const { latestAtMs, patienceMs } = this.#isolation;
    const times = [
      ...this.items.map(({ deadlineMs }) => deadlineMs),
      ...this.in('waiting').map(({ retryAtMs }) => retryAtMs),
      ...this.#deliveredAtMs.map((atMs) => atMs + RATE_INTERVAL_MS),
      ...[...this.scheduled.values()].map(({ dueAtMs }) => dueAtMs),
      latestAtMs + patienceMs,
    ];
    return Math.min(...times.filter((atMs) => atMs > this.nowMs));
  }

  publish(fields: Pick<Item, 'name' | 'routingKey' | 'customer'>, ttlMs = Infinity): void {
    const fresh = { retryAtMs: 0, deliveredAtMs: 0, returns: 0, wasLost: false, isIsolated: false };
    this.items.push({ ...fields, ...fresh, state: 'ready', deadlineMs: this.nowMs + ttlMs });
  }

  schedule(messageId: string, name: string, recurs: boolean): void {
    const dueAtMs = this.nowMs + (recurs ? TEN_MINUTES_MS - (this.nowMs % TEN_MINUTES_MS) : DELAY_MS);
    this.scheduled.set(messageId, { name, dueAtMs, recurs });
  }

  take(item: Item): Item {
    Object.assign(item, { state: 'unacked', deliveredAtMs: this.nowMs });
    if (this.rules['rate-limit']) this.#deliveredAtMs.push(this.nowMs);
    return item;
  }

  remove(...gone: Item[]): void {
    this.items = this.items.filter((item) => !gone.includes(item));
  }

  requeue(item: Item, wasLost: boolean): void {
    const state = this.#retries ? 'waiting' : 'ready';
    Object.assign(item, { state, wasLost, retryAtMs: this.nowMs + RETRY_MS, returns: item.returns + 1 });
    if (item.returns > DELIVERY_LIMIT) this.remove(item);
    if (!wasLost) return;
    const patienceMs = Math.min(Math.max(2 * (this.nowMs - item.deliveredAtMs), 3000), 60_000);
    Object.assign(this.#isolation, { batchSize: 1, patienceMs });
  }

  restart(): void {
    for (const item of this.items) item.wasLost = true;
    this.#isolation = { batchSize: 1, patienceMs: 3000, latestAtMs: 0 };
  }

  /** Does what is due, and returns what the consumers get. */
  dispatch(): Item[] {
    this.remove(...this.items.filter(({ state, deadlineMs }) => state !== 'unacked' && deadlineMs <= this.nowMs));
    for (const item of this.in('waiting')) if (item.retryAtMs <= this.nowMs) item.state = 'ready';
    for (const [messageId, { name, dueAtMs, recurs }] of [...this.scheduled]) {
      if (dueAtMs > this.nowMs) continue;
      this.publish({ name, routingKey: 'a' });
      this.scheduled.delete(messageId);
      if (recurs) this.schedule(messageId, name, true);
      if (recurs) this.happened.add('recurred');
    }
    const delivered: Item[] = [];
    for (let item = this.next; item && this.credit > 0 && this.#admits(item); item = this.next) {
      delivered.push(this.take(item));
      this.credit--;
    }
    return delivered;
  }

  #admits(item: Item): boolean {
    if (item.returns < DELIVERY_LIMIT || !item.wasLost) return true;
    const isolation = this.#isolation;
    const out = this.items.filter(({ isIsolated }) => isIsolated).length;
    if (out >= isolation.batchSize) {
      this.happened.add('isolating');
      if (isolation.latestAtMs + isolation.patienceMs > this.nowMs) return false;
      isolation.batchSize = 8 * out;
    }
    item.isIsolated = true;
    isolation.latestAtMs = this.nowMs;
    return true;
  }
}
