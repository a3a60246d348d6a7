import type { ProtocolOptions, ProtocolUrls } from '../server/config/protocol-options.ts';

export interface TestBrokerOptions extends ProtocolOptions {
  /** RabbitMQ's definitions: an object, or the path of a file or of a folder of files. */
  readonly definitions?: string | object;
  /** By default a free one. */
  readonly port?: number;
  /** Opens the console and the HTTP API on this port. 0 takes a free one. */
  readonly managementPort?: number;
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
  /** Takes in what clients have sent, then fires what falls due on the way, each at its own time. */
  advance(durationMs: number): Promise<void>;
}

export interface TestBroker extends ProtocolUrls {
  readonly url: string;
  readonly port: number;
  /** Undefined without the option `managementPort`. */
  readonly managementUrl: string | undefined;
  readonly clock: TestClock;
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
