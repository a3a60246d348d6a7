import { computed, effect, signal } from '@preact/signals';

/** Parameters of a URL. Those that are empty or undefined are left out. */
export type Query = Readonly<Record<string, string | number | undefined>>;

interface Route {
  readonly segments: readonly string[];
  readonly query: URLSearchParams;
}

export function withQuery(path: string, query: Query): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== '');
  const search = new URLSearchParams(given.map(([key, value]) => [key, String(value)])).toString();
  return search === '' ? path : `${path}?${search}`;
}

function currentRoute(): Route {
  const [path = '', ...search] = location.hash.replace(/^#\/?/, '').split('?');
  const query = new URLSearchParams(search.join('?'));
  try {
    return { segments: path.split('/').map(decodeURIComponent), query };
  } catch {
    return { segments: [path], query }; // A broken escape matches no view, and is shown as not found.
  }
}

/** The view lives in the URL's fragment, so the console works below any path prefix. */
export const route = signal(currentRoute());
addEventListener('hashchange', () => {
  route.value = currentRoute();
});

export function param(name: string): string {
  return route.value.query.get(name) ?? '';
}

/** The vhost that lists are narrowed to, or '' for all. Every link carries it along. */
export const vhostScope = computed(() => param('vhost'));

export function href(segments: readonly string[], query: Query = {}): string {
  return withQuery(`#/${segments.map(encodeURIComponent).join('/')}`, { vhost: vhostScope.value, ...query });
}

/** The search, order and page that each list was last seen with, by its name and vhost. */
const listQueries = new Map<string, Query>();
effect(() => {
  const { segments, query } = route.value;
  if (segments.length === 1) listQueries.set(`${segments[0]} ${vhostScope.value}`, Object.fromEntries(query));
});

/** The way back from an object to its list, as the user left it. */
export const listHref = (list: string, vhost = vhostScope.value): string =>
  href([list], { ...listQueries.get(`${list} ${vhost}`), vhost });

export function navigate(to: string): void {
  location.hash = to;
}

/** Changes parameters without a new history entry, so Back does not replay a search letter by letter. */
export function setParams(changes: Query): void {
  const { segments, query } = route.value;
  history.replaceState(null, '', href(segments, { ...Object.fromEntries(query), ...changes }));
  route.value = currentRoute();
}
