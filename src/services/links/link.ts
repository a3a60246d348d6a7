import { sleep } from '../../base/sleep.ts';
import type { Vhost } from '../../broker/vhost/vhost.ts';
import type { Connector } from './connector.ts';
import type { LinkPlan } from './link-plan.ts';
import { LinkStatus } from './link-status.ts';
import { Run } from './run.ts';

/** A shovel or a federation link. It keeps both ends connected, and a pump between them, until it is stopped. */
export class Link<Plan extends LinkPlan = LinkPlan> {
  readonly plan: Plan;
  readonly status: LinkStatus;
  private run: Run | undefined = undefined;
  private stopping = new AbortController();
  private ended: Promise<void> = Promise.resolve();
  private readonly vhost: Vhost;
  private readonly connector: Connector;

  constructor(plan: Plan, vhost: Vhost, connector: Connector) {
    this.plan = plan;
    this.vhost = vhost;
    this.connector = connector;
    this.status = new LinkStatus(plan, vhost);
  }

  /** Messages that it has read and the destination has not confirmed. */
  get pendingCount(): number {
    return this.run?.pump.heldCount ?? 0;
  }

  /** Starts it, or starts it again. It first waits for `predecessor`, so that the two cannot overtake each other. */
  start(predecessor?: Promise<void>): void {
    const ready = Promise.all([predecessor, this.stop()]);
    this.stopping = new AbortController();
    const { signal } = this.stopping;
    this.status.set('starting');
    this.ended = ready.then(() => this.keepRunning(signal));
  }

  /** Resolves when both ends are closed. It never rejects. */
  stop(): Promise<void> {
    this.stopping.abort();
    this.run?.end(undefined);
    return this.ended;
  }

  private async keepRunning(stopping: AbortSignal): Promise<void> {
    const { plan, vhost, status } = this;
    while (!stopping.aborted) {
      const run = new Run(plan, vhost, this.connector, status);
      this.run = run;
      const error = await run.outcome();
      this.run = undefined;
      if (stopping.aborted || vhost.stopping) return;
      if (!error) return plan.finish?.();
      if (run.retriesAtOnce) continue;
      status.set('failed', error.message);
      if (plan.reconnectDelayMs === 0) return;
      await sleep(vhost.context.networkClock, plan.reconnectDelayMs, stopping);
    }
  }
}
