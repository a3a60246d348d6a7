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

/** The stored permissions of the table's users. The caller checks that the user and the vhost exist. */
export class Permissions {
  private readonly resources: MetadataTable<Permission>;
  private readonly topics: MetadataTable<TopicPermission>;
  private readonly onChanged: (user: string) => void;

  constructor(metadata: MetadataStore, onChanged: (user: string) => void) {
    this.onChanged = onChanged;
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
    this.onChanged(user);
  }

  delete(user: string, vhost: string): boolean {
    if (!this.resources.delete(user, vhost)) return false;
    this.onChanged(user);
    return true;
  }

  allForTopics(): TopicPermission[] {
    return this.topics.values();
  }

  setForTopic({ user, vhost, exchange, write, read }: TopicPermission): void {
    checkPatterns({ write, read });
    if (!fitsShortString(exchange)) throw preconditionFailed('an exchange name has at most 255 bytes');
    this.topics.set([user, vhost, exchange], { user, vhost, exchange, write, read });
    this.onChanged(user);
  }

  deleteForTopic(user: string, vhost: string, exchange: string): boolean {
    if (!this.topics.delete(user, vhost, exchange)) return false;
    this.onChanged(user);
    return true;
  }

  /** Deletes those of a deleted user or vhost. It announces no change, since their connections are closed anyway. */
  deleteAllOf(kind: 'user' | 'vhost', name: string): void {
    for (const grant of this.all()) if (grant[kind] === name) this.resources.delete(grant.user, grant.vhost);
    for (const grant of this.allForTopics()) {
      if (grant[kind] === name) this.topics.delete(grant.user, grant.vhost, grant.exchange);
    }
  }
}
