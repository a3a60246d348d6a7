/**
 * RabbitMQ exports some things that no import here could take as they are. This mends or skips those, and only those,
 * so that a slip in a file that someone has edited is still refused.
 */
import { isObject } from '../base/input.ts';
import { compilePattern } from '../base/pattern.ts';
import { fieldFromJson, type JsonValue } from '../codec/field-values.ts';
import { EXCHANGE_SETTINGS } from '../model/exchange-settings.ts';
import { RESERVED_PREFIX } from '../model/names.ts';
import { QUEUE_TYPE_ARGUMENT } from '../model/queue-settings.ts';
import { InvalidValue, MAX_DURATION_MS, type Setting } from '../model/settings.ts';
import { OWN_QUEUE_SETTINGS } from './for-rabbitmq.ts';
import type { Skipped } from './report.ts';

type Entry = Record<string, unknown>;

/** RabbitMQ checks these only on the exchange types of their plugins. */
const PLUGIN_SETTINGS = [EXCHANGE_SETTINGS.hashHeader, EXCHANGE_SETTINGS.hashProperty, EXCHANGE_SETTINGS.delayedType];
const DURATION_KEYS = ['message-ttl', 'expires', 'consumer-timeout'];
const SHARDING_KEYS = ['shards-per-node', 'routing-key'];

const entriesOf = (list: unknown): Entry[] => (Array.isArray(list) ? list.filter(isObject) : []);

/** `rabbitmqctl` writes some objects as lists of pairs. */
function withObjectAt(key: string, entry: Entry): Entry {
  const pairs = entry[key];
  return Array.isArray(pairs) && pairs.every(Array.isArray) ? { ...entry, [key]: Object.fromEntries(pairs) } : entry;
}

/** What a valid expression uses that Leveret's patterns lack. */
function unsupportedIn(pattern: unknown): string | undefined {
  try {
    if (typeof pattern === 'string') compilePattern(pattern);
    return undefined;
  } catch (error) {
    const { message } = error as Error;
    return message.includes('not supported') ? `in its pattern, ${message}` : undefined;
  }
}

function refuses({ parse }: Setting, value: unknown): boolean {
  try {
    parse(fieldFromJson(value as JsonValue));
    return false;
  } catch (error) {
    return error instanceof InvalidValue;
  }
}

/** Each method gives the entry as it is to be imported, or undefined to skip it. */
export class RabbitMqExport {
  readonly skipped: Skipped[] = [];
  private readonly declared: ReadonlySet<string>;
  /** Only `rabbitmqctl` exports bindings without their ends, and only it writes limits as a list. */
  private readonly isFromCtl: boolean;

  private constructor(file: Entry) {
    const keysOf = (kind: string): string[] =>
      entriesOf(file[`${kind}s`]).map(({ vhost, name }) => JSON.stringify([kind, vhost, name]));
    this.declared = new Set([...keysOf('queue'), ...keysOf('exchange')]);
    this.isFromCtl = entriesOf(file.vhosts).some(({ limits }) => Array.isArray(limits));
  }

  /** Undefined for a file that does not say that RabbitMQ wrote it. */
  static of(file: Entry): RabbitMqExport | undefined {
    return 'rabbitmq_version' in file && file.product_name !== 'Leveret' ? new RabbitMqExport(file) : undefined;
  }

  mend(section: string, entry: unknown): unknown {
    if (!isObject(entry)) return entry;
    switch (section) {
      case 'vhosts':
      case 'users':
        return withObjectAt('limits', entry);
      case 'permissions':
        return this.unless(
          'permission',
          entry.user,
          entry,
          [entry.configure, entry.write, entry.read].map(unsupportedIn).find(Boolean),
        );
      case 'policies':
        return this.policy('policy', entry, entry);
      case 'parameters': {
        if (entry.component !== 'operator_policy' || !isObject(entry.value)) return entry;
        const value = this.policy('operator policy', entry, withObjectAt('definition', entry.value));
        return value && { ...entry, value };
      }
      case 'queues':
        return this.withoutRefused('queue', this.withType(entry), OWN_QUEUE_SETTINGS);
      case 'exchanges':
        return `${entry.type}`.startsWith('x-') ? entry : this.withoutRefused('exchange', entry, PLUGIN_SETTINGS);
      case 'bindings':
        return this.binding(entry);
      default:
        return entry;
    }
  }

  private policy(kind: string, entry: Entry, rules: Entry): Entry | undefined {
    const { definition, pattern } = rules;
    if (!isObject(definition)) return rules;
    const isSharding = SHARDING_KEYS.some((key) => key in definition);
    if (!this.unless(kind, entry.name, entry, isSharding ? 'sharding is not supported' : unsupportedIn(pattern)))
      return undefined;
    const tooLong = DURATION_KEYS.filter((key) => Number(definition[key]) > MAX_DURATION_MS);
    if (tooLong.length > 0) this.skip(`keys of ${kind}`, entry.name, entry, `cut to ten years: ${tooLong.join(', ')}`);
    return {
      ...rules,
      definition: { ...definition, ...Object.fromEntries(tooLong.map((key) => [key, MAX_DURATION_MS])) },
    };
  }

  /** RabbitMQ 3.13 wrote the word where a queue had its vhost's default type. */
  private withType(entry: Entry): Entry {
    if (!isObject(entry.arguments) || entry.arguments[QUEUE_TYPE_ARGUMENT] !== 'undefined') return entry;
    const { [QUEUE_TYPE_ARGUMENT]: _word, ...others } = entry.arguments;
    return {
      ...entry,
      arguments: typeof entry.type === 'string' ? { ...others, [QUEUE_TYPE_ARGUMENT]: entry.type } : others,
    };
  }

  /** RabbitMQ keeps any value of an argument that means nothing to it. */
  private withoutRefused(kind: string, entry: Entry, settings: readonly Setting[]): Entry {
    const given = entry.arguments;
    if (!isObject(given)) return entry;
    const refused = settings.filter((each) => each.argument in given && refuses(each, given[each.argument]));
    if (refused.length === 0) return entry;
    const names = refused.map(({ argument }) => argument);
    this.skip(`arguments of ${kind}`, entry.name, entry, `not valid here: ${names.join(', ')}`);
    return { ...entry, arguments: Object.fromEntries(Object.entries(given).filter(([key]) => !names.includes(key))) };
  }

  private binding(entry: Entry): Entry | undefined {
    const { vhost, source, destination, destination_type: kind } = entry;
    const isAbsent = (of: unknown, name: unknown): boolean => !this.declared.has(JSON.stringify([of, vhost, name]));
    const isLeftOut = (of: unknown, name: unknown): boolean =>
      isAbsent(of, name) && (`${name}`.startsWith(RESERVED_PREFIX) ? of === 'queue' : this.isFromCtl && name !== '');
    const reason = 'one of its ends is not in the export, as exclusive queues and internal exchanges are not';
    const lacksEnd = isLeftOut('exchange', source) || isLeftOut(kind, destination);
    return this.unless('binding', `${source} -> ${destination}`, entry, lacksEnd ? reason : undefined);
  }

  private unless(kind: string, name: unknown, entry: Entry, reason: string | undefined): Entry | undefined {
    if (reason === undefined) return entry;
    this.skip(kind, name, entry, reason);
    return undefined;
  }

  private skip(kind: string, name: unknown, { vhost }: Entry, reason: string): void {
    this.skipped.push({ kind, name: `${name}`, ...(typeof vhost === 'string' && { vhost }), reason });
  }
}
