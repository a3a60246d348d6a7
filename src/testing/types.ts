import type { Logger } from '../server/config/host-logger.ts';
import type { ProtocolOptions, ProtocolUrls } from '../server/config/protocol-options.ts';

export interface TestBrokerOptions extends ProtocolOptions {
  /** RabbitMQ's definitions: an object, or the path of a file or of a folder of files. */
  readonly definitions?: string | object;
  /** By default a free one. */
  readonly port?: number;
  /** Opens the console and the HTTP API on this port. 0 takes a free one. */
  readonly managementPort?: number;
  /** Where the clock starts, as a date or in milliseconds since the epoch. By default the present. */
  readonly now?: Date | number;
  /** By default nothing is logged. */
  readonly logger?: Logger;
  /** How long, in real time, `idle` and each stop of `advance` wait for deliveries to be settled. By default 1000. */
  readonly settleTimeoutMs?: number;
}

export interface TestMessage {
  readonly body: Buffer;
  readonly exchange: string;
  readonly routingKey: string;
  /** Only those that the message has. */
  readonly properties: {
    readonly contentType?: string;
    readonly contentEncoding?: string;
    readonly headers?: Record<string, unknown>;
    readonly deliveryMode?: number;
    readonly priority?: number;
    readonly correlationId?: string;
    readonly replyTo?: string;
    readonly expiration?: string;
    readonly messageId?: string;
    readonly timestamp?: number;
    readonly type?: string;
    readonly userId?: string;
    readonly appId?: string;
    readonly clusterId?: string;
  };
}

export interface WaitOptions {
  /** By default `/`. */
  readonly vhost?: string;
  /** In real time. By default 2000. */
  readonly timeoutMs?: number;
  readonly match?: (message: TestMessage) => boolean;
}

/** The time of TTLs, delays and retries. It stands still until it is moved. */
export interface TestClock {
  /** Milliseconds since the epoch. */
  now(): number;
  /** Fires what falls due on the way, each at its own time. Before each, and at the end, it waits as `idle` does. */
  advance(durationMs: number): Promise<void>;
}

export interface TestBroker extends ProtocolUrls {
  readonly url: string;
  readonly port: number;
  /** Undefined without the option `managementPort`. */
  readonly managementUrl: string | undefined;
  readonly clock: TestClock;
  /** Takes in what clients have sent, and waits until consumers have settled their deliveries, or for `settleTimeoutMs`. */
  idle(): Promise<void>;
  /** What a queue holds and has not handed to a consumer, in order. Takes nothing. */
  messages(queue: string, options?: { readonly vhost?: string }): Promise<TestMessage[]>;
  /** The earliest message to have entered the queue that no earlier call has given, even if it has been consumed. */
  waitForMessage(queue: string, options?: WaitOptions): Promise<TestMessage>;
  /** Refuses the next publishes: they reach no queue, and a confirm channel gets a nack. */
  nackNextPublishes(count?: number): Promise<void>;
  /** Cuts all connections without a word, as a failing network would. */
  dropConnections(): Promise<void>;
  /** Raises a memory alarm. */
  blockPublishers(): Promise<void>;
  unblockPublishers(): Promise<void>;
  /** Stops and starts on the same port, keeping only what is durable. */
  restart(): Promise<void>;
  /** Stops and starts on the same port, as new. */
  reset(): Promise<void>;
  close(): Promise<void>;
}
