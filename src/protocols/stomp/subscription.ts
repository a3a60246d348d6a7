import { Deque } from '../../base/deque.ts';
import type { DeliverySink } from '../../broker/session/receivers.ts';
import { decodeProperties, hasProperties } from '../../codec/properties.ts';
import type { Message } from '../../model/message.ts';
import { LastAddress } from '../transport/last-address.ts';
import type { Outbox } from '../transport/outbox.ts';
import { formatDestination } from './destinations.ts';
import { headerLine, type StompVersion } from './frames.ts';
import { linesOfProperties } from './headers.ts';

export const ACK_MODES = ['auto', 'client', 'client-individual'] as const;
export type AckMode = (typeof ACK_MODES)[number];

/** What the subscriptions of one connection share. */
export interface SubscriptionOwner {
  readonly outbox: Outbox;
  readonly version: StompVersion;
  readonly sessionId: string;
  readonly topicExchange: string;
  /** The subscription of each delivery that the client has yet to acknowledge, by its tag. */
  readonly unacked: Map<number, StompSubscription>;
  cancelled(subscription: StompSubscription): void;
}

export interface SubscriptionOptions {
  /** Undefined for a client of version 1.0 that gave none. */
  readonly id: string | undefined;
  readonly consumerTag: string;
  readonly ackMode: AckMode;
  readonly hasPlainSlashes: boolean;
}

const ALL_PROPERTIES = 0xffff;
/** RabbitMQ ends each frame with a line feed, and some clients have come to rely on it. */
const LINE_FEED = 10;

/** Turns one consumer's deliveries into MESSAGE frames. */
export class StompSubscription implements DeliverySink {
  readonly options: SubscriptionOptions;
  /** In the mode `client`, where an ACK covers the earlier ones: the tags that are not yet acknowledged, in order. */
  private readonly unackedTags = new Deque<number>();
  private readonly owner: SubscriptionOwner;
  private readonly firstLines: LastAddress<string>;
  /** A message's id, escaped, up to its tag. */
  private readonly idPrefix: string;

  constructor(owner: SubscriptionOwner, options: SubscriptionOptions) {
    const { version, sessionId, topicExchange } = owner;
    this.owner = owner;
    this.options = options;
    const start = `MESSAGE\n${options.id === undefined ? '' : headerLine('subscription', options.id, version)}`;
    this.firstLines = new LastAddress(({ exchange, routingKey }) => {
      const destination = formatDestination(exchange, routingKey, topicExchange, options.hasPlainSlashes);
      return start + headerLine('destination', destination, version);
    });
    this.idPrefix = headerLine('id', `${options.consumerTag}@@${sessionId}@@`, version).slice('id:'.length, -1);
  }

  deliver(tag: number, message: Message, redelivered: boolean): void {
    const { outbox, version, unacked } = this.owner;
    const { ackMode } = this.options;
    let head = `${this.firstLines.of(message)}message-id:${this.idPrefix}${tag}\nredelivered:${redelivered}\n`;
    if (ackMode !== 'auto') {
      if (version === '1.2') head += `ack:${this.idPrefix}${tag}\n`;
      if (ackMode === 'client') this.unackedTags.push(tag);
      unacked.set(tag, this);
    }
    if (hasProperties(message, ALL_PROPERTIES)) head += linesOfProperties(decodeProperties(message), version);
    outbox.addText(`${head}content-length:${message.bodySize}\n\n`);
    outbox.addBody(message);
    const end = outbox.claim(2);
    outbox.bytes[end] = 0;
    outbox.bytes[end + 1] = LINE_FEED;
  }

  /** The tags that an acknowledgement of this one stands for. Each counts as acknowledged once it has been read. */
  *takeUpTo(tag: number): Generator<number, void, undefined> {
    const { unackedTags, owner } = this;
    if (this.options.ackMode !== 'client') unackedTags.push(tag);
    while ((unackedTags.first() ?? Infinity) <= tag) {
      const taken = unackedTags.shift() as number;
      owner.unacked.delete(taken);
      yield taken;
    }
  }

  putBack(tags: readonly number[]): void {
    if (this.options.ackMode !== 'client') return;
    const all = [...tags];
    while (this.unackedTags.size > 0) all.push(this.unackedTags.shift() as number);
    for (const tag of all.sort((a, b) => a - b)) this.unackedTags.push(tag);
  }

  cancelled(): void {
    this.owner.cancelled(this);
  }
}
