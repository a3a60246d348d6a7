import { randomUUID } from 'node:crypto';
import { preconditionFailed } from '../../model/errors.ts';
import type { MetadataStore, MetadataTable } from '../../store/metadata/metadata-store.ts';
import { NO_PASSWORD, type StoredPassword } from './passwords.ts';

/** A negative limit is none. */
export type UserLimits = { readonly 'max-connections'?: number; readonly 'max-channels'?: number };

export interface User extends StoredPassword {
  readonly name: string;
  readonly tags: readonly string[];
  readonly limits: UserLimits;
  /** Tells a user from an earlier one of the same name. Records stored by 0.1.0 have none. */
  readonly id?: string;
  /** Lets a session notice a new password, even if the old one has been put back. */
  readonly passwordChanges?: number;
  /** It logs in from this machine only, whatever `loopback_users` says, until it gets another password. */
  readonly isLocalOnly?: true | undefined;
}

const MAX_NAME_BYTES = 255;

/** Checks the name of a user, a vhost or a parameter. */
export function checkName(kind: string, name: string): void {
  if (name === '' || Buffer.byteLength(name) > MAX_NAME_BYTES || /\p{Cc}/u.test(name)) {
    throw preconditionFailed(`a ${kind} name must have 1 to ${MAX_NAME_BYTES} bytes and no control characters`);
  }
}

export class Users {
  private readonly table: MetadataTable<User>;
  private readonly onDeleted: (name: string) => void;

  constructor(metadata: MetadataStore, onDeleted: (name: string) => void) {
    this.table = metadata.table('user');
    this.onDeleted = onDeleted;
  }

  get(name: string): User | undefined {
    return this.table.get(name);
  }

  all(): User[] {
    return this.table.values();
  }

  /** Creates the user or changes what is given. Open connections stay. */
  put(name: string, changes: Partial<Omit<User, 'name' | 'passwordChanges'>>): void {
    checkName('user', name);
    const current: User = this.get(name) ?? { name, id: randomUUID(), tags: [], limits: {}, ...NO_PASSWORD };
    const user = { ...current, ...changes };
    if (user.passwordHash !== current.passwordHash) {
      user.passwordChanges = (current.passwordChanges ?? 0) + 1;
      if (!changes.isLocalOnly) delete user.isLocalOnly;
    }
    this.table.set([name], user);
  }

  delete(name: string): boolean {
    if (!this.table.delete(name)) return false;
    this.onDeleted(name);
    return true;
  }
}
