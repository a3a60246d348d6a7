/** Finds the configuration's files, and puts their entries in the order in which they apply. */
import { existsSync, readdirSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { isAtom } from '../../base/erlang-terms.ts';
import { attempt } from '../operator-error.ts';
import { type ConfEntry, type Environment, readConfFile } from './conf-file.ts';
import { emptyVariable } from './environment.ts';
import { readErlangArguments, readErlangConfig, readTermFile } from './erlang-config.ts';

/** The image's own file in `conf.d`. It holds defaults, so every other file beats it. */
const IMAGE_DEFAULTS = '10-defaults.conf';

const ARGUMENT_VARIABLES = [
  'RABBITMQ_SERVER_ERL_ARGS',
  'RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS',
  'RABBITMQ_SERVER_START_ARGS',
];

export interface Sources {
  readonly entries: readonly ConfEntry[];
  /** Undefined where no list of plugins is given. */
  readonly plugins: readonly string[] | undefined;
}

export function readSources(configFlag: string | undefined, environment: Environment): Sources {
  const main = mainFile(configFlag, environment);
  // Beside a `rabbitmq.conf` lie the other files that RabbitMQ would read with it.
  const beside = (name: string): string | undefined =>
    main && basename(main).startsWith('rabbitmq.') ? existing(join(dirname(main), name)) : undefined;
  const extras = filesIn(environment.RABBITMQ_CONFIG_FILES || beside('conf.d'));
  const advanced = environment.RABBITMQ_ADVANCED_CONFIG_FILE
    ? withExtension(environment.RABBITMQ_ADVANCED_CONFIG_FILE, '.config')
    : beside('advanced.config');

  const read = (path: string | undefined): ConfEntry[] => {
    if (path === undefined) return [];
    return path === advanced || path.endsWith('.config') ? readErlangConfig(path) : readConfFile(path, environment);
  };
  const defaults = extras.find((path) => basename(path) === IMAGE_DEFAULTS);
  const given = [
    ...[main, ...extras.filter((path) => path !== defaults), advanced].flatMap(read),
    ...ARGUMENT_VARIABLES.flatMap((variable) => readErlangArguments(environment[variable] ?? '', variable)),
  ];
  const plugins = enabledPlugins(environment);
  // The image's metrics port has no login, so it stays shut if the user has TLS for them or leaves their plugin out.
  const wantsPlainMetrics =
    plugins?.includes('rabbitmq_prometheus') !== false && !given.some(({ key }) => /^prometheus\.ssl\./i.test(key));
  const fallbacks = read(defaults).filter(({ key }) => wantsPlainMetrics || key !== 'prometheus.tcp.port');
  return { entries: lastValues([...fallbacks, ...given]), plugins };
}

const existing = (path: string): string | undefined => (existsSync(path) ? path : undefined);

/** RabbitMQ's variables often name a file without its extension. */
function withExtension(path: string, ...extensions: string[]): string {
  return extensions.map((extension) => path + extension).find(existing) ?? path;
}

function mainFile(configFlag: string | undefined, environment: Environment): string | undefined {
  const path = configFlag ?? environment.LEVERET_CONFIG ?? (environment.RABBITMQ_CONFIG_FILE || undefined);
  if (path === '') throw emptyVariable(configFlag === undefined ? 'LEVERET_CONFIG' : '--config');
  return path && withExtension(path, '.conf', '.config');
}

function filesIn(folder: string | undefined): string[] {
  if (folder === undefined) return [];
  const names = attempt(`read ${folder}`, () => readdirSync(folder)).filter((name) => /\.conf$/i.test(name));
  return names.sort().map((name) => join(folder, name));
}

function enabledPlugins(environment: Environment): string[] | undefined {
  const { RABBITMQ_ENABLED_PLUGINS: names, RABBITMQ_ENABLED_PLUGINS_FILE: path } = environment;
  if (names) return names === 'ALL' ? undefined : names.split(/[\s,]+/);
  // RabbitMQ makes this file when the first plugin is enabled.
  if (!path || !existsSync(path)) return undefined;
  return [readTermFile(path)].flat().flatMap((term) => (isAtom(term) ? term.atom : []));
}

/** Only a key's last value counts, or a repeated `listeners.tcp.default` would open two ports. */
function lastValues(entries: readonly ConfEntry[]): ConfEntry[] {
  const last = new Map<string, ConfEntry>();
  for (const entry of entries) {
    for (const key of entry.replacesList ? last.keys() : []) {
      if (`${key}.`.startsWith(`${entry.replacesList}.`)) last.delete(key);
    }
    last.delete(entry.key);
    last.set(entry.key, entry);
  }
  // As in RabbitMQ, `listeners.tcp = none` holds wherever it stands.
  const closesPort = ({ key }: ConfEntry): number => Number(/^(listeners\.\w+|prometheus\.tcp\.listener)$/i.test(key));
  return [...last.values()].sort((a, b) => closesPort(a) - closesPort(b));
}
