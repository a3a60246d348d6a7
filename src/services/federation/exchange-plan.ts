import type { BindingRequest } from '../../broker/topology/bindings.ts';
import type { Binding, Exchange } from '../../broker/topology/exchange.ts';
import type { Vhost } from '../../broker/vhost/vhost.ts';
import { EMPTY_TABLE, type Field, type FieldTable } from '../../codec/field-table.ts';
import { fingerprint, integerOf, tableField, tableFromJson, tableOf, textField } from '../../codec/field-values.ts';
import { headerOf } from '../../codec/properties.ts';
import { FEDERATION_TYPE } from '../../model/exchange-settings.ts';
import { hasVisited, INTERNAL_PURPOSE, mayCross, RECEIVED_FROM } from '../../model/links/hops.ts';
import type { Message } from '../../model/message.ts';
import type { Endpoint } from '../../protocols/amqp/client/endpoint.ts';
import { type Buffers, feedersOf } from '../links/buffers.ts';
import type { LinkRun } from '../links/link-plan.ts';
import { bufferName, prepended } from '../links/naming.ts';
import { FederationPlan } from './federation-plan.ts';
import type { Upstream } from './upstreams.ts';

const BOUND_FROM = 'x-bound-from';
const PURPOSE = { [INTERNAL_PURPOSE]: 'federation' };

/** The upstream's side of a running link. */
interface UpstreamSide {
  readonly source: Endpoint;
  readonly run: LinkRun;
  readonly feeder: string;
  /** How many of the downstream's bindings ask for each of the feeder's. */
  readonly demands: Map<string, number>;
}

/** Copies an upstream exchange's messages to the one here, as far as its bindings ask for them. */
export class ExchangePlan extends FederationPlan {
  /** The binding that asked for a message may have gone since. */
  readonly dropsUnroutable = true;
  private buffer = '';
  private upstreamSide: UpstreamSide | undefined = undefined;
  /** The entry that a message gets in `x-received-from`, on its first delivery and on a later one. */
  private receipts: readonly FieldTable[] = [];
  private here: { readonly clusterName: string; readonly vhostName: string };
  private readonly maxHops: number;
  private readonly exchange: Exchange;
  private readonly buffers: Buffers;
  private readonly clusterName: () => Promise<string>;

  constructor(
    exchange: Exchange,
    upstream: Upstream,
    vhost: Vhost,
    buffers: Buffers,
    clusterName: () => Promise<string>,
  ) {
    super('exchange', exchange.name, upstream, vhost);
    this.exchange = exchange;
    this.buffers = buffers;
    this.clusterName = clusterName;
    this.maxHops = upstream.spec['max-hops'] ?? 1;
    this.here = { clusterName: '', vhostName: vhost.name };
  }

  async prepareSource(source: Endpoint, run: LinkRun): Promise<void> {
    const { exchange, upstreamName } = this;
    const { spec } = this.upstream;
    this.here = { ...this.here, clusterName: await this.clusterName() };
    const from = { uri: run.sourceUri.display, exchange: upstreamName };
    const place = { 'cluster-name': source.clusterName, vhost: source.vhostName };
    this.receipts = [false, true].map((redelivered) => tableFromJson({ ...from, redelivered, ...place }));

    const isKept = spec['resource-cleanup-mode'] === 'never';
    this.buffer = await this.buffers.register(this, source, run.sourceUri, this.usualBufferName(source), isKept);
    const given = {
      'x-expires': spec.expires,
      'x-message-ttl': spec['message-ttl'],
      'x-queue-type': spec['queue-type'],
    };
    const settings = Object.entries(given).flatMap(([name, value]) => (value === undefined ? [] : [[name, value]]));
    const buffer = { name: this.buffer, durable: true, exclusive: false, autoDelete: false };
    // One that exists keeps its arguments, since replacing it would lose what waits in it.
    if (!(await source.findQueue(this.buffer))) {
      await source.declareQueue({
        ...buffer,
        arguments: tableFromJson({ ...PURPOSE, ...Object.fromEntries(settings) }),
      });
    }
    if (!(await source.hasExchange(upstreamName))) await source.declareExchange({ ...exchange, name: upstreamName });

    // AMQP cannot list bindings, so stale ones are shed with their feeder, once a new feeder has all the present ones.
    const [a, b] = feedersOf(this.buffer);
    const [hasA, hasB] = [await source.hasExchange(a), await source.hasExchange(b)];
    if (hasB) await this.changeOver(source, run, b, a);
    if (hasA || !hasB) await this.changeOver(source, run, a, b);
  }

  startReading(source: Endpoint): Promise<void> {
    return this.consume(source, this.buffer, `federation-link-${this.id}`, 0);
  }

  convert(message: Message, redelivered: boolean): Message | undefined {
    const earlier = headerOf(message, RECEIVED_FROM);
    if (!mayCross(earlier, this.maxHops, this.here)) return undefined;
    const receipts = prepended(this.receipts[Number(redelivered)] ?? EMPTY_TABLE, earlier);
    return this.forwarded(message, this.exchange.name, message.routingKey, new Map([[RECEIVED_FROM, receipts]]));
  }

  bindingChanged(binding: Binding, isAdded: boolean): void {
    const { upstreamSide } = this;
    if (upstreamSide && !upstreamSide.run.signal.aborted)
      this.demand(upstreamSide, binding, isAdded)?.catch((error) => upstreamSide.run.end(error));
  }

  /** RabbitMQ's name for it, so that a Leveret that takes a RabbitMQ's place finds what waits for that. */
  private usualBufferName({ vhostName }: Endpoint): string {
    const { exchange, upstreamName, here } = this;
    const hasSameVhost = vhostName === here.vhostName;
    const place = [here.clusterName];
    if (!hasSameVhost) place.push(here.vhostName);
    if (!hasSameVhost || upstreamName !== exchange.name) place.push(exchange.name);
    return bufferName(`federation: ${upstreamName} -> ${place.join(':')}`);
  }

  private async changeOver(source: Endpoint, run: LinkRun, old: string, feeder: string): Promise<void> {
    const { clusterName, vhostName } = this.here;
    const rule = { 'x-max-hops': this.maxHops, 'x-downstream-name': clusterName, 'x-downstream-vhost': vhostName };
    const flags = { durable: true, autoDelete: true, internal: true };
    await source.declareExchange({
      name: feeder,
      type: FEDERATION_TYPE,
      ...flags,
      arguments: tableFromJson({ ...rule, ...PURPOSE }),
    });
    await source.bind({
      source: feeder,
      destinationKind: 'queue',
      destination: this.buffer,
      routingKey: '',
      arguments: EMPTY_TABLE,
    });
    const upstreamSide = { source, run, feeder, demands: new Map() };
    this.upstreamSide = upstreamSide;
    await Promise.all([...this.exchange.bindings.values()].map((binding) => this.demand(upstreamSide, binding, true)));
    await source.deleteExchange(old);
  }

  /** There is a promise if the upstream has to be told. */
  private demand(upstreamSide: UpstreamSide, binding: Binding, isAdded: boolean): Promise<void> | undefined {
    const request = this.upstreamBinding(upstreamSide, binding);
    if (!request) return undefined;
    const identity = JSON.stringify([request.routingKey, fingerprint(tableField(request.arguments))]);
    const count = (upstreamSide.demands.get(identity) ?? 0) + (isAdded ? 1 : -1);
    if (count > 0) upstreamSide.demands.set(identity, count);
    else upstreamSide.demands.delete(identity);
    if (isAdded) return count === 1 ? upstreamSide.source.bind(request) : undefined;
    return count === 0 ? upstreamSide.source.unbind(request) : undefined;
  }

  /** A binding that another link has made here travels on, until its hops run out or it would return to a place. */
  private upstreamBinding(
    { source, feeder }: UpstreamSide,
    { routingKey, arguments: given }: Binding,
  ): BindingRequest | undefined {
    const earlier = given.get(BOUND_FROM);
    const latest: Field | undefined = earlier?.type === 'A' ? earlier.value[0] : undefined;
    const hopsLeft = latest?.type === 'F' ? (integerOf(latest.value.get('hops')) ?? 0) - 1 : Infinity;
    const hops = Math.min(this.maxHops, hopsLeft);
    if (hops <= 0 || hasVisited(earlier, source)) return undefined;
    const { clusterName, vhostName } = this.here;
    const entry = tableOf({
      'cluster-name': textField(clusterName),
      vhost: textField(vhostName),
      exchange: textField(`${vhostName}:${this.exchange.name}${feeder.slice(-2)}`),
      hops: { type: 's', value: hops },
    });
    const travelled = new Map(given).set(BOUND_FROM, prepended(entry, earlier));
    return {
      source: this.upstreamName,
      destinationKind: 'exchange',
      destination: feeder,
      routingKey,
      arguments: travelled,
    };
  }
}
