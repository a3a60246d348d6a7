import { BUILT_IN_PLUGINS, withDependencies } from '../../model/plugins.ts';
import { OperatorError } from '../operator-error.ts';
import type { ConfEntry, Environment } from './conf-file.ts';
import { implicitDataDir } from './data-dir.ts';
import { decrypt, ENCRYPTED_PREFIX } from './encrypted-values.ts';
import { emptyVariable, readSecret, withEnvFile } from './environment.ts';
import { textOf } from './erlang-config.ts';
import { describeFinding, type Finding } from './findings.ts';
import { whyKeyHasNoEffect, whyVariableHasNoEffect } from './no-effect.ts';
import type { PluginList } from './plugins.ts';
import { isPlainAmqpOff, resolveListeners } from './resolve-listeners.ts';
import { type ConfigOption, flagName, type ServeConfig, variablesOf, wildcardsIn } from './setting.ts';
import { checkDefinitionsSource } from './settings/definitions.ts';
import { ENCRYPTION } from './settings/encryption.ts';
import { checkNewVhosts } from './settings/new-vhosts.ts';
import { checkPasswordRule } from './settings/passwords.ts';
import { SETTINGS } from './settings.ts';
import { readSources } from './sources.ts';
import { asksForWhatLeveretDoes, whyKeyIsRefused, whyPluginIsRefused, whyVariableIsRefused } from './unsupported.ts';
import { BadValue } from './values.ts';

export interface LoadedConfig {
  readonly config: ServeConfig;
  /** What has no effect here, and is safe to ignore. */
  readonly ignored: readonly Finding[];
}

export interface ConfigReport {
  /** Undefined if a finding stops the start. */
  readonly config: ServeConfig | undefined;
  readonly findings: readonly Finding[];
}

interface Assignment extends Pick<Finding, 'name' | 'place'> {
  readonly setting: ConfigOption;
  /** What the `*` of the setting's key stood for. */
  readonly wildcard: string;
  readonly innerWildcard?: string | undefined;
  readonly text: string;
}

type Flags = ReadonlyMap<string, string>;

/** Flags, by their names without dashes in front, beat the environment, which beats the files. */
export function loadConfig(flags: Flags, environment: Environment): LoadedConfig {
  const { config, findings } = inspectConfig(flags, environment);
  const having = (verdict: Finding['verdict']): Finding[] => findings.filter((found) => found.verdict === verdict);
  if (!config) throw new OperatorError(having('refused').map(describeFinding).join('; also '));
  return { config, ignored: having('ignored') };
}

/** As `loadConfig`, but it throws no refusal, and goes on after one as far as it can. */
export function inspectConfig(flags: Flags, environment: Environment): ConfigReport {
  const findings: Finding[] = [];
  const config = recordingRefusal(findings, () => read(flags, withEnvFile(environment), findings));
  return { config: findings.some(isRefusal) ? undefined : config, findings };
}

const isRefusal = ({ verdict }: Finding): boolean => verdict === 'refused';

function recordingRefusal<Result>(findings: Finding[], step: () => Result): Result | undefined {
  try {
    return step();
  } catch (error) {
    if (!(error instanceof OperatorError)) throw error;
    findings.push({ verdict: 'refused', name: '', place: '', why: error.message });
    return undefined;
  }
}

function read(flags: Flags, environment: Environment, findings: Finding[]): ServeConfig | undefined {
  const { entries, plugins, findings: aboutSources } = readSources(flags.get('config'), environment);
  const enabled = plugins && withDependencies(plugins.names);
  const settings = SETTINGS.filter(({ plugin }) => !plugin || !enabled || enabled.includes(plugin));
  const known = entries.map((entry) => assignmentFor(entry, settings));
  const fromOutside = (setting: ConfigOption): Assignment[] =>
    fromFlag(setting, flags) ?? recordingRefusal(findings, () => fromEnvironment(setting, environment)) ?? [];
  const assignments = [...known.filter((found) => found !== undefined), ...SETTINGS.flatMap(fromOutside)];
  const given = applyAll(assignments, findings);
  const dataDir =
    given.dataDir ?? recordingRefusal(findings, () => implicitDataDir(environment, !given.inMemory && !given.store));
  const config = { ...given, dataDir, ...(enabled && { plugins: enabled }) };

  const others = [
    ...aboutSources,
    ...entries.filter((_, at) => !known[at]).map((entry) => judgeKey(entry, config)),
    ...judgeVariables(environment, config),
    ...(plugins ? judgePlugins(plugins) : []),
  ];
  for (const finding of others) findings.push(finding);
  // A setting that was refused is missing from the combination.
  if (findings.some(isRefusal)) return undefined;
  checkCombination(config);
  if (config.port !== undefined && isPlainAmqpOff(config)) {
    findings.push({ verdict: 'ignored', name: '--port', place: '', why: 'listeners.tcp is none' });
  }
  return resolveListeners(config);
}

function assignmentFor({ key, text, place }: ConfEntry, settings: readonly ConfigOption[]): Assignment | undefined {
  for (const setting of settings) {
    for (const pattern of setting.keys ?? []) {
      const [wildcard, innerWildcard] = wildcardsIn(key, pattern) ?? [];
      if (wildcard !== undefined) return { setting, wildcard, innerWildcard, text, name: key, place };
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
    return [{ setting, wildcard: '', text, name: environment[variable] ? variable : `${variable}_FILE`, place: '' }];
  });
}

function fromFlag(setting: ConfigOption, flags: Flags): Assignment[] | undefined {
  const name = flagName(setting.flag ?? '');
  const text = flags.get(name);
  return text === undefined ? undefined : [{ setting, wildcard: '', text, name: `--${name}`, place: '' }];
}

function apply({ setting, wildcard, innerWildcard, text, place }: Assignment, earlier: ServeConfig): ServeConfig {
  if (!place || !text.startsWith(ENCRYPTED_PREFIX)) return setting.read(text, wildcard, earlier, innerWildcard);
  const plain = textOf(decrypt(text.slice(ENCRYPTED_PREFIX.length), earlier.encryption ?? {}).term);
  try {
    return setting.read(plain, wildcard, earlier, innerWildcard);
  } catch (error) {
    // The usual refusal quotes the value.
    throw error instanceof BadValue ? new BadValue('the decrypted value is not valid for this key') : error;
  }
}

function applyAll(assignments: readonly Assignment[], findings: Finding[]): ServeConfig {
  const lastOf = new Map(assignments.map((assignment) => [assignment.setting, assignment]));
  let config: ServeConfig = {};
  // The passphrase comes first, since it is often in a later file than the values that need it.
  const rank = ({ setting }: Assignment): number => Number(!ENCRYPTION.includes(setting));
  for (const assignment of assignments.toSorted((a, b) => rank(a) - rank(b))) {
    const { setting, name, place } = assignment;
    try {
      config = { ...config, ...apply(assignment, config) };
    } catch (error) {
      if (!(error instanceof BadValue)) throw error;
      findings.push({ verdict: 'refused', name, place, why: error.message });
      continue;
    }
    const last = setting.keys?.some((key) => key.includes('*')) ? assignment : (lastOf.get(setting) ?? assignment);
    if (last === assignment) findings.push({ verdict: 'used', name, place });
    else findings.push({ verdict: 'overridden', name, place, why: `${last.name} comes after it` });
  }
  return config;
}

function judgeKey({ key: name, text, place }: ConfEntry, config: ServeConfig): Finding {
  const refusal = whyKeyIsRefused(name, text, config);
  if (refusal) return { verdict: 'refused', name, place, why: refusal };
  const isDefault = asksForWhatLeveretDoes(name, text, config);
  const fallback = isDefault ? 'Leveret does that anyway' : 'Leveret does not know this key; is it misspelt?';
  return { verdict: 'ignored', name, place, why: whyKeyHasNoEffect(name) ?? fallback };
}

function judgeVariables(environment: Environment, config: ServeConfig): Finding[] {
  const known = new Set(SETTINGS.flatMap((setting) => variablesOf(setting).flatMap((name) => [name, `${name}_FILE`])));
  return Object.entries(environment).flatMap(([name, text]): Finding[] => {
    if (!text || known.has(name)) return [];
    const refusal = whyVariableIsRefused(name, text, config);
    const why = refusal ?? whyVariableHasNoEffect(name);
    return why ? [{ verdict: refusal ? 'refused' : 'ignored', name, place: '', why }] : [];
  });
}

function judgePlugins({ names, place }: PluginList): Finding[] {
  return names.map((name) => {
    const why = whyPluginIsRefused(name);
    if (why) return { verdict: 'refused', name, place, why };
    if (BUILT_IN_PLUGINS.includes(name)) return { verdict: 'used', name, place };
    return { verdict: 'ignored', name, place, why: 'nothing in Leveret does the work of this plugin' };
  });
}

function checkCombination(config: ServeConfig): void {
  if (config.inMemory && config.store) throw new OperatorError('--in-memory and --store exclude each other');
  if (config.advertise && !config.store) throw new OperatorError('--advertise is for a cluster, and needs --store');
  if (config.authMechanisms?.length === 0) {
    throw new OperatorError('auth_mechanisms leaves no way to log in; name PLAIN, AMQPLAIN or EXTERNAL');
  }
  checkDefinitionsSource(config);
  checkNewVhosts(config);
  checkPasswordRule(config);
}
