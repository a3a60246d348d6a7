/** Filters, sorting, pages and columns, as RabbitMQ's lists have them. */

import { z } from 'zod';
import { isObject } from '../../base/input.ts';
import type { Pacer } from '../../base/pacer.ts';
import { compilePattern } from '../../base/pattern.ts';
import * as inputs from '../../model/inputs.ts';
import type { Page } from '../api-types.ts';
import { ApiError, badRequest } from './errors.ts';
import { Deferred } from './json.ts';
import { sortPaced } from './sort.ts';

/** An answer as one function for each field, so that sorting or `columns` over a long list computes no other field. */
export type View<Item, Answer> = { readonly [Field in keyof Answer]-?: (item: Item) => Answer[Field] };

export function render<Item, Answer>(view: View<Item, Answer>, item: Item): Answer {
  const answer: Partial<Answer> = {};
  for (const field in view) answer[field] = view[field](item);
  return answer as Answer;
}

const MAX_PAGE_SIZE = 500;
const MAX_PATHS = 100;

export const pageQuery = z.object({ page: inputs.integer.optional(), page_size: inputs.integer.default(100) });

export const listQuery = pageQuery.extend({
  columns: z.string().optional().describe('Dotted paths, comma-separated'),
  name: inputs.shortString.default('').describe('Keeps the names that contain this, in any letter case'),
  use_regex: inputs.flag.default(false),
  sort: z.string().optional().describe('Dotted paths, comma-separated'),
  sort_reverse: inputs.flag.default(false),
});

type PageQuery = z.infer<typeof pageQuery>;
export type ListQuery = z.infer<typeof listQuery>;
type Path = readonly string[];
type SortValue = string | number | null;

/** One node's share of a list: sorted, and no longer than the page needs. */
export interface ListPart {
  readonly totalCount: number;
  readonly filteredCount: number;
  readonly rows: readonly { readonly key: readonly SortValue[]; readonly item: unknown }[];
}

type Row = ListPart['rows'][number];

/** What an item is called. The first that a view has is what `name` filters by. */
const NAMING_FIELDS = ['name', 'consumer_tag', 'user', 'source', 'destination_type', 'destination', 'routing_key'];
/** `name` also finds a client by what it calls its connection, and a consumer by its queue. */
const ALSO_SEARCHED = pathsOf(
  'user_provided_name,connection_details.user_provided_name,channel_details.user_provided_name,queue.name',
);

export async function listPart<Item, Answer>(
  items: Iterable<Item>,
  view: View<Item, Answer>,
  query: ListQuery,
  pacer: Pacer,
): Promise<ListPart> {
  const fields = new Map(Object.entries<(item: Item) => unknown>(view));
  const read = (item: Item, [field = '', ...inner]: Path): unknown => dig(fields.get(field)?.(item), inner);
  const naming = NAMING_FIELDS.filter((field) => fields.has(field));
  const order = [...pathsOf(query.sort), ['vhost'], ...naming.map((field) => [field])];
  const columns = pathsOf(query.columns);
  const build = (item: Item): unknown =>
    columns.length === 0 ? render(view, item) : project(columns, (field) => fields.get(field)?.(item));
  const matches = nameFilter(query);
  const searched = [naming.slice(0, 1), ...ALSO_SEARCHED.filter(([field = '']) => fields.has(field))];
  const isFound = (item: Item): boolean =>
    searched.map((path) => read(item, path)).some((text) => typeof text === 'string' && matches(text));

  let totalCount = 0;
  const rows: Row[] = [];
  await pacer.each(items, (item) => {
    totalCount++;
    if (query.name !== '' && !isFound(item)) return;
    rows.push({ key: order.map((path) => sortValue(read(item, path))), item: new Deferred(() => build(item)) });
  });
  const sorted = await sortPaced(rows, rowOrder(query), pacer);
  const needed = query.page === undefined ? sorted.length : pageStart(query) + query.page_size;
  return { totalCount, filteredCount: rows.length, rows: sorted.slice(0, needed) };
}

export async function mergeList(
  parts: readonly ListPart[],
  query: ListQuery,
  pacer: Pacer,
): Promise<unknown[] | Page<unknown>> {
  const rows = ([] as Row[]).concat(...parts.map((part) => part.rows));
  const items = (parts.length > 1 ? await sortPaced(rows, rowOrder(query), pacer) : rows).map((row) => row.item);
  if (query.page === undefined) return items;
  const total = (count: 'totalCount' | 'filteredCount'): number => parts.reduce((sum, part) => sum + part[count], 0);
  const start = pageStart(query);
  const filteredCount = total('filteredCount');
  if (start > 0 && start >= filteredCount) {
    const reason = `Page out of range, page: ${query.page} page size: ${query.page_size}, len: ${filteredCount}`;
    throw new ApiError(400, 'page_out_of_range', reason);
  }
  return {
    ...toPage(items.slice(start, start + query.page_size), filteredCount, query),
    total_count: total('totalCount'),
  };
}

export function pageStart({ page = 1, page_size }: PageQuery): number {
  if (page < 1 || page_size < 1 || page_size > MAX_PAGE_SIZE) {
    const reason = `Invalid pagination parameters: page number ${page}, page size ${page_size} (at most ${MAX_PAGE_SIZE})`;
    throw new ApiError(400, 'invalid_pagination_parameters', reason);
  }
  return (page - 1) * page_size;
}

export function toPage<Item>(items: Item[], count: number, { page = 1, page_size }: PageQuery): Page<Item> {
  const counts = { item_count: items.length, filtered_count: count, total_count: count };
  return { items, page, page_size, page_count: Math.ceil(count / page_size), ...counts };
}

export function selectColumns(answer: unknown, columns: string | undefined): unknown {
  return columns ? select(answer, pathsOf(columns)) : answer;
}

function select(value: unknown, paths: readonly Path[]): unknown {
  if (paths.some((path) => path.length === 0)) return value;
  if (Array.isArray(value)) return value.map((item) => select(item, paths));
  return isObject(value) ? project(paths, (field) => dig(value, [field])) : value;
}

function project(paths: readonly Path[], read: (field: string) => unknown): object {
  const fields = [...new Set(paths.map(([field = '']) => field))];
  const within = (field: string): Path[] => paths.filter((path) => path[0] === field).map((path) => path.slice(1));
  return Object.fromEntries(fields.map((field) => [field, select(read(field), within(field))]));
}

function pathsOf(list: string | undefined): Path[] {
  const paths = list ? list.split(',').map((path) => path.trim().split('.')) : [];
  if (paths.length > MAX_PATHS) throw badRequest(`more than ${MAX_PATHS} columns`);
  return paths;
}

function dig(value: unknown, path: Path): unknown {
  return path.reduce(
    (outer, field) => (isObject(outer) && Object.hasOwn(outer, field) ? outer[field] : undefined),
    value,
  );
}

function nameFilter({ name, use_regex }: ListQuery): (candidate: string) => boolean {
  const lowerCase = name.toLowerCase();
  if (!use_regex) return (candidate) => candidate.toLowerCase().includes(lowerCase);
  try {
    return compilePattern(`(?i)${name}`).test;
  } catch (error) {
    throw badRequest(`name: invalid regular expression: ${(error as SyntaxError).message}`);
  }
}

function sortValue(value: unknown): SortValue {
  if (typeof value === 'string' || typeof value === 'number') return value;
  return typeof value === 'boolean' || typeof value === 'bigint' ? Number(value) : null;
}

function rowOrder({ sort_reverse }: ListQuery): (a: Row, b: Row) => number {
  const direction = sort_reverse ? -1 : 1;
  return (a, b) => {
    for (let index = 0; index < a.key.length; index++) {
      const left = a.key[index] ?? null;
      const right = b.key[index] ?? null;
      if (left !== right) return left === null || (right !== null && left < right) ? -direction : direction;
    }
    return 0;
  };
}
