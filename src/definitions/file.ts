/** The shape of a definitions file. Unknown keys are ignored, since people annotate these files. */

import { z } from 'zod';
import { InvalidInput, isObject } from '../base/input.ts';
import { parseJson } from '../base/json.ts';
import type { Pacer } from '../base/pacer.ts';
import { AmqpError } from '../model/errors.ts';
import * as inputs from '../model/inputs.ts';
import { cleanName } from '../model/names.ts';
import * as entries from './entries.ts';
import { RabbitMqExport } from './from-rabbitmq.ts';
import type { Skipped } from './report.ts';

const { name } = inputs;
const objectName = inputs.shortString.transform(cleanName);
const vhost = name.optional();
/** As in RabbitMQ, the default in a file is not that of a PUT. */
const durable = inputs.flag.default(true);

const ENTRIES = {
  users: entries.user.extend({ name, limits: inputs.table.pipe(entries.userLimits).optional() }),
  vhosts: entries.vhost.extend({
    name,
    metadata: inputs.table.pipe(entries.vhost).optional(),
    limits: inputs.table.pipe(entries.vhostLimits).optional(),
  }),
  permissions: entries.permission.extend({ user: name, vhost }),
  topic_permissions: entries.topicPermission.extend({ user: name, vhost }),
  global_parameters: z.object({ name, value: inputs.json }),
  parameters: z.object({ name, vhost, component: z.string(), value: inputs.json, creator: name.optional() }),
  policies: entries.policy.extend({ name, vhost }),
  exchanges: entries.exchange.extend({ name: objectName, vhost, durable }),
  queues: entries.queue.extend({ name: objectName.pipe(name), vhost, durable, paused: inputs.flag.optional() }),
  bindings: entries.binding.extend({
    source: objectName,
    destination: objectName,
    destination_type: z.enum(['queue', 'exchange']),
    vhost,
  }),
};

/** The global parameter by which a broker knows the definitions of its last start. Exports and imports leave it out. */
export const IMPORTED_HASH_PARAMETER = 'imported_definition_hash_value';

type Section = keyof typeof ENTRIES;

export const SECTIONS = Object.keys(ENTRIES) as Section[];

export type DefinitionsFile = { readonly [Name in Section]: z.infer<(typeof ENTRIES)[Name]>[] } & {
  /** Present if the file is the export of one vhost. Only RabbitMQ 4.1 and later say of which. */
  readonly exportedVhost: { readonly name: string | undefined } | undefined;
  /** Other keys that hold a list of objects, as a misspelt section does. */
  readonly unknownSections: string[];
  /** What was left out in reading it. */
  readonly skipped: Skipped[];
};

function exportedVhostOf(given: Record<string, unknown>): DefinitionsFile['exportedVhost'] {
  const { original_vhost_name: name, rabbitmq_definition_format: format } = given;
  const hasExportedLists = ['policies', 'queues', 'exchanges', 'bindings'].every((section) => {
    const list = given[section];
    return Array.isArray(list) && list.every((entry) => entry?.vhost === undefined);
  });
  const looksLikeOne = 'rabbit_version' in given && hasExportedLists && !('vhosts' in given || 'users' in given);
  if (format !== 'single_virtual_host' && !looksLikeOne) return undefined;
  return { name: typeof name === 'string' ? name : undefined };
}

function labelOf(section: string, index: number, entry: unknown): string {
  const called = isObject(entry) ? (entry.name ?? entry.user ?? entry.source) : undefined;
  return `${section}[${index}]${typeof called === 'string' ? ` ${JSON.stringify(called.slice(0, 255))}` : ''}: `;
}

/** Programs that write these files put `null` for what is not set. Only a parameter's value may be `null` itself. */
function withoutNulls(entry: unknown): unknown {
  if (!isObject(entry)) return entry;
  return Object.fromEntries(Object.entries(entry).filter(([key, value]) => value !== null || key === 'value'));
}

/** Fills `file`, and pauses after each entry. */
function* readInto(file: Record<string, unknown>, source: Uint8Array | object): Generator<void> {
  const given = source instanceof Uint8Array ? parseJson(source) : source;
  if (given === undefined) throw new InvalidInput('the file is empty');
  if (!isObject(given)) throw new InvalidInput('definitions must be a JSON object');
  const keys = Object.keys(given);
  // A program that embeds the broker may pass `{}` for no definitions.
  if (!SECTIONS.some((section) => section in given) && (keys.length > 0 || given !== source)) {
    throw new InvalidInput(`the file has nothing to import: it has none of the sections ${SECTIONS.join(', ')}`);
  }
  const holdsEntries = (value: unknown): boolean => Array.isArray(value) && isObject(value[0]);
  file.unknownSections = keys.filter((key) => !Object.hasOwn(ENTRIES, key) && holdsEntries(given[key]));
  file.exportedVhost = exportedVhostOf(given);
  const fromRabbitMq = RabbitMqExport.of(given);
  file.skipped = fromRabbitMq?.skipped ?? [];
  for (const [section, schema] of Object.entries<z.ZodType>(ENTRIES)) {
    const list = given[section] ?? [];
    if (!Array.isArray(list)) throw new InvalidInput(`${section}: expected a list`);
    const valid: unknown[] = [];
    file[section] = valid;
    for (const [index, entry] of list.entries()) {
      const mended = fromRabbitMq ? fromRabbitMq.mend(section, entry) : entry;
      if (mended !== undefined)
        valid.push(inputs.validate(schema, withoutNulls(mended), labelOf(section, index, entry)));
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
export async function readDefinitionsPaced(source: object, pacer: Pacer): Promise<DefinitionsFile> {
  const file = {};
  await pacer.each(readInto(file, source), () => undefined);
  return file as DefinitionsFile;
}

/** Turns a refusal from `check` into an InvalidInput that names the entry. */
export function checkEntry<Result>(label: string, check: () => Result): Result {
  try {
    return check();
  } catch (error) {
    if (error instanceof AmqpError) throw new InvalidInput(`${label}: ${error.detail}`);
    throw error instanceof InvalidInput ? new InvalidInput(`${label}: ${error.message}`) : error;
  }
}
