import type { Steps } from '../../base/tasks.ts';
import type { AmqpError } from '../../model/errors.ts';
import type { Message } from '../../model/message.ts';
import { Traffic } from '../../model/traffic.ts';
import type { Block, Disposition } from '../../queue/queue.ts';
import { NO_ROUTE, type Outcome, REFUSED } from '../router/outcome.ts';
import type { Vhost } from '../vhost/vhost.ts';
import type { Client } from './client.ts';
import { type ConfirmListener, Confirms } from './confirms.ts';
import type { ConnectionInfo, Origin } from './connection-info.ts';
import { Deliveries } from './deliveries.ts';
import { Publisher, type StagedPublish } from './publisher.ts';
import { type ConsumeOptions, type DeliverySink, type GetSink, Getter, type Subscription } from './receivers.ts';
import { Subscriptions } from './subscriptions.ts';
import { Transaction } from './transaction.ts';
import type { Span } from './unacked-deliveries.ts';

/** What a session tells its protocol, beside deliveries. */
export interface SessionListener extends ConfirmListener {
  /** A mandatory or immediate message has reached no queue. It is borrowed. */
  returned(message: Message, reason: 'NO_ROUTE' | 'NO_CONSUMERS'): void;
  /** A delivery has been unacknowledged for too long. The protocol must close the session. */
  timedOut(error: AmqpError): void;
}

export interface SessionStatus {
  readonly mode: 'plain' | 'confirm' | 'transactional';
  readonly prefetchCount: number;
  readonly globalPrefetchCount: number;
  readonly unackedCount: number;
  readonly unconfirmedCount: number;
  readonly uncommittedPublishCount: number;
  readonly uncommittedAckCount: number;
}

/**
 * One ordered stream of publishes and deliveries: an AMQP channel, a STOMP or MQTT client, or an HTTP call. It holds the broker's rules for
 * them, so that a protocol only translates. A method refuses by throwing an AmqpError.
 */
export class Session implements Origin {
  readonly client: Client;
  readonly number: number;
  readonly info: ConnectionInfo;
  readonly vhost: Vhost;
  readonly listener: SessionListener;
  readonly traffic = new Traffic();
  /** The open ones. */
  readonly transactions = new Set<Transaction>();
  isOpen = true;
  private confirms: Confirms | undefined = undefined;
  private haltsOnRefusal = false;
  private isHalted = false;
  private readonly publisher: Publisher;
  private readonly deliveries: Deliveries;
  private readonly consumers: Subscriptions;

  constructor(client: Client, number: number, listener: SessionListener) {
    this.client = client;
    this.number = number;
    this.info = client.info;
    this.vhost = client.vhost;
    this.listener = listener;
    this.publisher = new Publisher(this);
    this.deliveries = new Deliveries(this);
    this.consumers = new Subscriptions(this, this.deliveries, this.publisher);
  }

  /** By their tags. */
  get subscriptions(): ReadonlyMap<string, Subscription> {
    return this.consumers.byTag;
  }

  /** A shovel or a federation link publishes here: one of this broker, or another's, which asks for `haltsOnRefusal`. */
  get isLink(): boolean {
    return this.info.isLink === true || this.haltsOnRefusal;
  }

  get isConfirming(): boolean {
    return this.confirms !== undefined;
  }

  /**
   * Call `client.throttle.beforePublish` first. The message is borrowed for the call. There is a promise only if the
   * store has to be read, and the session's next request has to wait for it.
   */
  publish(message: Message, flags: number): Outcome | Promise<Outcome> {
    const { publisher } = this;
    if (this.isHalted) return this.confirm(REFUSED, flags);
    const route = publisher.check(message);
    if (route.exchange.isCommand(message)) return this.command(publisher.stage(message, flags, route));
    return this.confirm(publisher.send(message, flags, route, undefined), flags);
  }

  /**
   * From now on, publishes outside transactions are numbered from 1 and confirmed to the listener. With
   * `haltsOnRefusal`, all after one that is refused or has no route are refused, until this is called again.
   */
  startConfirming(haltsOnRefusal = false): void {
    this.haltsOnRefusal = haltsOnRefusal;
    this.isHalted = false;
    this.confirms ??= new Confirms(this);
  }

  sendDueConfirms(): void {
    this.confirms?.sendDue();
  }

  /** It can be committed or rolled back again and again, until its `close`. */
  startTransaction(): Transaction {
    const transaction = new Transaction(this, this.publisher, this.deliveries);
    this.transactions.add(transaction);
    return transaction;
  }

  /** A limit for each consumer that starts from now on, or one for all of them together. 0 is none. */
  setPrefetch(count: number, isGlobal: boolean): void {
    const { deliveries } = this;
    deliveries.globalPrefetchCount = isGlobal ? count : 0;
    if (!isGlobal) deliveries.prefetchCount = count;
    deliveries.wakeQueues();
  }

  /** The sink gets nothing until the subscription's `wake`, so that the protocol can answer first. */
  subscribe(queueName: string, options: ConsumeOptions, sink: DeliverySink): Subscription {
    return this.consumers.subscribe(queueName, options, sink);
  }

  /** Direct reply-to: the answers to this session's requests go straight to the sink. */
  subscribeToReplies(options: ConsumeOptions, sink: DeliverySink): void {
    this.consumers.subscribeToReplies(options, sink);
  }

  /** The consumer's deliveries stay unacknowledged. */
  cancel(consumerTag: string): void {
    this.consumers.cancel(consumerTag);
  }

  /** Tells whether there was a message. If there is a promise, the session's next request has to wait for it. */
  get(queueName: string, noAck: boolean, sink: GetSink): boolean | Promise<boolean> {
    const queue = this.vhost.queues.findToGet(this.client, queueName);
    return new Getter(this, this.deliveries, queue, noAck, sink).get();
  }

  /** With `multiple`, all deliveries up to the tag; the tag 0 then stands for the latest. */
  settle(tag: number, multiple: boolean, how: Disposition): void {
    this.deliveries.settle(tag, multiple, how);
  }

  /** Does what a single ack for each of these consecutive tags would, at the cost of one. */
  ackRun(firstTag: number, lastTag: number): void {
    this.deliveries.ackRun(firstTag, lastTag);
  }

  /** Acknowledges all up to the tag in this turn, and so in this commit, however many they are. */
  ackAtOnce(tag: number): void {
    this.deliveries.settleAtOnce(tag, true, 'ack');
  }

  /** Settles all before any that is requeued is delivered again. Very many are read, and settled, over several turns. */
  settleEach(tags: Iterable<number>, how: Disposition): void {
    this.deliveries.settleEach(tags, how);
  }

  holds(block: Block, index: number): boolean {
    return this.deliveries.holds(block, index);
  }

  spanOf(block: Block, index: number): Span | undefined {
    return this.deliveries.unacked.spanOf(block, index);
  }

  unackedSpans(): Span[] {
    return this.deliveries.unacked.outstandingSpans();
  }

  status(): SessionStatus {
    const { prefetchCount, globalPrefetchCount, unacked } = this.deliveries;
    const transactions = [...this.transactions];
    return {
      mode: (this.confirms && 'confirm') ?? (transactions.length > 0 ? 'transactional' : 'plain'),
      prefetchCount,
      globalPrefetchCount,
      unackedCount: unacked.count,
      unconfirmedCount: this.confirms?.unconfirmedCount ?? 0,
      uncommittedPublishCount: transactions.reduce((count, { publishCount }) => count + publishCount, 0),
      uncommittedAckCount: transactions.reduce((count, { settlementCount }) => count + settlementCount, 0),
    };
  }

  close(): void {
    if (this.client.sessions.get(this.number) === this) this.client.inTurns(this.shut());
  }

  /** Takes it out of service at once. Returns the steps that give back all that it holds. */
  shut(): Steps {
    this.sendDueConfirms();
    this.isOpen = false;
    this.client.sessions.delete(this.number);
    for (const transaction of this.transactions) transaction.close();
    this.deliveries.cancelTimer();
    return this.giveBack();
  }

  /** The deliveries go first, so that the next single active consumer gets the oldest. */
  private *giveBack(): Steps {
    yield* this.deliveries.returnAll();
    yield* this.consumers.removeAll();
    this.client.announce({ type: 'channel.closed', session: this });
  }

  private confirm(outcome: Outcome, flags: number): Outcome {
    this.confirms?.add(outcome, flags);
    if (this.haltsOnRefusal && outcome & (REFUSED | NO_ROUTE)) this.isHalted = true;
    return outcome;
  }

  private async command(staged: StagedPublish): Promise<Outcome> {
    let outcome = 0;
    await this.publisher.sendTogether([staged], (combined) => {
      outcome = this.confirm(combined, staged.flags);
    });
    return outcome;
  }
}
