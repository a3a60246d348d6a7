import { z } from 'zod';
import type { Pacer } from '../../base/pacer.ts';
import type { Caller } from '../../broker/auth/authorizer.ts';
import { OPERATOR_PRINCIPAL } from '../../broker/auth/backend.ts';
import type { Broker } from '../../broker/broker.ts';
import type { AdministrativeEvent, Facts } from '../../broker/events.ts';
import { userInLog } from '../../broker/node/audit-log.ts';
import { inLocalSession } from '../../broker/session/local-session.ts';
import type { Session } from '../../broker/session/session.ts';
import type { Vhost } from '../../broker/vhost/vhost.ts';
import type { VhostSpec } from '../../broker/vhost/vhost-spec.ts';
import { VhostNotServed } from '../../model/errors.ts';
import { positive, validate } from '../../model/inputs.ts';
import { namesNode } from '../../model/node-name.ts';
import type { NodeControl } from '../node-control.ts';
import type { HistoryWindow } from '../stats/history.ts';
import type { Statistics } from '../stats/statistics.ts';
import type { Actor, Sender } from './actor.ts';
import { found, missing, notAllowed } from './errors.ts';

/** A request whose sender is known. It is plain JSON, so that another node can answer it. */
export interface ApiRequest {
  /** As in the table of routes: `GET /queues/:vhost`. */
  readonly route: string;
  readonly principal: Sender;
  readonly params: Readonly<Record<string, string>>;
  readonly query: Readonly<Record<string, string>>;
  readonly headers: Readonly<Partial<Record<'if-match' | 'if-none-match' | 'x-reason', string | undefined>>>;
  readonly body: unknown;
}

/** The parts of the process that every request shares. */
export interface ManagedNode {
  readonly control: NodeControl;
  readonly statistics: Statistics;
}

const spanQuery = z.record(z.string(), positive.optional());

/** All that a route's handler is given. */
export class RequestContext<Query = unknown, Body = unknown> implements ManagedNode {
  readonly control: NodeControl;
  readonly statistics: Statistics;
  readonly broker: Broker;
  readonly actor: Actor;
  readonly request: ApiRequest;
  readonly query: Query;
  readonly body: Body;
  /** Whether the sender is known to have left, so that a long read can stop. */
  isAbandoned = (): boolean => false;
  isOwnRoute = false;
  readonly auditEntries: { readonly fields: object; readonly message: string }[] = [];
  readonly events: AdministrativeEvent[] = [];

  constructor(node: ManagedNode, request: ApiRequest, actor: Actor, query: Query, body: Body) {
    this.control = node.control;
    this.statistics = node.statistics;
    this.broker = node.control.broker;
    this.actor = actor;
    this.request = request;
    this.query = query;
    this.body = body;
  }

  get nodeName(): string {
    return this.broker.context.settings.nodeName;
  }

  get pacer(): Pacer {
    return this.broker.context.tasks.pacer;
  }

  get userInLog(): string | undefined {
    return userInLog(this.actor.name ?? '');
  }

  /** Logs an administrative act, with who did it and the path's vhost, once the request has succeeded and is stored. */
  audit(message: string, fields: object = {}): void {
    this.auditEntries.push({ fields: { user: this.userInLog, vhost: this.request.params.vhost, ...fields }, message });
  }

  /** The user as events name them. */
  get initiator(): string {
    return this.actor.name ?? '';
  }

  /** Tells the event exchange, once the request has succeeded and is stored. */
  announce(type: AdministrativeEvent['type'], facts: Facts): void {
    this.events.push({ type, facts, user: this.initiator });
  }

  /** Refuses with 404 if there is no value: in RabbitMQ's words on its routes, and by naming `what` on Leveret's own. */
  found<Value>(value: Value | undefined, what: string): Value {
    if (value === undefined && this.isOwnRoute) throw missing(what);
    return found(value);
  }

  /** A segment of the path. */
  param(name: string): string {
    return found(this.request.params[name]);
  }

  /** Whether a value is what the path names, if the path names any. */
  fits(name: string, value: string): boolean {
    return (this.request.params[name] ?? value) === value;
  }

  /** As `fits`. Monitoring templates ask for `rabbit@HOST`, which is RabbitMQ's default name for the node on that host. */
  fitsNode(nodeName: string): boolean {
    const { node: wanted = nodeName } = this.request.params;
    return wanted === nodeName || (wanted.startsWith('rabbit@') && namesNode(wanted, nodeName));
  }

  /** The stored record of the vhost in the path, if the user may enter it. */
  get vhostSpec(): VhostSpec {
    const spec = this.found(this.broker.vhosts.spec(this.param('vhost')), `vhost '${this.param('vhost')}'`);
    if (!this.actor.mayEnter(spec.name)) throw notAllowed('User not authorised to access virtual host');
    return spec;
  }

  /** The vhost in the path, for a route that runs on its owner. */
  get vhost(): Vhost {
    const { name } = this.vhostSpec;
    const vhost = this.broker.vhosts.get(name);
    if (!vhost) throw new VhostNotServed(name);
    return vhost;
  }

  get caller(): Caller {
    return { authorizer: this.actor.rightsIn(this.param('vhost')) };
  }

  /** Publishes and gets go through a session, and so by the same rules as a client's. */
  inSession<Result>(work: (session: Session) => Promise<Result>): Promise<Result> {
    return inLocalSession(
      'HTTP API',
      this.actor.principal ?? OPERATOR_PRINCIPAL,
      this.vhost,
      this.caller.authorizer,
      work,
    );
  }

  /** The vhost in the path, or without one all on this node that the user may enter. */
  get vhosts(): Vhost[] {
    if (this.request.params.vhost !== undefined) return [this.vhost];
    return this.broker.vhosts.loaded().filter(({ name }) => this.actor.mayEnter(name));
  }

  /** As `vhosts`, from the metadata store. */
  get vhostSpecs(): VhostSpec[] {
    if (this.request.params.vhost !== undefined) return [this.vhostSpec];
    return this.broker.vhosts.specs().filter(({ name }) => this.actor.mayEnter(name));
  }

  /** How much history the query asks for. */
  historyWindow(kind: 'msg_rates' | 'lengths' | 'data_rates' | 'node_stats'): HistoryWindow | undefined {
    const [age, step] = [`${kind}_age`, `${kind}_incr`];
    const seconds = validate(spanQuery, { [age]: this.request.query[age], [step]: this.request.query[step] });
    return seconds[age] === undefined ? undefined : { ageMs: seconds[age] * 1000, stepMs: (seconds[step] ?? 5) * 1000 };
  }
}
