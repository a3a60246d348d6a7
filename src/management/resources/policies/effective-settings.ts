import type { Topology } from '../../../broker/topology/topology.ts';
import { effectiveSettings, type SettingSources, type SettingsTable } from '../../../model/settings.ts';
import type { EffectiveSetting } from '../../api-types.ts';

const EXCHANGE_NAMING_KEYS = ['dead-letter-exchange', 'alternate-exchange'];

export const namesMissingExchange = ({ exchanges }: Topology, key: string, value: unknown): boolean =>
  EXCHANGE_NAMING_KEYS.includes(key) && !exchanges.has(String(value));

export function describeSettings(
  table: SettingsTable,
  sources: SettingSources,
  topology: Topology,
): EffectiveSetting[] {
  if (sources.arguments.size === 0 && !sources.policy && !sources.operatorPolicy) return [];
  return effectiveSettings(table, sources).map(({ setting: { policy, argument }, value, source }) => {
    const name = policy ?? argument.replace(/^x-/, '');
    return { name, value, source, argument, ...(namesMissingExchange(topology, name, value) && { missing: true }) };
  });
}
