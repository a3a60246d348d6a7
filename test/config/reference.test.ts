import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { DEFAULT_SETTINGS } from '../../src/model/broker-settings.ts';
import { type ConfigOption, variablesOf } from '../../src/server/config/setting.ts';
import { SETTING_GROUPS, SETTINGS } from '../../src/server/config/settings.ts';

const PAGE = new URL('../../docs/configuration.md', import.meta.url).pathname;

function row(setting: ConfigOption) {
  const variables = variablesOf(setting).flatMap((name) => (setting.isSecret ? [name, `${name}_FILE`] : name));
  const names = [setting.flag ?? [], variables, setting.keys ?? []].flat().map((name) => `\`${name}\``);
  const byDefault = setting.byDefault === '.*' ? '`.*`' : (setting.byDefault ?? '');
  return `| ${names.join('<br>')} | ${setting.help} | ${byDefault} |\n`;
}

test('docs/configuration.md lists the settings table (vitest -u rewrites it)', async () => {
  const [introduction] = readFileSync(PAGE, 'utf8').split(/^### /m);
  const tables = Object.entries(SETTING_GROUPS).map(
    ([title, settings]) => `### ${title}\n\n| Name | Meaning | Default |\n|---|---|---|\n${settings.map(row).join('')}`,
  );
  await expect(introduction + tables.join('\n')).toMatchFileSnapshot(PAGE);
});

test('the defaults that are shown are the ones that the broker has', () => {
  const single = SETTINGS.filter(({ keys, flag, byDefault }) => !flag && byDefault && !keys?.[0]?.endsWith('*'));
  const read = single.flatMap((setting) => Object.entries(setting.read(String(setting.byDefault), '', {})));
  const brokerSettings = Object.fromEntries(read.filter(([field]) => field in DEFAULT_SETTINGS));
  expect(Object.keys(brokerSettings)).toEqual(expect.arrayContaining(['memoryLimit', 'diskFreeLimit', 'channelMax']));
  expect(DEFAULT_SETTINGS).toMatchObject(brokerSettings);
});
