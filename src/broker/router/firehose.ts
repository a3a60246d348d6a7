import { nestsWithin } from '../../base/input.ts';
import { type Field, MAX_NESTING } from '../../codec/field-table.ts';
import { arrayField, fieldFromJson, tableField, tableOf, tableToJson, textField } from '../../codec/field-values.ts';
import { decodeProperties, snakeCase } from '../../codec/properties.ts';
import { cutToShortString } from '../../codec/wire.ts';
import { Message } from '../../model/message.ts';
import { TRACE_EXCHANGE } from '../../model/names.ts';
import type { Origin } from '../session/connection-info.ts';
import type { Exchange } from '../topology/exchange.ts';
import type { Topology } from '../topology/topology.ts';
import type { Delivery, MessageObserver } from './observers.ts';
import type { RouteResult } from './route.ts';
import type { Router } from './router.ts';
import { visibleKeysOf } from './routing-keys.ts';

/** While a vhost is traced, a copy of each publish and each delivery goes to its trace exchange. */
export class Firehose implements MessageObserver {
  private readonly topology: Topology;
  private readonly router: Router;
  private readonly nodeName: string;

  constructor(topology: Topology, router: Router, nodeName: string) {
    this.topology = topology;
    this.router = router;
    this.nodeName = nodeName;
  }

  published(message: Message, targets: RouteResult, origin: Origin): void {
    const queues = arrayField(targets.queues.map(({ name }) => textField(name)));
    this.trace(`publish.${message.exchange}`, message, origin, { routed_queues: queues });
  }

  delivered(message: Message, { queue, redelivered, origin }: Delivery): void {
    if (message.exchange === TRACE_EXCHANGE) return;
    this.trace(`deliver.${queue.name}`, message, origin, { redelivered: { type: 'I', value: Number(redelivered) } });
  }

  private trace(key: string, message: Message, origin: Origin, particulars: Record<string, Field>): void {
    const { topology, router } = this;
    // A trace puts the headers two tables deeper. Beyond the limit, nothing could read the trace's own headers.
    const isTooDeep = !nestsWithin(tableToJson(message.headers), MAX_NESTING - 2);
    const shown = Object.entries(decodeProperties(message)).filter(([name]) => name !== 'headers' || !isTooDeep);
    const properties = shown.map(([property, value]): [string, Field] => [
      snakeCase(property),
      typeof value === 'object' ? tableField(value) : fieldFromJson(value),
    ]);
    const headers = tableOf({
      exchange_name: textField(message.exchange),
      routing_keys: arrayField(visibleKeysOf(message).map(textField)),
      properties: tableField(new Map(properties)),
      node: textField(this.nodeName),
      vhost: textField(topology.vhost),
      connection: textField(origin.info.name),
      channel: { type: 'I', value: origin.number },
      user: textField(origin.info.user),
      ...particulars,
    });
    const copy = Message.from(TRACE_EXCHANGE, cutToShortString(key), {}, message.body).edited({ headers });
    const targets = router.route(topology.exchanges.get(TRACE_EXCHANGE) as Exchange, copy);
    if (!targets.isEmpty) router.sendLater(copy.detach(), targets);
  }
}
