/** The settings of the backends, as the configuration gives them. What is left out has its default in the backend. */
export type BackendName = 'internal' | 'oauth2' | 'http' | 'ldap';

export const OAUTH2_BACKEND = 'oauth2';
export const MAX_TOKEN_BYTES: number = 64 * 1024;

/** One entry of `auth_backends`: who checks the password, and who grants the rights. */
export interface ChainEntryConfig {
  readonly authn?: BackendName | 'cache';
  readonly authz?: BackendName | 'cache';
}

export interface CacheConfig extends ChainEntryConfig {
  readonly ttlMs?: number;
  readonly keepsRefusals?: boolean;
}

export type HttpQuestion = 'user' | 'vhost' | 'resource' | 'topic';

export interface HttpConfig extends Partial<Readonly<Record<`${HttpQuestion}Url`, string>>> {
  readonly method?: 'GET' | 'POST';
  readonly timeoutMs?: number;
}

export interface LdapAccount {
  readonly dn?: string;
  readonly password?: string;
}

export type LdapBind = 'as_user' | 'anon' | LdapAccount;
export type LdapQueryName = 'tags' | 'vhost_access' | 'resource_access' | 'topic_access';

export interface LdapConfig {
  /** By their numbers. */
  readonly servers?: Readonly<Record<string, string>>;
  readonly port?: number;
  readonly useTls?: boolean;
  readonly useStartTls?: boolean;
  readonly timeoutMs?: number;
  readonly maxConnections?: number;
  readonly userDnPattern?: string;
  readonly userBindPattern?: string;
  readonly lookupAttribute?: string;
  readonly lookupBase?: string;
  readonly lookupBind?: LdapBind;
  readonly otherBind?: LdapBind;
  readonly groupBase?: string;
  /** As Erlang terms. */
  readonly queries?: Partial<Readonly<Record<LdapQueryName, string>>>;
}

/** Who signs tokens, and where its keys and endpoints are. */
export interface IssuerConfig {
  readonly issuer?: string;
  readonly discoveryPath?: string;
  readonly discoveryParams?: Readonly<Record<string, string>>;
  readonly jwksUri?: string;
  /** By key id: the path of a file, or a term of `advanced.config`. */
  readonly signingKeys?: Readonly<Record<string, string>>;
  readonly defaultKey?: string;
  readonly algorithms?: readonly string[];
  readonly authorizationEndpoint?: string;
  readonly tokenEndpoint?: string;
  readonly endSessionEndpoint?: string;
}

/** An audience that tokens may name, and how their claims are read. */
export interface ResourceServerConfig {
  readonly id?: string;
  readonly providerId?: string;
  readonly verifyAudience?: boolean;
  readonly scopePrefix?: string;
  readonly scopeClaims?: readonly string[];
  /** By their numbers. */
  readonly usernameClaims?: Readonly<Record<string, string>>;
  /** An entry without `alias` is named by its key. */
  readonly scopeAliases?: Readonly<Record<string, { readonly alias?: string; readonly scopes?: string }>>;
}

/** A way into the console through a provider. */
export interface SignOnConfig {
  /** Of the resource server that its tokens are for. */
  readonly id?: string;
  readonly label?: string;
  readonly isDisabled?: boolean;
  readonly clientId?: string;
  readonly clientSecret?: string;
  readonly scopes?: string;
  readonly providerUrl?: string;
  readonly metadataUrl?: string;
  /** The provider's portal posts a token to the console, in place of the code flow. */
  readonly startsAtProvider?: boolean;
  readonly authorizationParams?: Readonly<Record<string, string>>;
  readonly tokenParams?: Readonly<Record<string, string>>;
}

export const AUTH_DEFAULTS = {
  cacheTtlMs: 15_000,
  httpTimeoutMs: 15_000,
  httpUrl: (question: HttpQuestion): string => `http://localhost:8000/auth/${question}`,
  ldapPort: 389,
  /** Half of a client's handshake timeout, so that the next backend of the chain still has its turn. */
  ldapTimeoutMs: 5000,
  maxConnections: 64,
  signOnScopes: 'openid profile',
} as const;

/** Keys and tokens must not cross a network in the clear. */
export function isPrivateUrl(text: unknown): text is string {
  if (typeof text !== 'string' || !URL.canParse(text)) return false;
  const { protocol, hostname } = new URL(text);
  return protocol === 'https:' || (protocol === 'http:' && /^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname));
}
