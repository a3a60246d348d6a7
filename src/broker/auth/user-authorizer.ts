import { compilePattern, escapePattern, type Pattern } from '../../base/pattern.ts';
import type { ResourceKind } from '../../model/errors.ts';
import type { MetadataStore } from '../../store/metadata/metadata-store.ts';
import { type Access, BaseAuthorizer, permissionName, type TopicAccess, type TopicClient } from './authorizer.ts';
import type { Permissions } from './permissions.ts';
import type { Users } from './users.ts';

const REMEMBERED_NAMES = 1024;

/** A pattern that remembers its answers, since a publisher asks the same with every message. */
class CachedPattern {
  private readonly allowsAll: boolean;
  private readonly pattern: Pattern | undefined;
  private readonly answers = new Map<string, boolean>();

  constructor(source = '') {
    this.allowsAll = source === '.*';
    // The empty pattern would match every name, but stands for none.
    this.pattern = source === '' || this.allowsAll ? undefined : compilePattern(source);
  }

  covers(name: string): boolean {
    if (!this.pattern) return this.allowsAll;
    let answer = this.answers.get(name);
    if (answer === undefined) {
      if (this.answers.size === REMEMBERED_NAMES) this.answers.clear();
      answer = this.pattern.test(name);
      this.answers.set(name, answer);
    }
    return answer;
  }
}

/** A topic pattern may name `{username}`, `{vhost}` and `{client_id}`. Those stand for themselves, not for patterns. */
class TopicPattern {
  private readonly forAll: CachedPattern;
  private readonly byClient: WeakMap<TopicClient, CachedPattern> | undefined;
  private readonly source: string;

  constructor(source: string, user: string, vhost: string) {
    this.source = source.replace(/\{(username|vhost)\}/g, (_, name) => escapePattern(name === 'vhost' ? vhost : user));
    this.forAll = new CachedPattern(this.source);
    this.byClient = this.source.includes('{client_id}') ? new WeakMap() : undefined;
  }

  covers(routingKey: string, client: TopicClient | undefined): boolean {
    // A client that chose a wildcard as its identifier could otherwise subscribe to the topics of all others.
    if (!client || !this.byClient || /[*#]/.test(client.clientId)) return this.forAll.covers(routingKey);
    const pattern =
      this.byClient.get(client) ??
      new CachedPattern(this.source.replaceAll('{client_id}', () => escapePattern(client.clientId)));
    this.byClient.set(client, pattern);
    return pattern.covers(routingKey);
  }
}

interface CachedPatterns extends Record<Access, CachedPattern> {
  readonly metadataVersion: number;
  readonly topics: ReadonlyMap<string, Record<TopicAccess, TopicPattern>>;
}

/** A table user's stored permissions. They are compiled anew after each change, which thus reaches open connections at once. */
export class UserAuthorizer extends BaseAuthorizer {
  private compiled: CachedPatterns | undefined = undefined;
  private readonly users: Users;
  private readonly permissions: Permissions;
  private readonly metadata: MetadataStore;

  constructor(user: string, vhost: string, users: Users, permissions: Permissions, metadata: MetadataStore) {
    super(user, vhost);
    this.users = users;
    this.permissions = permissions;
    this.metadata = metadata;
  }

  override mayImpersonate(): boolean {
    return this.users.get(this.user)?.tags.includes('impersonator') ?? false;
  }

  override allows(access: Access, kind: ResourceKind, name: string): boolean {
    return this.current()[access].covers(permissionName(kind, name));
  }

  override restrictsTopics(exchange: string): boolean {
    return this.current().topics.has(exchange);
  }

  override allowsTopic(access: TopicAccess, exchange: string, routingKey: string, client?: TopicClient): boolean {
    const { topics } = this.current();
    return topics.size === 0 || (topics.get(exchange)?.[access].covers(routingKey, client) ?? true);
  }

  patterns(): Record<Access, string> {
    const { configure = '', write = '', read = '' } = this.permissions.get(this.user, this.vhost) ?? {};
    return { configure, write, read };
  }

  private current(): CachedPatterns {
    if (this.compiled?.metadataVersion !== this.metadata.version) this.compiled = this.read();
    return this.compiled;
  }

  private read(): CachedPatterns {
    const { permissions, metadata } = this;
    const permission = permissions.get(this.user, this.vhost);
    const topics = permissions.allForTopics().filter(({ user, vhost }) => user === this.user && vhost === this.vhost);
    return {
      metadataVersion: metadata.version,
      configure: new CachedPattern(permission?.configure),
      write: new CachedPattern(permission?.write),
      read: new CachedPattern(permission?.read),
      topics: new Map(
        topics.map(({ exchange, write, read }) => [exchange, { write: this.expand(write), read: this.expand(read) }]),
      ),
    };
  }

  private expand(source: string): TopicPattern {
    return new TopicPattern(source, this.user, this.vhost);
  }
}
