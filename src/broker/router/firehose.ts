import type { Field } from '../../codec/field-table.ts';
import { arrayField, fieldFromJson, tableField, tableOf, textField } from '../../codec/field-values.ts';
import { decodeProperties } from '../../codec/properties.ts';
import { cutToShortString } from '../../codec/wire.ts';
import { Message } from '../../model/message.ts';
import { TRACE_EXCHANGE } from '../../model/names.ts';
import type { Exchange } from '../topology/exchange.ts';
import type { VhostCore } from '../vhost/core.ts';
import { type RouteResult, route } from './route.ts';
import type { Router } from './router.ts';
import { visibleKeysOf } from './routing-keys.ts';

/** Where a publish came in, or a delivery went out. */
export interface Origin {
  readonly connection: string;
  readonly channel: number;
  readonly user: string;
}

/** While a vhost is traced, a copy of each publish and each delivery goes to its trace exchange. */
export class Firehose {
  private readonly vhost: VhostCore;
  private readonly router: Router;

  constructor(vhost: VhostCore, router: Router) {
    this.vhost = vhost;
    this.router = router;
  }

  published(message: Message, targets: RouteResult, origin: Origin): void {
    const queues = arrayField(targets.queues.map(({ name }) => textField(name)));
    this.trace(`publish.${message.exchange}`, message, origin, { routed_queues: queues });
  }

  delivered(message: Message, queue: string, redelivered: boolean, origin: Origin): void {
    if (message.exchange === TRACE_EXCHANGE) return;
    this.trace(`deliver.${queue}`, message, origin, { redelivered: { type: 'I', value: Number(redelivered) } });
  }

  private trace(key: string, message: Message, origin: Origin, particulars: Record<string, Field>): void {
    const { topology, context, name } = this.vhost;
    const properties = Object.entries(decodeProperties(message)).map(([property, value]): [string, Field] => [
      property.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`),
      typeof value === 'object' ? tableField(value) : fieldFromJson(value),
    ]);
    const headers = tableOf({
      exchange_name: textField(message.exchange),
      routing_keys: arrayField(visibleKeysOf(message).map(textField)),
      properties: tableField(new Map(properties)),
      node: textField(context.settings.nodeName),
      vhost: textField(name),
      connection: textField(origin.connection),
      channel: { type: 'I', value: origin.channel },
      user: textField(origin.user),
      ...particulars,
    });
    const copy = Message.from(TRACE_EXCHANGE, cutToShortString(key), {}, message.body).edited({ headers });
    const targets = route(topology, topology.exchanges.get(TRACE_EXCHANGE) as Exchange, [copy.routingKey], copy);
    if (!targets.isEmpty) this.router.sendLater(copy.detach(), targets);
  }
}
