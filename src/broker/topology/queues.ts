import { Multimap } from '../../base/multimap.ts';
import type { Steps } from '../../base/tasks.ts';
import { textOf } from '../../codec/field-values.ts';
import type { QueueType } from '../../model/broker-settings.ts';
import { channelError, connectionError, notFound, preconditionFailed, resourceLabel } from '../../model/errors.ts';
import type { Message } from '../../model/message.ts';
import { cleanName, generatedName } from '../../model/names.ts';
import { QUEUE_SETTINGS } from '../../model/queue-settings.ts';
import type { DropReason } from '../../model/reasons.ts';
import type { Queue, QueueListener, QueueServices, QueueSpec } from '../../queue/queue.ts';
import { QUEUE_TYPES } from '../../queue/queue-types.ts';
import type { Caller } from '../auth/authorizer.ts';
import type { HeapRoom } from '../context.ts';
import type { Initiator, QueueDeletionCause } from '../events.ts';
import type { ObjectLimits } from '../node/object-limits.ts';
import type { Drops } from '../router/drops.ts';
import type { Router } from '../router/router.ts';
import {
  checkNewName,
  checkNewQueue,
  checkSameQueue,
  type QueueRequest,
  requestedQueueType,
} from './declaration-rules.ts';
import type { Policies } from './policies.ts';
import { SharedTables } from './shared-tables.ts';
import { DEFINITION_WORK, type Topology } from './topology.ts';

export interface DeleteConditions {
  readonly ifUnused?: boolean;
  readonly ifEmpty?: boolean;
}

/** What a vhost's own settings say of new queues. A negative limit is none. */
export interface VhostQueueRules {
  readonly defaultType: QueueType;
  readonly maxQueues: number;
  readonly relaxQuorumChecks: boolean;
  readonly nodeLimits: ObjectLimits;
}

/** The commands on a vhost's queues. A reply to one waits for `definitions.saved()`. */
export class Queues implements QueueListener {
  /** Since the start. */
  readonly totals = { declared: 0, created: 0, deleted: 0 };
  private readonly generatedNames = new WeakMap<Caller, string>();
  private readonly byOwner = new Multimap<object, Queue>();
  private readonly goneOwners = new WeakSet<object>();
  private readonly sharedArguments = new SharedTables();
  private readonly topology: Topology;
  private readonly policies: Policies;
  private readonly services: QueueServices;
  private readonly router: Router;
  private readonly drops: Drops;
  private readonly heapRoom: HeapRoom;
  private readonly vhostRules: () => VhostQueueRules;

  constructor(
    topology: Topology,
    policies: Policies,
    services: Omit<QueueServices, 'listener'> & { readonly router: Router },
    drops: Drops,
    heapRoom: HeapRoom,
    vhostRules: () => VhostQueueRules,
  ) {
    this.topology = topology;
    this.policies = policies;
    this.services = { ...services, listener: this };
    this.router = services.router;
    this.drops = drops;
    this.heapRoom = heapRoom;
    this.vhostRules = vhostRules;
  }

  labelOf(name: string): string {
    return resourceLabel('queue', name, this.topology.vhost);
  }

  /** Throws 404 if it is missing and 405 if it is another connection's. Checks no permission. */
  find(caller: Caller, name: string): Queue {
    const queue = this.named(cleanName(name));
    if (!queue) throw notFound('queue', cleanName(name), this.topology.vhost);
    if (queue.owner && queue.owner !== caller.connection) throw this.locked(queue);
    return queue;
  }

  findToRead(caller: Caller, name: string): Queue {
    caller.authorizer.check('read', 'queue', cleanName(name));
    return this.find(caller, name);
  }

  /** As `findToRead`, for an operation that takes messages out of the queue. */
  findToTakeFrom(caller: Caller, name: string, operation: string): Queue {
    const queue = this.findToRead(caller, name);
    if (!QUEUE_TYPES[queue.type].keepsMessages) return queue;
    throw connectionError('NOT_IMPLEMENTED', `${operation} not supported by stream queues ${this.labelOf(queue.name)}`);
  }

  /** As `findToRead`, for `basic.get`. */
  findToGet(caller: Caller, name: string): Queue {
    const queue = this.findToTakeFrom(caller, name, 'basic.get');
    if (!queue.settings.singleActiveConsumer || QUEUE_TYPES[queue.type].allowsGetWithSingleActiveConsumer) return queue;
    const cause = `basic.get operations are not supported by ${queue.type} queues with single active consumer`;
    throw channelError('RESOURCE_LOCKED', `cannot obtain access to locked ${this.labelOf(queue.name)}. ${cause}`);
  }

  declare(caller: Caller, request: QueueRequest): Queue {
    const name = cleanName(request.name) || this.nextNameFor(caller);
    const label = this.labelOf(name);
    checkNewName('queue', cleanName(request.name));
    caller.authorizer.check('configure', 'queue', name);
    const type = requestedQueueType(request, this.vhostRules().defaultType, label);
    const owner = request.exclusive ? caller.connection : undefined;

    const existing = this.named(name);
    if (existing) {
      if (existing.owner !== owner) throw this.locked(existing);
      const isRelaxed = existing.type === 'quorum' && type === 'classic' && this.vhostRules().relaxQuorumChecks;
      if (isRelaxed) checkSameQueue({ ...request, durable: true, autoDelete: false }, 'quorum', existing, label);
      else checkSameQueue(request, type, existing, label);
      existing.touch();
      this.totals.declared++;
      return existing;
    }
    checkNewQueue(request, type, label);
    const deadLetterExchange = textOf(request.arguments.get(QUEUE_SETTINGS.deadLetterExchange.argument));
    if (deadLetterExchange !== undefined) {
      caller.authorizer.check('read', 'queue', name);
      caller.authorizer.check('write', 'exchange', deadLetterExchange);
    }
    this.heapRoom.checkRoomFor('queue');
    if (!request.ignoresQueueLimit) this.checkQueueLimit(name);
    const { feature } = QUEUE_TYPES[type];
    if (feature) this.services.store.context.features.use(feature);
    if (this.generatedNames.get(caller) === name) this.generatedNames.delete(caller);
    this.totals.declared++;
    return this.create({ ...request, name, type, owner }, caller.authorizer.user);
  }

  /** For a queue declared without one. It stays until a queue has it, since a step that waits for a permission is run again. */
  nextNameFor(caller: Caller): string {
    const name = this.generatedNames.get(caller) ?? generatedName('amq.gen-');
    this.generatedNames.set(caller, name);
    return name;
  }

  /** Returns how many messages it held. */
  delete(caller: Caller, name: string, { ifUnused, ifEmpty }: DeleteConditions = {}): number {
    caller.authorizer.check('configure', 'queue', cleanName(name));
    if (!this.named(cleanName(name))) return 0;
    const queue = this.find(caller, name);
    const label = this.labelOf(queue.name);
    if ((ifUnused || ifEmpty) && !QUEUE_TYPES[queue.type].allowsConditionalDelete) {
      const cause = `queue.delete operations with ${ifUnused ? 'if-unused' : 'if-empty'} flag set`;
      throw connectionError(
        'NOT_IMPLEMENTED',
        `cannot delete ${label}. ${cause} are not supported by ${queue.type} queues`,
      );
    }
    const { messages, unacked } = queue.stats();
    if (ifEmpty && messages > unacked) throw preconditionFailed(`${label} not empty`);
    if (ifUnused && queue.consumers.size > 0) throw preconditionFailed(`${label} in use`);
    this.remove(queue, caller.authorizer.user, 'request');
    return messages - unacked;
  }

  /** Returns how many messages it removed. */
  purge(caller: Caller, name: string): number {
    return this.topology.purgeQueue(this.findToTakeFrom(caller, name, 'queue.purge'), caller.authorizer.user);
  }

  ownedBy(owner: object): ReadonlySet<Queue> {
    return this.byOwner.get(owner);
  }

  /** Returns false if the queue was in that state already. */
  setPaused(caller: Caller, name: string, isPaused: boolean): boolean {
    caller.authorizer.check('configure', 'queue', cleanName(name));
    const queue = this.find(caller, name);
    if (!queue.setPaused)
      throw preconditionFailed(`${this.labelOf(queue.name)} is a ${queue.type}, which has no pause`);
    if ((queue.state === 'paused') === isPaused) return false;
    if (queue.isStored) this.services.store.context.features.use('paused-queues');
    queue.setPaused(isPaused);
    this.topology.storeQueue(queue);
    return true;
  }

  /** Returns the steps that delete the exclusive queues of a client that has gone. Their names are free at once. */
  removeAllOf(owner: object): Steps {
    this.goneOwners.add(owner);
    return this.removing(this.ownedBy(owner));
  }

  restore(id: number, spec: QueueSpec & { readonly isPaused?: true }): void {
    const queue = this.build(id, spec);
    if (spec.isPaused) queue.setPaused?.(true);
    this.topology.addQueue(queue);
  }

  dropped(queue: Queue, message: Message, reason: DropReason): void {
    this.drops.note(reason, message, queue.name);
  }

  damaged(queue: Queue, error: Error, messageCount: number): void {
    this.drops.damaged({ queue: queue.name, exchange: '' }, error, messageCount);
  }

  abandoned(queue: Queue, cause: 'auto-delete' | 'expired'): void {
    const lost = cause === 'expired' ? queue.stats().messages : 0;
    if (lost > 0) this.drops.count({ reason: 'queue_expired', queue: queue.name, exchange: '', routingKey: '' }, lost);
    this.remove(queue, undefined, cause);
  }

  /** First finishes what long jobs still owe this queue: its copies from fan-outs, or its deletion with its owner. */
  private named(name: string): Queue | undefined {
    const queue = this.topology.queues.get(name);
    if (queue) this.router.catchUp(queue);
    if (!queue?.owner || !this.goneOwners.has(queue.owner)) return queue;
    this.remove(queue, undefined, 'owner-gone');
    return undefined;
  }

  private *removing(ownerless: Iterable<Queue>): Steps {
    for (const queue of ownerless) {
      this.remove(queue, undefined, 'owner-gone');
      yield DEFINITION_WORK;
    }
  }

  private build(id: number, given: QueueSpec): Queue {
    const spec = { ...given, arguments: this.sharedArguments.equalTo(given.arguments) };
    return QUEUE_TYPES[spec.type].create(id, spec, this.policies.queueSettings(spec), this.services);
  }

  private create(spec: QueueSpec, user: Initiator): Queue {
    const queue = this.build(this.services.store.nextId(), spec);
    if (queue.owner) this.byOwner.add(queue.owner, queue);
    this.totals.created++;
    this.topology.createQueue(queue, user);
    queue.touch();
    return queue;
  }

  private remove(queue: Queue, user: Initiator, cause: QueueDeletionCause): void {
    if (queue.isClosed) return;
    if (queue.owner) this.byOwner.delete(queue.owner, queue);
    this.totals.deleted++;
    this.topology.removeQueue(queue, user, cause);
  }

  private checkQueueLimit(name: string): void {
    const { maxQueues: limit, nodeLimits } = this.vhostRules();
    nodeLimits.checkRoomFor('queue', name);
    if (limit < 0 || this.topology.queues.size < limit) return;
    const cause = `queue limit in vhost '${this.topology.vhost}' (${limit}) is reached`;
    throw preconditionFailed(`cannot declare queue '${name}': ${cause}`);
  }

  private locked({ name }: Queue): Error {
    return channelError(
      'RESOURCE_LOCKED',
      `cannot obtain exclusive access to locked ${this.labelOf(name)}. It could be originally declared on another ` +
        'connection or the exclusive property value does not match that of the original declaration.',
    );
  }
}
