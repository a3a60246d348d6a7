import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { BrowsedPage } from '../../lib/api.ts';
import { count, plural } from '../../lib/format.ts';
import { request } from '../../lib/http.ts';
import { param, type Query, setParams, withQuery } from '../../lib/router.ts';
import { revision } from '../../lib/use-resource.ts';
import { Button } from '../../ui/button.tsx';
import { FieldRow, Input, Select, textOf } from '../../ui/fields.tsx';
import { Form } from '../../ui/form.tsx';
import { Notice } from '../../ui/notice.tsx';

const KINDS = [
  ['search', 'Any text'],
  ['message_id', 'Message id'],
  ['correlation_id', 'Correlation id'],
  ['header', 'Header, as NAME=VALUE'],
] as const;
const SCANNED_PER_REQUEST = 50_000;
const MOST_FOUND = 100;

/** The messages that an action is for, as the API takes them: by their ids, or by the fields of a filter. */
export interface Selection {
  readonly ids?: readonly string[];
}

export const selectionText = ({ ids }: Selection = {}): string => (ids ? plural(ids.length, 'message') : 'all matches');

/** The filter that the URL names, as the API takes it. */
export function chosenFilter(): Record<string, string> | undefined {
  const [kind] = KINDS.find(([name]) => name === param('by')) ?? KINDS[0];
  return param('find') === '' ? undefined : { [kind]: param('find') };
}

export function SearchForm(): VNode {
  const submit = async (form: FormData): Promise<void> =>
    setParams({ find: textOf(form, 'find'), by: textOf(form, 'by'), page: undefined });
  return (
    <div class="card-body read-from">
      <Form onSubmit={submit} footer={<Button type="submit">Search</Button>}>
        <FieldRow>
          <Input label="Find" name="find" type="search" defaultValue={param('find')} />
          <Select label="Find by" name="by" options={KINDS} initial={param('by')} />
        </FieldRow>
      </Form>
    </div>
  );
}

export interface Search<Item> {
  readonly found: readonly Item[];
  readonly scanned: number;
  readonly total: number;
  readonly isDone: boolean;
  readonly error?: Error;
}

type Step<Item> = Pick<BrowsedPage, 'scanned' | 'total_count' | 'next'> & { items: Item[] };

const NOT_BEGUN: Search<never> = { found: [], scanned: 0, total: 0, isDone: false };

/** Searches in steps, so that it can show its progress and ends when the page is left. */
export function useSearch<Item>(path: string, query: Query): Search<Item> {
  const [search, setSearch] = useState<Search<Item>>(NOT_BEGUN);
  useEffect(() => {
    let isWanted = true;
    async function step(before: Search<Item>, after?: string): Promise<void> {
      const paging = { after, scan: SCANNED_PER_REQUEST, page_size: MOST_FOUND - before.found.length };
      const { items, scanned, total_count, next } = await request<Step<Item>>(
        'GET',
        withQuery(path, { ...query, ...paging }),
      );
      if (!isWanted) return;
      const found = [...before.found, ...items];
      const isDone = next === null || found.length === MOST_FOUND;
      const now = { found, scanned: before.scanned + scanned, total: total_count, isDone };
      setSearch(now);
      if (next !== null && !isDone) return step(now, next);
    }
    setSearch(NOT_BEGUN);
    step(NOT_BEGUN).catch((error) => isWanted && setSearch((before) => ({ ...before, isDone: true, error })));
    return () => {
      isWanted = false;
    };
  }, [withQuery(path, query), revision.value]);
  return search;
}

export function SearchProgress({
  search: { found, scanned, total, isDone, error },
}: {
  search: Search<unknown>;
}): VNode {
  const matches =
    found.length === MOST_FOUND ? `the first ${MOST_FOUND} matches are shown` : `${count(found.length)} found`;
  return (
    <>
      {error && <Notice tone="danger">{error.message}</Notice>}
      <p class="card-body muted" aria-live="polite">
        {isDone ? 'Searched' : 'Searching…'} {count(scanned)} of {plural(total, 'message')}: {matches}.
      </p>
    </>
  );
}
