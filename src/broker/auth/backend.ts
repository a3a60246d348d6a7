import type { JsonValue } from '../../codec/field-values.ts';
import type { Authorizer } from './authorizer.ts';
import type { UserLimits } from './users.ts';

/** Who has logged in. It is plain JSON, so that a connection or an HTTP request can carry it to another node. */
export interface Principal {
  readonly name: string;
  readonly tags: readonly string[];
  /** The backend that grants the rights. Equal names from two backends are two different users. */
  readonly backend: string;
  /** Of a token. Equal names from two issuers are two different users as well. */
  readonly issuer?: string | undefined;
  /** Of a token that names no user. The holders of two such tokens are one user only if their rights are equal. */
  readonly rightsDigest?: string | undefined;
  /** Set if the login ends by itself, as a token does. */
  readonly expiresAtMs?: number;
  /** What that backend needs to know later, such as a token's scopes. Never a secret. */
  readonly claims?: JsonValue;
  /** The password, if that backend can ask its provider only as the user. It must reach no log, answer or disk. */
  readonly secret?: string;
  /** The login at the backend that checked the password, if that is another one. */
  readonly authenticated?: Principal;
}

/** The owner of the data folder. No login gives this principal. */
export const OPERATOR_PRINCIPAL: Principal = { name: '', tags: ['administrator'], backend: 'operator' };

/** What a client shows to log in. A `token` is known to be no password. A certificate has been verified by the listener. */
export type Credentials =
  | { readonly kind: 'password'; readonly username: string; readonly password: string | Buffer }
  | { readonly kind: 'token'; readonly username: string; readonly password: string | Buffer }
  | { readonly kind: 'certificate'; readonly username: string };

/** Where a login comes from. */
export interface PeerInfo {
  readonly host: string;
  /** The client itself is on this machine, and not only a proxy that it came through. */
  readonly isLocal: boolean;
  /** The client is a browser that runs the page of a site other than the broker's. */
  readonly isOtherSite?: boolean;
  /** It is for the HTTP API or the console, which may have backends of their own. */
  readonly isHttp?: boolean;
}

/** The refusal is for the log. A client learns only that it was refused. */
export type Login =
  { readonly principal: Principal; readonly earlierRefusals?: readonly string[] } | { readonly refusal: string };

/** Why an earlier login no longer holds. */
export type Revocation = 'expired' | 'user_deleted' | 'password_changed';

/** A source of users and their rights. The broker asks one backend, which may be composed of others. */
export interface AuthBackend {
  authenticate(credentials: Credentials, peer: PeerInfo): Promise<Login>;
  /** Resolves with undefined if the principal may not enter the vhost. */
  authorize(principal: Principal, vhost: string): Promise<Authorizer | undefined>;
  /** The principal with its present tags, or why its login has ended. It answers from memory. */
  refresh(principal: Principal): Principal | Revocation;
  limitsOf(principal: Principal): UserLimits;
}

export type UserIdentity = Pick<Principal, 'name' | 'backend' | 'issuer' | 'rightsDigest'>;

/** Whether one token may take the place of the other on a connection, which may change its rights. */
export const hasSameName = (one: UserIdentity, other: UserIdentity): boolean =>
  one.name === other.name && one.backend === other.backend && one.issuer === other.issuer;

export const isSameUser = (one: UserIdentity, other: UserIdentity): boolean =>
  hasSameName(one, other) && one.rightsDigest === other.rightsDigest;

/** Whether the text starts as a JSON Web Token does. */
export const looksLikeToken = (text: string): boolean => /^(bearer )?eyJ[\w-]+\./i.test(text);

/** Equal exactly for the principals of one user. */
export const userKeyOf = ({ backend, issuer, rightsDigest = '', name }: UserIdentity): string =>
  `${backend}${issuer === undefined ? '' : JSON.stringify(issuer)}${rightsDigest}:${name}`;

/** A client may send its token in the place of its name. */
export const nameInLog = (username: string): string =>
  looksLikeToken(username) ? '(a token)' : username.slice(0, 255);

/** The principal as it may be stored. */
export function withoutSecret({ secret: _secret, authenticated, ...principal }: Principal): Principal {
  return { ...principal, ...(authenticated && { authenticated: withoutSecret(authenticated) }) };
}

export const isLoopback = (address: string): boolean => /^(::1|127(\.\d+){3})$/.test(address);

/** A socket that listens on IPv6 shows an IPv4 address as `::ffff:192.0.2.7`. */
export const plainAddress = (address = ''): string => address.replace(/^::ffff:(?=\d+\.)/, '');
