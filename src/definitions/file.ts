/** The shape of a definitions file. Unknown keys are ignored, since people annotate these files. */

import { z } from 'zod';
import { InvalidInput, isObject, parseJson } from '../base/json.ts';
import { eachPaced } from '../base/pacing.ts';
import { AmqpError } from '../model/errors.ts';
import * as inputs from '../model/inputs.ts';
import { cleanName } from '../model/names.ts';
import * as entries from './entries.ts';

const { name } = inputs;
const objectName = inputs.shortString.transform(cleanName);
const vhost = name.optional();

const ENTRIES = {
  users: entries.user.extend({ name, limits: inputs.table.pipe(entries.userLimits).optional() }),
  vhosts: entries.vhost.extend({ name, metadata: inputs.table.pipe(entries.vhost).optional() }),
  permissions: entries.permission.extend({ user: name, vhost }),
  topic_permissions: entries.topicPermission.extend({ user: name, vhost }),
  global_parameters: z.object({ name, value: inputs.json }),
  parameters: z.object({ name, vhost, component: z.string(), value: inputs.json }),
  policies: entries.policy.extend({ name, vhost }),
  exchanges: entries.exchange.extend({ name: objectName, vhost }),
  queues: entries.queue.extend({ name: objectName.pipe(name), vhost }),
  bindings: entries.binding.extend({
    source: objectName,
    destination: objectName,
    destination_type: z.enum(['queue', 'exchange']),
    vhost,
  }),
};

/** The global parameter by which a broker knows the definitions of its last start. Exports and imports leave it out. */
export const IMPORTED_HASH_PARAMETER = 'imported_definition_hash_value';

export type DefinitionsFile = { readonly [Section in keyof typeof ENTRIES]: z.infer<(typeof ENTRIES)[Section]>[] };

function labelOf(section: string, index: number, entry: unknown): string {
  const called = isObject(entry) ? (entry.name ?? entry.user ?? entry.source) : undefined;
  return `${section}[${index}]${typeof called === 'string' ? ` ${JSON.stringify(called.slice(0, 255))}` : ''}: `;
}

/** Fills `file`, and pauses after each entry. */
function* readInto(file: Record<string, unknown[]>, source: Uint8Array | object): Generator<void> {
  const given = source instanceof Uint8Array ? parseJson(source) : source;
  if (given === undefined) throw new InvalidInput('the file is empty');
  if (!isObject(given)) throw new InvalidInput('definitions must be a JSON object');
  for (const [section, schema] of Object.entries<z.ZodType>(ENTRIES)) {
    const list = given[section] ?? [];
    if (!Array.isArray(list)) throw new InvalidInput(`${section}: expected a list`);
    file[section] = [];
    for (const [index, entry] of list.entries()) {
      file[section].push(inputs.validate(schema, entry, labelOf(section, index, entry)));
      yield;
    }
  }
}

/** Takes a file's bytes or its parsed JSON. Throws an InvalidInput that names the entry at fault. */
export function readDefinitions(source: Uint8Array | object): DefinitionsFile {
  const file = {};
  Array.from(readInto(file, source));
  return file as DefinitionsFile;
}

/** The same, for a broker that has clients to serve meanwhile. */
export async function readDefinitionsPaced(source: object): Promise<DefinitionsFile> {
  const file = {};
  await eachPaced(readInto(file, source), () => undefined);
  return file as DefinitionsFile;
}

/** Whatever `check` refuses, the file is invalid, and the refusal names the entry. */
export function checkEntry<Result>(label: string, check: () => Result): Result {
  try {
    return check();
  } catch (error) {
    if (error instanceof AmqpError) throw new InvalidInput(`${label}: ${error.detail}`);
    throw error instanceof InvalidInput ? new InvalidInput(`${label}: ${error.message}`) : error;
  }
}
