import { readdirSync, readFileSync } from 'node:fs';
import type { Command } from 'commander';
import { expect, test, vi } from 'vitest';
import { EXIT_CODES } from '../../src/cli/ctl/failure.ts';
import { createProgram as leveretctl } from '../../src/cli/ctl/program.ts';
import { createProgram as leveret } from '../../src/cli/program.ts';
import { loadConfig } from '../../src/server/config/load-config.ts';
import { SETTINGS } from '../../src/server/config/settings.ts';
import { LEVERET, LEVERETCTL, output, ROOT } from '../support/commands.ts';
import { folderWith } from '../support/folders.ts';
import { choicesOf, expectPinned, type Surface } from './pinned.ts';

/** Hidden options count too. A command's columns are in its help. */
function surfaceOf(command: Command, prefix = ''): Surface {
  const name = `${prefix}${command.name()}`;
  const places = command.registeredArguments.map(({ required, variadic }, index) =>
    [index + 1, required ? ':required' : ':optional', variadic ? '...' : ''].join(''),
  );
  const flags = command.options.flatMap(({ short, long, required, argChoices = [] }) => [
    ...[short, long].flatMap((flag) => (flag ? [required ? `${flag}=` : flag] : [])),
    ...argChoices.map((choice) => `${long}=${choice}`),
  ]);
  const columns = /^Columns: (.*)/m.exec(command.description())?.[1].split(/,? /) ?? [];
  return [[name, [...places, ...flags, ...columns]], ...command.commands.flatMap((sub) => surfaceOf(sub, `${name} `))];
}

/** An environment that notes which variables are asked for. */
function watched(values: Record<string, string> = {}) {
  const asked = new Set<string>();
  const environment = new Proxy(values, {
    get(target, name: string) {
      asked.add(name);
      return target[name];
    },
  });
  return { asked, environment };
}

test('the commands keep their arguments, flags, columns and exit codes', () => {
  expectPinned('commands.txt', [
    ...surfaceOf(leveret()),
    ...surfaceOf(leveretctl()),
    ['exit codes of leveretctl', Object.values(EXIT_CODES).map(String)],
    ['commands in the Docker image', readdirSync(`${ROOT}docker/bin`)],
  ]);
});

test('the settings keep their keys, words and environment variables', async () => {
  const serve = watched();
  loadConfig(new Map(), serve.environment);

  const ctl = watched({ XDG_DATA_HOME: folderWith() });
  vi.stubGlobal('process', Object.create(process, { env: { value: ctl.environment } }));
  const ping = leveretctl().parseAsync(['ping'], { from: 'user' });
  await expect(ping.finally(() => vi.unstubAllGlobals())).rejects.toThrow('no broker answers in the data folder');

  expectPinned('settings.txt', [
    ['keys', SETTINGS.flatMap(({ keys = [] }) => keys)],
    [
      'words',
      SETTINGS.flatMap(({ keys, flag = '', read }) => choicesOf(keys?.[0] ?? flag, (text) => read(text, 'name', {}))),
    ],
    [
      'defaults',
      SETTINGS.flatMap(({ keys, byDefault }) =>
        keys && /^\S+$/.test(`${byDefault ?? ''}`) ? [`${keys[0]}=${byDefault}`] : [],
      ),
    ],
    ['variables of leveret serve', [...serve.asked]],
    ['variables of leveretctl', [...ctl.asked].filter((name) => !name.startsWith('NODE_'))],
  ]);
});

test.for([
  ['leveret', LEVERET],
  ['leveretctl', LEVERETCTL],
])('%s --version is that of the package', async ([, command]) => {
  const { version } = JSON.parse(readFileSync(`${ROOT}package.json`, 'utf8'));
  expect(await output(process.execPath, [command, '--version'])).toBe(`${version}\n`);
});
