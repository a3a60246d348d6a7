import type { FieldTable } from '../../codec/field-table.ts';
import { fingerprint, tableField } from '../../codec/field-values.ts';
import type { ResourceKind } from '../../model/errors.ts';
import type { ExchangeSettings, ExchangeType, RoutingType } from '../../model/exchange-settings.ts';
import type { Message } from '../../model/message.ts';
import type { Producer, Queue } from '../../queue/queue.ts';
import type { BindingRule, Matcher } from '../../routing/matcher.ts';
import { matcherFor } from '../../routing/matchers.ts';
import type { Authorizer } from '../auth/authorizer.ts';
import type { Outcome } from '../router/outcome.ts';

export interface ExchangeSpec {
  readonly name: string;
  readonly type: ExchangeType;
  readonly durable: boolean;
  readonly autoDelete: boolean;
  readonly internal: boolean;
  readonly arguments: FieldTable;
}

/** An exchange that keeps a message instead of passing it on. */
export interface HoldingExchange {
  /** It has been deleted, or its vhost unloaded. */
  readonly isClosed: boolean;
  readonly reasonToHold: 'delay' | 'duplicate';
  hold(message: Message, producer: Producer | undefined): Outcome;
}

/** An exchange that takes note of the messages that it passes on. */
export interface RememberingExchange {
  /** Called when the message has been sent, with what became of it. The message is borrowed. */
  remember(message: Message, outcome: Outcome): void;
  /** Whether it keeps the message itself, for destinations that are bound later. */
  keeps?(message: Message): boolean;
}

/** A publish that asks something of its exchange, with all that it needs read from the store. */
export interface ExchangeCommand {
  /** Carries it out at once. `send` publishes a message in its place. */
  run(send: (message: Message) => Outcome): Outcome;
  /** Called in any case, also if it is never run. */
  close(): void;
}

/** An exchange that only matches. A type that does more overrides the methods that do nothing here. */
export class Exchange implements ExchangeSpec {
  readonly id: number;
  readonly name: string;
  readonly type: ExchangeType;
  /** The type by which it matches. For a plain exchange that is its own. */
  readonly routingType: RoutingType;
  readonly durable: boolean;
  readonly autoDelete: boolean;
  readonly internal: boolean;
  readonly arguments: FieldTable;
  /** The bindings whose source it is, by their identity. */
  readonly bindings = new Map<string, Binding>();
  readonly matcher: Matcher<Binding>;
  settings: ExchangeSettings;
  publishedIn = 0;
  publishedOut = 0;

  constructor(id: number, spec: ExchangeSpec, settings: ExchangeSettings, routingType: RoutingType) {
    this.id = id;
    this.name = spec.name;
    this.type = spec.type;
    this.routingType = routingType;
    this.durable = spec.durable;
    this.autoDelete = spec.autoDelete;
    this.internal = spec.internal;
    this.arguments = spec.arguments;
    this.settings = settings;
    this.matcher = matcherFor(this.routingType, settings);
  }

  get isStored(): boolean {
    return this.durable;
  }

  /** How many messages it keeps. Undefined for a type that keeps none. */
  get heldCount(): number | undefined {
    return undefined;
  }

  /** False if the routing key alone decides where a message goes, so that the route can be cached. */
  get readsMessage(): boolean {
    return this.matcher.readsMessage;
  }

  /** The exchange itself, if its type takes note of what it passes on. */
  get rememberer(): RememberingExchange | undefined {
    return undefined;
  }

  /** Throws the refusal of a client's publish to this exchange. */
  checkPublish(_message: Message, _authorizer: Authorizer): void {}

  /** The exchange itself, if it holds this message back. */
  holderOf(_message: Message): HoldingExchange | undefined {
    return undefined;
  }

  /** Whether a client's publish goes through `prepareCommand` instead of being routed. */
  isCommand(_message: Message): boolean {
    return false;
  }

  prepareCommand?(message: Message, authorizer: Authorizer): Promise<ExchangeCommand>;

  /** A binding from it has just been made. */
  bound(_binding: Binding): void {}

  /** It has just been declared. A stored one gets `recover` and then `start` instead. */
  created(): void {}
  async recover(): Promise<void> {}
  start(): void {}
  /** The next three are as for a `Queue`. */
  stop(): void {}
  close(): void {}
  delete(): void {}
}

export type Destination = Queue | Exchange;

export class Binding implements BindingRule {
  readonly source: Exchange;
  readonly destination: Destination;
  readonly routingKey: string;
  readonly arguments: FieldTable;
  /** The id of its stored definition. A binding is stored only if both of its ends are. */
  id: number | undefined = undefined;

  constructor(source: Exchange, destination: Destination, routingKey: string, given: FieldTable) {
    this.source = source;
    this.destination = destination;
    this.routingKey = routingKey;
    this.arguments = given;
  }

  get destinationKind(): ResourceKind {
    return this.destination instanceof Exchange ? 'exchange' : 'queue';
  }

  get destinationKey(): string {
    return `${this.destinationKind}:${this.destination.name}`;
  }

  /** The same for a repeat of this binding, and for no other from its source. */
  get identity(): string {
    return JSON.stringify([this.destinationKey, this.routingKey, fingerprint(tableField(this.arguments))]);
  }
}
