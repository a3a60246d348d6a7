import { type Authorizer, BaseAuthorizer, OPERATOR } from '../../broker/auth/authorizer.ts';
import type { AuthBackend, Principal } from '../../broker/auth/backend.ts';
import { isSameUser, type UserIdentity } from '../../broker/auth/backend.ts';
import { notAllowed, SessionEnded } from './errors.ts';

/** For each role, the tags that give it, and RabbitMQ's words for its lack. */
const ROLES = {
  management: { tags: ['management', 'policymaker', 'monitoring', 'administrator'], refusal: 'Not management user' },
  policymaker: { tags: ['policymaker', 'administrator'], refusal: 'Not policymaker user' },
  monitoring: { tags: ['monitoring', 'administrator'], refusal: 'Not monitor user' },
  administrator: { tags: ['administrator'], refusal: 'Not administrator user' },
};

export type Role = keyof typeof ROLES;

/** Who sent a request. The operator is the owner of the data folder, who needs no login and may do everything. */
export type Sender = Principal | 'operator';

/** What the sender of a request may see and do. */
export class Actor {
  /** Undefined for the operator, as the name is. */
  readonly principal: Principal | undefined;
  readonly name: string | undefined;
  readonly tags: readonly string[];
  /** By the vhosts that were asked about and that they may enter. */
  readonly authorizers = new Map<string, Authorizer>();

  /** Knows the sender's roles only. `Actor.authorize` makes one that knows their rights in vhosts too. */
  constructor(sender: Sender) {
    this.principal = sender === 'operator' ? undefined : sender;
    this.name = this.principal?.name;
    this.tags = sender === 'operator' ? ['administrator'] : sender.tags;
  }

  /** Asks the backend about each vhost that the request may touch, so that its handler never has to wait for that. */
  static async authorize(sender: Sender, backend: AuthBackend, vhosts: readonly string[]): Promise<Actor> {
    if (sender === 'operator') return new Actor(sender);
    const authorizers = await Promise.all(vhosts.map((vhost) => backend.authorize(sender, vhost)));
    // The login may have ended since it was checked, for example during a slow upload of the body.
    const principal = backend.refresh(sender);
    if (typeof principal === 'string') throw new SessionEnded(principal);
    const actor = new Actor(principal);
    for (const [index, vhost] of vhosts.entries()) {
      const authorizer = authorizers[index];
      if (authorizer) actor.authorizers.set(vhost, authorizer);
    }
    return actor;
  }

  is(role: Role): boolean {
    return ROLES[role].tags.some((tag) => this.tags.includes(tag));
  }

  require(role: Role): void {
    if (!this.is(role)) throw notAllowed(ROLES[role].refusal);
  }

  /** Whether they may see what the vhost holds. What they may do with it is a matter of `rightsIn`. */
  mayEnter(vhost: string): boolean {
    return this.is('administrator') || this.authorizers.has(vhost);
  }

  /** Whether they may know of the vhost and its totals. */
  mayWatch(vhost: string): boolean {
    return this.is('monitoring') || this.mayEnter(vhost);
  }

  isSameUser(user: UserIdentity): boolean {
    return this.principal !== undefined && isSameUser(this.principal, user);
  }

  mayWatchClientsOf(user: UserIdentity): boolean {
    return this.is('monitoring') || this.isSameUser(user);
  }

  rightsIn(vhost: string): Authorizer {
    if (!this.principal) return OPERATOR.authorizer;
    return this.authorizers.get(vhost) ?? new BaseAuthorizer(this.principal.name, vhost);
  }
}
