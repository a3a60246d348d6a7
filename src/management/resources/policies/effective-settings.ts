import { effectiveSettings, type SettingSources, type SettingsTable } from '../../../model/settings.ts';
import type { EffectiveSetting } from '../../api-types.ts';

export function describeSettings(table: SettingsTable, sources: SettingSources): EffectiveSetting[] {
  return effectiveSettings(table, sources).map(({ setting, value, source }) => ({
    name: setting.policy ?? setting.argument.replace(/^x-/, ''),
    value,
    source,
  }));
}
