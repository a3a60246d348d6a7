/** What the configuration gives each new vhost whose name matches: limits, operator policies and users. */
import { compilePattern } from '../../base/pattern.ts';
import type { BrokerSettings } from '../../model/broker-settings.ts';
import type { PolicySpec } from '../../model/policy.ts';
import { hashPassword } from '../auth/passwords.ts';
import type { Permissions } from '../auth/permissions.ts';
import type { Users } from '../auth/users.ts';
import type { VhostLimits } from './vhost-spec.ts';

type Matching<Entry> = [name: string, entry: Omit<Entry, 'vhostPattern'>][];

function matching<Entry extends { readonly vhostPattern?: string }>(
  entries: Readonly<Record<string, Entry>>,
  vhost: string,
): Matching<Entry> {
  return Object.entries(entries).flatMap(
    ([name, { vhostPattern, ...entry }]): Matching<Entry> =>
      vhostPattern !== undefined && compilePattern(vhostPattern).test(vhost) ? [[name, entry]] : [],
  );
}

/** As in RabbitMQ, the first entry that matches counts alone. */
export const defaultLimits = (settings: BrokerSettings, vhost: string): VhostLimits =>
  matching(settings.defaultVhostLimits, vhost)[0]?.[1] ?? {};

export function defaultPolicies(settings: BrokerSettings, vhost: string): PolicySpec[] {
  return matching(settings.defaultOperatorPolicies, vhost)
    .map(([name, { pattern = '.*', applyTo = 'all', ...definition }]) => ({
      name,
      operator: true,
      pattern,
      applyTo,
      priority: 0,
      definition,
    }))
    .filter(({ definition }) => Object.keys(definition).length > 0);
}

/** A user who exists keeps their password and tags. */
export function addDefaultUsers(settings: BrokerSettings, vhost: string, users: Users, permissions: Permissions): void {
  for (const [user, { password, tags = [], ...rights }] of matching(settings.defaultUsers, vhost)) {
    if (!users.get(user)) users.put(user, { tags, ...(password && hashPassword(password, settings.passwordHashing)) });
    permissions.set({ user, vhost, configure: '.*', write: '.*', read: '.*', ...rights });
  }
}
