/** Prints in the formats of rabbitmqadmin's first version, which scripts parse. */

import { exactJson } from '../../base/exact-json.ts';
import { isObject } from '../../base/input.ts';
import { print } from '../ctl/output.ts';
import { printable } from '../printable.ts';

export const FORMATS = ['table', 'tsv', 'long', 'kvp', 'bash', 'raw_json', 'pretty_json'] as const;

type Format = (typeof FORMATS)[number];
type Row = readonly string[];

const FIRST_COLUMNS = ['vhost', 'name', 'type', 'source', 'destination', 'destination_type', 'routing_key'];
const JSON_COLUMNS = ['definition', 'value'];

function cell(value: unknown): string {
  if (value === undefined || value === null) return '';
  if (typeof value === 'boolean') return value ? 'True' : 'False';
  if (Array.isArray(value) && value.every((member) => typeof member === 'string')) return value.join(' ');
  return typeof value === 'object' ? exactJson(value) : String(value);
}

/** A plain name stays bare, as `for name in $(…)` needs. Any other is quoted, so that `eval` cannot run it. */
const shellWord = (name: string): string =>
  /^[\w@%+=:,./-]*$/.test(name) ? name : `'${name.replaceAll("'", "'\\''")}'`;

const valueAt = (item: unknown, column: string): unknown =>
  column.split('.').reduce((value, key) => (isObject(value) ? Reflect.get(value, key) : undefined), item);

function columnsOf(item: object, depth: number): string[] {
  return Object.entries(item).flatMap(([key, value]) => {
    if (!isObject(value) || JSON_COLUMNS.includes(key)) return key;
    return depth > 1 ? columnsOf(value, depth - 1).map((inner) => `${key}.${inner}`) : [];
  });
}

function boxed(columns: Row, rows: readonly Row[]): string[] {
  const widths = columns.map((name, at) =>
    rows.reduce((widest, row) => Math.max(widest, row[at]?.length ?? 0), name.length),
  );
  const rule = `+${widths.map((width) => '-'.repeat(width + 2)).join('+')}+`;
  const line = (row: Row): string => `| ${row.map((text, at) => text.padEnd(widths[at] ?? 0)).join(' | ')} |`;
  const centred = columns.map((name, at) => name.padStart(Math.floor(((widths[at] ?? 0) + name.length) / 2)));
  return [rule, line(centred), rule, ...rows.map(line), rule];
}

function long(columns: Row, rows: readonly Row[]): string[] {
  const width = Math.max(...columns.map(({ length }) => length));
  const rule = ['', '-'.repeat(80), ''];
  return [
    ...rule,
    ...rows.flatMap((row) => [...row.map((text, at) => `${columns[at]?.padStart(width)}: ${text}`), ...rule]),
  ];
}

export class Printer {
  private readonly format: Format;
  private readonly isQuiet: boolean;
  /** How many levels of an item's fields become columns. */
  private readonly depth: number;

  constructor(format: Format, isQuiet: boolean, depth: number) {
    this.format = format;
    this.isQuiet = isQuiet;
    this.depth = depth;
  }

  get showsAllFields(): boolean {
    return this.format.endsWith('json') || this.depth > 1;
  }

  asJson(): Printer {
    return new Printer('raw_json', this.isQuiet, this.depth);
  }

  note(text: string): void {
    if (!this.isQuiet) print([printable(text)]);
  }

  /** Without columns, all that the items have. */
  list(items: readonly object[], named: readonly string[]): void {
    const { format } = this;
    if (format.endsWith('json')) print([exactJson(items, format === 'pretty_json' ? 2 : undefined)]);
    else if (items.length === 0) this.note('No items');
    else print(this.lines(items, named.length > 0 ? named : this.allColumns(items)));
  }

  private allColumns(items: readonly object[]): string[] {
    const all = [...new Set(items.flatMap((item) => columnsOf(item, this.depth)))].sort();
    return [...new Set([...FIRST_COLUMNS.filter((name) => all.includes(name)), ...all])];
  }

  private lines(items: readonly object[], columns: Row): string[] {
    const rows = items.map((item) => columns.map((column) => printable(cell(valueAt(item, column)))));
    switch (this.format) {
      case 'tsv':
        return [...(this.isQuiet ? [] : [columns]), ...rows].map((row) => row.join('\t'));
      case 'kvp':
        return rows.map((row) => row.map((text, at) => `${columns[at]}=${JSON.stringify(text)}`).join(' '));
      case 'bash':
        return [rows.map((row) => shellWord(row[Math.max(0, columns.indexOf('name'))] ?? '')).join(' ')];
      case 'long':
        return long(columns, rows);
      default:
        return boxed(columns, rows);
    }
  }
}
