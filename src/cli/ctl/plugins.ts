/** `rabbitmq-plugins`: keeps RabbitMQ's list of enabled plugins, and tells a running broker of each change. */
import { writeFileSync } from 'node:fs';
import { compilePattern } from '../../base/pattern.ts';
import type { Node } from '../../management/api-types.ts';
import { alwaysRuns, BUILT_IN_PLUGINS, PLUGINS, withDependencies } from '../../model/plugins.ts';
import { RABBITMQ_VERSION } from '../../model/product.ts';
import { readPluginList } from '../../server/config/plugins.ts';
import { oneOf, pattern } from '../../server/config/values.ts';
import { attempt } from '../../server/operator-error.ts';
import type { Context, CtlCommand } from './command.ts';
import { CtlFailure, unlessUnavailable } from './failure.ts';

interface PluginState {
  readonly file: string | undefined;
  readonly listed: readonly string[];
  /** Undefined while no broker answers, and with `--offline`. */
  readonly running: readonly string[] | undefined;
}

/** What the image runs without a list, like RabbitMQ's image with the management plugin. */
const IMAGE_PLUGINS = ['rabbitmq_management', 'rabbitmq_prometheus'];

async function readState({ api, environment, option }: Context): Promise<PluginState> {
  const file = option('enabled-plugins-file') ?? (environment.RABBITMQ_ENABLED_PLUGINS_FILE || undefined);
  const asking = option('offline') ? undefined : api.get<Node>('/node');
  const running = (await (option('online') ? asking : asking?.catch(unlessUnavailable)))?.enabled_plugins;
  const saved = readPluginList({ ...environment, RABBITMQ_ENABLED_PLUGINS_FILE: file }, undefined)?.names;
  return { file, running, listed: saved ?? running?.filter((name) => !alwaysRuns(name)) ?? IMAGE_PLUGINS };
}

/** `others` are names that may be given although nothing does their work. */
function namesFrom({ option }: Context, given: readonly string[], others: readonly string[] = []): readonly string[] {
  const names = given.flatMap((word) => word.split(',')).filter((name) => name !== '');
  const unknown = names.filter((name) => !BUILT_IN_PLUGINS.includes(name) && !others.includes(name));
  if (unknown.length > 0) {
    const why = `Leveret has no plugins, and nothing built in does the work of ${unknown.join(', ')}`;
    throw new CtlFailure('unavailable', why);
  }
  if (option('all')) return [...BUILT_IN_PLUGINS, ...others];
  if (names.length === 0) throw new CtlFailure('usage', 'name at least one plugin');
  return names;
}

async function save(
  context: Context,
  { file, listed, running }: PluginState,
  wanted: readonly string[],
): Promise<void> {
  const { api, out, environment } = context;
  const names = [...new Set(wanted)].sort();
  if (environment.RABBITMQ_ENABLED_PLUGINS) {
    throw new CtlFailure('refused', 'RABBITMQ_ENABLED_PLUGINS holds the list of plugins; change that variable');
  }
  if (!file && !running) throw new CtlFailure('usage', 'no broker answers, and no --enabled-plugins-file is given');
  const enabled = withDependencies(names);
  // First, so that a list whose port cannot be opened is not saved for the next start.
  if (running) await api.send('PUT', '/node/plugins', { body: { names: enabled } });
  if (file) attempt(`write ${file}`, () => writeFileSync(file, `[${names.join(',')}].\n`));
  const now = running && (await api.get<Node>('/node')).enabled_plugins;
  const leftOn = now?.filter((name) => !alwaysRuns(name) && !enabled.includes(name)) ?? [];
  const leftOff = BUILT_IN_PLUGINS.filter((name) => now && enabled.includes(name) && !now.includes(name));
  const stayOn = listed.filter((name) => alwaysRuns(name) && !enabled.includes(name));
  const lines = [
    'The following plugins have been configured:',
    ...names.map((name) => `  ${name}`),
    ...(file ? [] : ['No --enabled-plugins-file is given, so the change lasts until the next start.']),
    ...(now ? [] : ['Offline change; changes will take effect at broker restart.']),
    ...stayOn.map((name) => `${name} is built in, and goes on working although it is not listed.`),
    ...leftOn.map((name) => `${name} runs until the next start, or as long as a key sets its port.`),
    ...leftOff.map((name) => `${name} is not running: it needs a restart, or a key keeps its port shut.`),
  ];
  out.result(lines, { mode: now ? 'online' : 'offline', set: names });
}

function list({ out, option }: Context, { listed, running }: PluginState, [filter = '']: readonly string[]): void {
  const implied = withDependencies(listed);
  const wanted = option('implicitly-enabled') ? implied : option('enabled') ? listed : BUILT_IN_PLUGINS;
  const matcher = compilePattern(pattern(filter));
  const names = wanted.filter((name) => matcher.test(name)).sort();
  const plugins = names.map((name) => ({
    name,
    enabled: listed.includes(name) ? 'enabled' : implied.includes(name) ? 'implicit' : 'not_enabled',
    running: running?.includes(name) ?? false,
    version: RABBITMQ_VERSION,
    description: PLUGINS[name]?.work ?? 'Nothing in Leveret does its work',
  }));
  const width = Math.max(0, ...names.map(({ length }) => length));
  const lines = plugins.map(({ name, enabled, running, version, description }) => {
    const marks = `${{ enabled: 'E', implicit: 'e' }[enabled] ?? ' '}${running ? '*' : ' '}`;
    const line = `[${marks}] ${name.padEnd(width)} ${version}${option('verbose') ? `  ${description}` : ''}`;
    return option('minimal') ? name : line;
  });
  if (!option('minimal'))
    out.banner(' Configured: E = explicitly enabled; e = implicitly enabled. Status: * = running');
  out.data(lines, { status: running ? 'running' : 'node_down', plugins });
}

function isEnabled(context: Context, { listed, running }: PluginState, given: readonly string[]): void {
  const names = namesFrom(context, given);
  const off = names.filter((name) => !alwaysRuns(name) && !(running ?? withDependencies(listed)).includes(name));
  if (off.length > 0) throw new CtlFailure('unavailable', `not enabled: ${off.join(', ')}`);
  context.out.result(`Enabled: ${names.join(', ')}`);
}

type Action = (context: Context, state: PluginState, names: readonly string[]) => void | Promise<void>;

const action = oneOf<Action>({
  list,
  is_enabled: isEnabled,
  enable: (context, state, names) => save(context, state, [...state.listed, ...namesFrom(context, names)]),
  set: (context, state, names) => save(context, state, names.length === 0 ? [] : namesFrom(context, names)),
  disable(context, state, given) {
    const names = namesFrom(context, given, state.listed);
    const needsNone = (name: string): boolean => !withDependencies([name]).some((needed) => names.includes(needed));
    return save(context, state, state.listed.filter(needsNone));
  },
  directories: ({ out }, { file = '(none)' }) =>
    out.data(`Enabled plugins file: ${file}`, { enabled_plugins_file: file }),
});

export const PLUGINS_COMMAND: CtlCommand = {
  usage: 'plugins <action> [names...]',
  help: 'The actions of rabbitmq-plugins: list, enable, disable, set, is_enabled and directories',
  options: {
    '--enabled-plugins-file <file>': 'The list to read and write (env: RABBITMQ_ENABLED_PLUGINS_FILE)',
    '--online': 'Fail unless a broker answers',
    '--offline': 'Leave a running broker as it is',
    '--all': 'Enable or disable every plugin',
    '-E, --enabled': 'List those that the list names',
    '-e, --implicitly-enabled': 'List also those that they depend on',
    '-m, --minimal': 'List bare names',
    '-v, --verbose': 'List what each does',
  },
  run: async (context, name, ...names) => action(name)(context, await readState(context), names),
};
