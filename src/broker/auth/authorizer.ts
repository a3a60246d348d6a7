import { type AmqpError, accessRefused, type ResourceKind, resourceLabel } from '../../model/errors.ts';

export type Access = 'configure' | 'write' | 'read';
export type TopicAccess = 'write' | 'read';

/** An MQTT client. An authorizer may remember what it has worked out for one by this object. */
export interface TopicClient {
  readonly clientId: string;
}

/** What someone may do in one vhost, as of now. The checks throw a 403, and any method may throw `AnswerPending`. */
export interface Authorizer {
  readonly user: string;
  /** May publish with another user's name in `user-id`. */
  mayImpersonate(): boolean;
  /** For showing them, if the rights can be told as patterns of names. */
  patterns?(): Record<Access, string>;
  allows(access: Access, kind: ResourceKind, name: string): boolean;
  check(access: Access, kind: ResourceKind, name: string): void;
  /** False if `allowsTopic` is sure to allow every key of this exchange. */
  restrictsTopics(exchange: string): boolean;
  allowsTopic(access: TopicAccess, exchange: string, routingKey: string, client?: TopicClient): boolean;
  checkTopic(access: TopicAccess, exchange: string, routingKey: string, client?: TopicClient): void;
}

/** Who asks. `connection` is what owns exclusive queues. */
export interface Caller {
  readonly authorizer: Authorizer;
  readonly connection?: object;
}

/** The broker's operator, as in an import of definitions. */
export const OPERATOR: Caller = {
  authorizer: {
    user: '',
    mayImpersonate: () => true,
    allows: () => true,
    check: () => undefined,
    restrictsTopics: () => false,
    allowsTopic: () => true,
    checkTopic: () => undefined,
  },
};

/** Permissions know the default exchange as `amq.default`. */
export const permissionName = (kind: ResourceKind, name: string): string =>
  name === '' && kind === 'exchange' ? 'amq.default' : name;

/** Allows nothing, and words the refusals as RabbitMQ does. A backend's authorizer overrides what it allows. */
export class BaseAuthorizer implements Authorizer {
  readonly user: string;
  protected readonly vhost: string;

  constructor(user: string, vhost: string) {
    this.user = user;
    this.vhost = vhost;
  }

  mayImpersonate(): boolean {
    return false;
  }

  allows(_access: Access, _kind: ResourceKind, _name: string): boolean {
    return false;
  }

  restrictsTopics(_exchange: string): boolean {
    return true;
  }

  allowsTopic(_access: TopicAccess, _exchange: string, _routingKey: string, _client?: TopicClient): boolean {
    return false;
  }

  check(access: Access, kind: ResourceKind, name: string): void {
    if (!this.allows(access, kind, name)) throw this.refusal(access, kind, name);
  }

  checkTopic(access: TopicAccess, exchange: string, routingKey: string, client?: TopicClient): void {
    if (!this.allowsTopic(access, exchange, routingKey, client)) throw this.topicRefusal(access, exchange, routingKey);
  }

  protected refusal(access: Access, kind: ResourceKind, name: string): AmqpError {
    const label = resourceLabel(kind, permissionName(kind, name), this.vhost);
    return accessRefused(`${access} access to ${label} refused for user '${this.user}'`);
  }

  protected topicRefusal(access: TopicAccess, exchange: string, routingKey: string): AmqpError {
    const label = resourceLabel('exchange', exchange, this.vhost);
    return accessRefused(`${access} access to topic '${routingKey}' in ${label} refused for user '${this.user}'`);
  }
}

/** What is left of a login whose token has expired. */
export class ExpiredAuthorizer extends BaseAuthorizer {
  override check(access: Access, kind: ResourceKind, name: string): void {
    throw accessRefused(`${this.refusal(access, kind, name).detail}: the token has expired`);
  }
}
