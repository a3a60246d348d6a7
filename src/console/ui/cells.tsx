import type { VNode } from 'preact';
import type { ObjectKind, Rate, Table } from '../lib/api.ts';
import { count, dateTime, type Instant, rate, relativeTime } from '../lib/format.ts';
import { exchangeLabel, fieldText, visible } from '../lib/names.ts';
import { DEFAULT_EXCHANGE, type Named, spansVhosts } from '../lib/paths.ts';
import { href } from '../lib/router.ts';
import type { Column } from './table.tsx';

export const None = (): VNode => <span class="none muted">–</span>;

export function Link({ to, children }: { to: readonly string[]; children: string }): VNode {
  return (
    <a class="link" href={href(to)}>
      {visible(children)}
    </a>
  );
}

export function ObjectLink({ kind, vhost, name }: Named & { kind: ObjectKind }): VNode {
  return <Link to={[`${kind}s`, vhost, name || DEFAULT_EXCHANGE]}>{exchangeLabel(name)}</Link>;
}

export function Key({ children }: { children: string | null | undefined }): VNode {
  return children ? <code>{visible(children)}</code> : <None />;
}

export function Time({ at }: { at: Instant }): VNode {
  return <time title={dateTime(at)}>{relativeTime(at)}</time>;
}

/** A field table, an entry to a line. */
export function Entries({ of }: { of: Table }): VNode {
  const entries = Object.entries(of);
  if (entries.length === 0) return <None />;
  return (
    <ul>
      {entries.map(([key, value]) => (
        <li key={key}>
          <code>
            <span class="muted">{visible(key)}:</span> {fieldText(value)}
          </code>
        </li>
      ))}
    </ul>
  );
}

/** Zeros recede, so that the eye finds the rows where something happens. */
export function numberColumn<Row>(
  title: string,
  sort: string | undefined,
  value: (row: Row) => number | null | undefined,
  format = count,
): Column<Row> {
  function cell(row: Row): VNode | string {
    const number = value(row);
    if (number === undefined || number === null) return <None />;
    return number === 0 ? <span class="muted">{format(0)}</span> : format(number);
  }
  return { title, sort, kind: 'number', cell };
}

/** The rate of one of a row's `message_stats`. */
export function rateColumn<Stat extends string, Row extends { message_stats?: { [K in `${Stat}_details`]?: Rate } }>(
  title: string,
  stat: Stat,
): Column<Row> {
  const details = `${stat}_details` as const;
  return numberColumn(title, `message_stats.${details}.rate`, (row) => row.message_stats?.[details]?.rate, rate);
}

export function vhostColumn<Row extends { vhost: string }>(): Column<Row> | false {
  return (
    spansVhosts() && { title: 'Vhost', sort: 'vhost', cell: ({ vhost }) => <span class="muted">{visible(vhost)}</span> }
  );
}
