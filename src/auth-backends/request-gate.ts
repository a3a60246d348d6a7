import type { BackendContext } from './context.ts';

const MAX_WAITING = 20_000;

/** Limits how many requests one provider has at a time, and how long each may take, its wait for a turn included. */
export class RequestGate {
  private running = 0;
  /** The starts of the requests that wait, oldest first. */
  private readonly waiting = new Set<() => void>();
  private readonly unfinished = new Set<AbortController>();
  private readonly context: BackendContext;
  private readonly timeoutMs: number;
  private readonly maxRunning: number;

  constructor(context: BackendContext, timeoutMs: number, maxRunning: number) {
    this.context = context;
    this.timeoutMs = timeoutMs;
    this.maxRunning = maxRunning;
    context.closed.addEventListener('abort', () => {
      this.waiting.clear();
      for (const request of this.unfinished) request.abort(context.closed.reason);
    });
  }

  /** `request` must let go of its sockets when the signal is aborted, which it is at the latest when it has ended. */
  async run<Result>(request: (signal: AbortSignal) => Promise<Result>): Promise<Result> {
    const { clock, closed } = this.context;
    closed.throwIfAborted();
    if (this.waiting.size >= MAX_WAITING) throw new Error(`${MAX_WAITING} requests are waiting for the provider`);
    const controller = new AbortController();
    const { signal } = controller;
    const timer = clock.at(clock.now() + this.timeoutMs, () =>
      controller.abort(new Error(`no answer within ${this.timeoutMs} ms`)),
    );
    let start = (): void => undefined;
    let hasTurn = false;
    try {
      return await new Promise<Result>((resolve, reject) => {
        signal.addEventListener('abort', () => reject(signal.reason));
        start = (): void => {
          hasTurn = true;
          this.running++;
          if (!signal.aborted) request(signal).then(resolve, reject);
        };
        this.unfinished.add(controller);
        this.waiting.add(start);
        this.startNext();
      });
    } finally {
      timer.cancel();
      controller.abort();
      this.unfinished.delete(controller);
      this.waiting.delete(start);
      if (hasTurn) this.running--;
      this.startNext();
    }
  }

  private startNext(): void {
    const [start] = this.waiting;
    if (!start || this.running >= this.maxRunning) return;
    this.waiting.delete(start);
    start();
  }
}
