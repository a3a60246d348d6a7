import type { Clock } from '../../base/clock.ts';
import type { Tasks } from '../../base/tasks.ts';
import type { Message } from '../../model/message.ts';
import type { DeathReason } from '../../model/reasons.ts';
import { Traffic } from '../../model/traffic.ts';
import type { Queue, QueueHost } from '../../queue/classic/classic-queue.ts';
import { Definitions } from '../../store/metadata/definitions.ts';
import { VhostParameters } from '../../store/metadata/parameters.ts';
import type { DamagedRecord } from '../../store/records.ts';
import { SegmentStore } from '../../store/segments/segment-store.ts';
import type { VhostStore } from '../../store/vhost-store.ts';
import type { BrokerContext } from '../context.ts';
import { DeadLetters } from '../dead-letter/dead-letters.ts';
import { DelayScheduler } from '../delay/delay-scheduler.ts';
import { DirectReplies } from '../router/direct-replies.ts';
import { Drops } from '../router/drops.ts';
import { Firehose } from '../router/firehose.ts';
import { RouteCache } from '../router/route-cache.ts';
import { Router } from '../router/router.ts';
import { Bindings } from '../topology/bindings.ts';
import type { Exchange } from '../topology/exchange.ts';
import { Exchanges } from '../topology/exchanges.ts';
import { Policies } from '../topology/policies.ts';
import { Queues } from '../topology/queues.ts';
import { Topology } from '../topology/topology.ts';
import type { VhostCore, VhostSpec } from './core.ts';

/** A loaded vhost. It only joins its parts: commands go to `queues`, `exchanges`, `bindings` and `policies`. */
export class Vhost implements VhostCore, QueueHost {
  readonly name: string;
  spec: VhostSpec;
  stopping = false;
  readonly context: BrokerContext;
  readonly clock: Clock;
  readonly tasks: Tasks;
  readonly store: VhostStore;
  readonly segments: SegmentStore;
  readonly definitions: Definitions;
  readonly parameters: VhostParameters;
  readonly topology: Topology;
  readonly traffic = new Traffic();

  readonly policies: Policies;
  readonly queues: Queues;
  readonly exchanges: Exchanges;
  readonly bindings: Bindings;

  readonly routes: RouteCache;
  readonly drops: Drops;
  readonly replies = new DirectReplies();
  readonly router: Router;
  readonly deadLetters: DeadLetters;
  readonly firehose: Firehose;

  constructor(spec: VhostSpec, context: BrokerContext, store: VhostStore) {
    this.name = spec.name;
    this.spec = spec;
    this.context = context;
    this.clock = context.clock;
    this.tasks = context.tasks;
    this.store = store;
    this.segments = new SegmentStore(store);
    this.definitions = new Definitions(store);
    this.parameters = new VhostParameters(store, this.definitions);
    this.topology = new Topology(this.definitions);

    this.policies = new Policies(this);
    this.queues = new Queues(this, this.policies);
    this.exchanges = new Exchanges(this, this.policies, (exchange) => this.scheduleFor(exchange));
    this.bindings = new Bindings(this, this.exchanges, this.queues);

    this.routes = new RouteCache(this.topology);
    this.drops = new Drops(context.clock);
    this.router = new Router(this, this.drops, this.replies);
    this.deadLetters = new DeadLetters(this, this.router, this.drops);
    this.firehose = new Firehose(this, this.router);
  }

  flush(): void {
    this.router.flush();
  }

  deadLetter(queue: Queue, message: Message, reason: DeathReason): boolean {
    return this.deadLetters.accept(queue, message, reason);
  }

  duplicate(queue: Queue, message: Message): void {
    this.drops.note('duplicate', message, queue.name);
  }

  damaged(queue: Queue, error: DamagedRecord, messageCount: number): void {
    this.reportDamage({ queue: queue.name, exchange: '' }, error, messageCount);
  }

  abandoned(queue: Queue): void {
    this.queues.remove(queue);
  }

  /** Stops its timers and frees its memory. What is stored stays. */
  unload(): void {
    this.stopping = true;
    for (const exchange of this.topology.exchanges.values()) exchange.scheduler?.stop();
    for (const queue of this.topology.queues.values()) queue.unload();
  }

  private scheduleFor(exchange: Exchange): DelayScheduler {
    return new DelayScheduler(this.store, this.clock, exchange, {
      due: (message) => this.router.sendDue(exchange, message),
      damaged: (error, count) => this.reportDamage({ queue: undefined, exchange: exchange.name }, error, count),
    });
  }

  private reportDamage(place: { queue: string | undefined; exchange: string }, error: Error, count: number): void {
    this.drops.count({ reason: 'damaged', routingKey: '', ...place }, count);
    this.context.log.error(
      { store: this.context.location, vhost: this.name, ...place, messages: count, cause: error.message },
      'Stored messages are damaged and will not be delivered',
    );
  }
}
