import { compilePattern } from '../../base/pattern.ts';
import { fitsShortString } from '../../codec/wire.ts';
import { preconditionFailed } from '../../model/errors.ts';
import type { MetadataStore, MetadataTable } from '../../store/metadata/metadata-store.ts';

interface Grant {
  readonly user: string;
  readonly vhost: string;
  readonly write: string;
  readonly read: string;
}

/** Patterns for the names of queues and exchanges. */
export interface Permission extends Grant {
  readonly configure: string;
}

/** Patterns for the routing keys and binding keys of one topic exchange. */
export interface TopicPermission extends Grant {
  readonly exchange: string;
}

/** Throws a 406 that names the pattern at fault. */
function checkPatterns(grant: Pick<Grant, 'write' | 'read'> & { readonly configure?: string }): void {
  for (const access of ['configure', 'write', 'read'] as const) {
    try {
      compilePattern(grant[access] ?? '');
    } catch (error) {
      throw preconditionFailed(`'${access}' is not a valid regular expression: ${(error as Error).message}`);
    }
  }
}

/** Who may do what, as it is stored. The caller sees to it that user and vhost exist. */
export class Permissions {
  private readonly resources: MetadataTable<Permission>;
  private readonly topics: MetadataTable<TopicPermission>;

  constructor(metadata: MetadataStore) {
    this.resources = metadata.table('permission');
    this.topics = metadata.table('topicPermission');
  }

  get(user: string, vhost: string): Permission | undefined {
    return this.resources.get(user, vhost);
  }

  all(): Permission[] {
    return this.resources.values();
  }

  set({ user, vhost, configure, write, read }: Permission): void {
    checkPatterns({ configure, write, read });
    this.resources.set([user, vhost], { user, vhost, configure, write, read });
  }

  delete(user: string, vhost: string): boolean {
    return this.resources.delete(user, vhost);
  }

  allForTopics(): TopicPermission[] {
    return this.topics.values();
  }

  setForTopic({ user, vhost, exchange, write, read }: TopicPermission): void {
    checkPatterns({ write, read });
    if (!fitsShortString(exchange)) throw preconditionFailed('an exchange name has at most 255 bytes');
    this.topics.set([user, vhost, exchange], { user, vhost, exchange, write, read });
  }

  deleteForTopic(user: string, vhost: string, exchange: string): boolean {
    return this.topics.delete(user, vhost, exchange);
  }

  /** Deletes all of a user's or a vhost's. */
  deleteAllOf(kind: 'user' | 'vhost', name: string): void {
    for (const grant of this.all()) if (grant[kind] === name) this.delete(grant.user, grant.vhost);
    for (const grant of this.allForTopics()) {
      if (grant[kind] === name) this.deleteForTopic(grant.user, grant.vhost, grant.exchange);
    }
  }
}
