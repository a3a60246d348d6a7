import type { SignOn } from '../auth-backends/oauth2/sign-on.ts';
import type { Broker } from '../broker/broker.ts';
import type { Services } from '../services/services.ts';

type Spoken = 'amqp' | 'stomp' | 'mqtt';

export interface ListenerAddress {
  readonly protocol: Spoken | `${Spoken}/ssl` | `${'http' | 'https'}${'' | '/prometheus' | `/web-${Spoken}`}`;
  readonly host: string;
  readonly port: number;
}

export interface CertificateFacts {
  readonly setting: string;
  readonly subject: string;
  readonly expires_at: number;
}

/** What the HTTP side needs of the backends beside the user table. */
export interface OutsideLoginsView {
  readonly signOns: readonly SignOn[];
  /** The console shows its form for a password. */
  readonly offersPasswords: boolean;
  /** By backend, the requests to its provider. */
  readonly requestCounts: ReadonlyMap<string, Readonly<Record<'answered' | 'failed', number>>>;
  /** Forgets the answers that the backend `cache` has kept. */
  clearCaches(): void;
}

/** The process around the broker. The message of a rejection is shown to the caller. */
export interface NodeControl {
  /** Read for each request, since `startApp` makes a new one. While stopped, the last one still checks logins. */
  readonly broker: Broker;
  /** Those of `broker`. */
  readonly services: Services;
  /** Read for each request. Undefined outside a cluster. */
  readonly peers: Peers | undefined;
  /** Undefined without `auth_backends`. */
  readonly outsideLogins: OutsideLoginsView | undefined;
  readonly store: 'lmdb' | 'postgres' | 'memory';
  /** False between `stopApp` and `startApp`. */
  isRunning(): boolean;
  listeners(): readonly ListenerAddress[];
  /** The names of RabbitMQ's plugins whose work is being done. */
  runningPlugins(): string[];
  /** Takes a new list of enabled plugins, with their dependencies, and opens the ports that it asks for. */
  setPlugins(names: readonly string[]): Promise<void>;
  stopApp(): Promise<void>;
  startApp(): Promise<void>;
  /** As `stopApp`, and `isDrained` is true until `startApp`. */
  drain(): Promise<void>;
  isDrained(): boolean;
  /** Empties a stopped broker's own store. A node that has left other nodes has none. */
  reset(): Promise<void>;
  describeCertificates(): CertificateFacts[];
  reloadCertificates(): void;
  /** Called once the answer has been sent. */
  shutdown(): void;
  backup(directory: string): Promise<void>;
}

/** The other nodes of a cluster. Requests and answers are opaque text, carried over the nodes' own authenticated link. */
export interface Peers {
  /** The names of the live nodes but this one. */
  others(): readonly string[];
  /** The node that serves a vhost, waiting briefly if it is being placed. Undefined if none does. */
  ownerOf(vhost: string): Promise<string | undefined>;
  /** Resolves with what `Management.answerPeer(request)` gives on that node, which is told if the sender has `left`. */
  ask(node: string, request: string, left?: AbortSignal): Promise<string>;
  moveVhost(vhost: string, node: string): Promise<void>;
}
