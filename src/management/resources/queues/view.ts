import { consumersOf } from '../../../broker/node/clients.ts';
import { Client } from '../../../broker/session/client.ts';
import type { Vhost } from '../../../broker/vhost/vhost.ts';
import { argumentsOf } from '../../../definitions/conversions.ts';
import { settingsTableOf } from '../../../model/queue-settings.ts';
import type { Queue } from '../../../queue/queue.ts';
import { QUEUE_TYPES } from '../../../queue/queue-types.ts';
import { StreamQueue } from '../../../queue/stream/stream-queue.ts';
import { render, type View } from '../../api/listing.ts';
import type { RequestContext } from '../../api/request-context.ts';
import type * as api from '../../api-types.ts';
import { consumerCapacityOf, headTimestampOf, idleSinceOf } from '../../stats/queue-activity.ts';
import { LENGTH_NAMES, QUEUE_TRAFFIC_NAMES } from '../../stats/statistics.ts';
import { UnackedAges } from '../../stats/unacked-ages.ts';
import { describeConsumers } from '../clients/view.ts';
import { describeSettings } from '../policies/effective-settings.ts';
import { describeStream, segmentCountOf } from '../streams/view.ts';

export interface PlacedQueue {
  readonly vhost: Vhost;
  readonly queue: Queue;
  /** Read beforehand, where it is asked for. */
  readonly headTimestamp?: number | null;
}

export function oldestAgeMs(queue: Queue, { clock }: Vhost): number | undefined {
  const atMs = queue.oldestReadyAtMs();
  return atMs === undefined ? undefined : Math.max(0, Math.round(clock.now() - atMs));
}

function policyDefinitionOf({ vhost, queue }: PlacedQueue): api.Table {
  const { policy, operatorPolicy } = vhost.policies.sourcesFor(queue, queue.type);
  if (!policy || !operatorPolicy) return { ...policy, ...operatorPolicy };
  const merged = describeSettings(
    settingsTableOf(queue.type),
    { arguments: new Map(), policy, operatorPolicy },
    vhost.topology,
  );
  return { ...policy, ...Object.fromEntries(merged.map(({ name, value }) => [name, value])) };
}

function settingsOf({ vhost, queue }: PlacedQueue): api.EffectiveSetting[] {
  const settings = describeSettings(
    settingsTableOf(queue.type),
    vhost.policies.sourcesFor(queue, queue.type),
    vhost.topology,
  );
  const { defaultDeliveryLimit } = QUEUE_TYPES[queue.type];
  if (queue.settings.deliveryLimit === undefined && defaultDeliveryLimit !== undefined) {
    settings.push({ name: 'delivery-limit', value: defaultDeliveryLimit, source: 'default' });
  }
  return settings;
}

const ofQuorum =
  <Value>(read: (queue: Queue) => Value) =>
  ({ queue }: PlacedQueue): Value | undefined =>
    queue.type === 'quorum' ? read(queue) : undefined;

function deliveryLimitOf({ settings, type }: Queue): number | 'unlimited' {
  const limit = settings.deliveryLimit ?? QUEUE_TYPES[type].defaultDeliveryLimit ?? -1;
  return limit < 0 ? 'unlimited' : limit;
}

export function queueView(context: RequestContext): View<PlacedQueue, api.Queue> {
  const history = context.statistics.queues;
  const unackedAges = new UnackedAges(context.broker.clients);
  const ratesSpan = context.historyWindow('msg_rates');
  return {
    name: ({ queue }) => queue.name,
    vhost: ({ vhost }) => vhost.name,
    node: () => context.nodeName,
    type: ({ queue }) => queue.type,
    state: ({ queue }) => queue.state ?? 'running',
    durable: ({ queue }) => queue.durable,
    auto_delete: ({ queue }) => queue.autoDelete,
    exclusive: ({ queue }) => queue.owner !== undefined,
    arguments: ({ queue }) => argumentsOf(queue),
    policy: ({ vhost, queue }) => vhost.policies.applyingTo(queue.name, queue.type, false)?.name,
    operator_policy: ({ vhost, queue }) => vhost.policies.applyingTo(queue.name, queue.type, true)?.name,
    effective_policy_definition: policyDefinitionOf,
    effective_settings: settingsOf,
    delivery_limit: ofQuorum(deliveryLimitOf),
    leader: ofQuorum(() => context.nodeName),
    members: ofQuorum(() => [context.nodeName]),
    online: ofQuorum(() => [context.nodeName]),
    consumers: ({ queue }) => queue.consumers.size,
    consumer_capacity: ({ queue }) => consumerCapacityOf(queue, context.statistics),
    consumer_utilisation: ({ queue }) => consumerCapacityOf(queue, context.statistics),
    idle_since: ({ vhost, queue }) => idleSinceOf(queue, vhost, context.statistics),
    head_message_timestamp: ({ headTimestamp }) => headTimestamp,
    owner_pid_details({ queue: { owner } }) {
      if (!(owner instanceof Client)) return undefined;
      return { name: owner.info.name, peer_host: owner.info.peerHost, peer_port: owner.info.peerPort };
    },
    exclusive_consumer_tag({ queue }) {
      const [oldest] = consumersOf(queue);
      return oldest?.exclusive ? oldest.tag : null;
    },
    single_active_consumer_tag({ queue }) {
      if (!queue.settings.singleActiveConsumer) return null;
      return [...queue.consumers].find((consumer) => queue.isActive(consumer))?.tag ?? null;
    },
    ...history.view(LENGTH_NAMES, ({ queue }: PlacedQueue) => queue, context.historyWindow('lengths')),
    messages_waiting: ({ queue }) => queue.stats().waiting,
    messages_parked: ({ queue }) => queue.stats().parked,
    messages_dlx: ({ queue }) => queue.stats().heldDeadLetters,
    messages_backlog: ({ queue }) => (QUEUE_TYPES[queue.type].keepsMessages ? 0 : queue.stats().messages),
    message_bytes: ({ queue }) => queue.stats().bytes,
    message_bytes_ready: ({ queue }) => queue.stats().readyBytes,
    message_bytes_unacknowledged: ({ queue }) => queue.stats().unackedBytes,
    oldest_unacked_age_ms: ({ vhost, queue }) => unackedAges.ageMsOf(queue, vhost) ?? null,
    messages_dead_lettered: ({ queue }) => queue.traffic.deadLettered,
    messages_dropped: ({ queue }) => queue.traffic.dropped,
    oldest_message_age_ms: ({ vhost, queue }) => oldestAgeMs(queue, vhost) ?? null,
    stream: ({ vhost, queue }) => (queue instanceof StreamQueue ? describeStream(queue, vhost) : undefined),
    readers: ({ queue }) => (queue instanceof StreamQueue ? { [context.nodeName]: queue.consumers.size } : undefined),
    segments: ({ queue }) => (queue instanceof StreamQueue ? segmentCountOf(queue) : undefined),
    message_stats: ({ queue }) => history.rated(queue, QUEUE_TRAFFIC_NAMES, ratesSpan),
  };
}

export async function queueDetail(context: RequestContext, { vhost, queue }: PlacedQueue): Promise<api.QueueDetail> {
  const headTimestamp = await headTimestampOf(queue);
  const details = await describeConsumers(context, consumersOf(queue));
  return {
    ...render(queueView(context), { vhost, queue, headTimestamp }),
    consumer_details: details,
  };
}
