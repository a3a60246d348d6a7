/** RabbitMQ's list of enabled plugins. Leveret loads no plugins, but the list decides which ports open by default. */
import { existsSync } from 'node:fs';
import { isAtom } from '../../base/erlang-terms.ts';
import { OperatorError } from '../operator-error.ts';
import type { Environment } from './conf-file.ts';
import { readTermFile } from './erlang-config.ts';
import type { ServerConfig } from './server-config.ts';

/** The plugins whose work Leveret does itself. */
export const BUILT_IN_PLUGINS: readonly string[] = [
  'rabbitmq_auth_mechanism_ssl',
  'rabbitmq_consistent_hash_exchange',
  'rabbitmq_delayed_message_exchange',
  'rabbitmq_management',
  'rabbitmq_management_agent',
  'rabbitmq_message_deduplication',
  'rabbitmq_prometheus',
  'rabbitmq_web_dispatch',
];

/** A plugin that matches also enables the one that the replacement names. */
const DEPENDENCIES: readonly (readonly [RegExp, string])[] = [
  [/^(rabbitmq_web_\w+)_examples$/, '$1'],
  [/^rabbitmq_web_(mqtt|stomp)(_examples)?$/, 'rabbitmq_$1'],
  [/^(rabbitmq_\w+)_(management|prometheus)$/, '$1'],
  [/^rabbitmq_\w+_(management|prometheus)$/, 'rabbitmq_$1'],
  [/^rabbitmq_(top|tracing)$/, 'rabbitmq_management'],
];

export interface PluginList {
  readonly names: readonly string[];
  /** The variable or the file. */
  readonly place: string;
}

/** Undefined where no list is given. `usualFile` counts if no variable names another. */
export function readPluginList(environment: Environment, usualFile: string | undefined): PluginList | undefined {
  const { RABBITMQ_ENABLED_PLUGINS: given, RABBITMQ_ENABLED_PLUGINS_FILE: namedFile } = environment;
  if (given) {
    const names = given === 'ALL' ? BUILT_IN_PLUGINS : (given.match(/[^\s,]+/g) ?? []);
    return { names, place: 'RABBITMQ_ENABLED_PLUGINS' };
  }
  const path = namedFile || usualFile;
  // RabbitMQ makes this file when the first plugin is enabled.
  if (!path || !existsSync(path)) return undefined;
  const list = readTermFile(path);
  if (!Array.isArray(list) || !list.every(isAtom)) {
    throw new OperatorError(`${path}: expected a list of names, such as [rabbitmq_management].`);
  }
  return { names: list.map(({ atom }) => atom), place: path };
}

export function withDependencies(names: readonly string[]): string[] {
  const implied = names.flatMap((name) => DEPENDENCIES.map(([plugin, needed]) => name.replace(plugin, needed)));
  return [...new Set([...names, ...implied])];
}

/** False where no list is given. */
export const isPluginEnabled = ({ plugins }: ServerConfig, name: string): boolean => plugins?.includes(name) === true;
