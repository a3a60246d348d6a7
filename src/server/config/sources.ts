/** Finds the configuration's files, and puts their entries in the order in which they apply. */
import { existsSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { withDependencies } from '../../model/plugins.ts';
import { OperatorError } from '../operator-error.ts';
import { type ConfEntry, type Environment, filesMatching, readConfFile } from './conf-file.ts';
import { emptyVariable } from './environment.ts';
import { readErlangArguments, readErlangConfig } from './erlang-config.ts';
import type { Finding } from './findings.ts';
import { type PluginList, readPluginList } from './plugins.ts';

/** The image's own file in `conf.d`. It holds defaults, so every other file beats it. */
const IMAGE_DEFAULTS = '10-defaults.conf';

const MAX_ENTRIES = 5000;

/** They say where the configuration and the data are. */
const PLACE_VARIABLES =
  /^(RABBITMQ_((ADVANCED_)?CONFIG_FILES?|CONF_ENV_FILE|ENABLED_PLUGINS_FILE|MNESIA_(DIR|BASE))|LEVERET_CONFIG)$/;

const CLOSING_KEYS = /^((mqtt\.|stomp\.)?listeners\.\w+|(prometheus|web_mqtt|web_stomp)\.(tcp|ssl)\.listener)$/i;

const ARGUMENT_VARIABLES = [
  'RABBITMQ_SERVER_ERL_ARGS',
  'RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS',
  'RABBITMQ_SERVER_START_ARGS',
];

export interface Sources {
  readonly entries: readonly ConfEntry[];
  /** Undefined where no list of plugins is given. */
  readonly plugins: PluginList | undefined;
  /** About overridden entries, Erlang's flags and the variables that name files. */
  readonly findings: readonly Finding[];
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
    return path === advanced || /\.config$/i.test(path) ? readErlangConfig(path) : readConfFile(path, environment);
  };
  const defaults = extras.find((path) => basename(path) === IMAGE_DEFAULTS);
  const inArguments = ARGUMENT_VARIABLES.map((variable) => readErlangArguments(environment[variable] ?? '', variable));
  const given = [
    ...[main, ...extras.filter((path) => path !== defaults), advanced].flatMap(read),
    ...inArguments.flatMap(({ entries }) => entries),
  ];
  if (given.length > MAX_ENTRIES) throw new OperatorError(`the configuration has more than ${MAX_ENTRIES} settings`);
  const plugins = readPluginList(environment, beside('enabled_plugins'));
  const hasMetrics = !plugins || withDependencies(plugins.names).includes('rabbitmq_prometheus');
  // The image's metrics port has no login, so it stays shut if the user has TLS for them or leaves their plugin out.
  const wantsPlainMetrics = hasMetrics && !given.some(({ key }) => /^prometheus\.ssl\./i.test(key));
  const fallbacks = read(defaults).filter(({ key }) => wantsPlainMetrics || key !== 'prometheus.tcp.port');
  const entries = lastValues([...fallbacks, ...given]);
  const counting = new Set(entries);
  const findings = [
    ...Object.keys(environment)
      .filter((name) => PLACE_VARIABLES.test(name) && environment[name])
      .map((name): Finding => ({ verdict: 'used', name, place: '' })),
    ...given
      .filter((entry) => !counting.has(entry))
      .map(({ key, place }): Finding => ({ verdict: 'overridden', name: key, place, why: 'it is set again later' })),
    ...inArguments.flatMap(({ otherFlags }) => otherFlags),
  ];
  return { entries, plugins, findings };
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

function filesIn(folderOrPattern: string | undefined): string[] {
  if (folderOrPattern === undefined) return [];
  return filesMatching(folderOrPattern.includes('*') ? folderOrPattern : join(folderOrPattern, '*.conf'));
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
  // As in RabbitMQ, `listeners.tcp = none` applies wherever it stands.
  const closesPort = ({ key }: ConfEntry): number => Number(CLOSING_KEYS.test(key));
  return [...last.values()].sort((a, b) => closesPort(a) - closesPort(b));
}
