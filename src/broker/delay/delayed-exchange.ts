import { textOf } from '../../codec/field-values.ts';
import { headerOf } from '../../codec/properties.ts';
import { fitsShortString } from '../../codec/wire.ts';
import { preconditionFailed } from '../../model/errors.ts';
import type { ExchangeSettings, RoutingType } from '../../model/exchange-settings.ts';
import type { Message } from '../../model/message.ts';
import { DEDUPLICATION_HEADER } from '../../model/names.ts';
import { MAX_DURATION_MS } from '../../model/settings.ts';
import type { Producer } from '../../queue/queue.ts';
import type { Authorizer } from '../auth/authorizer.ts';
import { askAhead, OpenQuestions } from '../auth/pending-answers.ts';
import { AWAITS_COMMIT, NO_ROUTE, type Outcome } from '../router/outcome.ts';
import type { Router } from '../router/router.ts';
import { Exchange, type ExchangeCommand, type ExchangeSpec, type HoldingExchange } from '../topology/exchange.ts';
import type { ExchangeServices } from '../topology/exchange-types.ts';
import { CANCEL_HEADER, DELAY_HEADER, delayMsOf, withDelayServed } from './delay-headers.ts';
import { DelayScheduler, type KeyFilter, type PendingMessage } from './delay-scheduler.ts';

/** An exchange that keeps a message with `x-delay`, and routes it by its `x-delayed-type` when it is due. */
export class DelayedExchange extends Exchange implements HoldingExchange {
  isClosed = false;
  readonly reasonToHold = 'delay';
  private readonly scheduler: DelayScheduler;
  private readonly router: Router;

  constructor(id: number, spec: ExchangeSpec, settings: ExchangeSettings, { store, router, drops }: ExchangeServices) {
    super(id, spec, settings, settings.delayedType as RoutingType);
    this.router = router;
    this.scheduler = new DelayScheduler(store, this, {
      due: (message) => router.sendOwn(message, router.route(this, message)),
      damaged: (error, count) => drops.damaged({ queue: undefined, exchange: this.name }, error, count),
    });
  }

  get totals(): DelayScheduler['totals'] {
    return this.scheduler.totals;
  }

  override get heldCount(): number {
    return this.scheduler.count;
  }

  override get readsMessage(): boolean {
    return true;
  }

  override checkPublish(message: Message, authorizer: Authorizer): void {
    if (delayMsOf(message) > MAX_DURATION_MS) {
      throw preconditionFailed(`invalid ${DELAY_HEADER} ${delayMsOf(message)}: the maximum is ${MAX_DURATION_MS} ms`);
    }
    const cancel = headerOf(message, CANCEL_HEADER);
    if (!cancel) return;
    authorizer.check('read', 'exchange', this.name);
    if (textOf(cancel) === undefined || !fitsShortString(cancel.value as string | Buffer)) {
      throw preconditionFailed(`invalid ${CANCEL_HEADER}: it must be a message id, a string of at most 255 bytes`);
    }
  }

  override holderOf(message: Message): HoldingExchange | undefined {
    return delayMsOf(message) > 0 ? this : undefined;
  }

  hold(message: Message, producer: Producer | undefined): Outcome {
    const served = withDelayServed(message);
    // By the time that a consumer's retry is due, it has acked the original, and no queue could tell it from a resend.
    const isRetry =
      producer !== undefined &&
      headerOf(served, DEDUPLICATION_HEADER) !== undefined &&
      this.router.route(this, served).queues.some((queue) => queue.isRetry(served, producer));
    if (isRetry) served.annotations = { ...served.annotations, skipsDeduplication: true };
    return this.scheduler.add(served, delayMsOf(message)) ? AWAITS_COMMIT : 0;
  }

  override isCommand(message: Message): boolean {
    return headerOf(message, CANCEL_HEADER) !== undefined;
  }

  /** A cancellation. With `x-delay` too, the message takes the place of those that it cancels. */
  override async prepareCommand(message: Message, authorizer: Authorizer): Promise<ExchangeCommand> {
    const messageId = textOf(headerOf(message, CANCEL_HEADER)) as string;
    const mayChange = await this.keysToChange(messageId, authorizer);
    const lookup = await this.scheduler.lookUp(messageId);
    return {
      close: lookup.close,
      run: (send) => {
        // Even with nothing pending it waits, since another client's cancellation may be on its way to the disk.
        if (this.scheduler.cancelFound(lookup, mayChange) === 0) return AWAITS_COMMIT | NO_ROUTE;
        if (!headerOf(message, DELAY_HEADER)) return AWAITS_COMMIT;
        return AWAITS_COMMIT | send(message.edited({ headers: new Map([[CANCEL_HEADER, null]]) }));
      },
    };
  }

  /** A page of the pending messages that the user's topic permissions let them read, and how many those are in all. */
  async list(
    authorizer: Authorizer,
    offset: number,
    limit: number,
  ): Promise<{ items: PendingMessage[]; total: number }> {
    const isRestricted = this.routingType === 'topic' && authorizer.restrictsTopics(this.name);
    const questions = new OpenQuestions();
    const mayRead: KeyFilter = (key) =>
      questions.attempt(() => authorizer.allowsTopic('read', this.name, key)) ?? false;
    const page = await this.scheduler.page(offset, limit, isRestricted ? mayRead : undefined);
    questions.throwIfAny();
    return page;
  }

  /** Resolves with how many were pending, once their cancellation is on disk. */
  async cancel(messageId: string, authorizer: Authorizer): Promise<number> {
    return this.scheduler.cancel(messageId, await this.keysToChange(messageId, authorizer));
  }

  /** Routes them now. Resolves with what became of each, once that is on disk. */
  async release(messageId: string, authorizer: Authorizer): Promise<Outcome[]> {
    return this.scheduler.release(messageId, await this.keysToChange(messageId, authorizer));
  }

  override created(): void {
    if (!this.isStored) this.scheduler.deleteAtNextStart();
  }

  override recover(): Promise<void> {
    return this.scheduler.recover();
  }

  override start(): void {
    this.scheduler.advance();
  }

  override stop(): void {
    this.scheduler.stop();
  }

  override close(): void {
    this.isClosed = true;
    this.scheduler.close();
  }

  override delete(): void {
    this.close();
    this.scheduler.delete();
  }

  private async keysToChange(messageId: string, authorizer: Authorizer): Promise<KeyFilter> {
    if (this.routingType !== 'topic') return () => true;
    const allows: KeyFilter = (key) =>
      authorizer.allowsTopic('read', this.name, key) && authorizer.allowsTopic('write', this.name, key);
    if (!authorizer.restrictsTopics(this.name)) return allows;
    const lookup = await this.scheduler.lookUp(messageId);
    const keys = lookup.pending().map(({ routingKey }) => routingKey);
    lookup.close();
    return askAhead(keys, allows);
  }
}
