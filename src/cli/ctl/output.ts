import { exactJson } from '../../base/exact-json.ts';
import { isObject } from '../../base/input.ts';
import { printable, printableJson } from '../printable.ts';

export const FORMATTERS = ['table', 'pretty_table', 'json', 'csv'] as const;

export interface OutputOptions {
  readonly formatter: (typeof FORMATTERS)[number];
  readonly quiet?: boolean;
  readonly silent?: boolean;
  readonly tableHeaders?: boolean;
}

function cell(value: unknown): string {
  if (value === undefined || value === null) return '';
  if (Array.isArray(value)) return `[${value.map(cell).join(', ')}]`;
  if (typeof value !== 'object') return String(value);
  // rabbitmqctl prints a table as Erlang does: [{"x-message-ttl",1000}]
  const pairs = Object.entries(value).map(([key, entry]) => `{${exactJson(key)},${exactJson(entry)}}`);
  return `[${pairs.join(',')}]`;
}

/** A spreadsheet runs a cell that starts like a formula, even a quoted one. An apostrophe in front keeps it text. */
function csvCell(text: string): string {
  const isFormula = /^\s*[=+\-@]/.test(text) && !/^-\d+(\.\d+)?$/.test(text);
  return `"${isFormula ? "'" : ''}${text.replaceAll('"', '""')}"`;
}

export function print(lines: readonly string[]): void {
  process.stdout.write(lines.map((line) => `${line}\n`).join(''));
}

/** For a command that only reads and prints: once a reader such as `head` has left, nothing remains to be done. */
export function exitWhenReaderLeaves(): void {
  process.stdout.once('error', () => process.exit(0));
}

export const messageCount = (count: number): string => `${count} message${count === 1 ? '' : 's'}`;

/** Prints in the forms that scripts written for rabbitmqctl parse. */
export class Output {
  private readonly options: OutputOptions;

  constructor(options: OutputOptions) {
    this.options = options;
  }

  get isJson(): boolean {
    return this.options.formatter === 'json';
  }

  /** What is being done. Only people need it. */
  banner(text: string): void {
    const { quiet, silent, formatter } = this.options;
    if (!quiet && !silent && formatter.endsWith('table')) print([printable(text)]);
  }

  /** An outcome in words, or `data` when JSON is asked for. */
  result(lines: string | readonly string[], data: object = { result: 'ok' }): void {
    this.data(this.options.silent ? [] : lines, data);
  }

  /** What was asked for, which `--silent` leaves in. */
  data(lines: string | readonly string[], data: unknown): void {
    print(this.isJson ? [printableJson(exactJson(data))] : [lines].flat().map(printable));
  }

  table(columns: readonly string[], rows: readonly (readonly unknown[])[]): void {
    const { formatter, silent, tableHeaders = true } = this.options;
    if (formatter === 'json') {
      const objects = rows.map((row) => Object.fromEntries(columns.map((column, at) => [column, row[at] ?? ''])));
      print(['[', ...objects.map((object, at) => `${at === 0 ? '' : ','}${printableJson(exactJson(object))}`), ']']);
      return;
    }
    const header = rows.length > 0 && tableHeaders && !silent ? [columns] : [];
    const cells = [...header, ...rows].map((row) =>
      row.map((value, at) =>
        printable(columns[at] === 'properties' && isObject(value) ? exactJson(value) : cell(value)),
      ),
    );
    if (formatter === 'csv') print(cells.map((row) => row.map(csvCell).join(',')));
    else if (formatter === 'pretty_table') print(aligned(cells));
    else print(cells.map((row) => row.join('\t')));
  }
}

function aligned(rows: readonly string[][]): string[] {
  const widths = rows.reduce<number[]>(
    (widest, row) => row.map((text, at) => Math.max(text.length, widest[at] ?? 0)),
    [],
  );
  return rows.map((row) =>
    row
      .map((text, at) => text.padEnd(widths[at] ?? 0))
      .join('  ')
      .trimEnd(),
  );
}
