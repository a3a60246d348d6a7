/** The shape of a definitions file. Unknown keys are ignored, since people annotate these files. */
import { z } from 'zod';
import { cleanName } from '../../model/names.ts';
import { badRequest, refusalOf } from '../api/errors.ts';
import { isObject, parseJson, validate } from '../api/json.ts';
import { eachPaced } from '../pacing.ts';
import * as inputs from '../schemas/inputs.ts';
import { objectKind } from '../schemas/topology.ts';

const { name } = inputs;
const objectName = inputs.shortString.transform(cleanName);
const vhost = name.optional();

const ENTRIES = {
  users: inputs.user.extend({ name, limits: inputs.table.pipe(inputs.userLimits).optional() }),
  vhosts: inputs.vhost.extend({ name, metadata: inputs.table.pipe(inputs.vhost).optional() }),
  permissions: inputs.permission.extend({ user: name, vhost }),
  topic_permissions: inputs.topicPermission.extend({ user: name, vhost }),
  global_parameters: z.object({ name, value: inputs.json }),
  parameters: z.object({ name, vhost, component: z.string(), value: inputs.json }),
  policies: inputs.policy.extend({ name, vhost }),
  exchanges: inputs.exchange.extend({ name: objectName, vhost }),
  queues: inputs.queue.extend({ name: objectName.pipe(name), vhost }),
  bindings: inputs.binding.extend({ source: objectName, destination: objectName, destination_type: objectKind, vhost }),
};

export type DefinitionsFile = { readonly [Section in keyof typeof ENTRIES]: z.infer<(typeof ENTRIES)[Section]>[] };

function labelOf(section: string, index: number, entry: unknown): string {
  const called = isObject(entry) ? (entry.name ?? entry.user ?? entry.source) : undefined;
  return `${section}[${index}]${typeof called === 'string' ? ` ${JSON.stringify(called.slice(0, 255))}` : ''}: `;
}

/** Fills `file`, and pauses after each entry. */
function* readInto(file: Record<string, unknown[]>, source: Uint8Array | object): Generator<void> {
  const given = source instanceof Uint8Array ? parseJson(source) : source;
  if (given === undefined) throw badRequest('the file is empty');
  if (!isObject(given)) throw badRequest('definitions must be a JSON object');
  for (const [section, schema] of Object.entries<z.ZodType>(ENTRIES)) {
    const entries = given[section] ?? [];
    if (!Array.isArray(entries)) throw badRequest(`${section}: expected a list`);
    file[section] = [];
    for (const [index, entry] of entries.entries()) {
      file[section].push(validate(schema, entry, labelOf(section, index, entry)));
      yield;
    }
  }
}

/** Takes a file's bytes or its parsed JSON. Throws an ApiError that names the entry at fault. */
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
    const refusal = refusalOf(error);
    throw refusal ? badRequest(`${label}: ${refusal.message}`) : error;
  }
}
