import type { Context, CtlCommand } from './command.ts';
import { CtlFailure } from './failure.ts';

type Column<Item> = (item: Item) => unknown;

interface Listing<Item> extends Omit<CtlCommand, 'run'> {
  readonly banner: (context: Context, ...args: string[]) => string;
  readonly fetch: (
    context: Context & { readonly columns: readonly string[] },
    ...args: string[]
  ) => Promise<readonly Item[]>;
  /** Columns shown unless others are named: fields of the API's answer, or keys of `derived`. */
  readonly shown: readonly string[];
  /** Further columns. If there are any, the command takes column names as its arguments. */
  readonly offered?: readonly string[];
  readonly derived?: Readonly<Record<string, Column<Item>>>;
}

/** Leveret's own columns of times. RabbitMQ's `connected_at` stays a number, as scripts expect it. */
const TIMES = /(?<!^connected)_at$/;

const isoTime = (epochMs: unknown): unknown =>
  typeof epochMs === 'number' ? new Date(epochMs).toISOString() : epochMs;

/** A command that prints a table. */
export function listing<Item extends object>(spec: Listing<Item>): CtlCommand {
  const { shown, offered, derived = {} } = spec;
  const known = [...new Set([...shown, ...(offered ?? []), ...Object.keys(derived)])];

  function chosenColumns(args: readonly string[]): readonly string[] {
    const names = args.flatMap((arg) => arg.split(',')).filter((name) => name !== '');
    const unknown = names.filter((name) => !known.includes(name));
    if (unknown.length === 0) return names.length > 0 ? names : shown;
    throw new CtlFailure(
      'usage',
      `Info key(s) ${unknown.join(', ')} are not supported. Choose from ${known.join(', ')}`,
    );
  }

  return {
    ...spec,
    usage: offered ? `${spec.usage} [columns...]` : spec.usage,
    help: `${spec.help}\nColumns: ${known.join(', ')}`,
    async run(context: Context, ...args: string[]): Promise<void> {
      const columns = offered ? chosenColumns(args.slice(spec.usage.split(' ').length - 1)) : shown;
      context.out.banner(spec.banner(context, ...args));
      const items = await spec.fetch({ ...context, columns }, ...args);
      const read = columns.map((name): Column<Item> => derived[name] ?? ((item) => Reflect.get(item, name)));
      context.out.table(
        columns,
        items.map((item) =>
          read.map((column, at) => (TIMES.test(columns[at] ?? '') ? isoTime(column(item)) : column(item))),
        ),
      );
    },
  };
}
