import { AWAITS_COMMIT, REFUSED } from '../../../broker/router/outcome.ts';
import type { StagedPublish } from '../../../broker/session/publisher.ts';
import { preconditionFailed } from '../../../model/errors.ts';
import type { Message } from '../../../model/message.ts';
import { packedSize } from '../../../store/messages/message-format.ts';
import { isTooLargeForPage } from '../../../store/segments/segment-store.ts';
import type { ChannelCore } from './core.ts';
import type { Deliveries, Verdict } from './deliveries.ts';
import type { Selection } from './ledger.ts';
import type { Publishing } from './publishing.ts';

/** What a held publish costs beside its bytes. */
const PUBLISH_OVERHEAD_BYTES = 256;

/** Holds a channel's publishes and acknowledgements, and carries them out in one turn, which is one commit. */
export class Transaction {
  private publishes: StagedPublish[] = [];
  private settlements: { readonly selection: Selection; readonly verdict: Verdict }[] = [];
  private heldBytes = 0;
  private readonly channel: ChannelCore;
  private readonly publishing: Publishing;
  private readonly deliveries: Deliveries;

  constructor(channel: ChannelCore, publishing: Publishing, deliveries: Deliveries) {
    this.channel = channel;
    this.publishing = publishing;
    this.deliveries = deliveries;
  }

  get publishCount(): number {
    return this.publishes.length;
  }

  get settlementCount(): number {
    return this.settlements.length;
  }

  publish(message: Message, flags: number): void {
    const { connection, vhost } = this.channel;
    const { maxTransactionBytes } = vhost.context.settings;
    const { publisher } = this.publishing;
    const publish = publisher.stage(message, flags, publisher.check(message));
    // The commit makes all the copies in one turn. Only a body too large for a page is shared between queues.
    const copyBytes = (isTooLargeForPage(packedSize(message)) ? 0 : message.size) + PUBLISH_OVERHEAD_BYTES;
    const bytes = message.size + PUBLISH_OVERHEAD_BYTES + Math.max(0, publish.targets.queues.length - 1) * copyBytes;
    if (connection.transactionBytes + bytes > maxTransactionBytes) {
      throw preconditionFailed(`the open transactions of this connection are larger than ${maxTransactionBytes} bytes`);
    }
    connection.transactionBytes += bytes;
    this.heldBytes += bytes;
    this.publishes.push(publish);
  }

  settle(tag: number, multiple: boolean, verdict: Verdict): void {
    for (const selection of this.deliveries.ledger.reserve(tag, multiple))
      this.settlements.push({ selection, verdict });
  }

  commit(): void {
    const { channel, publishes, settlements } = this;
    const { committer } = channel.vhost.store;
    let outcome = settlements.some(({ selection }) => selection.span.holder.queue.isStored) ? AWAITS_COMMIT : 0;
    const answer = (): void => {
      if (outcome & REFUSED) throw preconditionFailed('partial tx completion');
      channel.send('tx.commit-ok', {});
    };
    const answerWhenStored = (): void => {
      if (outcome & AWAITS_COMMIT) channel.connection.hold(channel, committer.whenDurable(), answer);
      else answer();
    };
    this.clear();
    const reading = this.publishing.publishTogether(publishes, (outcomes) => {
      for (const each of outcomes) outcome |= each;
      for (const { selection, verdict } of settlements)
        this.deliveries.carryOut(selection.span, selection.mask, verdict);
      this.deliveries.refill();
    });
    if (reading) channel.connection.hold(channel, reading, answerWhenStored);
    else answerWhenStored();
  }

  /** The deliveries stay unacknowledged under their tags. */
  rollback(): void {
    for (const { selection } of this.settlements) this.deliveries.ledger.unreserve(selection);
    this.clear();
  }

  private clear(): void {
    this.channel.connection.transactionBytes -= this.heldBytes;
    this.heldBytes = 0;
    this.publishes = [];
    this.settlements = [];
  }
}
