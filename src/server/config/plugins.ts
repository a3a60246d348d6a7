/** RabbitMQ's list of enabled plugins. Leveret loads no plugins, but the list decides which ports open by default. */
import { existsSync } from 'node:fs';
import { isAtom } from '../../base/erlang-terms.ts';
import { BUILT_IN_PLUGINS } from '../../model/plugins.ts';
import { OperatorError } from '../operator-error.ts';
import type { Environment } from './conf-file.ts';
import { readTermFile } from './erlang-config.ts';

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
