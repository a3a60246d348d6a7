import type { QueueType } from '../../model/broker-settings.ts';

/** A negative limit is none. */
export type VhostLimits = { readonly 'max-connections'?: number; readonly 'max-queues'?: number };

/** A vhost's entry in the metadata store. */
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
