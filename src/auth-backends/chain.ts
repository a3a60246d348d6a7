import type { Clock } from '../base/clock.ts';
import type { Authorizer } from '../broker/auth/authorizer.ts';
import type { AuthBackend, Credentials, Login, PeerInfo, Principal, Revocation } from '../broker/auth/backend.ts';
import type { UserLimits } from '../broker/auth/users.ts';
import type { BackendName } from './config.ts';
import { errorText } from './context.ts';

export interface ChainEntry {
  readonly authn: BackendName;
  readonly authz: BackendName;
}

export interface Chains {
  readonly usual: readonly ChainEntry[];
  /** For the HTTP API and the console. */
  readonly http: readonly ChainEntry[];
}

/** A backend that can also grant rights to a user whom another one has checked. */
export interface ChainedBackend extends AuthBackend {
  identify(credentials: Credentials, peer: PeerInfo): Promise<Login>;
}

const withTagsOf = (authenticated: Principal, authorized: Principal): Principal => ({
  ...authorized,
  tags: [...new Set([...authenticated.tags, ...authorized.tags])],
  authenticated,
});

/** `auth_backends`: the first entry that accepts a login grants its rights, and no other is asked about it again. */
export class Chain implements AuthBackend {
  private readonly chains: Chains;
  private readonly backends: ReadonlyMap<string, ChainedBackend>;
  private readonly clock: Clock;

  constructor(chains: Chains, backends: ReadonlyMap<string, ChainedBackend>, clock: Clock) {
    this.clock = clock;
    this.chains = chains;
    this.backends = backends;
  }

  async authenticate(credentials: Credentials, peer: PeerInfo): Promise<Login> {
    const refusals: string[] = [];
    for (const entry of peer.isHttp ? this.chains.http : this.chains.usual) {
      const login = await this.tryEntry(entry, credentials, peer);
      if ('principal' in login) return { ...login, earlierRefusals: refusals };
      refusals.push(login.refusal);
    }
    return { refusal: refusals.join('; ') };
  }

  /** A principal may come from a node whose chain has a backend that this one lacks. */
  async authorize(principal: Principal, vhost: string): Promise<Authorizer | undefined> {
    return this.backends.get(principal.backend)?.authorize(principal, vhost);
  }

  refresh(principal: Principal): Principal | Revocation {
    const authenticated = principal.authenticated && this.refresh(principal.authenticated);
    const authorized = this.backends.get(principal.backend)?.refresh(principal) ?? 'expired';
    if (authenticated === 'user_deleted' || authorized === 'user_deleted') return 'user_deleted';
    if (this.clock.wallNow() >= (principal.expiresAtMs ?? Infinity)) return 'expired';
    if (typeof authenticated === 'string') return authenticated;
    return authenticated && typeof authorized !== 'string' ? withTagsOf(authenticated, authorized) : authorized;
  }

  limitsOf(principal: Principal): UserLimits {
    return this.backends.get(principal.backend)?.limitsOf(principal) ?? {};
  }

  private async tryEntry({ authn, authz }: ChainEntry, credentials: Credentials, peer: PeerInfo): Promise<Login> {
    const checked = await this.ask(authn, (backend) => backend.authenticate(credentials, peer));
    if (authn === authz || 'refusal' in checked) return checked;
    const { name: username, expiresAtMs } = checked.principal;
    const known = await this.ask(authz, (backend) => backend.identify({ ...credentials, username }, peer));
    if ('refusal' in known) return { refusal: `${authn} accepted the login, but ${known.refusal}` };
    return { principal: { expiresAtMs, ...withTagsOf(checked.principal, known.principal) } };
  }

  private async ask(name: BackendName, question: (backend: ChainedBackend) => Promise<Login>): Promise<Login> {
    const login = await question(this.backends.get(name) as ChainedBackend).catch(
      (error): Login => ({ refusal: `the login could not be checked: ${errorText(error)}` }),
    );
    return 'refusal' in login ? { refusal: `${name}: ${login.refusal}` } : login;
  }
}
