import { ArrowDown, ArrowUp } from 'lucide-preact';
import type { ComponentChildren, VNode } from 'preact';
import { exactJson } from '../lib/json.ts';

export interface Column<Row> {
  readonly title: string;
  readonly cell: (row: Row) => ComponentChildren;
  /** Numbers align right, prose wraps, and actions have no visible title. */
  readonly kind?: 'number' | 'prose' | 'actions';
  /** The field by which the API sorts this column. */
  readonly sort?: string;
}

export interface Order {
  readonly field: string;
  readonly descending: boolean;
}

export interface TableProps<Row> {
  /** A column that is `false` is left out. */
  readonly columns: readonly (Column<Row> | false)[];
  readonly rows: readonly Row[];
  readonly rowKey: (row: Row) => unknown;
  readonly empty: VNode | null;
  readonly sorting?: Sorting;
}

interface Sorting {
  readonly order: Order;
  readonly onChange: (order: Order) => void;
}

function Heading<Row>({ column, sorting }: { column: Column<Row>; sorting: Sorting | undefined }): VNode {
  const { title, kind, sort: field } = column;
  if (!sorting || !field) {
    return <th class={kind}>{kind === 'actions' ? <span class="visually-hidden">{title}</span> : title}</th>;
  }
  const { order, onChange } = sorting;
  const active = order.field === field;
  // Whoever sorts by a number is looking for the largest.
  const descending = active ? !order.descending : kind === 'number';
  return (
    <th class={kind} aria-sort={active ? (order.descending ? 'descending' : 'ascending') : undefined}>
      <button type="button" onClick={() => onChange({ field, descending })}>
        {title}
        {active && (order.descending ? <ArrowDown /> : <ArrowUp />)}
      </button>
    </th>
  );
}

export function Table<Row>({ columns, rows, rowKey, empty, sorting }: TableProps<Row>): VNode | null {
  if (rows.length === 0) return empty;
  const shown = columns.filter((column) => column !== false);
  return (
    <div class="table">
      <table>
        <thead>
          <tr>
            {shown.map((column) => (
              <Heading key={column.title} column={column} sorting={sorting} />
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={exactJson(rowKey(row))}>
              {shown.map(({ title, kind, cell }) => (
                <td key={title} class={kind} data-label={title}>
                  {kind ? cell(row) : <div class="cell">{cell(row)}</div>}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
