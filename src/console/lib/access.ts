import { signal } from '@preact/signals';
import { session } from './http.ts';

// These checks only hide what would be refused. The broker makes the real ones.

export type Tag = 'management' | 'policymaker' | 'monitoring' | 'administrator';

/** The names of the vhosts that the user may see. */
export const vhostNames = signal<readonly string[]>([]);

export function hasTag(tag: Tag): boolean {
  return session.value?.tags.some((held) => held === tag || held === 'administrator') ?? false;
}

export function may(verb: 'configure' | 'write' | 'read', { vhost, name }: { vhost: string; name: string }): boolean {
  const pattern = session.value?.permissions.find((permission) => permission.vhost === vhost)?.[verb];
  if (!pattern) return false;
  try {
    return new RegExp(pattern).test(name || 'amq.default');
  } catch {
    return true; // A pattern that the broker reads and the browser does not.
  }
}

/** The vhosts in which the user may declare something. */
export function configurableVhosts(): string[] {
  const permissions = session.value?.permissions ?? [];
  return permissions.filter(({ configure }) => configure !== '' && configure !== '^$').map(({ vhost }) => vhost);
}
