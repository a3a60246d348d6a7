import { computed, signal } from '@preact/signals';
import type { Vhost } from './api.ts';
import { session } from './http.ts';

// These checks only hide what would be refused. The broker makes the real ones.

export type Tag = 'management' | 'policymaker' | 'monitoring' | 'administrator';

export type VhostState = Pick<Vhost, 'name' | 'cluster_state'>;

/** The vhosts that the user may know of. A monitor knows of all, and may open only those in which they have permissions. */
export const vhostStates = signal<readonly VhostState[]>();

/** The names of the vhosts that the user may open. */
export const vhostNames = computed(() => {
  const names = (vhostStates.value ?? []).map(({ name }) => name);
  if (hasTag('administrator') || !hasTag('monitoring')) return names;
  return names.filter((name) => session.value?.permissions.some(({ vhost }) => vhost === name));
});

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

/** Whether no queue or exchange of the vhost is closed to the user. */
export const mayReadAllIn = (vhost: string): boolean =>
  session.value?.permissions.some((held) => held.vhost === vhost && /^\^?\.\*\$?$/.test(held.read)) ?? false;

/** The vhosts in which the user may declare something. */
export function configurableVhosts(): string[] {
  const permissions = session.value?.permissions ?? [];
  return permissions.filter(({ configure }) => configure !== '' && configure !== '^$').map(({ vhost }) => vhost);
}
