import type { Watermark } from '../model/broker-settings.ts';

export interface ListenerAddress {
  readonly protocol: 'amqp' | 'amqp/ssl' | 'http' | 'https';
  readonly host: string;
  readonly port: number;
}

/** What only the process around the broker can do. A rejection's message is shown to the caller. */
export interface NodeControl {
  /** False between `stopApp` and `startApp`. */
  isRunning(): boolean;
  amqpListeners(): readonly ListenerAddress[];
  stopApp(): Promise<void>;
  startApp(): Promise<void>;
  /** Called once the answer has been sent. */
  shutdown(): void;
  setMemoryLimit(limit: Watermark): void;
  setDiskFreeLimit(limit: Watermark): void;
  backup(directory: string): Promise<void>;
}

/** The other nodes of a cluster. Requests and answers are opaque text, carried over the nodes' own authenticated link. */
export interface Peers {
  /** The names of the live nodes but this one. */
  others(): readonly string[];
  /** The node that serves a vhost, waiting briefly if it is being placed. Undefined if none does. */
  ownerOf(vhost: string): Promise<string | undefined>;
  /** Resolves with what `Management.answerPeer(request)` gives on that node. */
  ask(node: string, request: string): Promise<string>;
  moveVhost(vhost: string, node: string): Promise<void>;
}
