import { type Authorizer, OPERATOR } from '../../broker/auth/authorizer.ts';
import type { Broker } from '../../broker/broker.ts';
import { loginFailed, notAllowed } from './errors.ts';

/** For each role, the tags that give it, and RabbitMQ's words for its lack. */
const ROLES = {
  management: { tags: ['management', 'policymaker', 'monitoring', 'administrator'], refusal: 'Not management user' },
  policymaker: { tags: ['policymaker', 'administrator'], refusal: 'Not policymaker user' },
  monitoring: { tags: ['monitoring', 'administrator'], refusal: 'Not monitor user' },
  administrator: { tags: ['administrator'], refusal: 'Not administrator user' },
};

export type Role = keyof typeof ROLES;

/** Who makes a request: a user, or with no name the owner of the data folder, who may do everything. */
export class Actor {
  readonly name: string | undefined;
  readonly tags: readonly string[];
  private readonly broker: Broker;

  constructor(broker: Broker, name: string | undefined) {
    const tags = name === undefined ? ['administrator'] : broker.users.get(name)?.tags;
    if (tags === undefined) throw loginFailed('Not_Authorized');
    this.name = name;
    this.tags = tags;
    this.broker = broker;
  }

  is(role: Role): boolean {
    return ROLES[role].tags.some((tag) => this.tags.includes(tag));
  }

  require(role: Role): void {
    if (!this.is(role)) throw notAllowed(ROLES[role].refusal);
  }

  /** Whether they may see what the vhost holds. What they may do with it is a matter of `rightsIn`. */
  mayEnter(vhost: string): boolean {
    return this.is('administrator') || this.broker.permissions.get(this.name ?? '', vhost) !== undefined;
  }

  /** Whether they may know of the vhost and its totals. */
  mayWatch(vhost: string): boolean {
    return this.is('monitoring') || this.mayEnter(vhost);
  }

  mayWatchClientsOf(user: string): boolean {
    return this.is('monitoring') || user === this.name;
  }

  rightsIn(vhost: string): Authorizer {
    return this.name === undefined ? OPERATOR.authorizer : this.broker.authorizerOf(this.name, vhost);
  }
}
