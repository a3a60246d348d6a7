import type { Vhost } from '../../broker/vhost/vhost.ts';
import type { Field } from '../../codec/field-table.ts';
import { arrayField, integerOf, tableFromJson, textField, textOf } from '../../codec/field-values.ts';
import { headerOf } from '../../codec/properties.ts';
import { cutToShortString } from '../../codec/wire.ts';
import { RECEIVED_FROM } from '../../model/links/hops.ts';
import type { Message } from '../../model/message.ts';
import type { Endpoint } from '../../protocols/amqp/client/endpoint.ts';
import type { Queue } from '../../queue/queue.ts';
import type { LinkRun } from '../links/link-plan.ts';
import { prepended } from '../links/naming.ts';
import { FederationPlan } from './federation-plan.ts';
import type { Upstream } from './upstreams.ts';

/** Below the upstream's own consumers, so that messages move only when those are busy. */
const LINK_PRIORITY = -1;

/** Takes messages from an upstream queue while the one here has none and a consumer with room for more. */
export class QueuePlan extends FederationPlan {
  readonly dropsUnroutable = false;
  private reading: { readonly source: Endpoint; readonly run: LinkRun } | undefined = undefined;
  private isConsuming = false;
  private isReviewDue = false;
  private readonly queue: Queue;

  constructor(queue: Queue, upstream: Upstream, vhost: Vhost) {
    super('queue', queue.name, upstream, vhost);
    this.queue = queue;
  }

  async prepareSource(source: Endpoint): Promise<void> {
    const { upstreamName: name } = this;
    const { durable, autoDelete, arguments: given } = this.queue;
    if (await source.findQueue(name)) return;
    await source.declareQueue({ name, durable, autoDelete, exclusive: false, arguments: given });
  }

  async startReading(source: Endpoint, run: LinkRun): Promise<void> {
    this.reading = { source, run };
    this.isConsuming = false;
    await this.review();
  }

  /** The queue's messages or consumers may have changed. It can be called while the queue is at work. */
  demandChanged(): void {
    if (this.isReviewDue) return;
    this.isReviewDue = true;
    this.vhost.tasks.soon(() => {
      this.isReviewDue = false;
      const run = this.reading?.run;
      this.review()?.catch((error) => run?.end(error));
    });
  }

  convert(message: Message, redelivered: boolean): Message {
    const uri = this.reading?.run.sourceUri.display ?? '';
    const { upstreamName: queue } = this;
    const earlier = headerOf(message, RECEIVED_FROM);
    const visits = earlier?.type === 'A' ? earlier.value : [];
    const isThisLink = (visit: Field): visit is Field & { type: 'F' } =>
      visit.type === 'F' && textOf(visit.value.get('uri')) === uri && textOf(visit.value.get('queue')) === queue;
    const count = integerOf(visits.find(isThisLink)?.value.get('visit-count')) ?? 0;
    const visit = tableFromJson({ uri, queue, redelivered, 'visit-count': count + 1 });
    const headers = new Map<string, Field | null>();
    if (!earlier) {
      headers.set('x-original-exchange', textField(message.exchange));
      headers.set('x-original-routing-key', textField(message.routingKey));
    }
    const copyKeys = headerOf(message, 'CC');
    if (copyKeys) headers.set('CC', null).set('x-original-cc', copyKeys);
    headers.set(RECEIVED_FROM, prepended(visit, arrayField(visits.filter((other) => !isThisLink(other)))));
    return this.forwarded(message, '', this.queue.name, headers);
  }

  /** Another link's consumer does not count, or two queues that are federated with each other would pull for ever. */
  private hasDemand(): boolean {
    const { queue } = this;
    if (queue.readyCount > 0) return false;
    for (const consumer of queue.consumers) {
      if (consumer.priority > LINK_PRIORITY && queue.isActive(consumer) && consumer.hasCapacity()) return true;
    }
    return false;
  }

  private review(): Promise<void> | undefined {
    const { reading, upstream } = this;
    if (!reading || reading.run.signal.aborted || this.hasDemand() === this.isConsuming) return undefined;
    this.isConsuming = !this.isConsuming;
    if (!this.isConsuming) return reading.source.cancel();
    const tag = upstream.spec['consumer-tag'] ?? cutToShortString(`federation-link-${upstream.name}`);
    return this.consume(reading.source, this.upstreamName, tag, LINK_PRIORITY);
  }
}
