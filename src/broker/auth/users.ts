import { preconditionFailed } from '../../model/errors.ts';
import type { MetadataStore, MetadataTable } from '../../store/metadata/metadata-store.ts';
import { type Credentials, NO_PASSWORD } from './passwords.ts';

/** A negative limit is none. */
export type UserLimits = { readonly 'max-connections'?: number; readonly 'max-channels'?: number };

export interface User extends Credentials {
  readonly name: string;
  readonly tags: readonly string[];
  readonly limits: UserLimits;
}

const MAX_NAME_BYTES = 255;

/** For the names in the catalog: users, vhosts and parameters. */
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
  put(name: string, changes: Partial<Omit<User, 'name'>>): void {
    checkName('user', name);
    this.table.set([name], { name, tags: [], limits: {}, ...NO_PASSWORD, ...this.get(name), ...changes });
  }

  delete(name: string): boolean {
    if (!this.table.delete(name)) return false;
    this.onDeleted(name);
    return true;
  }
}
