import type { QueueType } from '../../model/broker-settings.ts';
import type { Traffic } from '../../model/traffic.ts';
import type { Definitions } from '../../store/metadata/definitions.ts';
import type { VhostStore } from '../../store/vhost-store.ts';
import type { BrokerContext } from '../context.ts';
import type { Topology } from '../topology/topology.ts';

/** A negative limit is none. */
export type VhostLimits = { readonly 'max-connections'?: number; readonly 'max-queues'?: number };

/** A vhost's entry in the catalog. */
export interface VhostSpec {
  readonly name: string;
  readonly keyspaceId: number;
  readonly description: string;
  readonly tags: readonly string[];
  /** The broker's own default applies without it. */
  readonly defaultQueueType?: QueueType | undefined;
  readonly limits: VhostLimits;
  /** Copies of publishes and deliveries go to `amq.rabbitmq.trace`. */
  readonly tracing: boolean;
  readonly protectedFromDeletion?: boolean | undefined;
}

/** What the parts of a loaded vhost share. */
export interface VhostCore {
  readonly name: string;
  readonly spec: VhostSpec;
  readonly context: BrokerContext;
  readonly store: VhostStore;
  readonly definitions: Definitions;
  readonly topology: Topology;
  readonly traffic: Traffic;
  readonly stopping: boolean;
}
