import { preconditionFailed } from '../../model/errors.ts';
import type { Message } from '../../model/message.ts';
import type { Disposition } from '../../queue/queue.ts';
import { packedSize } from '../../store/messages/message-format.ts';
import { isTooLargeForPage } from '../../store/segments/segment-store.ts';
import { AWAITS_COMMIT, REFUSED } from '../router/outcome.ts';
import type { Deliveries } from './deliveries.ts';
import type { Publisher, StagedPublish } from './publisher.ts';
import type { Session } from './session.ts';
import type { SpanPart } from './unacked-deliveries.ts';

/** What a held publish costs beside its bytes. */
const PUBLISH_OVERHEAD_BYTES = 256;

/** Holds a session's publishes and acknowledgements, and carries them out in one turn, which is one commit. */
export class Transaction {
  private publishes: StagedPublish[] = [];
  private settlements: { readonly selection: SpanPart; readonly how: Disposition }[] = [];
  private heldBytes = 0;
  private readonly session: Session;
  private readonly publisher: Publisher;
  private readonly deliveries: Deliveries;

  constructor(session: Session, publisher: Publisher, deliveries: Deliveries) {
    this.session = session;
    this.publisher = publisher;
    this.deliveries = deliveries;
  }

  get publishCount(): number {
    return this.publishes.length;
  }

  get settlementCount(): number {
    return this.settlements.length;
  }

  publish(message: Message, flags: number): void {
    const { client, vhost } = this.session;
    const { maxTransactionBytes } = vhost.context.settings;
    const publish = this.publisher.stage(message, flags, this.publisher.check(message));
    // The commit makes all the copies in one turn. Only a body too large for a page is shared between queues.
    const copyBytes = (isTooLargeForPage(packedSize(message)) ? 0 : message.size) + PUBLISH_OVERHEAD_BYTES;
    const bytes = message.size + PUBLISH_OVERHEAD_BYTES + Math.max(0, publish.targets.queues.length - 1) * copyBytes;
    if (client.transactionBytes + bytes > maxTransactionBytes) {
      throw preconditionFailed(`the open transactions of this connection are larger than ${maxTransactionBytes} bytes`);
    }
    client.transactionBytes += bytes;
    this.heldBytes += bytes;
    this.publishes.push(publish);
  }

  settle(tag: number, multiple: boolean, how: Disposition): void {
    for (const selection of this.deliveries.unacked.reserve(tag, multiple)) this.settlements.push({ selection, how });
  }

  settleEach(tags: readonly number[], how: Disposition): void {
    for (const tag of tags) this.settle(tag, false, how);
  }

  /**
   * There is a promise if the store is read or written, and the session's next request has to wait for it. It throws or
   * rejects if a full queue has refused a message, with the rest carried out.
   */
  commit(): Promise<void> | undefined {
    const { publishes, settlements, deliveries } = this;
    let outcome = settlements.some(({ selection }) => selection.span.holder.queue.isStored) ? AWAITS_COMMIT : 0;
    const check = (): undefined => {
      if (outcome & REFUSED) throw preconditionFailed('partial tx completion');
    };
    const checkWhenStored = (): Promise<void> | undefined =>
      outcome & AWAITS_COMMIT ? this.session.vhost.whenDurable().then(check) : check();
    this.clear();
    const reading = this.publisher.sendTogether(publishes, (published) => {
      outcome |= published;
      for (const { selection, how } of settlements) deliveries.settleSpan(selection.span, selection.mask, how);
      deliveries.wakeQueues();
    });
    return reading ? reading.then(checkWhenStored) : checkWhenStored();
  }

  /** The deliveries stay unacknowledged under their tags. */
  rollback(): void {
    for (const { selection } of this.settlements) this.deliveries.unacked.unreserve(selection);
    this.clear();
  }

  close(): void {
    this.rollback();
    this.session.transactions.delete(this);
  }

  private clear(): void {
    this.session.client.transactionBytes -= this.heldBytes;
    this.heldBytes = 0;
    this.publishes = [];
    this.settlements = [];
  }
}
