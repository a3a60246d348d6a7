import { textOf } from '../../codec/field-values.ts';
import { hasProperties, headerOf } from '../../codec/properties.ts';
import { accessRefused, notFound, resourceLabel } from '../../model/errors.ts';
import type { Message } from '../../model/message.ts';
import type { Delayed } from '../../store/delays/delay-records.ts';
import type { Authorizer } from '../auth/authorizer.ts';
import { CANCEL_HEADER, DELAY_HEADER } from '../delay/delay-headers.ts';
import type { DelayScheduler } from '../delay/delay-scheduler.ts';
import type { Origin } from '../router/firehose.ts';
import { AWAITS_COMMIT, NO_CONSUMERS, NO_ROUTE, type Outcome, REFUSED } from '../router/outcome.ts';
import { RouteResult } from '../router/route.ts';
import type { Route } from '../router/route-cache.ts';
import type { Vhost } from '../vhost/vhost.ts';
import { CHECKED_PROPERTIES, checkCopyKeys, checkDelayHeaders, checkPropertyValues } from './publish-checks.ts';

/** The flags of `basic.publish`, as they are on the wire. */
export const MANDATORY = 1;
const IMMEDIATE = 2;

/** A checked message that is sent later. As in RabbitMQ, it goes where the bindings led when it was published. */
export interface StagedPublish {
  readonly message: Message;
  readonly flags: number;
  readonly route: Route;
  readonly targets: RouteResult;
}

/** For each message that cancels others: where they are pending, and which they are at the moment of asking. */
type Cancellations = Map<Message, { readonly scheduler: DelayScheduler; pending(): Delayed[] }>;

/** One client's way into a vhost: a channel's, or an HTTP request's. */
export class Publisher {
  /** Set while the channel consumes direct replies. */
  replyAddress: string | undefined = undefined;
  private lastRoute: Route | undefined = undefined;
  private readonly vhost: Vhost;
  private readonly authorizer: Authorizer;
  private readonly origin: Origin;

  constructor(vhost: Vhost, authorizer: Authorizer, origin: Origin) {
    this.vhost = vhost;
    this.authorizer = authorizer;
    this.origin = origin;
  }

  /** Throws the refusal of a publish, and otherwise readies the message for `send` or `stage`. */
  check(message: Message): Route {
    const { authorizer, vhost } = this;
    const found = vhost.routes.find(message, this.lastRoute);
    this.lastRoute = found;
    authorizer.check('write', 'exchange', found ? found.exchange.name : message.exchange);
    if (!found) throw notFound('exchange', message.exchange, vhost.name);
    const { exchange } = found;
    if (exchange.internal) {
      throw accessRefused(`cannot publish to internal ${resourceLabel('exchange', exchange.name, vhost.name)}`);
    }
    if (exchange.routingType === 'topic') authorizer.checkTopic('write', exchange.name, found.routingKey);
    if (hasProperties(message, CHECKED_PROPERTIES)) checkPropertyValues(message, authorizer, this.replyAddress);
    if (message.hasCopyKeys) checkCopyKeys(message, authorizer, exchange);
    if (exchange.scheduler) checkDelayHeaders(message, authorizer, exchange);
    return found;
  }

  /** A cancellation has to read the store first, so it goes through `sendTogether`. */
  isCancellation(message: Message, { exchange }: Route): boolean {
    return exchange.scheduler !== undefined && headerOf(message, CANCEL_HEADER) !== undefined;
  }

  stage(message: Message, flags: number, route: Route): StagedPublish {
    return { message: message.detach(), flags, route, targets: this.vhost.routes.targetsOf(route, message) };
  }

  send(message: Message, flags: number, found: Route, nowMs: number, staged?: RouteResult): Outcome {
    const { vhost } = this;
    const { probes } = vhost.context;
    vhost.traffic.published++;
    found.exchange.publishedIn++;
    if (probes.refusalsToCome > 0) {
      probes.refusalsToCome--;
      return REFUSED;
    }
    const routed = staged ?? vhost.routes.targetsOf(found, message);
    const targets = flags & IMMEDIATE ? withConsumers(routed) : routed;
    if (vhost.spec.tracing) vhost.firehose.published(message, targets, this.origin);
    found.exchange.publishedOut += targets.queues.length;
    const outcome = vhost.router.send(message, targets, nowMs);
    return outcome & NO_ROUTE ? this.unrouted(message, flags, routed) : outcome;
  }

  /**
   * Sends staged messages in one turn, and so in one commit with all that `alongside` does. If `isWanted` says no
   * after the reading that cancellations need, nothing happens. The promise is there only if there was such reading.
   */
  sendTogether(
    publishes: readonly StagedPublish[],
    isWanted: () => boolean,
    alongside: (outcomes: Outcome[]) => void,
  ): Promise<void> | undefined {
    const cancellations: Cancellations = new Map();
    const lookUpFrom = (start: number): Promise<void> | undefined => {
      for (let index = start; index < publishes.length; index++) {
        const { message, route } = publishes[index] as StagedPublish;
        const { scheduler } = route.exchange;
        const messageId = scheduler && textOf(headerOf(message, CANCEL_HEADER));
        if (!scheduler || messageId === undefined) continue;
        return scheduler.index.withMessageId(messageId, (pending) => {
          cancellations.set(message, { scheduler, pending });
          return lookUpFrom(index + 1);
        });
      }
      const nowMs = this.vhost.clock.now();
      if (isWanted()) alongside(publishes.map((publish) => this.sendStaged(publish, cancellations, nowMs)));
      return undefined;
    };
    return lookUpFrom(0);
  }

  /** Checks and sends one message, and resolves when that is on disk. For callers that need no speed. */
  async publish(message: Message, flags = 0): Promise<Outcome> {
    let outcome = 0;
    await this.sendTogether(
      [this.stage(message, flags, this.check(message))],
      () => true,
      (outcomes) => {
        outcome = outcomes[0] as Outcome;
      },
    );
    if (outcome & AWAITS_COMMIT) await this.vhost.store.committer.whenDurable();
    return outcome;
  }

  private sendStaged(publish: StagedPublish, cancellations: Cancellations, nowMs: number): Outcome {
    const { message, flags, route, targets } = publish;
    const cancellation = cancellations.get(message);
    if (!cancellation) return this.send(message, flags, route, nowMs, targets);

    // Even with nothing pending it waits, since another client's cancellation may be on its way to the disk.
    if (!cancellation.scheduler.remove(cancellation.pending())) return AWAITS_COMMIT | NO_ROUTE;
    if (!headerOf(message, DELAY_HEADER)) return AWAITS_COMMIT;
    const replacement = message.edited({ headers: new Map([[CANCEL_HEADER, null]]) });
    return AWAITS_COMMIT | this.send(replacement, flags, route, nowMs, targets);
  }

  private unrouted(message: Message, flags: number, routed: RouteResult): Outcome {
    const { traffic, router } = this.vhost;
    if (flags & IMMEDIATE && !(flags & MANDATORY && routed.queues.length === 0)) return NO_CONSUMERS;
    if (flags & MANDATORY) {
      traffic.returnedUnroutable++;
    } else {
      traffic.droppedUnroutable++;
      router.noteUnroutable(message, routed);
    }
    return NO_ROUTE;
  }
}

function withConsumers(routed: RouteResult): RouteResult {
  const queues = routed.queues.filter(({ consumers }) => consumers.all.size > 0);
  return Object.assign(new RouteResult(), routed, { queues });
}
