import { OperatorError } from '../operator-error.ts';
import type { ConfEntry, Environment } from './conf-file.ts';
import { implicitDataDir } from './data-dir.ts';
import { emptyVariable, readSecret, withEnvFile } from './environment.ts';
import { isPlainAmqpOff, resolveListeners } from './resolve-listeners.ts';
import { type ConfigOption, flagName, type ServeConfig, variablesOf } from './setting.ts';
import { checkDefinitionsSource } from './settings/definitions.ts';
import { SETTINGS } from './settings.ts';
import { readSources } from './sources.ts';
import { environmentRefusals, pluginRefusals, whyKeyIsRefused } from './unsupported.ts';
import { BadValue } from './values.ts';

export interface LoadedConfig {
  readonly config: ServeConfig;
  /** The keys that have no effect here, and are safe to ignore. */
  readonly ignored: readonly { readonly key: string; readonly place: string }[];
}

interface Assignment {
  readonly setting: ConfigOption;
  readonly name?: string;
  readonly text: string;
  readonly place: string;
}

/** Flags, by their names without dashes in front, beat the environment, which beats the files. */
export function loadConfig(flags: ReadonlyMap<string, string>, processEnvironment: Environment): LoadedConfig {
  const environment = withEnvFile(processEnvironment);
  const { entries, plugins } = readSources(flags.get('config'), environment);
  const assignments = [
    ...entries.flatMap((entry) => assignmentFor(entry) ?? []),
    ...SETTINGS.flatMap((setting) => fromFlag(setting, flags) ?? fromEnvironment(setting, environment)),
  ];
  const given = assignments.reduce(apply, {});
  const config = { ...given, dataDir: given.dataDir ?? implicitDataDir(environment, !given.inMemory && !given.store) };

  const unknown = entries.filter((entry) => !assignmentFor(entry));
  const refusals = [
    ...unknown.flatMap(({ key, text, place }) => {
      const why = whyKeyIsRefused(key, text, config);
      return why ? [`${placeOf(key, place)}: ${why}`] : [];
    }),
    ...environmentRefusals(environment, config),
    ...pluginRefusals(plugins),
  ];
  if (refusals.length > 0) throw new OperatorError(refusals.join('; also '));
  checkCombination(config);

  const ignored = unknown.map(({ key, place }) => ({ key, place }));
  if (config.port !== undefined && isPlainAmqpOff(config))
    ignored.push({ key: '--port', place: 'listeners.tcp = none' });
  return { config: resolveListeners(config, plugins), ignored };
}

const placeOf = (key: string, place: string): string => (place.endsWith(`: ${key}`) ? place : `${place}: ${key}`);

function assignmentFor({ key, text, place }: ConfEntry): Assignment | undefined {
  for (const setting of SETTINGS) {
    for (const known of setting.keys ?? []) {
      const match = new RegExp(`^${known.replaceAll('.', '\\.').replace('*', '(.+)')}$`, 'i').exec(key);
      if (!match) continue;
      if (text.startsWith('encrypted:')) {
        throw new OperatorError(
          `${placeOf(key, place)}: Leveret cannot decrypt values; use $(VARIABLE) or a plain one`,
        );
      }
      return { setting, name: match[1]?.replaceAll('\\.', '.'), text, place: placeOf(key, place) };
    }
  }
  return undefined;
}

function fromEnvironment(setting: ConfigOption, environment: Environment): Assignment[] {
  return variablesOf(setting).flatMap((variable) => {
    const text = setting.isSecret ? readSecret(environment, variable) : environment[variable];
    if (text === '' && setting.neverEmpty) throw emptyVariable(variable);
    // Kubernetes gives every pod LEVERET_PORT=tcp://… once there is a service called leveret.
    if (!text || (variable.endsWith('_PORT') && text.startsWith('tcp://'))) return [];
    return [{ setting, text, place: variable }];
  });
}

function fromFlag(setting: ConfigOption, flags: ReadonlyMap<string, string>): Assignment | undefined {
  const name = flagName(setting.flag ?? '');
  const text = flags.get(name);
  return text === undefined ? undefined : { setting, text, place: `--${name}` };
}

function apply(earlier: ServeConfig, { setting, name = '', text, place }: Assignment): ServeConfig {
  try {
    return { ...earlier, ...setting.read(text, name, earlier) };
  } catch (error) {
    throw error instanceof BadValue ? new OperatorError(`${place}: ${error.message}`) : error;
  }
}

function checkCombination(config: ServeConfig): void {
  if (config.inMemory && config.store) throw new OperatorError('--in-memory and --store exclude each other');
  if (config.advertise && !config.store) throw new OperatorError('--advertise is for a cluster, and needs --store');
  if (config.authMechanisms?.length === 0) {
    throw new OperatorError('auth_mechanisms leaves no way to log in; name PLAIN, AMQPLAIN or EXTERNAL');
  }
  checkDefinitionsSource(config);
}
