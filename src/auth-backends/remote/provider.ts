import type { Access, TopicAccess } from '../../broker/auth/authorizer.ts';
import type { ResourceKind } from '../../model/errors.ts';

/** The fields carry the names that both the HTTP backend's form and LDAP's variables give them. */
export type Question =
  | { readonly vhost: string; readonly resource?: undefined; readonly ip: string }
  | { readonly vhost: string; readonly resource: ResourceKind; readonly name: string; readonly permission: Access }
  | {
      readonly vhost: string;
      readonly resource: 'topic';
      readonly name: string;
      readonly permission: TopicAccess;
      readonly routing_key: string;
      /** Of an MQTT client. */
      readonly client_id?: string;
    };

export interface LoginAttempt {
  readonly username: string;
  /** Undefined for a login by certificate. */
  readonly password: string | undefined;
  /** Another backend has accepted the login, and this one is asked only for the rights. */
  readonly isChecked: boolean;
}

/** What a provider knows of a user who has logged in. */
export interface Account {
  readonly name: string;
  readonly tags: readonly string[];
  readonly dn?: string | undefined;
  /** Kept only if later questions must be asked with it. */
  readonly password?: string | undefined;
}

export type AccountOrRefusal = { readonly account: Account } | { readonly refusal: string };

/** A service that is asked about each login and each permission. Both methods reject if it gives no clear answer. */
export interface Provider {
  readonly name: 'http' | 'ldap';
  readonly timeoutMs: number;
  readonly maxConnections: number;
  /** False if every routing key is allowed, so that none needs a question. */
  readonly restrictsTopics: boolean;
  logIn(attempt: LoginAttempt, signal: AbortSignal): Promise<AccountOrRefusal>;
  allows(account: Account, question: Question, signal: AbortSignal): Promise<boolean>;
}
