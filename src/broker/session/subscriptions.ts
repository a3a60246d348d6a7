import type { Steps } from '../../base/tasks.ts';
import { accessRefused, connectionError, preconditionFailed } from '../../model/errors.ts';
import type { Message } from '../../model/message.ts';
import { checkArguments } from '../../model/settings.ts';
import type { Queue } from '../../queue/queue.ts';
import { checkConsumerArguments, QUEUE_TYPES } from '../../queue/queue-types.ts';
import type { Deliveries } from './deliveries.ts';
import type { Publisher } from './publisher.ts';
import { CONSUMER_SETTINGS, type ConsumeOptions, type DeliverySink, Subscription } from './receivers.ts';
import type { Session } from './session.ts';

/** Direct replies have no queue to wait in, so a requester that is this far behind loses them. */
const UNREAD_DIRECT_REPLY_BYTES = 64 * 1024 * 1024;

/** For the pacer: what it costs to start or to end a consumer. */
const CONSUMER_WORK = 8;

/** A session's consumers, and the rules for starting one. */
export class Subscriptions {
  readonly byTag = new Map<string, Subscription>();
  private replyTag: string | undefined = undefined;
  private readonly session: Session;
  private readonly deliveries: Deliveries;
  private readonly publisher: Publisher;

  constructor(session: Session, deliveries: Deliveries, publisher: Publisher) {
    this.session = session;
    this.deliveries = deliveries;
    this.publisher = publisher;
  }

  subscribe(queueName: string, options: ConsumeOptions, sink: DeliverySink): Subscription {
    const { session, deliveries } = this;
    const { vhost, client } = session;
    this.checkTag(options.tag);
    const { maxConsumersPerChannel } = vhost.context.settings;
    if (this.byTag.size >= maxConsumersPerChannel) {
      throw connectionError('NOT_ALLOWED', `reached maximum (${maxConsumersPerChannel}) of consumers per channel`);
    }
    const queue = vhost.queues.findToRead(client, queueName);
    const type = QUEUE_TYPES[queue.type];
    const label = vhost.queues.labelOf(queue.name);
    checkArguments(CONSUMER_SETTINGS, options.arguments, label);
    checkConsumerArguments(queue.type, options.arguments, label);
    if (type.keepsMessages && deliveries.prefetchCount === 0) {
      throw preconditionFailed(`consumer prefetch count is not set for stream ${label}`);
    }
    if (type.keepsMessages && options.noAck) {
      throw connectionError('NOT_IMPLEMENTED', `automatic acknowledgement not supported by stream ${label}`);
    }
    if (!type.allowsGlobalPrefetch && deliveries.globalPrefetchCount > 0) {
      throw connectionError('NOT_IMPLEMENTED', `${label} does not support global qos`);
    }
    const exclusive = options.exclusive && type.enforcesExclusiveConsumer;
    if (isInExclusiveUse(queue, exclusive)) throw accessRefused(`${label} in exclusive use`);
    // A session's first consumer may be the one that has come to free the memory.
    if (this.byTag.size > 0) vhost.context.heapRoom.checkRoomFor('consumer');

    const subscription = new Subscription(session, deliveries, queue, { ...options, exclusive }, sink, this.remove);
    queue.subscribe(subscription);
    this.byTag.set(subscription.tag, subscription);
    client.announce({ type: 'consumer.created', subscription });
    client.throttle.afterWork(CONSUMER_WORK);
    return subscription;
  }

  subscribeToReplies({ tag, noAck }: ConsumeOptions, sink: DeliverySink): void {
    this.checkTag(tag);
    if (!noAck) throw preconditionFailed('reply consumer cannot acknowledge');
    if (this.replyTag !== undefined) throw preconditionFailed('reply consumer already set');
    const { vhost, client, traffic } = this.session;
    const deliver = (reply: Message): boolean => {
      if (client.output.isFull && client.output.waitingBytes > UNREAD_DIRECT_REPLY_BYTES) return false;
      sink.deliver(this.deliveries.nextTag(), reply, false);
      traffic.deliveredNoAck++;
      vhost.traffic.deliveredNoAck++;
      return true;
    };
    this.replyTag = tag;
    this.publisher.replyAddress = vhost.replies.open({ deliver });
  }

  cancel(tag: string): void {
    if (tag === this.replyTag) this.stopReplies();
    const subscription = this.byTag.get(tag);
    if (!subscription) return;
    this.remove(subscription);
    subscription.queue.wake();
  }

  /** For a closed session, whose consumers take nothing any more. */
  *removeAll(): Steps {
    this.stopReplies();
    for (const subscription of this.byTag.values()) {
      this.remove(subscription);
      this.deliveries.markChanged(subscription.queue);
      yield CONSUMER_WORK;
    }
    this.deliveries.wakeQueues();
  }

  private readonly remove = (subscription: Subscription): void => {
    const { client } = this.session;
    this.byTag.delete(subscription.tag);
    this.deliveries.awaitingPrefetch.delete(subscription);
    client.awaitingOutput.delete(subscription);
    client.announce({ type: 'consumer.deleted', subscription });
    subscription.queue.unsubscribe(subscription);
  };

  private checkTag(tag: string): void {
    if (!this.byTag.has(tag) && tag !== this.replyTag) return;
    throw connectionError('NOT_ALLOWED', `attempt to reuse consumer tag '${tag}'`);
  }

  private stopReplies(): void {
    const { replyAddress } = this.publisher;
    if (replyAddress !== undefined) this.session.vhost.replies.close(replyAddress);
    this.publisher.replyAddress = undefined;
    this.replyTag = undefined;
  }
}

function isInExclusiveUse({ consumers, settings }: Queue, wantsExclusive: boolean): boolean {
  if (wantsExclusive) return consumers.size > 0 || settings.singleActiveConsumer === true;
  // An exclusive consumer is the only one.
  return consumers.size === 1 && [...consumers].some(({ exclusive }) => exclusive);
}
