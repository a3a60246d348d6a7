import { decodeJwt, type JWTPayload } from 'jose';
import type { Authorizer } from '../../broker/auth/authorizer.ts';
import type { Credentials, Login, Principal } from '../../broker/auth/backend.ts';
import type { UserLimits } from '../../broker/auth/users.ts';
import type { ChainedBackend } from '../chain.ts';
import { MAX_TOKEN_BYTES, OAUTH2_BACKEND, type ResourceServerConfig } from '../config.ts';
import { BadBackendConfig } from '../context.ts';
import { BadToken, type Issuer } from './issuer.ts';
import { ResourceServer } from './resource-server.ts';
import { grantsIn, ScopeAuthorizer, type TokenClaims } from './scopes.ts';

/** Takes a JSON Web Token for a password, and grants what its scopes say. */
export class OAuthBackend implements ChainedBackend {
  /** The one of `resource_server_id` comes first. */
  readonly resourceServers: readonly ResourceServer[];

  private constructor(resourceServers: readonly ResourceServer[]) {
    this.resourceServers = resourceServers;
  }

  /** The named resource servers take what they do not set from the main one. */
  static async open(
    main: ResourceServerConfig,
    named: Readonly<Record<string, ResourceServerConfig>>,
    issuerOf: (providerId: string | undefined) => Promise<Issuer>,
  ): Promise<OAuthBackend> {
    const resourceServers: ResourceServer[] = [];
    for (const config of [main, ...Object.entries(named).map(([id, own]) => ({ ...main, id, ...own }))]) {
      if (config.id === undefined) continue;
      resourceServers.push(new ResourceServer(config.id, config, await issuerOf(config.providerId)));
    }
    if (resourceServers.length === 0) throw new BadBackendConfig('oauth2 needs auth_oauth2.resource_server_id');
    return new OAuthBackend(resourceServers);
  }

  async authenticate(credentials: Credentials): Promise<Login> {
    if (credentials.kind === 'certificate') return { refusal: 'it takes tokens only' };
    if (credentials.password.length > MAX_TOKEN_BYTES)
      return { refusal: `a token has at most ${MAX_TOKEN_BYTES} bytes` };
    const token = credentials.password.toString();
    const unverified = claimsIn(token);
    if (!unverified) return { refusal: 'the password is not a token' };
    try {
      const server = this.resourceServerFor(unverified);
      return { principal: server.principalOf(await server.issuer.verify(token)) };
    } catch (error) {
      if (error instanceof BadToken) return { refusal: `the token is refused: ${error.message}` };
      throw error;
    }
  }

  async identify(credentials: Credentials): Promise<Login> {
    const login = await this.authenticate(credentials);
    const isOwn = 'refusal' in login || login.principal.name === credentials.username;
    return isOwn ? login : { refusal: "the token is another user's" };
  }

  async authorize(principal: Principal, vhost: string): Promise<Authorizer | undefined> {
    const grants = principal.backend === OAUTH2_BACKEND ? grantsIn(vhost, principal.claims as TokenClaims) : [];
    return grants.length > 0 ? new ScopeAuthorizer(principal, vhost, grants) : undefined;
  }

  refresh(principal: Principal): Principal {
    return principal;
  }

  limitsOf(): UserLimits {
    return {};
  }

  /** The claims are not verified yet. They only choose who verifies them. */
  private resourceServerFor({ aud }: JWTPayload): ResourceServer {
    const audiences = typeof aud === 'string' ? aud.split(' ') : [aud].flat();
    const named = this.resourceServers.filter(({ id }) => audiences.includes(id));
    const [server, second] = named.length > 0 ? named : this.resourceServers.filter((one) => !one.verifiesAudience);
    if (server && !second) return server;
    const ids = this.resourceServers.map(({ id }) => `"${id}"`).join(', ');
    const shownAudience = JSON.stringify(aud ?? null).slice(0, 200);
    throw new BadToken(`its audience ${shownAudience} names ${named.length > 0 ? 'more than one' : 'none'} of ${ids}`);
  }
}

function claimsIn(token: string): JWTPayload | undefined {
  try {
    return decodeJwt(token);
  } catch {
    return undefined;
  }
}
