import type { Clock } from '../../base/clock.ts';
import type { Tasks } from '../../base/tasks.ts';
import type { Message } from '../../model/message.ts';
import type { DeathReason } from '../../model/reasons.ts';
import { Traffic } from '../../model/traffic.ts';
import type { Queue, QueueHost } from '../../queue/queue.ts';
import { Definitions } from '../../store/definitions.ts';
import type { DamagedRecord } from '../../store/records.ts';
import { RunStore } from '../../store/run-store.ts';
import type { Space } from '../../store/space.ts';
import type { BrokerContext } from '../context.ts';
import { DeadLetters } from '../messages/dead-letters.ts';
import { Distributor } from '../messages/distributor.ts';
import { Drops } from '../messages/drops.ts';
import { Firehose } from '../messages/firehose.ts';
import { Replies } from '../messages/replies.ts';
import { RouteCache } from '../messages/route-cache.ts';
import { Schedule } from '../messages/schedule.ts';
import { Bindings } from './bindings.ts';
import type { VhostCore, VhostSpec } from './core.ts';
import type { Exchange } from './exchange.ts';
import { Exchanges } from './exchanges.ts';
import { Policies } from './policies.ts';
import { Queues } from './queues.ts';
import { Topology } from './topology.ts';

/** A loaded vhost. It only joins its parts: commands go to `queues`, `exchanges`, `bindings` and `policies`. */
export class Vhost implements VhostCore, QueueHost {
  readonly name: string;
  spec: VhostSpec;
  stopping = false;
  readonly context: BrokerContext;
  readonly clock: Clock;
  readonly tasks: Tasks;
  readonly space: Space;
  readonly runs: RunStore;
  readonly definitions: Definitions;
  readonly topology: Topology;
  readonly traffic = new Traffic();

  readonly policies: Policies;
  readonly queues: Queues;
  readonly exchanges: Exchanges;
  readonly bindings: Bindings;

  readonly routes: RouteCache;
  readonly drops: Drops;
  readonly replies = new Replies();
  readonly distributor: Distributor;
  readonly deadLetters: DeadLetters;
  readonly firehose: Firehose;

  constructor(spec: VhostSpec, context: BrokerContext, space: Space) {
    this.name = spec.name;
    this.spec = spec;
    this.context = context;
    this.clock = context.clock;
    this.tasks = context.tasks;
    this.space = space;
    this.runs = new RunStore(space);
    this.definitions = new Definitions(space);
    this.topology = new Topology(this.definitions);

    this.policies = new Policies(this);
    this.queues = new Queues(this, this.policies);
    this.exchanges = new Exchanges(this, this.policies, (exchange) => this.scheduleFor(exchange));
    this.bindings = new Bindings(this, this.exchanges, this.queues);

    this.routes = new RouteCache(this.topology);
    this.drops = new Drops(context.clock);
    this.distributor = new Distributor(this, this.drops, this.replies);
    this.deadLetters = new DeadLetters(this, this.distributor, this.drops);
    this.firehose = new Firehose(this, this.distributor);
  }

  flush(): void {
    this.distributor.flush();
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
    for (const exchange of this.topology.exchanges.values()) exchange.schedule?.stop();
    for (const queue of this.topology.queues.values()) queue.unload();
  }

  private scheduleFor(exchange: Exchange): Schedule {
    return new Schedule(this.space, this.clock, exchange, {
      due: (message) => this.distributor.sendDue(exchange, message),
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
