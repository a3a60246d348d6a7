import type { ResourceKind } from '../../model/errors.ts';
import type { Access, Authorizer, TopicAccess, TopicClient } from './authorizer.ts';

/** A user's rights for one MQTT client, whose identifier stands for `{client_id}` in topic permissions. */
export class ClientAuthorizer implements Authorizer, TopicClient {
  readonly user: string;
  readonly clientId: string;
  private readonly ofUser: Authorizer;

  constructor(ofUser: Authorizer, clientId: string) {
    this.user = ofUser.user;
    this.clientId = clientId;
    this.ofUser = ofUser;
  }

  mayImpersonate(): boolean {
    return this.ofUser.mayImpersonate();
  }

  allows(access: Access, kind: ResourceKind, name: string): boolean {
    return this.ofUser.allows(access, kind, name);
  }

  check(access: Access, kind: ResourceKind, name: string): void {
    this.ofUser.check(access, kind, name);
  }

  restrictsTopics(exchange: string): boolean {
    return this.ofUser.restrictsTopics(exchange);
  }

  allowsTopic(access: TopicAccess, exchange: string, routingKey: string): boolean {
    return this.ofUser.allowsTopic(access, exchange, routingKey, this);
  }

  checkTopic(access: TopicAccess, exchange: string, routingKey: string): void {
    this.ofUser.checkTopic(access, exchange, routingKey, this);
  }
}
