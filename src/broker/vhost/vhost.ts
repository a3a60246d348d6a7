import type { Steps, Tasks } from '../../base/tasks.ts';
import { Traffic } from '../../model/traffic.ts';
import { Definitions } from '../../store/metadata/definitions.ts';
import { VhostParameters } from '../../store/metadata/parameters.ts';
import { SegmentStore } from '../../store/segments/segment-store.ts';
import type { VhostClock } from '../../store/vhost-clock.ts';
import type { VhostStore } from '../../store/vhost-store.ts';
import type { BrokerContext } from '../context.ts';
import { DeadLetters } from '../dead-letter/dead-letters.ts';
import { DirectReplies } from '../router/direct-replies.ts';
import { Drops } from '../router/drops.ts';
import { Firehose } from '../router/firehose.ts';
import { Observers } from '../router/observers.ts';
import { RouteCache } from '../router/route-cache.ts';
import { Router } from '../router/router.ts';
import { Watches } from '../router/watches.ts';
import { Bindings } from '../topology/bindings.ts';
import { Exchanges } from '../topology/exchanges.ts';
import { Policies } from '../topology/policies.ts';
import { Queues } from '../topology/queues.ts';
import { DEFINITION_WORK, Topology } from '../topology/topology.ts';
import type { VhostSpec } from './vhost-spec.ts';

/** A loaded vhost. It only wires its parts: commands go to `queues`, `exchanges`, `bindings` and `policies`. */
export class Vhost {
  readonly name: string;
  spec: VhostSpec;
  stopping = false;
  readonly context: BrokerContext;
  readonly clock: VhostClock;
  readonly tasks: Tasks;
  readonly store: VhostStore;
  readonly segments: SegmentStore;
  readonly definitions: Definitions;
  readonly parameters: VhostParameters;
  readonly topology: Topology;
  readonly traffic = new Traffic();
  /** Hears the body size of each publish, from the time that someone has asked for the sizes. */
  messageSizes: { observe(bytes: number): void } | undefined = undefined;

  readonly routes: RouteCache;
  readonly drops: Drops;
  readonly replies = new DirectReplies();
  readonly observers = new Observers();
  readonly watches: Watches;
  readonly router: Router;
  readonly deadLetters: DeadLetters;

  readonly policies: Policies;
  readonly queues: Queues;
  readonly exchanges: Exchanges;
  readonly bindings: Bindings;
  private readonly firehose: Firehose;

  constructor(spec: VhostSpec, context: BrokerContext, store: VhostStore) {
    const { name } = spec;
    const { settings, tasks, log, events, heapRoom, networkClock } = context;
    this.name = name;
    this.spec = spec;
    this.context = context;
    this.clock = store.clock;
    this.tasks = tasks;
    this.store = store;
    this.segments = new SegmentStore(store);
    this.definitions = new Definitions(store);
    this.parameters = new VhostParameters(store, this.definitions);
    this.topology = new Topology(name, this.definitions, (event) => events.announce(name, event));
    const { topology, clock, segments } = this;

    this.routes = new RouteCache(topology, context.cache);
    this.drops = new Drops(topology, this.observers, clock, networkClock, tasks, log);
    this.router = new Router(topology, store, this.drops, this.replies, this.observers);
    this.deadLetters = new DeadLetters(topology, this.router, this.routes, this.drops, this.observers, clock);
    this.watches = new Watches(this.observers, networkClock);
    this.firehose = new Firehose(topology, this.router, settings.nodeName);
    const { router, drops, deadLetters, observers } = this;

    this.policies = new Policies(topology, this.definitions, store);
    const queueServices = { store, segments, deadLetters, router };
    this.queues = new Queues(topology, this.policies, queueServices, drops, heapRoom, () => ({
      relaxQuorumChecks: settings.relaxQuorumChecks,
      nodeLimits: context.objectLimits,
      defaultType: this.spec.defaultQueueType ?? settings.defaultQueueType,
      maxQueues: this.spec.limits['max-queues'] ?? -1,
    }));
    this.exchanges = new Exchanges(topology, this.policies, { store, router, drops, observers }, context);
    this.bindings = new Bindings(topology, this.exchanges, this.queues, store, heapRoom);
    this.update(spec);
  }

  update(spec: VhostSpec): void {
    this.spec = spec;
    if (spec.tracing) this.observers.add(this.firehose);
    else this.observers.remove(this.firehose);
  }

  /** Resolves when all that has happened in it so far is on disk. */
  whenDurable(): Promise<void> {
    return this.store.committer.whenDurable();
  }

  /** Ends deliveries and timers. Queues and exchanges still take messages, such as the dead letters of closing clients. */
  stop(): void {
    this.stopping = true;
    for (const exchange of this.topology.exchanges.values()) exchange.stop();
    for (const queue of this.topology.queues.values()) queue.stop();
  }

  /** Frees its memory. What is stored stays. */
  close(): void {
    for (const exchange of this.topology.exchanges.values()) exchange.close();
    this.tasks.inTurns(this.closeQueues());
    this.routes.evict();
    this.drops.writeLog();
  }

  private *closeQueues(): Steps {
    for (const queue of this.topology.queues.values()) {
      queue.close();
      yield DEFINITION_WORK;
    }
  }
}
