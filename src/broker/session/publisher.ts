import { hasProperties } from '../../codec/properties.ts';
import type { PublishStamps } from '../../model/broker-settings.ts';
import { AmqpError, accessRefused, notFound, resourceLabel } from '../../model/errors.ts';
import type { Message } from '../../model/message.ts';
import { DamagedRecord } from '../../store/records.ts';
import { NO_CONSUMERS, NO_ROUTE, type Outcome, REFUSED, STILL_COPYING } from '../router/outcome.ts';
import { RouteResult } from '../router/route.ts';
import type { Route } from '../router/route-cache.ts';
import type { ExchangeCommand } from '../topology/exchange.ts';
import type { Vhost } from '../vhost/vhost.ts';
import { stamp } from './interceptors.ts';
import { CHECKED_PROPERTIES, checkCopyKeys, checkPropertyValues } from './publish-checks.ts';
import type { Session } from './session.ts';

/** The flags of a publish, as they are in AMQP's `basic.publish`. */
export const MANDATORY = 1;
const IMMEDIATE = 2;
/** A refusal, damage or a bug would only come again, and closes the session. */
const NEVER_REPEATED = [AmqpError, DamagedRecord, TypeError];

export const isReturned = (outcome: Outcome, flags: number): boolean =>
  outcome & NO_ROUTE ? (flags & MANDATORY) !== 0 : (outcome & NO_CONSUMERS) !== 0;

/** A checked message that is sent later. As in RabbitMQ, it goes where the bindings led when it was published. */
export interface StagedPublish {
  readonly message: Message;
  readonly flags: number;
  readonly route: Route;
  readonly targets: RouteResult;
}

/** Checks a session's publishes, hands them to the router, and returns or counts those that reach no queue. */
export class Publisher {
  /** Set while the session consumes direct replies. */
  replyAddress: string | undefined = undefined;
  private lastRoute: Route | undefined = undefined;
  private readonly session: Session;
  private readonly vhost: Vhost;
  private readonly stamps: PublishStamps | undefined;

  constructor(session: Session) {
    this.session = session;
    this.vhost = session.vhost;
    this.stamps = session.vhost.context.settings.publishStamps;
  }

  /** Throws the refusal of a publish, and otherwise readies the message for `send` or `stage`. */
  check(message: Message): Route {
    const { vhost } = this;
    const { authorizer } = this.session.client;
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
    exchange.checkPublish(message, authorizer);
    if (this.stamps) stamp(message, this.stamps, vhost.store.clock.wallNow(), vhost.context.settings.nodeName);
    return found;
  }

  stage(message: Message, flags: number, route: Route): StagedPublish {
    return { message: message.detach(), flags, route, targets: this.vhost.routes.targetsOf(route, message) };
  }

  send(message: Message, flags: number, route: Route, staged: RouteResult | undefined): Outcome {
    const { router } = this.vhost;
    const { throttle } = this.session.client;
    const copiesBefore = router.copies;
    const outcome = this.distribute(message, flags, route, staged);
    this.answer(message, flags, outcome);
    if (outcome & STILL_COPYING) router.fanOuts.afterCopies(throttle.hold());
    throttle.afterWrite(1 + router.copies - copiesBefore);
    return outcome;
  }

  /**
   * Sends staged messages in one turn, and so in one commit with all that `alongside` does. That is given the sum of
   * their outcomes. There is a promise only if some are commands, which read the store first. If the session closes
   * meanwhile, nothing is sent.
   */
  sendTogether(publishes: readonly StagedPublish[], alongside: (outcome: Outcome) => void): Promise<void> | undefined {
    const commands = new Map<StagedPublish, ExchangeCommand>();
    const sendAll = (): undefined => {
      if (!this.session.isOpen) return;
      alongside(publishes.reduce((sum, publish) => sum | this.sendStaged(publish, commands.get(publish)), 0));
    };
    const toPrepare = publishes.filter(({ message, route }) => route.exchange.isCommand(message));
    if (toPrepare.length === 0) return sendAll();
    return this.prepare(toPrepare, commands)
      .then(sendAll)
      .finally(() => {
        for (const command of commands.values()) command.close();
      });
  }

  private async prepare(publishes: StagedPublish[], commands: Map<StagedPublish, ExchangeCommand>): Promise<void> {
    for (const publish of publishes) {
      const command = await this.prepareCommand(publish);
      if (command) commands.set(publish, command);
    }
  }

  /** A read that the engine fails is repeated while the session waits, as it is for a get. */
  private prepareCommand({ message, route }: StagedPublish): Promise<ExchangeCommand | undefined> {
    const { session } = this;
    return new Promise((resolve, reject) => {
      const read = async (): Promise<void> => {
        try {
          resolve(
            session.isOpen ? await route.exchange.prepareCommand?.(message, session.client.authorizer) : undefined,
          );
        } catch (error) {
          if (!NEVER_REPEATED.some((type) => error instanceof type)) throw error;
          reject(error);
        }
      };
      const attempt = (): void => this.vhost.store.readInBackground(read(), attempt);
      attempt();
    });
  }

  private sendStaged({ message, flags, route, targets }: StagedPublish, command: ExchangeCommand | undefined): Outcome {
    if (!command) return this.send(message, flags, route, targets);
    let hasSent = false;
    let outcome = command.run((substitute) => {
      hasSent = true;
      return this.distribute(substitute, flags, route, undefined);
    });
    // A link repeats what has no route, and a cancellation that found nothing pending would block it for ever.
    if (this.session.isLink && !hasSent) outcome &= ~NO_ROUTE;
    this.answer(message, flags, outcome);
    this.session.client.throttle.afterWrite(1);
    return outcome;
  }

  private distribute(message: Message, flags: number, route: Route, staged: RouteResult | undefined): Outcome {
    const { vhost, session } = this;
    const { observers } = vhost;
    vhost.traffic.published++;
    vhost.messageSizes?.observe(message.bodySize);
    route.exchange.publishedIn++;
    if (observers.isActive && observers.refuses()) return REFUSED;
    // An exchange may have seen the message's key since it was staged.
    const routed = staged && !staged.rememberedBy ? staged : vhost.routes.targetsOf(route, message);
    const targets = flags & IMMEDIATE ? withConsumers(routed) : routed;
    if (observers.isActive) observers.published(message, targets, session);
    route.exchange.publishedOut += targets.queues.length;
    const outcome = vhost.router.send(message, targets, session.client);
    return outcome & NO_ROUTE ? this.unrouted(message, flags, routed) : outcome;
  }

  private unrouted(message: Message, flags: number, routed: RouteResult): Outcome {
    const { traffic, drops } = this.vhost;
    if (flags & IMMEDIATE && !(flags & MANDATORY && routed.queues.length === 0)) return NO_CONSUMERS;
    if (flags & MANDATORY) {
      traffic.returnedUnroutable++;
    } else {
      traffic.droppedUnroutable++;
      drops.unroutable(message, routed, undefined);
    }
    return NO_ROUTE;
  }

  private answer(message: Message, flags: number, outcome: Outcome): void {
    const { traffic, listener } = this.session;
    traffic.published++;
    if (isReturned(outcome, flags)) {
      traffic.returnedUnroutable++;
      // As in RabbitMQ, the confirms that are due come first. php-amqp's tests rely on that.
      this.session.sendDueConfirms();
      listener.returned(message, outcome & NO_ROUTE ? 'NO_ROUTE' : 'NO_CONSUMERS');
    } else if (outcome & NO_ROUTE) {
      traffic.droppedUnroutable++;
    }
  }
}

function withConsumers(routed: RouteResult): RouteResult {
  const queues = routed.queues.filter(({ consumers }) => consumers.size > 0);
  return Object.assign(new RouteResult(queues), routed, { queues });
}
