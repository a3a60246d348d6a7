import type { Vhost } from '../../broker/vhost/vhost.ts';
import { type JsonValue, longField } from '../../codec/field-values.ts';
import type { HeaderEdits } from '../../codec/properties.ts';
import type { ResourceKind } from '../../model/errors.ts';
import { type AmqpUri, parseAmqpUri } from '../../model/links/amqp-uri.ts';
import { LINK_DEFAULTS } from '../../model/links/link-inputs.ts';
import type { Message } from '../../model/message.ts';
import { type Endpoint, refusesArgument } from '../../protocols/amqp/client/endpoint.ts';
import { CLASSIC_CONSUMER_SETTINGS } from '../../queue/queue-types.ts';
import type { Creator } from '../../store/metadata/parameters.ts';
import { type LinkPlan, type LinkRun, PATIENT_CONSUMER } from '../links/link-plan.ts';
import { shortHash } from '../links/naming.ts';
import type { Upstream } from './upstreams.ts';

const PRIORITY = CLASSIC_CONSUMER_SETTINGS.priority.argument;

/** What the links of federated exchanges and queues have in common. Their destination is always their own vhost. */
export abstract class FederationPlan implements LinkPlan {
  readonly kind = 'federation';
  readonly id: string;
  readonly name: string;
  readonly key: string;
  readonly label: string;
  readonly description: Record<string, JsonValue>;
  readonly creator: Creator | undefined;
  readonly sourceUris: readonly AmqpUri[];
  readonly destinationUris: readonly AmqpUri[];
  readonly reconnectDelayMs: number;
  readonly acksEarly: boolean;
  readonly remaining = Infinity;
  readonly upstream: Upstream;
  abstract readonly dropsUnroutable: boolean;
  /** The name of the queue or exchange upstream. */
  protected readonly upstreamName: string;
  protected readonly vhost: Vhost;
  private readonly prefetchCount: number;

  constructor(type: ResourceKind, name: string, upstream: Upstream, vhost: Vhost) {
    const { spec } = upstream;
    this.upstream = upstream;
    this.vhost = vhost;
    this.upstreamName = spec[type] ?? name;
    this.key = JSON.stringify([type, name, upstream.name, this.upstreamName]);
    this.id = shortHash(`${vhost.name} ${this.key}`);
    this.name = `${type} ${name} from ${upstream.name} (${this.id})`;
    this.label = `Federation link (upstream: ${upstream.name}, ${type}: ${name})`;
    const ends = { [type]: name, [`upstream_${type}`]: this.upstreamName };
    this.description = { id: this.id, type, ...ends, upstream: upstream.name, uri: spec.uri[0]?.display ?? '' };
    this.creator = upstream.creator;
    this.sourceUris = spec.uri.map((uri) =>
      uri.host === undefined ? { ...uri, vhost: uri.vhost ?? vhost.name } : uri,
    );
    this.destinationUris = [parseAmqpUri(`amqp:///${encodeURIComponent(vhost.name)}`)];
    this.reconnectDelayMs = (spec['reconnect-delay'] ?? LINK_DEFAULTS.reconnectSeconds) * 1000;
    this.acksEarly = (spec['ack-mode'] ?? LINK_DEFAULTS.ackMode) !== 'on-confirm';
    this.prefetchCount = spec['prefetch-count'] ?? LINK_DEFAULTS.prefetchCount;
  }

  abstract prepareSource(source: Endpoint, run: LinkRun): Promise<void>;
  abstract startReading(source: Endpoint, run: LinkRun): Promise<void>;
  abstract convert(message: Message, redelivered: boolean): Message | undefined;

  explain(error: Error): string | undefined {
    return refusesArgument(error, PRIORITY) ? 'a link does not read a stream, since it would skip messages' : undefined;
  }

  /** AMQP does not tell a queue's type, but a stream refuses a consumer that has a priority. */
  protected consume(source: Endpoint, queue: string, tag: string, priority: number): Promise<void> {
    const given = new Map(PATIENT_CONSUMER).set(PRIORITY, longField(priority));
    return source.consume({ queue, tag, prefetchCount: this.prefetchCount, arguments: given });
  }

  protected forwarded(message: Message, exchange: string, routingKey: string, headers: HeaderEdits): Message {
    const copy = message.edited({ headers, userId: this.upstream.spec['trust-user-id'] ? undefined : null });
    copy.setAddress(exchange, routingKey);
    return copy;
  }
}
