import type { ConnectionOptions } from 'node:tls';
import { type Client, InvalidCredentialsError, InvalidDNSyntaxError, SASL_MECHANISMS } from 'ldapts';
import type { Clock } from '../../base/clock.ts';
import { BadTerm, formatTerm, parseTerm, type Term } from '../../base/erlang-terms.ts';
import { AUTH_DEFAULTS, type LdapBind, type LdapConfig, type LdapQueryName } from '../config.ts';
import { BadBackendConfig } from '../context.ts';
import type { Account, AccountOrRefusal, LoginAttempt, Provider, Question } from '../remote/provider.ts';
import { Directory } from './directory.ts';
import { type Query, QueryCompiler } from './queries.ts';
import { Servers } from './servers.ts';
import { fillDn, USERNAME_PATTERN, variablesOfUser } from './templates.ts';

const ALLOW_ALL = '{constant,true}';

type Found = { readonly dn: string } | { readonly refusal: string };

class BindRefused extends Error {}

function checkConfig(config: LdapConfig): void {
  if (Object.keys(config.servers ?? {}).length === 0) throw new BadBackendConfig('ldap needs auth_ldap.servers.1');
  if (config.useTls && config.useStartTls) {
    throw new BadBackendConfig('auth_ldap.use_ssl and auth_ldap.use_starttls exclude each other');
  }
  if (config.lookupAttribute !== undefined && config.lookupBase === undefined) {
    throw new BadBackendConfig('auth_ldap.dn_lookup_attribute needs auth_ldap.dn_lookup_base');
  }
  for (const [key, bind] of Object.entries({ dn_lookup_bind: config.lookupBind, other_bind: config.otherBind })) {
    if (typeof bind === 'object' && !(bind.dn && bind.password)) {
      throw new BadBackendConfig(`auth_ldap.${key} needs both user_dn and password`);
    }
  }
}

/** Checks a password by binding with it, and answers questions by RabbitMQ's queries. */
export class LdapProvider implements Provider {
  readonly name = 'ldap';
  readonly timeoutMs: number;
  readonly maxConnections: number;
  readonly restrictsTopics: boolean;
  private readonly config: LdapConfig;
  private readonly servers: Servers;
  private readonly otherBind: LdapBind;
  private readonly tagQueries: readonly [tag: string, query: Query][];
  private readonly queries: Readonly<Record<'vhost' | 'resource' | 'topic', Query>>;
  private readonly keepsPassword: boolean;

  constructor(config: LdapConfig, tls: ConnectionOptions, clock: Clock) {
    checkConfig(config);
    this.config = config;
    this.timeoutMs = config.timeoutMs ?? AUTH_DEFAULTS.ldapTimeoutMs;
    this.maxConnections = config.maxConnections ?? AUTH_DEFAULTS.maxConnections;
    this.servers = new Servers(config, tls, clock, this.timeoutMs);
    this.otherBind = config.otherBind ?? 'as_user';
    const compiler = new QueryCompiler(config.groupBase ?? config.lookupBase);
    const access = (name: LdapQueryName): Query => this.compile(name, ALLOW_ALL, (term) => compiler.query(term));
    this.queries = {
      vhost: access('vhost_access'),
      resource: access('resource_access'),
      topic: access('topic_access'),
    };
    this.keepsPassword = compiler.readsDirectory && this.otherBind === 'as_user';
    this.tagQueries = this.compile('tags', '[]', (term) => compiler.tags(term));
    this.restrictsTopics = this.compile('topic_access', ALLOW_ALL, formatTerm) !== ALLOW_ALL;
  }

  async logIn({ username, password, isChecked }: LoginAttempt, signal: AbortSignal): Promise<AccountOrRefusal> {
    // A server takes a bind without a name or without a password for an anonymous one, and accepts it.
    if (username === '') return { refusal: 'the user name is empty' };
    if (password === '') return { refusal: 'the password is empty' };
    const needsBind = this.otherBind === 'as_user' || (password !== undefined && !isChecked);
    if (!needsBind) return this.logInUnbound(username, signal);
    if (password === undefined) return { refusal: 'a login without a password needs auth_ldap.other_bind' };

    const { lookupAttribute, lookupBind = 'as_user' } = this.config;
    const looksUpFirst = lookupAttribute !== undefined && lookupBind !== 'as_user';
    const early = looksUpFirst ? await this.findDn(username, this.directoryAs(lookupBind, signal)) : undefined;
    if (early && 'refusal' in early) return early;
    const client = await this.bind(early?.dn ?? this.bindName(username), password, signal);
    if (!client) return { refusal: 'invalid credentials' };
    const asUser = new Directory(async () => client);
    const found = early ?? (await this.findDn(username, asUser));
    if ('refusal' in found) return found;
    const directory = this.otherBind === 'as_user' ? asUser : this.directoryAs(this.otherBind, signal);
    const account = await this.accountOf(username, found.dn, directory);
    return { account: this.keepsPassword ? { ...account, password } : account };
  }

  async allows({ name, dn = '', password }: Account, question: Question, signal: AbortSignal): Promise<boolean> {
    const { resource } = question;
    const query = this.queries[resource === undefined ? 'vhost' : resource === 'topic' ? resource : 'resource'];
    const own = { dn: this.config.lookupAttribute === undefined ? this.bindName(name) : dn, password };
    const directory = this.directoryAs(this.otherBind === 'as_user' ? own : this.otherBind, signal);
    try {
      return (await query({ variables: { ...variablesOfUser(name), user_dn: dn, ...question }, directory })) === true;
    } catch (error) {
      // The user has been deleted or locked, or has another password. That is an answer, and no outage.
      if (error instanceof BindRefused && this.otherBind === 'as_user') return false;
      throw error;
    }
  }

  /** For a user whom a certificate or another backend vouches for. The directory must still know them. */
  private async logInUnbound(username: string, signal: AbortSignal): Promise<AccountOrRefusal> {
    const { lookupAttribute, lookupBind = 'as_user' } = this.config;
    const directory = this.directoryAs(this.otherBind, signal);
    const found = await this.findDn(
      username,
      lookupBind === 'as_user' ? directory : this.directoryAs(lookupBind, signal),
    );
    if ('refusal' in found) return found;
    if (lookupAttribute === undefined && !(await directory.exists(found.dn))) return { refusal: 'no such user' };
    return { account: await this.accountOf(username, found.dn, directory) };
  }

  private async accountOf(name: string, dn: string, directory: Directory): Promise<Account> {
    const inquiry = { variables: { ...variablesOfUser(name), user_dn: dn }, directory };
    const tags: string[] = [];
    for (const [tag, query] of this.tagQueries) if (await query(inquiry)) tags.push(tag);
    return { name, dn, tags };
  }

  private async findDn(username: string, directory: Directory): Promise<Found> {
    const { userDnPattern = USERNAME_PATTERN, lookupAttribute: attribute, lookupBase: base = '' } = this.config;
    const variables = variablesOfUser(username);
    if (attribute === undefined) return { dn: fillDn(userDnPattern, variables) };
    const value = fillDn(userDnPattern, variables);
    const [dn, ...others] = await directory.find({ base, scope: 'sub', attribute }, value);
    if (dn === undefined) return { refusal: 'no such user' };
    return others.length === 0 ? { dn } : { refusal: `${others.length + 1} entries have that ${attribute}` };
  }

  private bindName(username: string): string {
    const { userDnPattern = USERNAME_PATTERN, userBindPattern = userDnPattern } = this.config;
    return fillDn(userBindPattern, variablesOfUser(username));
  }

  private directoryAs(bind: LdapBind, signal: AbortSignal): Directory {
    return new Directory(async () => {
      if (typeof bind === 'string')
        return this.servers.open(signal, (client) => client.bind('', '').then(() => client));
      const client = bind.password && (await this.bind(bind.dn ?? '', bind.password, signal));
      if (!client) throw new BindRefused(`the server refused the bind as ${bind.dn}`);
      return client;
    });
  }

  /** Undefined for a wrong name or password. */
  private async bind(name: string, password: string, signal: AbortSignal): Promise<Client | undefined> {
    // The library takes a name such as EXTERNAL for a mechanism, which would log in with the broker's own certificate.
    if (SASL_MECHANISMS.some((mechanism) => mechanism === name)) return undefined;
    return this.servers.open(signal, async (client) => {
      try {
        await client.bind(name, password);
        return client;
      } catch (error) {
        if (error instanceof InvalidCredentialsError || error instanceof InvalidDNSyntaxError) return undefined;
        throw error;
      }
    });
  }

  private compile<Result>(name: LdapQueryName, byDefault: string, compile: (term: Term) => Result): Result {
    try {
      return compile(parseTerm(this.config.queries?.[name] ?? byDefault));
    } catch (error) {
      if (!(error instanceof BadTerm || error instanceof BadBackendConfig)) throw error;
      throw new BadBackendConfig(`auth_ldap.queries.${name}: ${error.message}`);
    }
  }
}
