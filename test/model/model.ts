// What the queues should do, in arrays and with no thought of speed, disks or pages.

export interface Settings {
  quorum: boolean;
  ttlMs?: number;
  maxLength?: number;
  maxBytes?: number;
  overflow?: 'drop-head' | 'reject-publish' | 'reject-publish-dlx';
  maxPriority?: number;
  deadLetterTo?: string;
  deliveryLimit?: number;
  retry?: { minMs: number; maxMs?: number; multiplier?: number; type?: 'all' | 'failed' | 'returned' | 'disabled' };
  deduplication?: { ttlMs: number; size: number };
}

export interface Letter {
  serial: number;
  bodyBytes: number;
  persistent: boolean;
  priority?: number;
  expirationMs?: number;
  messageId?: string;
  deduplicationKey?: string;
  /** As `x-death` has them, the latest first. */
  deaths: [queue: string, reason: string, count: number][];
  /** It was delayed as a consumer's copy. */
  isRetry?: boolean;
  /** For the loop guard. Only a dead letter has it. */
  diedIn?: string[];
}

export interface Entry {
  letter: Letter;
  queue: ModelQueue;
  state: 'ready' | 'taken' | 'waiting';
  deadlineMs: number;
  retryAtMs: number;
  returns: number;
  /** Shared by all that entered the queue at one moment. With a dead letter among them, their order is open. */
  arrival?: Arrival;
}

interface Arrival {
  atMs: number;
  anyOrder: boolean;
}

export type Cause = 'failed' | 'returned';

export class ModelQueue {
  readonly name: string;
  readonly settings: Settings;
  entries: Entry[] = [];
  seen: { key: string; entry: Entry; atMs: number; durable: boolean }[] = [];
  /** How many more messages a waiting consumer takes. */
  credit = 0;
  highTurns = 0;
  lastArrival: Arrival | undefined;

  constructor(name: string, settings: Settings) {
    this.name = name;
    this.settings = settings;
  }

  get isLimited(): boolean {
    return this.settings.maxLength !== undefined || this.settings.maxBytes !== undefined;
  }

  /** Ready or waiting, in the order of service. */
  get queued(): Entry[] {
    return this.entries.filter(({ state }) => state !== 'taken').sort((a, b) => this.rank(b) - this.rank(a));
  }

  get ready(): Entry[] {
    return this.queued.filter(({ state }) => state === 'ready');
  }

  rank({ letter: { priority = 0 } }: Entry): number {
    return this.settings.quorum ? Number(priority > 4) : Math.min(priority, this.settings.maxPriority ?? 0);
  }

  /** The entries of which any may be served next. */
  get candidates(): Entry[] {
    const { ready } = this;
    const head = (this.highTurns >= 2 && ready.find((entry) => this.rank(entry) === 0)) || ready[0];
    if (!head?.arrival?.anyOrder) return head ? [head] : [];
    return ready.filter((entry) => entry.arrival === head.arrival && this.rank(entry) === this.rank(head));
  }

  /** One of the `candidates` has been served, which settles its place among them. */
  take(entry: Entry): void {
    const first = this.candidates[0] as Entry;
    const [from, to] = [this.entries.indexOf(entry), this.entries.indexOf(first)];
    this.entries.splice(to, 0, ...this.entries.splice(from, 1));
    entry.arrival = undefined;
    entry.state = 'taken';
    if (this.settings.quorum) this.highTurns = this.rank(entry) > 0 ? this.highTurns + 1 : 0;
  }

  /** Returns false if it has gone already, with its queue. */
  remove(entry: Entry): boolean {
    const index = this.entries.indexOf(entry);
    if (index >= 0) this.entries.splice(index, 1);
    return index >= 0;
  }

  exceedsLimits(...more: Letter[]): boolean {
    const { maxLength = Infinity, maxBytes = Infinity } = this.settings;
    const letters = [...this.queued.map(({ letter }) => letter), ...more];
    return letters.length > maxLength || letters.reduce((sum, { bodyBytes }) => sum + bodyBytes, 0) > maxBytes;
  }

  sightingOf({ deduplicationKey }: Letter) {
    return this.seen.findLast(({ key }) => key === deduplicationKey);
  }

  /** Every letter has headers of its own, so it counts as a consumer's copy while its key's message is unacked. */
  isRetry(letter: Letter): boolean {
    const original = this.sightingOf(letter)?.entry;
    return original?.state === 'taken' && this.entries.includes(original);
  }

  keeps(letter: Letter): boolean {
    return letter.persistent || this.settings.quorum;
  }
}

export class Model {
  nowMs: number;
  readonly queues = new Map<string, ModelQueue>();
  delayed: { letter: Letter; queue: string; dueAtMs: number }[] = [];
  /** What went straight to a consumer with `credit`. */
  handedOver: Entry[] = [];
  /** Counts what a broker may finish in the background: dead letters, and moves to the back. */
  moves = 0;
  /** The kinds of things that have happened, to show that the runs reach them. */
  readonly happened = new Set<string>();

  constructor(nowMs: number) {
    this.nowMs = nowMs;
  }

  /** Returns false if the queue refuses it. */
  publish(name: string, letter: Letter): boolean {
    const queue = this.queues.get(name) as ModelQueue;
    const { deduplication, overflow = 'drop-head', ttlMs = Infinity } = queue.settings;
    const seen = queue.sightingOf(letter);
    const mayRepeat = letter.diedIn || letter.isRetry || queue.isRetry(letter);
    if (deduplication && seen && seen.atMs + deduplication.ttlMs > this.nowMs && !mayRepeat) {
      this.happened.add('duplicate');
      return true;
    }
    if (overflow !== 'drop-head' && queue.exceedsLimits(letter)) {
      this.happened.add('refused');
      if (overflow === 'reject-publish-dlx') this.#deadLetter(queue, letter, 'maxlen');
      return false;
    }
    const deadlineMs = this.nowMs + Math.min(ttlMs, letter.expirationMs ?? Infinity);
    const entry: Entry = { letter, queue, state: 'ready', deadlineMs, retryAtMs: 0, returns: 0 };
    this.#append(entry, letter.diedIn !== undefined);
    if (queue.credit > 0) {
      queue.credit--;
      Object.assign(entry, { state: 'taken', arrival: undefined });
      this.handedOver.push(entry);
    }
    this.#tidy(queue);
    return true;
  }

  reject(entry: Entry): void {
    if (entry.queue.remove(entry)) this.#deadLetter(entry.queue, entry.letter, 'rejected');
  }

  requeue(entries: Entry[], cause: Cause, isStopping = false): void {
    for (const entry of entries.filter((each) => each.queue.entries.includes(each))) {
      const { queue } = entry;
      const { quorum, deliveryLimit = quorum ? 20 : -1, retry } = queue.settings;
      entry.returns++;
      entry.state = 'ready';
      if (deliveryLimit >= 0 && entry.returns > deliveryLimit) {
        queue.remove(entry);
        this.#deadLetter(queue, entry.letter, 'delivery_limit');
      } else if (retry && ['all', cause].includes(retry.type ?? 'all')) {
        const factor = retry.multiplier ? retry.multiplier ** (entry.returns - 1) : entry.returns;
        entry.state = 'waiting';
        entry.retryAtMs = this.nowMs + Math.min(retry.minMs * factor, retry.maxMs ?? Infinity);
      } else if (quorum && deliveryLimit < 0 && !isStopping) {
        this.moves++;
        queue.remove(entry);
        this.#append(entry, true);
      }
    }
    for (const queue of this.queues.values()) this.#tidy(queue);
  }

  delay(queue: string, letter: Letter, delayMs: number): void {
    const isRetry = this.queues.get(queue)?.isRetry(letter);
    this.delayed.push({ letter: { ...letter, isRetry }, queue, dueAtMs: this.nowMs + delayMs });
  }

  /** Returns how many were pending. */
  cancel(messageId: string): number {
    const before = this.delayed.length;
    this.delayed = this.delayed.filter(({ letter }) => letter.messageId !== messageId);
    if (this.delayed.length < before) this.happened.add('cancelled');
    return before - this.delayed.length;
  }

  get nextEventAtMs(): number {
    const queued = [...this.queues.values()].flatMap((queue) => queue.queued);
    return Math.min(
      ...this.delayed.map(({ dueAtMs }) => dueAtMs),
      ...queued.map(({ deadlineMs }) => deadlineMs),
      ...queued.filter(({ state }) => state === 'waiting').map(({ retryAtMs }) => retryAtMs),
    );
  }

  /** All that is due by then happens then. */
  leapTo(nowMs: number): void {
    this.nowMs = nowMs;
    for (const queue of this.queues.values()) this.#tidy(queue);
    const due = this.delayed.filter(({ dueAtMs }) => dueAtMs <= nowMs).sort((a, b) => a.dueAtMs - b.dueAtMs);
    this.delayed = this.delayed.filter((item) => !due.includes(item));
    for (const { queue, letter } of due) this.publish(queue, letter);
    if (due.length > 0) this.happened.add('due');
  }

  restart(downtimeMs: number): void {
    this.delayed = this.delayed.filter(({ letter }) => letter.persistent);
    for (const queue of this.queues.values()) {
      queue.entries = queue.entries.filter(({ letter }) => queue.keeps(letter));
      queue.seen = queue.seen.filter(({ durable }) => durable);
      queue.highTurns = 0;
    }
    this.leapTo(this.nowMs + downtimeMs);
  }

  #append(entry: Entry, anyOrder: boolean): void {
    const { queue } = entry;
    if (queue.lastArrival?.atMs !== this.nowMs) queue.lastArrival = { atMs: this.nowMs, anyOrder };
    queue.lastArrival.anyOrder ||= anyOrder;
    entry.arrival = queue.lastArrival;
    queue.entries.push(entry);
    const [{ deduplication }, key] = [queue.settings, entry.letter.deduplicationKey];
    if (!deduplication || !key) return;
    const sighting = { key, entry, atMs: this.nowMs, durable: queue.keeps(entry.letter) };
    queue.seen = [...queue.seen, sighting].slice(-deduplication.size);
  }

  #tidy(queue: ModelQueue): void {
    for (const entry of queue.queued) {
      if (entry.deadlineMs <= this.nowMs) {
        if (queue.remove(entry)) this.#deadLetter(queue, entry.letter, 'expired');
      } else if (entry.state === 'waiting' && entry.retryAtMs <= this.nowMs) {
        this.happened.add('retried');
        entry.state = 'ready';
      }
    }
    while ((queue.settings.overflow ?? 'drop-head') === 'drop-head' && queue.exceedsLimits()) {
      const head = queue.queued[0] as Entry;
      queue.remove(head);
      this.#deadLetter(queue, head.letter, 'maxlen');
    }
  }

  #deadLetter({ name, settings }: ModelQueue, letter: Letter, reason: string): void {
    this.moves++;
    this.happened.add(reason);
    if (settings.deadLetterTo === undefined) return;
    const diedIn = reason === 'rejected' ? [] : [...(letter.diedIn ?? []), name];
    if (diedIn.includes(settings.deadLetterTo)) {
      this.happened.add('loop');
      return;
    }
    const earlier = letter.deaths.find((death) => death[0] === name && death[1] === reason);
    const others = letter.deaths.filter((death) => death !== earlier);
    const deaths: Letter['deaths'] = [[name, reason, (earlier?.[2] ?? 0) + 1], ...others];
    this.publish(settings.deadLetterTo, { ...letter, expirationMs: undefined, deaths, diedIn });
  }
}
