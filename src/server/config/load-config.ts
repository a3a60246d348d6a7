import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { attempt, OperatorError } from '../operator-error.ts';
import { type ConfEntry, type Environment, readConfFile, readErlangArguments } from './conf-file.ts';
import { defaultDataDir } from './data-dir.ts';
import { MANAGEMENT_PORT } from './server-config.ts';
import { flagName, type ServeConfig, type Setting, variablesOf } from './setting.ts';
import { SETTINGS } from './settings.ts';
import { BadValue } from './values.ts';

export interface LoadedConfig {
  readonly config: ServeConfig;
  /** The keys that have no effect here. */
  readonly ignored: readonly { readonly key: string; readonly place: string }[];
}

interface Assignment {
  readonly setting: Setting;
  readonly name?: string;
  readonly text: string;
  readonly place: string;
}

/** Flags, by their names without dashes in front, beat the environment, which beats the files. */
export function loadConfig(flags: ReadonlyMap<string, string>, environment: Environment): LoadedConfig {
  const entries = confEntries(flags, environment).map((entry) => ({ entry, assignment: assignmentFor(entry) }));
  const assignments = [
    ...entries.flatMap(({ assignment }) => assignment ?? []),
    ...fromEnvironment(environment),
    ...fromFlags(flags),
  ];
  return {
    config: withDefaults(assignments.reduce(apply, {}), environment),
    ignored: entries.filter(({ assignment }) => !assignment).map(({ entry: { key, place } }) => ({ key, place })),
  };
}

function confEntries(flags: ReadonlyMap<string, string>, environment: Environment): ConfEntry[] {
  const entries = [
    ...confFiles(flags, environment).flatMap((path) => readConfFile(path, environment)),
    ...readErlangArguments(
      environment.RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS ?? '',
      'RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS',
    ),
  ];
  // Only a key's last value counts, or a repeated `listeners.tcp.default` would open two ports.
  const last = new Map(entries.map((entry) => [entry.key, entry]));
  return entries.filter((entry) => last.get(entry.key) === entry);
}

function confFiles(flags: ReadonlyMap<string, string>, environment: Environment): string[] {
  const files: string[] = [];
  const main = flags.get('config') || environment.LEVERET_CONFIG || environment.RABBITMQ_CONFIG_FILE;
  // RabbitMQ's variable often names the file without its extension.
  if (main) files.push(existsSync(`${main}.conf`) ? `${main}.conf` : main);

  const folder = environment.RABBITMQ_CONFIG_FILES;
  if (folder) {
    const names = attempt(`read ${folder}`, () => readdirSync(folder)).filter((name) => name.endsWith('.conf'));
    files.push(...names.sort().map((name) => join(folder, name)));
  }
  return files;
}

function assignmentFor({ key, text, place }: ConfEntry): Assignment | undefined {
  const lowerKey = key.toLowerCase();
  for (const setting of SETTINGS) {
    const match = setting.keys?.find((known) =>
      known.endsWith('*') ? lowerKey.startsWith(known.slice(0, -1)) : lowerKey === known,
    );
    if (match === undefined) continue;
    const name = match.endsWith('*') ? key.slice(match.length - 1).replaceAll('\\.', '.') : '';
    return { setting, name, text, place: `${place}: ${key}` };
  }
  return undefined;
}

function fromEnvironment(environment: Environment): Assignment[] {
  return SETTINGS.flatMap((setting) =>
    variablesOf(setting).flatMap((variable) => {
      // Compose turns an unset variable into an empty one. Kubernetes gives every pod LEVERET_PORT=tcp://… once
      // there is a service called leveret.
      const text = environment[variable];
      return text && !text.startsWith('tcp://') ? [{ setting, text, place: variable }] : [];
    }),
  );
}

function fromFlags(flags: ReadonlyMap<string, string>): Assignment[] {
  return SETTINGS.flatMap((setting) => {
    const name = flagName(setting.flag ?? '');
    const text = flags.get(name);
    return text === undefined ? [] : [{ setting, text, place: `--${name}` }];
  });
}

function apply(earlier: ServeConfig, { setting, name = '', text, place }: Assignment): ServeConfig {
  try {
    return { ...earlier, ...setting.read(text, name, earlier) };
  } catch (error) {
    throw error instanceof BadValue ? new OperatorError(`${place}: ${error.message}`) : error;
  }
}

function withDefaults(config: ServeConfig, environment: Environment): ServeConfig {
  if (config.inMemory && config.store) throw new OperatorError('--in-memory and --store exclude each other');
  if (config.advertise && !config.store) throw new OperatorError('--advertise is for a cluster, and needs --store');
  const managementIsSet = 'managementPort' in config || 'managementTlsPort' in config;
  return {
    ...(config.inMemory || config.store ? {} : { dataDir: defaultDataDir(environment) }),
    // A second broker, started with only another AMQP port, is not kept from running by a port it never asked for.
    ...(managementIsSet ? {} : { managementPort: MANAGEMENT_PORT, managementPortOptional: true }),
    ...config,
  };
}
