import type { Publisher } from '../../../broker/session/publisher.ts';
import { integerOf } from '../../../codec/field-values.ts';
import type { Method } from '../../../codec/methods.ts';
import { accessRefused, connectionError, preconditionFailed } from '../../../model/errors.ts';
import type { Message } from '../../../model/message.ts';
import { generatedName, REPLY_QUEUE } from '../../../model/names.ts';
import { QUEUE_SETTINGS } from '../../../model/queue-settings.ts';
import { checkArguments, integer } from '../../../model/settings.ts';
import type { Queue } from '../../../queue/classic/classic-queue.ts';
import { type ContentWriter, deliveryPrefix } from './content-writer.ts';
import type { ChannelCore } from './core.ts';
import { Deliveries } from './deliveries.ts';
import { ChannelConsumer, Getter, type Outlet } from './receivers.ts';

const CONSUMER_SETTINGS = {
  priority: { argument: 'x-priority', parse: integer(-Infinity) },
  timeoutMs: QUEUE_SETTINGS.consumerTimeoutMs,
};

/** Direct replies have no queue to wait in, so a requester that is this far behind loses them. */
const UNREAD_DIRECT_REPLY_BYTES = 64 * 1024 * 1024;

/** The methods by which a channel asks for messages. */
export class Consuming implements Outlet {
  readonly consumers = new Map<string, ChannelConsumer>();
  readonly channel: ChannelCore;
  readonly deliveries: Deliveries;
  readonly writer: ContentWriter;
  private replyTag: string | undefined = undefined;
  private readonly publisher: Publisher;

  constructor(channel: ChannelCore, writer: ContentWriter, publisher: Publisher) {
    this.channel = channel;
    this.writer = writer;
    this.publisher = publisher;
    this.deliveries = new Deliveries(channel);
  }

  qos({ prefetchSize, prefetchCount, global }: Method<'basic.qos'>): void {
    if (prefetchSize !== 0) throw connectionError('NOT_IMPLEMENTED', `prefetch_size!=0 (${prefetchSize})`);
    const { deliveries } = this;
    deliveries.globalPrefetchCount = global ? prefetchCount : 0;
    if (!global) deliveries.prefetchCount = prefetchCount;
    this.channel.send('basic.qos-ok', {});
    deliveries.refill();
  }

  consume(method: Method<'basic.consume'>, queueName: string): void {
    const tag = method.consumerTag || generatedName('amq.ctag-');
    if (this.consumers.has(tag) || tag === this.replyTag) {
      throw connectionError('NOT_ALLOWED', `attempt to reuse consumer tag '${tag}'`);
    }
    const consumer =
      queueName === REPLY_QUEUE ? this.consumeReplies(method, tag) : this.subscribe(method, queueName, tag);
    if (!method.noWait) this.channel.send('basic.consume-ok', { consumerTag: tag });
    consumer?.wake();
  }

  cancel({ consumerTag, noWait }: Method<'basic.cancel'>): void {
    const consumer = this.consumers.get(consumerTag);
    if (consumer) this.unsubscribe(consumer);
    if (consumerTag === this.replyTag) this.stopReplies();
    if (!noWait) this.channel.send('basic.cancel-ok', { consumerTag });
  }

  get(queueName: string, noAck: boolean): void {
    const { channel } = this;
    const { vhost, connection } = channel;
    const queue = vhost.queues.findToGet(connection.caller, queueName);
    const answer = (wasDelivered: boolean): void => {
      if (wasDelivered) return;
      // Gets that were read before the socket filled up could otherwise pour a whole backlog into it.
      if (connection.transport.hasUnreadReplies) {
        const drained = new Promise<void>((wake) => connection.awaitingSocket.add({ wake }));
        connection.hold(channel, drained, () => this.get(queueName, noAck));
        return;
      }
      for (const { traffic } of [channel, queue, vhost]) traffic.gotEmpty++;
      channel.send('basic.get-empty', { clusterId: '' });
    };
    const result = queue.get(new Getter(this, queue, noAck));
    if (typeof result === 'boolean') answer(result);
    else connection.hold(channel, result, answer);
  }

  cancelled(consumer: ChannelConsumer): void {
    const { channel } = this;
    this.unsubscribe(consumer);
    if (channel.isOpen && channel.connection.hearsOfCancels) {
      channel.send('basic.cancel', { consumerTag: consumer.tag, noWait: true });
    }
  }

  /** Deliveries go back first, so that the next single active consumer starts with the oldest. */
  stop(): void {
    this.deliveries.stop();
    for (const consumer of this.consumers.values()) this.unsubscribe(consumer);
    this.stopReplies();
  }

  private subscribe(method: Method<'basic.consume'>, queueName: string, tag: string): ChannelConsumer {
    const { vhost, connection } = this.channel;
    const queue = vhost.queues.findToRead(connection.caller, queueName);
    const label = vhost.queues.labelOf(queue.name);
    checkArguments(CONSUMER_SETTINGS, method.arguments, label);
    if (queue.type === 'quorum' && this.deliveries.globalPrefetchCount > 0) {
      throw connectionError('NOT_IMPLEMENTED', `${label} does not support global qos`);
    }
    const exclusive = method.exclusive && queue.type !== 'quorum';
    if (isInExclusiveUse(queue, exclusive)) throw accessRefused(`${label} in exclusive use`);
    // A channel's first consumer may be the one that has come to free the memory.
    if (this.consumers.size > 0) vhost.context.heapRoom.checkRoomFor('consumer');

    const consumer = new ChannelConsumer(this, queue, {
      tag,
      exclusive,
      noAck: method.noAck,
      priority: integerOf(method.arguments.get(CONSUMER_SETTINGS.priority.argument)) ?? 0,
      timeoutMs: integerOf(method.arguments.get(CONSUMER_SETTINGS.timeoutMs.argument)),
      arguments: method.arguments,
    });
    this.consumers.set(tag, consumer);
    queue.addConsumer(consumer);
    return consumer;
  }

  private unsubscribe(consumer: ChannelConsumer): void {
    this.consumers.delete(consumer.tag);
    this.deliveries.awaitingPrefetch.delete(consumer);
    this.channel.connection.awaitingSocket.delete(consumer);
    consumer.queue.removeConsumer(consumer);
  }

  private consumeReplies({ noAck }: Method<'basic.consume'>, tag: string): undefined {
    if (!noAck) throw preconditionFailed('reply consumer cannot acknowledge');
    if (this.replyTag !== undefined) throw preconditionFailed('reply consumer already set');
    const { channel, writer, deliveries } = this;
    const prefix = deliveryPrefix(tag);
    const deliver = (reply: Message): boolean => {
      if (channel.outbox.isFull && channel.outbox.waitingBytes > UNREAD_DIRECT_REPLY_BYTES) return false;
      writer.deliver(prefix, deliveries.nextTag(), false, reply);
      channel.traffic.deliveredNoAck++;
      channel.vhost.traffic.deliveredNoAck++;
      return true;
    };
    this.replyTag = tag;
    this.publisher.replyAddress = channel.vhost.replies.open({ deliver });
  }

  private stopReplies(): void {
    const { replyAddress } = this.publisher;
    if (replyAddress !== undefined) this.channel.vhost.replies.close(replyAddress);
    this.publisher.replyAddress = undefined;
    this.replyTag = undefined;
  }
}

function isInExclusiveUse({ consumers, rules }: Queue, wantsExclusive: boolean): boolean {
  if (!wantsExclusive) return consumers.oldest?.exclusive ?? false;
  return consumers.all.size > 0 || rules.settings.singleActiveConsumer === true;
}
