import { Multimap } from '../../base/multimap.ts';
import { textOf } from '../../codec/field-values.ts';
import { channelError, connectionError, notFound, preconditionFailed, resourceLabel } from '../../model/errors.ts';
import { cleanName, generatedName } from '../../model/names.ts';
import { QUEUE_SETTINGS } from '../../model/queue-settings.ts';
import { Queue, type QueueHost, type QueueSpec } from '../../queue/classic/classic-queue.ts';
import type { Caller } from '../auth/authorizer.ts';
import type { VhostCore } from '../vhost/core.ts';
import {
  checkNewName,
  checkNewQueue,
  checkSameQueue,
  type QueueRequest,
  requestedQueueType,
} from './declaration-rules.ts';
import type { Policies } from './policies.ts';

export interface DeleteConditions {
  readonly ifUnused?: boolean;
  readonly ifEmpty?: boolean;
}

/** The commands on a vhost's queues. A reply to one waits for `definitions.saved()`. */
export class Queues {
  /** Since the start. */
  readonly totals = { declared: 0, created: 0, deleted: 0 };
  private readonly byOwner = new Multimap<object, Queue>();
  private readonly vhost: VhostCore & QueueHost;
  private readonly policies: Policies;

  constructor(vhost: VhostCore & QueueHost, policies: Policies) {
    this.vhost = vhost;
    this.policies = policies;
  }

  labelOf(name: string): string {
    return resourceLabel('queue', name, this.vhost.name);
  }

  /** Throws 404 if it is missing and 405 if it is another connection's. Checks no permission. */
  find(caller: Caller, name: string): Queue {
    const queue = this.vhost.topology.queues.get(cleanName(name));
    if (!queue) throw notFound('queue', cleanName(name), this.vhost.name);
    if (queue.owner && queue.owner !== caller.connection) throw this.locked(queue);
    return queue;
  }

  findToRead(caller: Caller, name: string): Queue {
    caller.authorizer.check('read', 'queue', cleanName(name));
    return this.find(caller, name);
  }

  /** As `findToRead`, for `basic.get`. */
  findToGet(caller: Caller, name: string): Queue {
    const queue = this.findToRead(caller, name);
    if (queue.type !== 'quorum' || !queue.rules.settings.singleActiveConsumer) return queue;
    const cause = 'basic.get operations are not supported by quorum queues with single active consumer';
    throw channelError('RESOURCE_LOCKED', `cannot obtain access to locked ${this.labelOf(queue.name)}. ${cause}`);
  }

  declare(caller: Caller, request: QueueRequest): Queue {
    const { topology, spec, context } = this.vhost;
    const name = cleanName(request.name) || generatedName('amq.gen-');
    const label = this.labelOf(name);
    checkNewName('queue', cleanName(request.name));
    caller.authorizer.check('configure', 'queue', name);
    const type = requestedQueueType(request, spec.defaultQueueType ?? context.settings.defaultQueueType, label);
    const owner = request.exclusive ? caller.connection : undefined;
    this.totals.declared++;

    const existing = topology.queues.get(name);
    if (existing) {
      if (existing.owner !== owner) throw this.locked(existing);
      checkSameQueue(request, type, existing, label);
      existing.touch();
      return existing;
    }
    checkNewQueue(request, type, label);
    const deadLetterExchange = textOf(request.arguments.get(QUEUE_SETTINGS.deadLetterExchange.argument));
    if (deadLetterExchange !== undefined) {
      caller.authorizer.check('read', 'queue', name);
      caller.authorizer.check('write', 'exchange', deadLetterExchange);
    }
    context.heapRoom.checkRoomFor('queue');
    if (!request.ignoresQueueLimit) this.checkQueueLimit(name);
    return this.create({ ...request, name, type, owner });
  }

  /** Returns how many messages it held. */
  delete(caller: Caller, name: string, { ifUnused, ifEmpty }: DeleteConditions = {}): number {
    caller.authorizer.check('configure', 'queue', cleanName(name));
    if (!this.vhost.topology.queues.has(cleanName(name))) return 0;
    const queue = this.find(caller, name);
    const label = this.labelOf(queue.name);
    if (queue.type === 'quorum' && (ifUnused || ifEmpty)) {
      const cause = `queue.delete operations with ${ifUnused ? 'if-unused' : 'if-empty'} flag set`;
      throw connectionError('NOT_IMPLEMENTED', `cannot delete ${label}. ${cause} are not supported by quorum queues`);
    }
    const count = queue.queuedCount;
    if (ifEmpty && count > 0) throw preconditionFailed(`${label} not empty`);
    if (ifUnused && queue.consumers.all.size > 0) throw preconditionFailed(`${label} in use`);
    this.remove(queue);
    return count;
  }

  /** Returns how many messages it removed. */
  purge(caller: Caller, name: string): number {
    const queue = this.findToRead(caller, name);
    const count = queue.purge();
    if (queue.isStored) this.vhost.definitions.changed();
    return count;
  }

  /** Without any check. */
  remove(queue: Queue): void {
    if (queue.deleted) return;
    if (queue.owner) this.byOwner.delete(queue.owner, queue);
    this.totals.deleted++;
    this.vhost.topology.removeQueue(queue);
  }

  removeAllOf(connection: object): void {
    for (const queue of [...this.byOwner.get(connection)]) this.remove(queue);
  }

  restore(id: number, spec: QueueSpec): Queue {
    const queue = new Queue(id, spec, this.policies.queueSettings(spec), this.vhost);
    this.vhost.topology.addQueue(queue);
    return queue;
  }

  private create(spec: QueueSpec): Queue {
    const queue = this.restore(this.vhost.store.nextId(), spec);
    const { name, type, autoDelete } = queue;
    if (queue.isStored) {
      this.vhost.definitions.put(queue.id, { kind: 'queue', name, type, autoDelete, arguments: queue.arguments });
    }
    if (queue.owner) this.byOwner.add(queue.owner, queue);
    this.totals.created++;
    queue.touch();
    return queue;
  }

  private checkQueueLimit(name: string): void {
    const limit = this.vhost.spec.limits['max-queues'] ?? -1;
    if (limit < 0 || this.vhost.topology.queues.size < limit) return;
    const cause = `queue limit in vhost '${this.vhost.name}' (${limit}) is reached`;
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
