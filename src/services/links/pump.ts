import type { Clock, Timer } from '../../base/clock.ts';
import { Deque } from '../../base/deque.ts';
import type { Tasks } from '../../base/tasks.ts';
import type { Message } from '../../model/message.ts';
import type { Endpoint, Publication } from '../../protocols/amqp/client/endpoint.ts';

/** With this much in memory a link reads no more, whatever its prefetch allows. */
const MOST_HELD_BYTES = 32 * 1024 * 1024;
const MOST_IN_FLIGHT = 2048;
const FIRST_BACKOFF_MS = 50;
const LONGEST_BACKOFF_MS = 5000;
/** After a refusal, a broker that would let later messages overtake gets one at a time for this long. */
const CAUTIOUS_MS = 10_000;
/** The same for a broker at which that has really happened, such as one whose full queue is being consumed. */
const CAUTIOUS_AFTER_REORDERING_MS = 600_000;

export interface PumpRules {
  /** Acknowledges a message once it is sent, and not only once it is confirmed. */
  readonly acksEarly: boolean;
  readonly dropsUnroutable: boolean;
  /** How many more messages it may move. */
  readonly remaining: number;
  /** Gives what is to be published, or undefined for a message that is only acknowledged. It may edit the message. */
  convert(message: Message, redelivered: boolean): Message | undefined;
}

export interface PumpListener {
  /** Called in the turn that acknowledges them. */
  moved(count: number, last: Message): void;
  /** Called after each round of sending and acknowledging. */
  stepped(): void;
  /** The destination has refused a message, and taken this many of those behind it. */
  overtaken(count: number): void;
}

interface HeldDelivery extends Publication {
  readonly tag: number;
  readonly bytes: number;
  readonly isSkipped: boolean;
}

/**
 * Carries one source's deliveries to a destination, in order. It never requeues at the cost of a delivery, since a
 * delivery limit would then destroy what the destination cannot take. So it outlives any number of destinations.
 */
export class Pump {
  private source: Endpoint | undefined = undefined;
  private destination: Endpoint | undefined = undefined;
  /** Both ends are in one vhost, so a publish and an acknowledgement of one turn are one commit. */
  private isAtomic = false;
  /** Oldest first. The first `sentCount` are with the destination, and the first `ackedCount` are acknowledged. */
  private held = new Deque<HeldDelivery>();
  private heldBytes = 0;
  private sentCount = 0;
  private ackedCount = 0;
  private window = 1;
  private cautiousMs = CAUTIOUS_MS;
  private cautiousUntilMs = 0;
  private refusal: string | undefined = undefined;
  private backoffMs = FIRST_BACKOFF_MS;
  private backoff: Timer | undefined = undefined;
  private isReading = true;
  private isSending = true;
  private isScheduled = false;
  private readonly rules: PumpRules;
  private readonly listener: PumpListener;
  private readonly clock: Clock;
  private readonly tasks: Tasks;

  constructor(rules: PumpRules, listener: PumpListener, clock: Clock, tasks: Tasks) {
    this.rules = rules;
    this.listener = listener;
    this.clock = clock;
    this.tasks = tasks;
  }

  get heldCount(): number {
    return this.held.size;
  }

  /** Whether the destination has yet to answer for a message. */
  get awaitsAnswers(): boolean {
    for (let index = 0; index < this.sentCount; index++) {
      const { state } = this.heldAt(index);
      if (state === 'sent' || state === 'unsent') return true;
    }
    return false;
  }

  /** Why messages are not getting through. */
  get obstacle(): string | undefined {
    const blockedBy = this.destination?.blockedBy;
    if (blockedBy !== undefined) return `the destination blocks publishers: ${blockedBy}`;
    return this.backoff || this.held.size > 0 ? this.refusal : undefined;
  }

  readFrom(source: Endpoint): void {
    this.source = source;
  }

  sendTo(destination: Endpoint, isAtomic: boolean): void {
    this.destination = destination;
    this.isAtomic = isAtomic;
    this.wake();
  }

  /** What the destination had not confirmed goes to the next one. */
  loseDestination(): void {
    this.settle();
    this.destination = undefined;
    this.backoff?.cancel();
    this.backoff = undefined;
    this.rewind();
  }

  /** Publishes nothing more, but still acknowledges what the destination confirms. */
  stopSending(): void {
    this.isSending = false;
  }

  close(): void {
    this.source = undefined;
    this.destination = undefined;
    this.backoff?.cancel();
  }

  take(tag: number, redelivered: boolean, delivered: Message): void {
    const wanted = this.rules.remaining - (this.held.size - this.ackedCount);
    if (wanted <= 1) this.setReading(false);
    if (wanted <= 0) return;
    const converted = this.rules.convert(delivered, redelivered);
    const message = converted ?? delivered;
    const bytes = message.size;
    this.held.push({ message, state: converted ? 'unsent' : 'confirmed', tag, bytes, isSkipped: !converted });
    this.heldBytes += bytes;
    if (this.heldBytes > MOST_HELD_BYTES) this.setReading(false);
    this.wake();
  }

  /** All that happens in one turn shares a round, and so one write and one acknowledgement. */
  wake(): void {
    if (this.isScheduled) return;
    this.isScheduled = true;
    this.tasks.soon(() => this.step());
  }

  private step(): void {
    this.isScheduled = false;
    if (!this.source) return;
    this.settle();
    this.send();
    this.settle();
    const head = this.sentCount > 0 ? this.held.first() : undefined;
    if (head && this.hasFailed(head) && !this.awaitsAnswers) this.backOff(head);
    const isOpen = this.destination !== undefined && !this.backoff && this.isSending;
    const wantsMore = this.rules.remaining > this.held.size - this.ackedCount;
    if (isOpen && wantsMore && this.heldBytes <= MOST_HELD_BYTES) this.setReading(true);
    if (this.maySend()) this.wake();
    this.listener.stepped();
  }

  private heldAt(index: number): HeldDelivery {
    return this.held.at(index) as HeldDelivery;
  }

  private maySend(): boolean {
    const { held, sentCount, destination } = this;
    if (!this.isSending || this.backoff || sentCount === held.size || sentCount >= this.window) return false;
    if (sentCount > 0 && (this.hasFailed(this.heldAt(0)) || this.hasFailed(this.heldAt(sentCount - 1)))) return false;
    return destination !== undefined && !destination.isFull;
  }

  private send(): void {
    while (this.maySend()) {
      const delivery = this.heldAt(this.sentCount++);
      if (delivery.state === 'unsent') this.destination?.publish(delivery);
    }
  }

  private hasFailed({ state }: HeldDelivery): boolean {
    return state === 'refused' || (state === 'unroutable' && !this.rules.dropsUnroutable);
  }

  private isDone({ state }: HeldDelivery): boolean {
    if (state === 'sent') return this.isAtomic;
    return state === 'confirmed' || (state === 'unroutable' && this.rules.dropsUnroutable);
  }

  /** Acknowledges what can be. For an atomic move that must happen in the turn of the publish. */
  settle(): void {
    const { held, source } = this;
    let last: HeldDelivery | undefined;
    let movedCount = 0;
    for (; this.ackedCount < this.sentCount; this.ackedCount++) {
      const delivery = this.heldAt(this.ackedCount);
      if (!this.isDone(delivery) && !(this.rules.acksEarly && delivery.state === 'sent')) break;
      last = delivery;
      if (!delivery.isSkipped) movedCount++;
    }
    let doneCount = 0;
    for (; doneCount < this.sentCount && this.isDone(this.heldAt(0)); doneCount++)
      this.heldBytes -= held.shift()?.bytes ?? 0;
    this.sentCount -= doneCount;
    this.ackedCount -= doneCount;
    if (doneCount > 0) this.progressed(doneCount);
    if (!source || !last) return;
    // First, since the acknowledgement can bring the next deliveries, which are counted against what remains.
    this.listener.moved(movedCount, last.message);
    source.ackThrough(last.tag);
  }

  private progressed(count: number): void {
    this.refusal = undefined;
    this.backoffMs = FIRST_BACKOFF_MS;
    if (this.window === MOST_IN_FLIGHT || this.clock.now() < this.cautiousUntilMs) return;
    this.window = Math.min(MOST_IN_FLIGHT, this.window + count);
  }

  private backOff({ state, message }: HeldDelivery): void {
    const { clock, destination } = this;
    const subject = `the message for exchange '${message.exchange}' with routing key '${message.routingKey}'`;
    this.refusal =
      state === 'unroutable'
        ? `the destination has no route for ${subject}`
        : `the destination refused ${subject}, as a full queue does`;
    if (!destination?.haltsOnRefusal) this.becomeCautious();
    this.rewind();
    // A failure ends the destination, which its listener hears of.
    destination?.resumePublishing().catch(() => undefined);
    this.backoff = clock.at(clock.now() + this.backoffMs, () => {
      this.backoff = undefined;
      this.wake();
    });
    this.backoffMs = Math.min(2 * this.backoffMs, LONGEST_BACKOFF_MS);
  }

  private becomeCautious(): void {
    let overtakingCount = 0;
    for (let index = 1; index < this.sentCount; index++) {
      const { state, isSkipped } = this.heldAt(index);
      if (state === 'confirmed' && !isSkipped) overtakingCount++;
    }
    if (overtakingCount > 0) {
      this.cautiousMs = CAUTIOUS_AFTER_REORDERING_MS;
      this.listener.overtaken(overtakingCount);
    }
    this.cautiousUntilMs = this.clock.now() + this.backoffMs + this.cautiousMs;
  }

  /** A source that can take messages back unharmed gets them, so that an operator can see and remove them there. */
  private rewind(): void {
    const { held, source } = this;
    let mustKeep = this.ackedCount > 0;
    for (let index = 0; index < held.size; index++) {
      const delivery = this.heldAt(index);
      if (delivery.state !== 'confirmed') held.set(index, { ...delivery, state: 'unsent' });
      else mustKeep ||= !delivery.isSkipped;
    }
    this.sentCount = 0;
    this.window = 1;
    if (mustKeep || !source?.canRelease) return;
    this.setReading(false);
    this.held = new Deque();
    this.heldBytes = 0;
    source.release?.();
  }

  private setReading(isReading: boolean): void {
    if (isReading === this.isReading) return;
    this.isReading = isReading;
    this.source?.setReading(isReading);
  }
}
