import type { MetadataStore } from '../../store/metadata/metadata-store.ts';
import type { Authorizer } from './authorizer.ts';
import type { AuthBackend, Credentials, Login, PeerInfo, Principal, Revocation } from './backend.ts';
import { NO_PASSWORD, passwordMatches } from './passwords.ts';
import type { Permission, Permissions } from './permissions.ts';
import { UserAuthorizer } from './user-authorizer.ts';
import type { User, UserLimits, Users } from './users.ts';

/** RabbitMQ's name for the user table, in `auth_backends`. */
export const INTERNAL_BACKEND = 'internal';

/** The user's record as it was at the login. */
type Claims = { readonly userId: string; readonly passwordChanges: number };

const claimsOf = ({ id = '', passwordChanges = 0 }: User): Claims => ({ userId: id, passwordChanges });

/** Logs in the users of the broker's own table, and grants them their stored permissions. */
export class InternalBackend implements AuthBackend {
  /** A user's connections to one vhost share an authorizer, and with it the compiled patterns. */
  private readonly authorizers = new WeakMap<Permission, Authorizer>();
  private readonly users: Users;
  private readonly permissions: Permissions;
  private readonly metadata: MetadataStore;

  constructor(users: Users, permissions: Permissions, metadata: MetadataStore) {
    this.users = users;
    this.permissions = permissions;
    this.metadata = metadata;
  }

  async authenticate(credentials: Credentials, peer?: PeerInfo): Promise<Login> {
    if (credentials.kind === 'token') return { refusal: 'it takes no bearer tokens' };
    const user = this.users.get(credentials.username);
    // The password is hashed for an unknown user too, so that the time taken does not tell which users exist.
    if (credentials.kind === 'password' && !passwordMatches(user ?? NO_PASSWORD, credentials.password)) {
      return { refusal: 'invalid credentials' };
    }
    if (user?.isLocalOnly && peer?.isLocal === false) {
      return { refusal: 'this user can only connect via localhost, until it has another password' };
    }
    return this.identify(credentials);
  }

  /** For a user whom a certificate or another backend vouches for. */
  async identify({ username }: Credentials): Promise<Login> {
    const user = this.users.get(username);
    if (!user) return { refusal: 'no such user' };
    return { principal: { name: user.name, tags: user.tags, backend: INTERNAL_BACKEND, claims: claimsOf(user) } };
  }

  async authorize(principal: Principal, vhost: string): Promise<Authorizer | undefined> {
    const permission = this.userOf(principal) && this.permissions.get(principal.name, vhost);
    if (!permission) return undefined;
    const authorizer =
      this.authorizers.get(permission) ??
      new UserAuthorizer(principal.name, vhost, this.users, this.permissions, this.metadata);
    this.authorizers.set(permission, authorizer);
    return authorizer;
  }

  refresh(principal: Principal): Principal | Revocation {
    const user = this.userOf(principal);
    if (!user) return 'user_deleted';
    if (claimsOf(user).passwordChanges > (principal.claims as Claims).passwordChanges) return 'password_changed';
    return { ...principal, tags: user.tags };
  }

  limitsOf(principal: Principal): UserLimits {
    return this.userOf(principal)?.limits ?? {};
  }

  /** Undefined for a principal of another backend, and for one whose user was deleted, even if the name is back. */
  userOf(principal: Principal | undefined): User | undefined {
    if (principal?.backend !== INTERNAL_BACKEND) return undefined;
    const user = this.users.get(principal.name);
    return user && claimsOf(user).userId === (principal.claims as Claims).userId ? user : undefined;
  }
}
