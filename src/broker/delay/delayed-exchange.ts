import { headerOf } from '../../codec/properties.ts';
import { preconditionFailed } from '../../model/errors.ts';
import type { ExchangeSettings, RoutingType } from '../../model/exchange-settings.ts';
import type { Message } from '../../model/message.ts';
import { DEDUPLICATION_HEADER } from '../../model/names.ts';
import { MAX_DURATION_MS } from '../../model/settings.ts';
import type { Producer } from '../../queue/queue.ts';
import type { FormatFeatures } from '../../store/metadata/format.ts';
import type { Authorizer } from '../auth/authorizer.ts';
import { askAhead, OpenQuestions } from '../auth/pending-answers.ts';
import type { Observers } from '../router/observers.ts';
import { AWAITS_COMMIT, NO_ROUTE, type Outcome } from '../router/outcome.ts';
import type { Router } from '../router/router.ts';
import { Exchange, type ExchangeCommand, type ExchangeSpec, type HoldingExchange } from '../topology/exchange.ts';
import type { ExchangeServices } from '../topology/exchange-types.ts';
import { type DelayCommand, delayCommandOf } from './delay-commands.ts';
import {
  CANCEL_HEADER,
  CRON_HEADER,
  DELAY_HEADER,
  delayMsOf,
  REPLACE_HEADER,
  servedDelayMsOf,
  withDelayServed,
} from './delay-headers.ts';
import { DelayScheduler, type KeyFilter, type PendingPage, type Search } from './delay-scheduler.ts';
import { recurrenceOf, recurring } from './recurrence.ts';

/** An exchange that keeps a message with `x-delay` or `x-cron`, and routes it by its `x-delayed-type` when it is due. */
export class DelayedExchange extends Exchange implements HoldingExchange {
  isClosed = false;
  readonly reasonToHold = 'delay';
  private readonly scheduler: DelayScheduler;
  private readonly router: Router;
  private readonly observers: Observers;
  private readonly features: FormatFeatures;

  constructor(id: number, spec: ExchangeSpec, settings: ExchangeSettings, services: ExchangeServices) {
    super(id, spec, settings, settings.delayedType as RoutingType);
    const { store, router, drops, observers } = services;
    this.router = router;
    this.observers = observers;
    this.features = store.context.features;
    this.scheduler = new DelayScheduler(store, this, {
      due: (message, earlyMs) => {
        if (observers.isActive) observers.released(message, this.name, servedDelayMsOf(message) - earlyMs);
        return router.sendOwn(message, router.route(this, message));
      },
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
    const command = delayCommandOf(message);
    if (command) authorizer.check('read', 'exchange', this.name);
    if (command?.header !== CRON_HEADER) return;
    recurrenceOf(message, this.scheduler.wallNowMs);
    if (this.isStored) this.features.use('recurring-messages');
  }

  override holderOf(message: Message): HoldingExchange | undefined {
    return message.annotations?.recurrence || delayMsOf(message) > 0 ? this : undefined;
  }

  hold(message: Message, producer: Producer | undefined): Outcome {
    if (message.annotations?.recurrence) return this.scheduler.add(message, 0) ? AWAITS_COMMIT : 0;
    const delayMs = delayMsOf(message);
    if (this.observers.isActive) this.observers.delayed(message, this.name, delayMs);
    const served = withDelayServed(message);
    // By the time that a consumer's retry is due, it has acked the original, and no queue could tell it from a resend.
    const isRetry =
      producer !== undefined &&
      headerOf(served, DEDUPLICATION_HEADER) !== undefined &&
      this.router.route(this, served).queues.some((queue) => queue.isRetry(served, producer));
    if (isRetry) served.annotations = { ...served.annotations, skipsDeduplication: true };
    return this.scheduler.add(served, delayMs) ? AWAITS_COMMIT : 0;
  }

  override isCommand(message: Message): boolean {
    return delayCommandOf(message) !== undefined;
  }

  override async prepareCommand(message: Message, authorizer: Authorizer): Promise<ExchangeCommand> {
    const { scheduler } = this;
    const { header, messageId } = delayCommandOf(message) as DelayCommand;
    const isChosen = await this.keysToChange(messageId, authorizer);
    const lookup = await scheduler.lookUp(messageId);
    const plain = message.edited({ headers: new Map([CANCEL_HEADER, REPLACE_HEADER].map((name) => [name, null])) });
    const schedule = (overdueAtMs: number | undefined): Message => {
      const recurrence = recurrenceOf(message, scheduler.wallNowMs);
      return recurring(plain, { ...recurrence, atMs: overdueAtMs ?? recurrence.atMs });
    };
    const run: ExchangeCommand['run'] = (send) => {
      if (header === CRON_HEADER) return scheduler.replaceFound(lookup, isChosen, (atMs) => send(schedule(atMs)));
      if (header === REPLACE_HEADER) return scheduler.replaceFound(lookup, isChosen, () => send(plain));
      if (scheduler.cancelFound(lookup, isChosen) === 0) return NO_ROUTE;
      // With `x-delay`, a cancellation takes the place of those that it has cancelled.
      return headerOf(message, DELAY_HEADER) ? send(plain) : 0;
    };
    // Even with nothing pending it waits, since another client's cancellation may be on its way to the disk.
    return { close: lookup.close, run: (send) => AWAITS_COMMIT | run(send) };
  }

  /** A page of the pending messages that the user's topic permissions let them read, and how many those are in all. */
  async list(authorizer: Authorizer, offset: number, limit: number, search?: Search): Promise<PendingPage> {
    const isRestricted = this.routingType === 'topic' && authorizer.restrictsTopics(this.name);
    const questions = new OpenQuestions();
    const mayRead: KeyFilter = (key) =>
      questions.attempt(() => authorizer.allowsTopic('read', this.name, key)) ?? false;
    const page = await this.scheduler.page(offset, limit, isRestricted ? mayRead : undefined, search);
    questions.throwIfAny();
    return page;
  }

  read(messageId: string, authorizer: Authorizer): ReturnType<DelayScheduler['read']> {
    const mayRead: KeyFilter = (key) => this.routingType !== 'topic' || authorizer.allowsTopic('read', this.name, key);
    return this.scheduler.read(messageId, mayRead);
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
