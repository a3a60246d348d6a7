import type { Field, FieldTable } from '../codec/field-table.ts';
import { fieldFromJson, integerOf, type JsonValue, numberOf, TYPE_NAMES, textOf } from '../codec/field-values.ts';
import { fitsShortString } from '../codec/wire.ts';
import type { QueueType } from './broker-settings.ts';
import { preconditionFailed } from './errors.ts';

/** Ten years, as in RabbitMQ. */
export const MAX_DURATION_MS = 315_360_000_000;

export class InvalidValue extends Error {}

type Parser<Value> = (field: Field) => Value;

export interface Setting<Value = unknown> {
  readonly argument: string;
  /** Absent where a setting is fixed when its owner is declared. */
  readonly policy?: string;
  /** Throws InvalidValue. */
  readonly parse: Parser<Value>;
  /** Whether the lowest of argument, policy and operator policy applies. Otherwise the argument does. */
  readonly lowestWins?: boolean;
  /** A policy or an operator policy applies even where the argument is lower. */
  readonly policyWins?: boolean;
  /** For a rate: the setting that gives its interval. Sources are compared by their rates. */
  readonly per?: { readonly setting: Setting<number>; readonly byDefault: number };
  /** The name of an earlier setting in the table. Only the source of that one can give this one. */
  readonly goesWith?: string;
  /** The one queue type that takes it. */
  readonly only?: QueueType;
}

export type SettingsTable = Readonly<Record<string, Setting>>;
export type SettingsOf<Table extends SettingsTable> = {
  readonly [Name in keyof Table]?: ReturnType<Table[Name]['parse']>;
};
export type PolicyDefinition = Readonly<Record<string, JsonValue>>;

function wrongType(field: Field): never {
  throw new InvalidValue(`{unacceptable_type,${TYPE_NAMES[field.type]}}`);
}

export function integer(min: number, max: number = Infinity): Parser<number> {
  return (field) => {
    const value = integerOf(field);
    if (value === undefined) throw new InvalidValue(`"expected integer, got ${TYPE_NAMES[field.type]}"`);
    if (value > 0 && value < min) throw new InvalidValue(`{value_too_small,${value}}, the minimum is ${min}`);
    if (value < min) throw new InvalidValue(value === 0 ? '{value_zero,0}' : `{value_negative,${value}}`);
    if (value > max) throw new InvalidValue(`{value_too_large,${value}}, the maximum is ${max}`);
    return value;
  };
}

export const text: Parser<string> = (field) => textOf(field) ?? wrongType(field);

/** The name of an exchange, or a routing key. */
export const shortText: Parser<string> = (field) => {
  const value = text(field);
  if (!fitsShortString(value)) throw new InvalidValue('it is longer than 255 bytes');
  return value;
};

export const flag: Parser<boolean> = (field) => (field.type === 't' ? field.value : wrongType(field));

export const factor: Parser<number> = (field) => {
  const value = numberOf(field) ?? wrongType(field);
  if (!(value >= 1 && Number.isFinite(value))) throw new InvalidValue(`${value} is not a factor of 1 or more`);
  return value;
};

const DAY_MS = 86_400_000;
const UNITS_MS = { Y: 365 * DAY_MS, M: 30 * DAY_MS, D: DAY_MS, h: 3_600_000, m: 60_000, s: 1000 };

/** Reads an interval as RabbitMQ writes them for streams, such as `7D`. Undefined for any other text. */
export function intervalMs(given: string): number | undefined {
  const [, count, unit] = /^(\d{1,15})([YMDhms])$/.exec(given) ?? [];
  return Number(count) > 0 ? Number(count) * UNITS_MS[unit as keyof typeof UNITS_MS] : undefined;
}

/** Keeps the text, which is what people read and write. */
export const maxAge: Parser<string> = (field) => {
  const value = text(field);
  if (intervalMs(value) !== undefined) return value;
  throw new InvalidValue('invalid_max_age: give a positive integer and then Y, M, D, h, m or s');
};

export function oneOf<const Choice extends string>(...choices: Choice[]): Parser<Choice> {
  return (field) => {
    const value = text(field);
    const choice = choices.find((each) => each === value);
    if (choice === undefined) throw new InvalidValue(`'${value}' is not one of ${choices.join(', ')}`);
    return choice;
  };
}

/** Throws a 406 that names the first invalid argument. Unknown arguments are allowed. */
export function checkArguments(table: SettingsTable, given: FieldTable, label: string): void {
  for (const { argument, parse } of Object.values(table)) {
    const field = given.get(argument);
    try {
      if (field) parse(field);
    } catch (error) {
      throw error instanceof InvalidValue ? invalidArgument(argument, label, error.message) : error;
    }
  }
}

export const invalidArgument = (argument: string, label: string, cause: string): Error =>
  preconditionFailed(`invalid arg '${argument}' for ${label}: ${cause}`);

/** Where the settings of one queue or exchange can come from. */
export interface SettingSources {
  readonly arguments: FieldTable;
  readonly policy?: PolicyDefinition | undefined;
  readonly operatorPolicy?: PolicyDefinition | undefined;
}

const PRECEDENCE = ['argument', 'operator_policy', 'policy'] as const;
type Source = (typeof PRECEDENCE)[number];

export interface EffectiveSetting {
  readonly name: string;
  readonly setting: Setting;
  readonly value: unknown;
  readonly source: Source;
}

function givenBy(source: Source, { argument, policy }: Setting, sources: SettingSources): Field | undefined {
  if (source === 'argument') return sources.arguments.get(argument);
  const definition = source === 'policy' ? sources.policy : sources.operatorPolicy;
  const value = policy === undefined ? undefined : definition?.[policy];
  return value === undefined ? undefined : fieldFromJson(value);
}

function valueFrom(source: Source, setting: Setting, sources: SettingSources): unknown {
  const field = givenBy(source, setting, sources);
  try {
    return field && setting.parse(field);
  } catch (error) {
    // A release that did not know the argument has stored it unchecked. It goes on having no effect.
    if (error instanceof InvalidValue) return undefined;
    throw error;
  }
}

/** How much a limit lets through. A negative one lets everything through. */
function allowanceOf({ setting: { per }, value, source }: EffectiveSetting, sources: SettingSources): number {
  const interval = per ? Number(valueFrom(source, per.setting, sources) ?? per.byDefault) : 1;
  return Number(value) < 0 ? Infinity : Number(value) / interval;
}

/** `earlier` is of a source that comes first in `PRECEDENCE`. */
function overrules(later: EffectiveSetting, earlier: EffectiveSetting, sources: SettingSources): boolean {
  const { policyWins, lowestWins = false } = later.setting;
  if (policyWins && earlier.source === 'argument') return true;
  return lowestWins && allowanceOf(later, sources) < allowanceOf(earlier, sources);
}

export function effectiveSettings(table: SettingsTable, sources: SettingSources): EffectiveSetting[] {
  const effective = new Map<string, EffectiveSetting>();
  for (const [name, setting] of Object.entries(table)) {
    for (const source of PRECEDENCE) {
      const value = valueFrom(source, setting, sources);
      if (value === undefined || (setting.goesWith && effective.get(setting.goesWith)?.source !== source)) continue;
      const [given, earlier] = [{ name, setting, value, source }, effective.get(name)];
      if (!earlier || overrules(given, earlier, sources)) effective.set(name, given);
    }
  }
  return [...effective.values()];
}

const NO_SETTINGS = {};

export function resolveSettings<Table extends SettingsTable>(table: Table, sources: SettingSources): SettingsOf<Table> {
  if (sources.arguments.size === 0 && !sources.policy && !sources.operatorPolicy) return NO_SETTINGS;
  return Object.fromEntries(
    effectiveSettings(table, sources).map(({ name, value }) => [name, value]),
  ) as SettingsOf<Table>;
}
