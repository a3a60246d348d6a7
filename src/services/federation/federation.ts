import { isDeepStrictEqual } from 'node:util';
import { Wakeup } from '../../base/tasks.ts';
import type { Broker } from '../../broker/broker.ts';
import type { BrokerEvent } from '../../broker/events.ts';
import type { Delivery, MessageObserver } from '../../broker/router/observers.ts';
import { type Destination, Exchange } from '../../broker/topology/exchange.ts';
import type { Vhost } from '../../broker/vhost/vhost.ts';
import { FEDERATION_KEYS } from '../../model/links/components.ts';
import { INTERNAL_PURPOSE } from '../../model/links/hops.ts';
import type { Message } from '../../model/message.ts';
import type { Queue } from '../../queue/queue.ts';
import { QUEUE_TYPES } from '../../queue/queue-types.ts';
import type { Buffers } from '../links/buffers.ts';
import type { Link } from '../links/link.ts';
import type { LinkTable } from '../links/link-table.ts';
import { distinctClusterName } from './cluster-identity.ts';
import { ExchangePlan } from './exchange-plan.ts';
import type { FederationPlan } from './federation-plan.ts';
import { QueuePlan } from './queue-plan.ts';
import { type Upstream, upstreamsOf } from './upstreams.ts';

/** Demand is also polled, since no event tells that a consumer's socket has drained. */
const DEMAND_CHECK_MS = 1000;

/** Keeps a link running for each upstream of each queue and exchange that a policy federates. */
export class Federation implements MessageObserver {
  private readonly byTarget = new Map<Destination, Link<FederationPlan>[]>();
  private federatedQueueCount = 0;
  private reviewCount = 0;
  private isReviewDue = false;
  private isStopped = false;
  private readonly demandCheck: Wakeup;
  private readonly vhost: Vhost;
  private readonly broker: Broker;
  private readonly table: LinkTable;
  private readonly buffers: Buffers;
  private readonly onSettled: () => void;

  constructor(vhost: Vhost, broker: Broker, table: LinkTable, buffers: Buffers, onSettled: () => void) {
    this.vhost = vhost;
    this.broker = broker;
    this.table = table;
    this.buffers = buffers;
    this.onSettled = onSettled;
    this.demandCheck = new Wakeup(vhost.context.networkClock, vhost.tasks, () => {
      for (const target of this.byTarget.keys()) this.demandChanged(target);
      this.watchDemand();
    });
  }

  /** Every link that the policies ask for exists. */
  get isSettled(): boolean {
    return this.reviewCount === 0 && !this.isStopped;
  }

  links(): Link<FederationPlan>[] {
    return [...this.byTarget.values()].flat();
  }

  /** The changes of one turn share a review. */
  reviewAll(): void {
    if (this.isReviewDue) return;
    const { tasks, topology, policies } = this.vhost;
    this.isReviewDue = true;
    this.reviewCount++;
    const review = async (): Promise<void> => {
      this.isReviewDue = false;
      const federates = policies.all().some(({ definition }) => FEDERATION_KEYS.some((key) => key in definition));
      const targets = federates
        ? [...topology.exchanges.values(), ...topology.queues.values()]
        : [...this.byTarget.keys()];
      await tasks.pacer.each(targets, (target) => this.review(target));
      this.reviewCount--;
      this.onSettled();
    };
    tasks.soon(() => tasks.track(review()));
  }

  onEvent(event: BrokerEvent): void {
    switch (event.type) {
      case 'policy.set':
      case 'policy.cleared':
        this.reviewAll();
        break;
      case 'queue.created':
      case 'queue.deleted':
        this.review(event.queue);
        break;
      case 'exchange.created':
      case 'exchange.deleted':
        this.review(event.exchange);
        break;
      case 'binding.created':
      case 'binding.deleted':
        for (const { plan } of this.byTarget.get(event.binding.source) ?? []) {
          if (plan instanceof ExchangePlan) plan.bindingChanged(event.binding, event.type === 'binding.created');
        }
        break;
      case 'consumer.created':
      case 'consumer.deleted':
        this.demandChanged(event.subscription.queue);
        break;
      default:
    }
  }

  offered(_message: Message, queue: Queue): void {
    this.demandChanged(queue);
  }

  delivered(_message: Message, { queue }: Delivery): void {
    this.demandChanged(queue);
  }

  settled(queue: Queue): void {
    this.demandChanged(queue);
  }

  stop(): void {
    this.isStopped = true;
    this.watchDemand();
  }

  private demandChanged(target: Destination): void {
    const links = this.byTarget.get(target);
    if (!links) return;
    for (const { plan } of links) if (plan instanceof QueuePlan) plan.demandChanged();
  }

  /** Messages are observed only while a queue is federated. */
  private watchDemand(): void {
    const { observers, context } = this.vhost;
    if (this.federatedQueueCount > 0 && !this.isStopped) {
      observers.add(this);
      this.demandCheck.noLaterThan(context.networkClock.now() + DEMAND_CHECK_MS);
    } else {
      observers.remove(this);
      this.demandCheck.cancel();
    }
  }

  private upstreamsFor(target: Destination): Upstream[] {
    const { topology, policies } = this.vhost;
    const isExchange = target instanceof Exchange;
    const canBeFederated = isExchange
      ? topology.exchanges.get(target.name) === target && !target.internal && target.name !== ''
      : topology.queues.get(target.name) === target &&
        !target.owner &&
        !QUEUE_TYPES[target.type].keepsMessages &&
        !target.arguments.has(INTERNAL_PURPOSE);
    const policy = canBeFederated && policies.applyingTo(target.name, isExchange ? 'exchange' : target.type, false);
    return policy ? upstreamsOf(policy.definition, this.vhost) : [];
  }

  /** A link whose upstream is unchanged goes on undisturbed. */
  private review(target: Destination): void {
    if (this.isStopped) return;
    const { vhost, byTarget, table } = this;
    const old = new Map(byTarget.get(target)?.map((link) => [link.plan.key, link]));
    const plans = this.upstreamsFor(target).map(
      (upstream): FederationPlan =>
        target instanceof Exchange
          ? new ExchangePlan(target, upstream, vhost, this.buffers, () => distinctClusterName(this.broker))
          : new QueuePlan(target, upstream, vhost),
    );
    if (old.size === 0 && plans.length === 0) return;
    const wanted = new Map(plans.map((plan) => [plan.key, plan]));
    for (const [key, link] of old) if (!wanted.has(key)) table.remove(link);
    const links = [...wanted].map(([key, plan]) => {
      const link = old.get(key);
      return link && isDeepStrictEqual(link.plan.upstream, plan.upstream) ? link : table.start(plan, link);
    });
    if (links.length > 0) byTarget.set(target, links);
    else byTarget.delete(target);
    if (target instanceof Exchange) return;
    this.federatedQueueCount += Math.sign(links.length) - Math.sign(old.size);
    this.watchDemand();
  }
}
