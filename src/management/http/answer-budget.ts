import type { Timer } from '../../base/clock.ts';
import { unavailable } from '../api/errors.ts';
import type { NodeControl } from '../node-control.ts';
import type { HttpContext } from './context.ts';

const MiB = 1024 * 1024;
const SHARE_OF_MEMORY_LIMIT = 0.2;
const [MIN_BUDGET_BYTES, MAX_BUDGET_BYTES] = [32 * MiB, 256 * MiB];
const CHECK_INTERVAL_MS = 250;

/** How long a client may read nothing of its answer. One that has taken messages loses them with it, and gets longer. */
const STALL_MS = { calm: 60_000, underPressure: 1000, underPressureAfterChange: 5000 };

/**
 * What is set aside while an answer is built, and how long it waits for other answers to be read. Most lists turn out
 * short, so a list then goes ahead. A bulky answer is refused.
 */
const KINDS = { list: { bytes: 16 * MiB, waitMs: 2000 }, bulky: { bytes: 64 * MiB, waitMs: 30_000 } };

export type AnswerKind = keyof typeof KINDS;

interface Waiter {
  readonly kind: AnswerKind;
  readonly context: HttpContext;
  readonly untilMs: number;
  admit(): void;
  refuse(error: Error): void;
}

interface UnreadAnswer {
  readonly context: HttpContext;
  readonly bytes: number;
  readAtMs: number;
}

/**
 * Bounds the memory of answers that are being built or wait to be read. Over the budget, new ones wait for their turn,
 * and clients that have stopped reading are disconnected.
 */
export class AnswerBudget {
  private buildingBytes = 0;
  private unreadBytes = 0;
  private readonly unread = new Set<UnreadAnswer>();
  private readonly waiters = new Set<Waiter>();
  private timer: Timer | undefined;
  private readonly control: NodeControl;

  constructor(control: NodeControl) {
    this.control = control;
  }

  /** Runs `build` when there is room for an answer of this kind. */
  async admit<Result>(context: HttpContext, kind: AnswerKind, build: () => Promise<Result>): Promise<Result> {
    await new Promise<void>((admit, refuse) => {
      this.waiters.add({ kind, context, untilMs: this.nowMs + KINDS[kind].waitMs, admit, refuse });
      this.check();
    });
    try {
      return await build();
    } finally {
      this.buildingBytes -= KINDS[kind].bytes;
      this.check();
    }
  }

  /** Counts an answer until its response ends. Returns the function to call whenever the client has taken more of it. */
  hold(context: HttpContext, bytes: number): () => void {
    const answer = { context, bytes, readAtMs: this.nowMs };
    this.unread.add(answer);
    this.unreadBytes += bytes;
    context.env.outgoing.once('close', () => {
      this.release(answer);
      this.check();
    });
    this.check();
    return () => {
      answer.readAtMs = this.nowMs;
    };
  }

  private get nowMs(): number {
    return this.control.broker.context.networkClock.now();
  }

  private get limitBytes(): number {
    const share = this.control.broker.resources.memoryLimitBytes * SHARE_OF_MEMORY_LIMIT;
    return Math.min(MAX_BUDGET_BYTES, Math.max(MIN_BUDGET_BYTES, share));
  }

  private release(answer: UnreadAnswer): void {
    if (this.unread.delete(answer)) this.unreadBytes -= answer.bytes;
  }

  private check(): void {
    this.shedStalled();
    this.admitWaiters();
    this.timer?.cancel();
    if (this.unread.size + this.waiters.size === 0) return;
    this.timer = this.control.broker.context.networkClock.at(this.nowMs + CHECK_INTERVAL_MS, () => this.check());
  }

  private shedStalled(): void {
    const { alarms, context } = this.control.broker;
    const isCrowded = this.unreadBytes >= this.limitBytes && this.unread.size + this.waiters.size > 1;
    const isUnderPressure = isCrowded || alarms.all().some(({ resource }) => resource === 'memory');
    for (const answer of this.unread) {
      const { req, env } = answer.context;
      const { socket } = env.incoming;
      const pressedMs = req.method === 'GET' ? STALL_MS.underPressure : STALL_MS.underPressureAfterChange;
      if (!socket.destroyed && this.nowMs - answer.readAtMs >= (isUnderPressure ? pressedMs : STALL_MS.calm)) {
        const fields = { client: socket.remoteAddress, path: req.path, bytes: answer.bytes };
        context.log.warn(fields, 'Closed an HTTP connection that does not read its answer');
        socket.destroy();
      }
      if (socket.destroyed) this.release(answer);
    }
  }

  private admitWaiters(): void {
    for (const waiter of this.waiters) {
      const isLate = this.nowMs >= waiter.untilMs;
      const unreadBytes = isLate && waiter.kind === 'list' ? 0 : this.unreadBytes;
      const isWanted = !waiter.context.env.incoming.socket.destroyed;
      if (isWanted && this.buildingBytes + unreadBytes < this.limitBytes) {
        this.buildingBytes += KINDS[waiter.kind].bytes;
        waiter.admit();
      } else if (!isWanted || (isLate && waiter.kind === 'bulky')) {
        waiter.refuse(unavailable('too many large answers are waiting to be read; try again later'));
      } else {
        continue;
      }
      this.waiters.delete(waiter);
    }
  }
}
