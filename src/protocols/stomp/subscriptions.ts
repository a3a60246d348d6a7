import { Multimap } from '../../base/multimap.ts';
import type { Subscription } from '../../broker/session/receivers.ts';
import type { Session } from '../../broker/session/session.ts';
import type { Transaction } from '../../broker/session/transaction.ts';
import { EMPTY_TABLE } from '../../codec/field-table.ts';
import { fitsShortString } from '../../codec/wire.ts';
import { connectionError } from '../../model/errors.ts';
import { generatedName } from '../../model/names.ts';
import type { StompSettings } from '../../model/protocol-settings.ts';
import type { Disposition } from '../../queue/queue.ts';
import type { Outbox } from '../transport/outbox.ts';
import {
  checkNotAnothers,
  consumerArguments,
  durableQueueName,
  isDurableSubscription,
  namedQueueRequest,
  newSubscriptionName,
  subscriptionQueueRequest,
} from './declaring.ts';
import { type Destination, hasPlainSlashes, parseDestination } from './destinations.ts';
import { StompError } from './errors.ts';
import { quoted, type StompFrame, type StompHeaders, type StompVersion } from './frames.ts';
import { booleanHeader, invalidHeader, requiredHeader, wholeNumber } from './headers.ts';
import { ACK_MODES, StompSubscription, type SubscriptionOwner } from './subscription.ts';

export interface Settled {
  readonly subscription: StompSubscription;
  readonly tags: readonly number[];
}

interface Subscribed {
  readonly subscription: StompSubscription;
  readonly destination: Destination;
  readonly queueName: string;
}

/** A connection's subscriptions and temporary queues, and the acknowledgements of their messages. */
export class Subscriptions implements SubscriptionOwner {
  readonly outbox: Outbox;
  readonly version: StompVersion;
  readonly sessionId: string = generatedName('session-');
  readonly topicExchange: string;
  readonly unacked = new Map<number, StompSubscription>();
  private readonly byTag = new Map<string, Subscribed>();
  /** Kept until a queue has been declared with it, so that a SUBSCRIBE which is run again asks permission for the same name. */
  private nextQueueName: string | undefined = undefined;
  private readonly session: Session;
  private readonly settings: StompSettings;
  private readonly onCancelled: (error: StompError, id: string | undefined) => void;

  constructor(
    session: Session,
    outbox: Outbox,
    version: StompVersion,
    settings: StompSettings,
    onCancelled: Subscriptions['onCancelled'],
  ) {
    this.session = session;
    this.outbox = outbox;
    this.version = version;
    this.settings = settings;
    this.topicExchange = settings.topicExchange;
    this.onCancelled = onCancelled;
  }

  /** Nothing is delivered until the consumer's `wake`. */
  subscribe(headers: StompHeaders): Subscription {
    const { session } = this;
    const text = requiredHeader(headers, 'destination', 'SUBSCRIBE');
    const destination = parseDestination(text, this.topicExchange);
    const mode = headers.get('ack') ?? 'auto';
    const ackMode = ACK_MODES.find((known) => known === mode);
    if (!ackMode) throw invalidHeader('ack', ACK_MODES.join(', '), mode);
    const tag = consumerTagOf(headers, 'SUBSCRIBE');
    if (this.byTag.has(tag)) {
      throw connectionError('NOT_ALLOWED', `Duplicated subscription identifier: ${quoted(tag)} is in use`);
    }
    const options = { tag, noAck: ackMode === 'auto', exclusive: false, arguments: consumerArguments(headers) };
    const prefetchCount = wholeNumber('prefetch-count', headers.get('prefetch-count') ?? '0', 0, 65_535);
    const queueName = this.queueFor(destination, headers);
    const subscription = new StompSubscription(this, {
      id: headers.get('id'),
      consumerTag: tag,
      ackMode,
      hasPlainSlashes: hasPlainSlashes(text, destination),
    });
    session.setPrefetch(prefetchCount, false);
    const consumer = session.subscribe(queueName, options, subscription);
    this.byTag.set(tag, { subscription, destination, queueName });
    return consumer;
  }

  /** With the headers of a durable subscription it deletes that, even if this connection has not subscribed to it. */
  unsubscribe(headers: StompHeaders): void {
    const { client, vhost } = this.session;
    const tag = consumerTagOf(headers, 'UNSUBSCRIBE');
    const subscribed = this.byTag.get(tag);
    const durableQueue = isDurableSubscription(headers) ? this.durableQueueOf(headers, subscribed) : undefined;
    if (!subscribed && durableQueue === undefined) {
      throw new StompError(
        'No subscription found',
        `UNSUBSCRIBE must name a subscription, and there is no ${quoted(tag.slice(2))}`,
      );
    }
    if (durableQueue !== undefined) client.authorizer.check('configure', 'queue', durableQueue);
    this.byTag.delete(tag);
    this.session.cancel(tag);
    if (durableQueue === undefined) return;
    checkNotAnothers(client, durableQueue);
    vhost.queues.delete(client, durableQueue);
  }

  /** The queue behind a `reply-to` of the form `/temp-queue/name`. Its first use declares it and subscribes to it. */
  replyQueue(text: string): string {
    const { session } = this;
    const tag = `R_${text}`;
    const known = this.byTag.get(tag);
    if (known) return known.queueName;
    const destination = parseDestination(text, this.topicExchange);
    const request = { name: '', durable: false, exclusive: true, autoDelete: true, arguments: EMPTY_TABLE };
    session.client.authorizer.check('read', 'queue', session.vhost.queues.nextNameFor(session.client));
    const { name: queueName } = session.vhost.queues.declare(session.client, request);
    const subscription = new StompSubscription(this, {
      id: text,
      consumerTag: tag,
      ackMode: 'auto',
      hasPlainSlashes: false,
    });
    session.subscribe(queueName, { tag, noAck: true, exclusive: false, arguments: EMPTY_TABLE }, subscription).wake();
    this.byTag.set(tag, { subscription, destination, queueName });
    return queueName;
  }

  /** Takes an ACK or a NACK. One for very many messages puts the client on hold. */
  settle(frame: StompFrame): void {
    const { subscription, tag, how } = this.settlementOf(frame);
    this.session.settleEach(subscription.takeUpTo(tag), how);
  }

  /** Returns what `unsettle` needs, should the transaction be aborted. */
  settleIn(transaction: Transaction, frame: StompFrame): Settled {
    const { subscription, tag, how } = this.settlementOf(frame);
    const tags = [...subscription.takeUpTo(tag)];
    transaction.settleEach(tags, how);
    return { subscription, tags };
  }

  /** Undoes the acknowledgements of a transaction that is aborted. */
  unsettle(settled: readonly Settled[]): void {
    const bySubscription = new Multimap<StompSubscription, number>();
    for (const { subscription, tags } of settled) {
      for (const tag of tags) {
        this.unacked.set(tag, subscription);
        bySubscription.add(subscription, tag);
      }
    }
    for (const each of new Set(settled.map(({ subscription }) => subscription)))
      each.putBack([...bySubscription.get(each)]);
  }

  cancelled({ options }: StompSubscription): void {
    this.byTag.delete(options.consumerTag);
    const detail = 'The queue has been deleted, or the user may no longer read it.';
    this.onCancelled(new StompError('Server cancelled subscription', detail), options.id);
  }

  private settlementOf({ command, headers }: StompFrame): {
    subscription: StompSubscription;
    tag: number;
    how: Disposition;
  } {
    const idHeader = this.version === '1.2' && headers.has('id') ? 'id' : 'message-id';
    const id = headers.get(idHeader) ?? requiredHeader(headers, 'id', command);
    const tag = Number(id.slice(id.lastIndexOf('@') + 1));
    const subscription = id.includes(this.sessionId) ? this.unacked.get(tag) : undefined;
    if (!subscription)
      throw new StompError('Invalid header', `${command} names no unacknowledged message: ${quoted(id)}`);
    const requeues = command === 'NACK' && (booleanHeader(headers, 'requeue') ?? this.settings.nackRequeues);
    const how: Disposition = command === 'ACK' ? 'ack' : requeues ? 'returned' : 'reject';
    return { subscription, tag, how };
  }

  private queueFor(destination: Destination, headers: StompHeaders): string {
    const { client, vhost } = this.session;
    const { kind, exchange, key } = destination;
    if (kind === 'temp-queue' || kind === 'reply-queue') {
      throw new StompError('Invalid destination', `a ${kind} can be named in reply-to, but not be subscribed to`);
    }
    if (kind !== 'topic' && kind !== 'exchange') {
      checkNotAnothers(client, key);
      return kind === 'queue' ? vhost.queues.declare(client, namedQueueRequest(key, headers, false)).name : key;
    }
    const id = isDurableSubscription(headers) ? requiredHeader(headers, 'id', 'A durable SUBSCRIBE') : '';
    this.nextQueueName ??= newSubscriptionName();
    const request = subscriptionQueueRequest(client, destination, id, headers, this.nextQueueName);
    const binding = {
      source: exchange,
      destinationKind: 'queue',
      destination: request.name,
      routingKey: key,
      arguments: EMPTY_TABLE,
    } as const;
    // A binding that is refused must leave no queue behind.
    vhost.bindings.authorize(client, binding);
    client.authorizer.check('read', 'queue', request.name);
    vhost.exchanges.find(exchange);
    checkNotAnothers(client, request.name);
    vhost.queues.declare(client, request);
    this.nextQueueName = undefined;
    vhost.bindings.bind(client, binding);
    return request.name;
  }

  private durableQueueOf(headers: StompHeaders, subscribed: Subscribed | undefined): string | undefined {
    const text = headers.get('destination');
    const destination =
      subscribed?.destination ?? (text === undefined ? undefined : parseDestination(text, this.topicExchange));
    if (destination?.kind !== 'topic' && destination?.kind !== 'exchange') return undefined;
    const id = requiredHeader(headers, 'id', 'A durable UNSUBSCRIBE');
    return (
      subscribed?.queueName ?? headers.get('x-queue-name') ?? durableQueueName(this.session.client, destination, id)
    );
  }
}

/** RabbitMQ's tags. Version 1.0 may name a subscription by its destination alone. */
function consumerTagOf(headers: StompHeaders, command: string): string {
  const id = headers.get('id');
  const tag =
    id === undefined ? `Q_${headers.get('destination') ?? requiredHeader(headers, 'id', command)}` : `T_${id}`;
  if (fitsShortString(tag)) return tag;
  throw invalidHeader('id', 'at most 253 bytes long', tag.slice(2));
}
