import type { FieldTable } from '../../codec/field-table.ts';
import { type JsonValue, longField, tableOf } from '../../codec/field-values.ts';
import type { AmqpUri } from '../../model/links/amqp-uri.ts';
import type { Message } from '../../model/message.ts';
import { MAX_DURATION_MS } from '../../model/settings.ts';
import type { Endpoint } from '../../protocols/amqp/client/endpoint.ts';
import type { Creator } from '../../store/metadata/parameters.ts';
import type { PumpRules } from './pump.ts';

/** One connection to a link's source, as its plan sees it. */
export interface LinkRun {
  readonly sourceUri: AmqpUri;
  readonly destinationUri: AmqpUri;
  /** Aborted when the run has ended. */
  readonly signal: AbortSignal;
  /** Whether a connection to the destination has failed in this run. */
  readonly hasLostDestination: boolean;
  /** Set by a plan that has removed the cause of the run's failure, which is then not reported. */
  retriesAtOnce: boolean;
  end(error: Error): void;
}

/** What sets a shovel, a federated exchange and a federated queue apart. */
export interface LinkPlan extends PumpRules {
  readonly kind: 'shovel' | 'federation';
  /** Names the link in its vhost, whatever its settings. */
  readonly key: string;
  /** Names it in the metrics. */
  readonly name: string;
  /** Names it in the log and in its connections. */
  readonly label: string;
  /** What the API and the events say of it, apart from its state. */
  readonly description: Readonly<Record<string, JsonValue>>;
  readonly creator: Creator | undefined;
  readonly sourceUris: readonly AmqpUri[];
  readonly destinationUris: readonly AmqpUri[];
  /** With 0, a link that has failed does not reconnect. */
  readonly reconnectDelayMs: number;

  prepareSource(source: Endpoint, run: LinkRun): Promise<void>;
  prepareDestination?(destination: Endpoint): Promise<void>;
  /** Called once for each run, when there is a destination. */
  startReading(source: Endpoint, run: LinkRun): Promise<void>;
  /** Says what an error means for the link, where the other broker's words do not. */
  explain?(error: Error): string | undefined;
  /** Called in the turn that acknowledges them. */
  moved?(count: number, last: Message): void;
  /** Called when `remaining` has reached 0, and the source has taken every acknowledgement. */
  finish?(): void;
}

/** A link may hold deliveries for as long as its destination is away, and a timeout would use up their delivery limit. */
export const PATIENT_CONSUMER: FieldTable = tableOf({ 'x-consumer-timeout': longField(MAX_DURATION_MS) });
