import { compilePattern, type Pattern } from '../../base/pattern.ts';
import { accessRefused, type ResourceKind, resourceLabel } from '../../model/errors.ts';
import type { Permissions } from './permissions.ts';
import type { Users } from './users.ts';

export type Access = 'configure' | 'write' | 'read';
export type TopicAccess = 'write' | 'read';

/** What someone may do in one vhost, as of now. The checks throw a 403. */
export interface Authorizer {
  readonly user: string;
  /** May publish with another user's name in `user-id`. */
  mayImpersonate(): boolean;
  allows(access: Access, kind: ResourceKind, name: string): boolean;
  check(access: Access, kind: ResourceKind, name: string): void;
  allowsTopic(access: TopicAccess, exchange: string, routingKey: string): boolean;
  checkTopic(access: TopicAccess, exchange: string, routingKey: string): void;
}

/** Who asks. `connection` is what owns exclusive queues. */
export interface Caller {
  readonly authorizer: Authorizer;
  readonly connection?: object;
}

/** The broker's operator, as in an import of definitions. */
export const OPERATOR: Caller = {
  authorizer: {
    user: '',
    mayImpersonate: () => true,
    allows: () => true,
    check: () => undefined,
    allowsTopic: () => true,
    checkTopic: () => undefined,
  },
};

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

interface CachedPatterns extends Record<Access, CachedPattern> {
  readonly catalogVersion: number;
  readonly topics: ReadonlyMap<string, Record<TopicAccess, CachedPattern>>;
}

export interface AuthorizerSources {
  readonly metadata: { readonly version: number };
  readonly users: Users;
  readonly permissions: Permissions;
}

/** Follows the catalog, so a change of permissions reaches open connections with their next request. */
export class UserAuthorizer implements Authorizer {
  readonly user: string;
  private readonly vhost: string;
  private readonly sources: AuthorizerSources;
  private patterns: CachedPatterns;

  constructor(sources: AuthorizerSources, user: string, vhost: string) {
    this.sources = sources;
    this.user = user;
    this.vhost = vhost;
    this.patterns = this.read();
  }

  mayImpersonate(): boolean {
    return this.sources.users.get(this.user)?.tags.includes('impersonator') ?? false;
  }

  allows(access: Access, kind: ResourceKind, name: string): boolean {
    return this.current()[access].covers(permissionName(kind, name));
  }

  check(access: Access, kind: ResourceKind, name: string): void {
    if (this.allows(access, kind, name)) return;
    const label = resourceLabel(kind, permissionName(kind, name), this.vhost);
    throw accessRefused(`${access} access to ${label} refused for user '${this.user}'`);
  }

  allowsTopic(access: TopicAccess, exchange: string, routingKey: string): boolean {
    const { topics } = this.current();
    return topics.size === 0 || (topics.get(exchange)?.[access].covers(routingKey) ?? true);
  }

  checkTopic(access: TopicAccess, exchange: string, routingKey: string): void {
    if (this.allowsTopic(access, exchange, routingKey)) return;
    const label = resourceLabel('exchange', exchange, this.vhost);
    throw accessRefused(`${access} access to topic '${routingKey}' in ${label} refused for user '${this.user}'`);
  }

  private current(): CachedPatterns {
    if (this.patterns.catalogVersion !== this.sources.metadata.version) this.patterns = this.read();
    return this.patterns;
  }

  private read(): CachedPatterns {
    const { permissions, metadata } = this.sources;
    const permission = permissions.get(this.user, this.vhost);
    const topics = permissions.allForTopics().filter(({ user, vhost }) => user === this.user && vhost === this.vhost);
    return {
      catalogVersion: metadata.version,
      configure: new CachedPattern(permission?.configure),
      write: new CachedPattern(permission?.write),
      read: new CachedPattern(permission?.read),
      topics: new Map(
        topics.map(({ exchange, write, read }) => [exchange, { write: this.expand(write), read: this.expand(read) }]),
      ),
    };
  }

  /** Topic patterns may name `{username}` and `{vhost}`. Those stand for themselves, not for patterns. */
  private expand(source: string): CachedPattern {
    const literal = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
    return new CachedPattern(
      source.replace(/\{(username|vhost)\}/g, (_, name) => literal(name === 'vhost' ? this.vhost : this.user)),
    );
  }
}

const permissionName = (kind: ResourceKind, name: string): string =>
  name === '' && kind === 'exchange' ? 'amq.default' : name;
