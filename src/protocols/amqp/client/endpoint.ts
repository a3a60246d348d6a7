import type { BindingRequest } from '../../../broker/topology/bindings.ts';
import type { ExchangeRequest, QueueRequest } from '../../../broker/topology/declaration-rules.ts';
import type { FieldTable } from '../../../codec/field-table.ts';
import { REPLY_CODES } from '../../../model/errors.ts';
import type { Message } from '../../../model/message.ts';

/** A failure of the other broker or of the way to it, and no fault of this one. Its message may be shown. */
export class EndpointError extends Error {
  /** The AMQP reply code, if the broker refused something. */
  readonly replyCode: number | undefined;

  constructor(message: string, replyCode?: number) {
    super(message);
    this.replyCode = replyCode;
  }
}

/** Whether a `consume` failed because the queue's type does not take this argument. */
export const refusesArgument = (error: Error, name: string): boolean =>
  error instanceof EndpointError && error.replyCode === REPLY_CODES.PRECONDITION_FAILED && error.message.includes(name);

/** A message on its way to an endpoint. The endpoint moves its state on from `sent`. */
export interface Publication {
  readonly message: Message;
  state: 'unsent' | 'sent' | 'confirmed' | 'refused' | 'unroutable';
}

export interface EndpointListener {
  /** The message may be kept. It must not be published within this call. */
  delivered?(tag: number, redelivered: boolean, message: Message): void;
  /** A publication's state, `isFull` or `blockedBy` has changed. */
  changed?(): void;
  /** A publication that had to wait has been sent in this turn. */
  sentLate?(): void;
  /** It has ended by itself, and what it had delivered is back in the queue. Not called after `disconnect`. */
  failed(error: EndpointError): void;
}

export interface ConsumeRequest {
  readonly queue: string;
  readonly tag: string;
  readonly prefetchCount: number;
  readonly arguments: FieldTable;
}

export interface QueueState {
  readonly name: string;
  /** Those that are yet to be delivered. */
  readonly messageCount: number;
  /** The offset of a stream's next message. AMQP has no way to tell it, nor that a queue is a stream. */
  readonly endOffset?: number;
}

/** A vhost of some broker, with one consumer or one confirmed stream of publishes. A refusal is an EndpointError. */
export interface Endpoint {
  readonly clusterName: string;
  readonly vhostName: string;
  /** The reason of the broker's alarm. */
  readonly blockedBy: string | undefined;
  /** Nothing should be published until `changed`. */
  readonly isFull: boolean;
  /** After a publication has failed, no later one gets through until `resumePublishing`. */
  readonly haltsOnRefusal: boolean;

  findQueue(name: string): Promise<QueueState | undefined>;
  declareQueue(request: QueueRequest): Promise<QueueState>;
  deleteQueue(name: string): Promise<void>;
  hasExchange(name: string): Promise<boolean>;
  declareExchange(request: ExchangeRequest): Promise<void>;
  deleteExchange(name: string): Promise<void>;
  bind(request: BindingRequest): Promise<void>;
  unbind(request: BindingRequest): Promise<void>;

  consume(request: ConsumeRequest): Promise<void>;
  /** Resolves when the last delivery has arrived, and never rejects. All can still be acknowledged. */
  cancel(): Promise<void>;
  setReading(isReading: boolean): void;
  /** Acknowledges every delivery up to this one. */
  ackThrough(tag: number): void;
  /** Whether `release` gives back all deliveries without using up their delivery limit. AMQP has no way to. */
  readonly canRelease?: boolean;
  release?(): void;

  /** Comes before the first `publish`, and again once every publication after a failed one has its answer. */
  resumePublishing(): Promise<void>;
  publish(publication: Publication): void;

  /** Resolves with whether the broker is known to have taken all acknowledgements. It never rejects. */
  disconnect(): Promise<boolean>;
}
