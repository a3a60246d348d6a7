import type { Field } from '../../codec/field-table.ts';
import { fingerprint, integerOf, textOf } from '../../codec/field-values.ts';
import { headerOf } from '../../codec/properties.ts';
import type { Message } from '../../model/message.ts';
import { flag, InvalidValue, intervalMs, type SettingsOf, shortText } from '../../model/settings.ts';
import { OFFSET_HEADER } from './offset-header.ts';

const FILTER_VALUE_HEADER = 'x-stream-filter-value';

/** Where a reader starts. `atMs` is a time of the wall clock. */
export type Start = 'first' | 'last' | 'next' | { offset: number } | { atMs: number } | { agoMs: number };

/** Throws InvalidValue. */
function parseStart(field: Field): Start {
  const offset = integerOf(field);
  if (offset !== undefined) return { offset: Math.min(offset, Number.MAX_SAFE_INTEGER) };
  if (field.type === 'T') return { atMs: Number(field.value) * 1000 };
  const text = textOf(field);
  if (text === 'first' || text === 'last' || text === 'next') return text;
  const agoMs = text === undefined ? undefined : intervalMs(text);
  if (agoMs !== undefined) return { agoMs };
  throw new InvalidValue(
    'invalid_stream_offset_arg: give first, last, next, an integer, a timestamp, or an interval such as 7D',
  );
}

function parseFilterValues(field: Field): string[] {
  const values = field.type === 'A' ? field.value : [field];
  if (values.some(({ type }) => type !== 'S')) throw new InvalidValue('give a string, or an array of strings');
  return values.map(fingerprint);
}

/** LavinMQ takes the words as well as the booleans. */
function parseSwitch(field: Field): boolean {
  const text = textOf(field);
  return text === 'true' || text === 'false' ? text === 'true' : flag(field);
}

function parseGroupName(field: Field): string {
  const name = shortText(field);
  if (name === '') throw new InvalidValue('the name is empty');
  return name;
}

/** The arguments of `basic.consume` that only a stream takes. */
export const STREAM_CONSUMER_SETTINGS = {
  start: { argument: OFFSET_HEADER, parse: parseStart },
  filterValues: { argument: 'x-stream-filter', parse: parseFilterValues },
  matchesUnfiltered: { argument: 'x-stream-match-unfiltered', parse: flag },
  isTracked: { argument: 'x-stream-automatic-offset-tracking', parse: parseSwitch },
  group: { argument: 'x-stream-group', parse: parseGroupName },
} as const;

export type ReaderSettings = SettingsOf<typeof STREAM_CONSUMER_SETTINGS>;

/** Lets through the messages whose `x-stream-filter-value` is one of some strings. */
export class Filter {
  /** Equal for two filters exactly when they let the same messages through. */
  readonly signature: string;
  private readonly values: ReadonlySet<string>;
  private readonly matchesUnfiltered: boolean;

  private constructor(values: readonly string[], matchesUnfiltered: boolean) {
    this.values = new Set(values);
    this.matchesUnfiltered = matchesUnfiltered;
    this.signature = [matchesUnfiltered, ...[...this.values].sort()].join();
  }

  static of({ filterValues = [], matchesUnfiltered = false }: ReaderSettings): Filter | undefined {
    return filterValues.length > 0 ? new Filter(filterValues, matchesUnfiltered) : undefined;
  }

  matches(message: Message): boolean {
    const value = headerOf(message, FILTER_VALUE_HEADER);
    return value?.type === 'S' ? this.values.has(fingerprint(value)) : this.matchesUnfiltered;
  }
}
