import type { Vhost } from '../../broker/vhost/vhost.ts';
import type { LinkPlan } from './link-plan.ts';

/** `blocked` is connected, with a destination that takes nothing. A link that has `failed` is waiting to try again. */
export type LinkState = 'starting' | 'running' | 'blocked' | 'failed';

/** The state in the words of RabbitMQ's API and events. */
export const STATE_NAMES = {
  shovel: { starting: 'starting', running: 'running', blocked: 'blocked', failed: 'terminated' },
  federation: { starting: 'starting', running: 'running', blocked: 'running', failed: 'error' },
} as const;

const EVENT_PREFIXES = { shovel: 'shovel.worker', federation: 'federation.link' } as const;
const RATE_WINDOW_MS = 5000;
/** A destination that is nearly full refuses and accepts by turns, many times a second. */
const BLOCKED_REPORT_INTERVAL_MS = 60_000;

/** How a link is doing. It logs and announces each change. */
export class LinkStatus {
  state: LinkState = 'starting';
  /** Why it is blocked or has failed. */
  reason: string | undefined = undefined;
  /** The latest reason, also after it has passed. Times are by the wall clock. */
  lastError: { readonly message: string; readonly atMs: number } | undefined = undefined;
  changedAtMs: number;
  forwardedCount = 0;
  failureCount = 0;
  private windowStartMs: number;
  private windowCount = 0;
  private lastRate: number | undefined = undefined;
  private reported = '';
  private quietUntilMs = 0;
  private readonly plan: LinkPlan;
  private readonly vhost: Vhost;

  constructor(plan: LinkPlan, vhost: Vhost) {
    this.plan = plan;
    this.vhost = vhost;
    this.changedAtMs = vhost.context.networkClock.wallNow();
    this.windowStartMs = vhost.context.networkClock.now();
  }

  /** Messages a second, over the last few seconds. */
  get rate(): number {
    this.count(0);
    const elapsedMs = this.vhost.context.networkClock.now() - this.windowStartMs;
    return this.lastRate ?? (this.windowCount * 1000) / Math.max(elapsedMs, 1000);
  }

  count(forwarded: number): void {
    const nowMs = this.vhost.context.networkClock.now();
    const elapsedMs = nowMs - this.windowStartMs;
    if (elapsedMs >= RATE_WINDOW_MS) {
      this.lastRate = elapsedMs < 2 * RATE_WINDOW_MS ? (this.windowCount * 1000) / elapsedMs : 0;
      this.windowStartMs = nowMs;
      this.windowCount = 0;
    }
    this.windowCount += forwarded;
    this.forwardedCount += forwarded;
  }

  set(state: LinkState, reason?: string): void {
    if (state === 'failed') this.failureCount++;
    else if (state === this.state && reason === this.reason && this.reported !== '') return;
    const atMs = this.vhost.context.networkClock.wallNow();
    if (state !== this.state) this.changedAtMs = atMs;
    this.state = state;
    this.reason = reason;
    if (reason !== undefined) this.lastError = { message: reason, atMs };
    this.report();
  }

  overtaken(count: number): void {
    const { plan, vhost } = this;
    const fields = { vhost: vhost.name, link: plan.label, overtaking: count };
    vhost.context.log.warn(
      fields,
      "A link's destination refused a message and took later ones, so their order changed",
    );
  }

  removed(): void {
    const { plan, vhost } = this;
    vhost.context.log.info({ vhost: vhost.name, link: plan.label, forwarded: this.forwardedCount }, 'Link removed');
    vhost.topology.announce({ type: `${EVENT_PREFIXES[plan.kind]}.removed`, facts: plan.description });
  }

  private report(): void {
    const { plan, vhost, state, reason } = this;
    const { log, networkClock } = vhost.context;
    if (this.reported === `${state} ${reason}`) return;
    if (state === 'blocked' && networkClock.now() < this.quietUntilMs) return;
    if (state === 'blocked') this.quietUntilMs = networkClock.now() + BLOCKED_REPORT_INTERVAL_MS;
    this.reported = `${state} ${reason}`;
    const fields = { vhost: vhost.name, link: plan.label, cause: reason };
    if (state === 'running') log.info(fields, 'Link running');
    else if (state !== 'starting') log.warn(fields, `Link ${state}`);
    const facts = { ...plan.description, status: STATE_NAMES[plan.kind][state], ...(reason && { reason }) };
    vhost.topology.announce({ type: `${EVENT_PREFIXES[plan.kind]}.status`, facts });
  }
}
