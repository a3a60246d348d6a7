import { Deque } from '../../base/deque.ts';
import type { ConnectionParts } from './connection-parts.ts';
import { answerOf, type OutgoingPublish, PUBREL } from './packet-writer.ts';
import { REASON } from './reasons.ts';

const LAST_PACKET_ID = 65_535;

/** A delivery at QoS 1 or 2, with its tag in the broker's session. */
export interface TaggedPublish extends OutgoingPublish {
  readonly tag: number;
  readonly redelivered: boolean;
  readonly isShared: boolean;
}

interface InFlight {
  readonly tag: number;
  /** At QoS 2, the message's token. */
  readonly token: number | undefined;
  readonly isShared: boolean;
}

/** Numbers the deliveries that a client has to answer, keeps them within its window, and takes the answers. */
export class Outbound {
  private readonly inFlight = new Map<number, InFlight>();
  /** Each queue's prefetch is the whole window, so several queues together can overrun it. */
  private readonly waiting = new Deque<TaggedPublish>();
  private lastPacketId = 0;
  private readonly parts: ConnectionParts;
  private readonly window: number;

  constructor(parts: ConnectionParts, window: number) {
    this.parts = parts;
    this.window = window;
  }

  /** Repeats the PUBRELs that an earlier connection left unanswered. */
  resume(): void {
    const { state } = this.parts;
    if (state.hasUsedExactlyOnce)
      for (const id of state.exactlyOnce.released) this.parts.answer(answerOf(PUBREL, id), true);
  }

  /** The message is borrowed. */
  send(delivery: TaggedPublish): void {
    if (this.waiting.size === 0 && this.hasRoom) this.transmit(delivery);
    else this.waiting.push({ ...delivery, message: delivery.message.detach() });
  }

  acknowledged(packetId: number): void {
    const delivery = this.inFlight.get(packetId);
    if (delivery && delivery.token === undefined) this.settle(packetId, delivery, false);
  }

  /** The message leaves its queue in the commit that notes its release, so a crash cannot send it again as a new one. */
  received(packetId: number, isRefused: boolean): void {
    const { state } = this.parts;
    const { sent, released } = state.exactlyOnce;
    const delivery = this.inFlight.get(packetId);
    if (delivery?.token !== undefined) {
      sent.delete(delivery.token);
      if (!isRefused) released.add(packetId);
      state.changed();
      this.settle(packetId, delivery, isRefused);
    }
    const reasonCode = released.has(packetId) ? 0 : REASON.packetIdNotFound;
    if (!isRefused) this.parts.answer(answerOf(PUBREL, packetId, reasonCode), state.isStored);
  }

  completed(packetId: number): void {
    const { state } = this.parts;
    if (!state.exactlyOnce.released.delete(packetId)) return;
    state.changed();
    this.sendWaiting();
  }

  /** The identifiers that the session's next connection has to use again at QoS 1. */
  unansweredIds(): number[] {
    return [...this.inFlight].flatMap(([id, { token, isShared }]) => (token === undefined && !isShared ? id : []));
  }

  private get hasRoom(): boolean {
    const { state } = this.parts;
    return this.inFlight.size + (state.hasUsedExactlyOnce ? state.exactlyOnce.released.size : 0) < this.window;
  }

  private settle(packetId: number, { tag }: InFlight, isRefused: boolean): void {
    this.inFlight.delete(packetId);
    this.sendWaiting();
    this.parts.session.settle(tag, false, isRefused ? 'reject' : 'ack');
  }

  private sendWaiting(): void {
    while (this.waiting.size > 0 && this.hasRoom) this.transmit(this.waiting.shift() as TaggedPublish);
  }

  private transmit(delivery: TaggedPublish): void {
    const { state, writer } = this.parts;
    const { tag, qos, redelivered, isShared, message } = delivery;
    const token = qos === 2 ? message.annotations?.mqtt?.token : undefined;
    const isNew = !redelivered && (token === undefined || !state.exactlyOnce.sent.has(token));
    if (isNew && !isShared) this.forgetEarlierDeliveries();
    const earlierId = token === undefined ? this.earlierIdAtQos1(delivery) : state.exactlyOnce.sent.get(token);
    const isRepeat = earlierId !== undefined && !this.inFlight.has(earlierId);
    const packetId = isRepeat ? earlierId : this.nextPacketId();
    this.inFlight.set(packetId, { tag, token, isShared });
    if (token !== undefined && state.isStored) this.transmitOnceStored(delivery, token, packetId, isRepeat);
    else writer.publish(delivery, packetId, isRepeat || (redelivered && qos === 1));
  }

  /** A client tells a repeat by its identifier, so that has to be on disk before the client learns it. */
  private transmitOnceStored(delivery: TaggedPublish, token: number, packetId: number, isRepeat: boolean): void {
    const { state, session, writer } = this.parts;
    const { committer } = session.vhost.store;
    const kept = { ...delivery, message: delivery.message.detach() };
    state.exactlyOnce.sent.set(token, packetId);
    state.changed();
    committer.whenCommitted(committer.pendingBatch, () => session.isOpen && writer.publish(kept, packetId, isRepeat));
  }

  private earlierIdAtQos1({ redelivered, isShared }: TaggedPublish): number | undefined {
    return redelivered && !isShared ? this.parts.state.unansweredIds?.shift() : undefined;
  }

  /** Redeliveries precede new messages. One that has not come by now has expired or was purged, so its PUBREL is sent. */
  private forgetEarlierDeliveries(): void {
    const { state } = this.parts;
    state.unansweredIds = undefined;
    if (!state.hasUsedExactlyOnce) return;
    const { sent, released } = state.exactlyOnce;
    for (const [token, packetId] of sent) {
      if (this.inFlight.has(packetId)) continue;
      sent.delete(token);
      released.add(packetId);
      state.changed();
      this.parts.answer(answerOf(PUBREL, packetId), true);
    }
  }

  private nextPacketId(): number {
    do this.lastPacketId = (this.lastPacketId % LAST_PACKET_ID) + 1;
    while (this.isInUse(this.lastPacketId));
    return this.lastPacketId;
  }

  private isInUse(packetId: number): boolean {
    const { state } = this.parts;
    if (this.inFlight.has(packetId)) return true;
    if (!state.hasUsedExactlyOnce) return false;
    return state.exactlyOnce.released.has(packetId) || [...state.exactlyOnce.sent.values()].includes(packetId);
  }
}
