import { Deque } from '../../base/deque.ts';
import { AnswerPending, retryWhenAnswered } from '../../broker/auth/pending-answers.ts';
import { NO_ROUTE, type Outcome, REFUSED } from '../../broker/router/outcome.ts';
import type { Client, ClientTransport } from '../../broker/session/client.ts';
import { checkSize } from '../../broker/session/publish-checks.ts';
import { MANDATORY } from '../../broker/session/publisher.ts';
import type { Session, SessionListener } from '../../broker/session/session.ts';
import type { ThrottleReason } from '../../broker/session/throttle.ts';
import type { BindingRequest } from '../../broker/topology/bindings.ts';
import type { ExchangeRequest, QueueRequest } from '../../broker/topology/declaration-rules.ts';
import type { Vhost } from '../../broker/vhost/vhost.ts';
import { checkProperties } from '../../codec/properties.ts';
import { AmqpError } from '../../model/errors.ts';
import type { Message } from '../../model/message.ts';
import {
  type ConsumeRequest,
  type Endpoint,
  EndpointError,
  type EndpointListener,
  type Publication,
  type QueueState,
} from '../../protocols/amqp/client/endpoint.ts';
import type { Queue } from '../../queue/queue.ts';
import { QUEUE_TYPES } from '../../queue/queue-types.ts';
import { StreamQueue } from '../../queue/stream/stream-queue.ts';

function asEndpointError(error: unknown): EndpointError {
  if (error instanceof AmqpError) return new EndpointError(error.message, error.replyCode);
  throw error;
}

/** A message that waits for a retry counts, since it will be delivered. */
function stateOf(queue: Queue): QueueState {
  const { ready, waiting } = queue.stats();
  const endOffset = queue instanceof StreamQueue ? queue.log.end.offset : undefined;
  return { name: queue.name, messageCount: ready + waiting, endOffset };
}

/** The end of a link in a vhost that is loaded here: a client like any other, without a socket. */
export class LocalEndpoint implements Endpoint, ClientTransport, SessionListener {
  readonly clusterName: string;
  readonly vhostName: string;
  readonly vhost: Vhost;
  readonly haltsOnRefusal = true;
  blockedBy: string | undefined = undefined;
  readonly output = { isFull: false, waitingBytes: 0, sentBytes: 0 };
  canRelease = false;
  receivedBytes = 0;
  readonly isClosing = false;
  private readonly pauses = new Set<ThrottleReason | 'publish'>();
  private readonly unconfirmed = new Deque<Publication>();
  private consumerTag: string | undefined = undefined;
  private listener: EndpointListener | undefined;
  private readonly ending = new AbortController();
  private readonly client: Client;
  private readonly session: Session;

  constructor(clusterName: string, open: (transport: ClientTransport) => Client, listener: EndpointListener) {
    this.clusterName = clusterName;
    this.listener = listener;
    this.client = open(this);
    this.session = this.client.openSession(1, this);
    this.vhost = this.client.vhost;
    this.vhostName = this.vhost.name;
  }

  get ended(): AbortSignal {
    return this.ending.signal;
  }

  get isFull(): boolean {
    return this.pauses.size > 0;
  }

  async findQueue(name: string): Promise<QueueState | undefined> {
    const { topology, queues } = this.vhost;
    return this.act(() => (topology.queues.has(name) ? stateOf(queues.find(this.client, name)) : undefined));
  }

  declareQueue(request: QueueRequest): Promise<QueueState> {
    return this.change(() => stateOf(this.vhost.queues.declare(this.client, request)));
  }

  async deleteQueue(name: string): Promise<void> {
    await this.change(() => this.vhost.queues.delete(this.client, name));
  }

  async hasExchange(name: string): Promise<boolean> {
    return this.vhost.topology.exchanges.has(name);
  }

  async declareExchange(request: ExchangeRequest): Promise<void> {
    await this.change(() => this.vhost.exchanges.declare(this.client, request));
  }

  async deleteExchange(name: string): Promise<void> {
    await this.change(() => this.vhost.exchanges.delete(this.client, name));
  }

  async bind(request: BindingRequest): Promise<void> {
    await this.change(() => this.vhost.bindings.bind(this.client, request));
  }

  async unbind(request: BindingRequest): Promise<void> {
    await this.change(() => this.vhost.bindings.unbind(this.client, request));
  }

  async consume({ queue, tag, prefetchCount, arguments: given }: ConsumeRequest): Promise<void> {
    const sink = {
      deliver: (deliveryTag: number, borrowed: Message, redelivered: boolean): void => {
        const message = borrowed.detach();
        // It is published anew, as it would be after crossing a socket.
        message.annotations = undefined;
        this.output.sentBytes += message.size;
        this.listener?.delivered?.(deliveryTag, redelivered, message);
      },
      cancelled: (): void => {
        const error = new EndpointError(`queue '${queue}' was deleted, or may no longer be read`);
        this.vhost.tasks.soon(() => this.fail(error));
      },
    };
    await this.act(() => {
      this.session.setPrefetch(prefetchCount, false);
      this.consumerTag = tag;
      const subscription = this.session.subscribe(
        queue,
        { tag, noAck: false, exclusive: false, arguments: given },
        sink,
      );
      // A stream does not deliver again what is given back.
      this.canRelease = !QUEUE_TYPES[subscription.queue.type].keepsMessages;
      subscription.wake();
    });
  }

  async cancel(): Promise<void> {
    if (this.consumerTag !== undefined) this.session.cancel(this.consumerTag);
  }

  setReading(isReading: boolean): void {
    this.output.isFull = !isReading;
    if (isReading) this.client.drained();
  }

  ackThrough(tag: number): void {
    if (this.session.isOpen) this.session.ackAtOnce(tag);
  }

  release(): void {
    if (this.session.isOpen) this.session.settle(0, true, 'released');
  }

  async resumePublishing(): Promise<void> {
    this.session.startConfirming();
  }

  publish(publication: Publication): void {
    const admitted = this.client.throttle.beforePublish();
    if (admitted) this.holdUntil(admitted.then(() => this.send(publication)));
    else this.holdUntil(this.send(publication));
  }

  async disconnect(): Promise<boolean> {
    const wasOpen = this.session.isOpen;
    this.end();
    return wasOpen;
  }

  confirmed(_last: number, count: number): void {
    for (let left = count; left > 0; left--) {
      const publication = this.unconfirmed.shift();
      if (publication?.state === 'sent') publication.state = 'confirmed';
    }
    this.listener?.changed?.();
  }

  returned(): void {
    // The outcome of the publish tells the same.
  }

  timedOut(error: AmqpError): void {
    this.fail(asEndpointError(error));
  }

  close(reason: string): void {
    this.fail(new EndpointError(reason));
  }

  pause(reason: ThrottleReason | 'publish'): void {
    this.pauses.add(reason);
  }

  resume(reason: ThrottleReason | 'publish'): void {
    this.pauses.delete(reason);
    this.listener?.changed?.();
  }

  blocked(reason: string | undefined): void {
    this.blockedBy = reason;
    this.listener?.changed?.();
  }

  /** `asked` counts the permission checks that this publish has already waited for. */
  private send(publication: Publication, asked = 0): Promise<void> | undefined {
    const { message } = publication;
    if (!this.session.isOpen) return undefined;
    try {
      checkSize(message, this.vhost.context.settings);
      checkProperties(message, message);
      const outcome = this.session.publish(message, MANDATORY);
      this.receivedBytes += message.size;
      this.unconfirmed.push(publication);
      if (typeof outcome !== 'number') return this.noteLater(publication, outcome);
      publication.state = stateAfter(outcome);
    } catch (error) {
      if (error instanceof AnswerPending) return error.wait(asked).then(this.send.bind(this, publication, asked + 1));
      this.fail(asEndpointError(error));
    }
    return undefined;
  }

  private async noteLater(publication: Publication, outcome: Promise<Outcome>): Promise<void> {
    try {
      publication.state = stateAfter(await outcome);
    } catch (error) {
      this.fail(asEndpointError(error));
    }
  }

  /** The next publish must not overtake one that waits. */
  private holdUntil(sent: Promise<void> | undefined): void {
    if (!sent) return;
    this.pause('publish');
    sent.then(
      () => {
        this.listener?.sentLate?.();
        this.resume('publish');
      },
      (error: Error) => this.close(error.message),
    );
  }

  private async act<Result>(action: () => Result): Promise<Result> {
    try {
      return await retryWhenAnswered(() => {
        if (!this.session.isOpen) throw new EndpointError('the connection is closed');
        return action();
      });
    } catch (error) {
      throw asEndpointError(error);
    }
  }

  private async change<Result>(action: () => Result): Promise<Result> {
    const result = await this.act(action);
    await this.vhost.definitions.saved();
    return result;
  }

  private fail(error: EndpointError): void {
    const { listener } = this;
    this.listener = undefined;
    // First, so that a link can still acknowledge what it has moved.
    listener?.failed(error);
    this.end();
  }

  private end(): void {
    this.listener = undefined;
    this.setReading(false);
    this.release();
    this.client.end();
    this.ending.abort();
  }
}

function stateAfter(outcome: Outcome): Publication['state'] {
  if (outcome & REFUSED) return 'refused';
  return outcome & NO_ROUTE ? 'unroutable' : 'sent';
}
