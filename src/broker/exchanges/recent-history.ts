import { headerOf } from '../../codec/properties.ts';
import { type ExchangeSettings, HISTORY_SETTINGS } from '../../model/exchange-settings.ts';
import type { Message } from '../../model/message.ts';
import { resolveSettings } from '../../model/settings.ts';
import type { Sheddable } from '../../store/messages/message-cache.ts';
import { RecentMessages } from '../../store/messages/recent-messages.ts';
import { RouteResult } from '../router/route.ts';
import { type Binding, Exchange, type ExchangeSpec, type RememberingExchange } from '../topology/exchange.ts';
import type { ExchangeServices } from '../topology/exchange-types.ts';

const DEFAULT_LENGTH = 20;
/** Beyond this, only the newest message is kept. */
const MOST_BYTES = 16 * 1024 * 1024;
const NO_STORE_HEADER = 'x-recent-history-no-store';

/** A fanout that keeps its last messages, and gives them to each destination that is bound to it. */
export class RecentHistoryExchange extends Exchange implements RememberingExchange, Sheddable {
  private isClosed = false;
  private readonly history: RecentMessages;
  private readonly length: number;
  private readonly services: ExchangeServices;

  constructor(id: number, spec: ExchangeSpec, settings: ExchangeSettings, services: ExchangeServices) {
    super(id, spec, settings, 'fanout');
    this.length = resolveSettings(HISTORY_SETTINGS, spec).length ?? DEFAULT_LENGTH;
    this.services = services;
    this.history = new RecentMessages(services.store, id, this.isStored);
    services.store.context.cache.sheddable.add(this);
  }

  get bytes(): number {
    return this.history.bytes;
  }

  override get rememberer(): RememberingExchange {
    return this;
  }

  keeps(message: Message): boolean {
    return !this.isClosed && headerOf(message, NO_STORE_HEADER)?.value !== true;
  }

  remember(message: Message): void {
    if (!this.keeps(message)) return;
    const { history } = this;
    history.add(message);
    while (history.count > this.length || (history.bytes > MOST_BYTES && history.count > 1)) history.forgetOldest();
  }

  override bound({ destination }: Binding): void {
    const { router } = this.services;
    for (const message of this.history.all()) {
      const targets =
        destination instanceof Exchange ? router.route(destination, message) : new RouteResult([destination]);
      // Or a binding that leads back here would repeat the history in itself.
      targets.rememberedBy = targets.rememberedBy?.filter((other) => other !== this);
      router.sendLater(message, targets);
    }
    router.flush();
  }

  shed(): void {
    this.history.clear();
  }

  override recover(): Promise<void> {
    return this.history.load();
  }

  override close(): void {
    this.isClosed = true;
    this.services.store.context.cache.sheddable.delete(this);
  }

  override delete(): void {
    this.close();
    this.history.clear();
  }
}
