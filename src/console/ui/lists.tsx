import { ChevronFirst, ChevronLast, ChevronLeft, ChevronRight } from 'lucide-preact';
import type { VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import type { Page } from '../lib/api.ts';
import { count } from '../lib/format.ts';
import { Refusal } from '../lib/http.ts';
import { param, type Query, setParams, withQuery } from '../lib/router.ts';
import { type Resource, useResource } from '../lib/use-resource.ts';
import { IconButton } from './button.tsx';
import { Checkbox, SearchBox } from './fields.tsx';
import { Loaded } from './loaded.tsx';
import { Empty } from './notice.tsx';
import { type Order, Table, type TableProps } from './table.tsx';

const PAGE_SIZE = 50;

interface ListProps<Row> extends Omit<TableProps<Row>, 'rows' | 'sorting'> {
  readonly path: string;
}

/** A short list, read whole. */
export function List<Row>({ path, ...table }: ListProps<Row>): VNode {
  return <Loaded resource={useResource<Row[]>(path)}>{(rows) => <Table {...table} rows={rows} />}</Loaded>;
}

/** Reads the page that the URL names. If the list no longer has it, it turns to the one before, or else to the first. */
export function usePage<Item>(path: string, query: Query, live = true): Resource<Page<Item>> {
  const page = param('page') || 1;
  const resource = useResource<Page<Item>>(withQuery(path, { page, page_size: PAGE_SIZE, ...query }), { live });
  const hasTurnedBack = useRef(false);
  useEffect(() => {
    const { data, error } = resource;
    const refused = error instanceof Refusal && /^page_out_of_range|^invalid_pagination/.test(error.code);
    const isBeyondEnd = param('page') !== '' && (refused || data?.items.length === 0);
    if (isBeyondEnd) setParams({ page: !hasTurnedBack.current && Number(page) > 2 ? Number(page) - 1 : undefined });
    hasTurnedBack.current = isBeyondEnd;
  }, [resource]);
  return resource;
}

export function Pager({ of: { page, page_count, page_size, filtered_count } }: { of: Page<unknown> }): VNode | null {
  if (page_count <= 1) return null;
  const turnTo = (wanted: number): void => setParams({ page: Math.min(Math.max(Math.trunc(wanted), 1), page_count) });
  const [isFirst, isLast] = [page <= 1, page >= page_count];
  return (
    <nav class="pager row" aria-label="Pages">
      {count((page - 1) * page_size + 1)}–{count(Math.min(page * page_size, filtered_count))} of {count(filtered_count)}
      <span class="row">
        <IconButton icon={ChevronFirst} label="First page" disabled={isFirst} onClick={() => turnTo(1)} />
        <IconButton icon={ChevronLeft} label="Previous page" disabled={isFirst} onClick={() => turnTo(page - 1)} />
        <input
          key={page}
          type="number"
          aria-label="Go to page"
          min={1}
          max={page_count}
          defaultValue={page}
          onChange={(event) => turnTo(event.currentTarget.valueAsNumber || page)}
        />
        of {count(page_count)}
        <IconButton icon={ChevronRight} label="Next page" disabled={isLast} onClick={() => turnTo(page + 1)} />
        <IconButton icon={ChevronLast} label="Last page" disabled={isLast} onClick={() => turnTo(page_count)} />
      </span>
    </nav>
  );
}

interface PagedListProps<Row> extends ListProps<Row> {
  /** The label of the search box, if there is to be one. */
  readonly search?: string | undefined;
  /** Further parameters for the API. */
  readonly query?: Query;
}

/** A list that the broker searches, sorts and pages. All three are kept in the URL, so a view has one at most. */
export function PagedList<Row>({ path, search, query, empty, ...table }: PagedListProps<Row>): VNode {
  const name = param('q');
  const regex = param('regex') === 'on';
  const order: Order = { field: param('sort'), descending: param('order') === 'down' };
  const resource = usePage<Row>(path, {
    ...query,
    name,
    use_regex: regex ? 'true' : undefined,
    sort: order.field,
    sort_reverse: order.descending ? 'true' : undefined,
  });
  const refine = (changes: Query): void => setParams({ ...changes, page: undefined });
  const onChange = ({ field, descending }: Order): void => refine({ sort: field, order: descending ? 'down' : '' });
  const noMatch = <Empty title="Nothing matches">Shorten the search, or look in another vhost.</Empty>;

  return (
    <>
      {search && (
        <search class="toolbar row">
          <SearchBox label={search} value={name} onInput={(q) => refine({ q })} />
          <Checkbox label="Regex" checked={regex} onChange={() => refine({ regex: regex ? '' : 'on' })} />
        </search>
      )}
      <Loaded resource={resource}>
        {(page) => (
          <>
            <Table {...table} rows={page.items} empty={name ? noMatch : empty} sorting={{ order, onChange }} />
            <Pager of={page} />
          </>
        )}
      </Loaded>
    </>
  );
}
