import { hash } from 'node:crypto';
import type { JWTPayload } from 'jose';
import { isObject } from '../../base/input.ts';
import type { Principal } from '../../broker/auth/backend.ts';
import { OAUTH2_BACKEND, type ResourceServerConfig } from '../config.ts';
import { BadBackendConfig } from '../context.ts';
import type { Issuer } from './issuer.ts';
import { isPermissionScope, type TokenClaims, variablesIn } from './scopes.ts';

/** Keycloak's authorization services put their scopes into the second of these claims. */
const SCOPE_CLAIMS = ['scope', 'authorization.permissions.scopes'];
const USERNAME_CLAIMS = ['sub', 'client_id'];

const wordsOf = (text: string): string[] => text.split(/\s+/).filter((word) => word !== '');

/** A dot leads into an object, unless it is part of a name, as in the URLs that Auth0 names its claims by. */
function valuesAt(value: unknown, path: string): unknown[] {
  if (Array.isArray(value)) return value.flatMap((member) => valuesAt(member, path));
  if (!isObject(value)) return [];
  return Object.entries(value).flatMap(([name, inner]) => {
    if (name === path) return [inner];
    return path.startsWith(`${name}.`) ? valuesAt(inner, path.slice(name.length + 1)) : [];
  });
}

/** An audience of tokens. It turns the claims of a verified token into a name, tags and permissions. */
export class ResourceServer {
  readonly id: string;
  readonly issuer: Issuer;
  readonly verifiesAudience: boolean;
  private readonly providerId: string;
  private readonly prefix: string;
  private readonly scopeClaims: readonly string[];
  private readonly usernameClaims: readonly string[];
  private readonly aliases = new Map<string, string[]>();

  constructor(id: string, config: ResourceServerConfig, issuer: Issuer) {
    this.id = id;
    this.issuer = issuer;
    this.verifiesAudience = config.verifyAudience ?? true;
    this.providerId = config.providerId ?? '';
    this.prefix = config.scopePrefix ?? `${id}.`;
    this.scopeClaims = [...SCOPE_CLAIMS, ...(config.scopeClaims ?? [])];
    this.usernameClaims = [...Object.values(config.usernameClaims ?? {}), ...USERNAME_CLAIMS];
    for (const [key, { alias = key, scopes }] of Object.entries(config.scopeAliases ?? {})) {
      if (scopes === undefined) throw new BadBackendConfig(`auth_oauth2.scope_aliases.${key}.scope is missing`);
      this.aliases.set(alias, [...(this.aliases.get(alias) ?? []), ...wordsOf(scopes)]);
    }
  }

  principalOf(payload: JWTPayload & { exp: number }): Principal {
    const texts = new Map(
      Object.entries(payload).filter((claim): claim is [string, string] => typeof claim[1] === 'string'),
    );
    const name = this.usernameClaims.map((claim) => texts.get(claim)).find(Boolean);
    const own = this.scopeClaims
      .flatMap((path) => valuesAt(payload, path))
      .flatMap((value) => this.scopesIn(value))
      .flatMap((scope) => [scope, ...(this.aliases.get(scope) ?? [])])
      .filter((scope) => scope.startsWith(this.prefix))
      .map((scope) => scope.slice(this.prefix.length));
    const unique = [...new Set(own)];
    const scopes = unique.filter(isPermissionScope);
    const named = new Set(scopes.flatMap(variablesIn));
    const claims: TokenClaims = { scopes, variables: [...texts].filter(([claim]) => named.has(claim)) };
    return {
      name: name ?? 'unknown',
      rightsDigest: name === undefined ? digestOf(unique, claims) : undefined,
      tags: unique.filter((scope) => scope.startsWith('tag:')).map((scope) => scope.slice('tag:'.length)),
      backend: OAUTH2_BACKEND,
      // Without a configured issuer nothing has checked `iss`, so one provider could write that of another.
      issuer: this.issuer.config.issuer === undefined ? `${this.providerId}#${payload.iss ?? ''}` : payload.iss,
      expiresAtMs: payload.exp * 1000,
      claims,
    };
  }

  /** A member of a list is one scope, spaces and all, so that a role's name cannot bring others in. */
  private scopesIn(value: unknown): string[] {
    if (typeof value === 'string') return wordsOf(value);
    if (Array.isArray(value)) return value.filter((member) => typeof member === 'string');
    // An object holds the scopes of several resource servers by their ids, without a prefix.
    const own = isObject(value) && Object.hasOwn(value, this.id) ? value[this.id] : undefined;
    return own === undefined || isObject(own) ? [] : this.scopesIn(own).map((scope) => this.prefix + scope);
  }
}

const digestOf = (scopes: readonly string[], { variables }: TokenClaims): string =>
  hash('sha256', JSON.stringify([scopes.toSorted(), variables.toSorted()]), 'base64url');
