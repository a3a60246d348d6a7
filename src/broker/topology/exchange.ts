import type { FieldTable } from '../../codec/field-table.ts';
import { fingerprint, tableField } from '../../codec/field-values.ts';
import type { ResourceKind } from '../../model/errors.ts';
import {
  DELAYED_TYPE,
  type ExchangeSettings,
  type ExchangeType,
  type RoutingType,
} from '../../model/exchange-settings.ts';
import type { Queue } from '../../queue/classic/classic-queue.ts';
import type { BindingRule, Matcher } from '../../routing/matcher.ts';
import { matcherFor } from '../../routing/matchers.ts';
import type { DelayScheduler } from '../delay/delay-scheduler.ts';

export interface ExchangeSpec {
  readonly name: string;
  readonly type: ExchangeType;
  readonly durable: boolean;
  readonly autoDelete: boolean;
  readonly internal: boolean;
  readonly arguments: FieldTable;
}

export class Exchange implements ExchangeSpec {
  readonly id: number;
  readonly name: string;
  readonly type: ExchangeType;
  /** How it matches. Only a delayed exchange has another than its own type. */
  readonly routingType: RoutingType;
  readonly durable: boolean;
  readonly autoDelete: boolean;
  readonly internal: boolean;
  readonly arguments: FieldTable;
  /** Those that lead from it, by identity. */
  readonly bindings = new Map<string, Binding>();
  readonly matcher: Matcher<Binding>;
  settings: ExchangeSettings;
  /** The pending messages of a delayed exchange. */
  scheduler: DelayScheduler | undefined = undefined;
  publishedIn = 0;
  publishedOut = 0;

  constructor(id: number, spec: ExchangeSpec, settings: ExchangeSettings) {
    this.id = id;
    this.name = spec.name;
    this.type = spec.type;
    this.routingType = spec.type === DELAYED_TYPE ? (settings.delayedType as RoutingType) : spec.type;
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
}

export type Destination = Queue | Exchange;

export class Binding implements BindingRule {
  readonly source: Exchange;
  readonly destination: Destination;
  readonly routingKey: string;
  readonly arguments: FieldTable;
  /** Of its stored definition. It has one only if both of its ends do. */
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
