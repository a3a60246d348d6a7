import { signal } from '@preact/signals';
import { useEffect, useState } from 'preact/hooks';
import { Refusal, request } from './http.ts';
import { exactJson } from './json.ts';

/** As often as the broker samples its rates. */
const REFRESH_MS = 5000;
/** A frozen broker refuses nothing and answers nothing. What is read once or by POST may be a long job, and has no limit. */
const LIVE_TIMEOUT_MS = 10_000;

export interface Resource<T> {
  /** The last good answer. It stays while the next is on its way, so a view never blinks, and goes with a refusal. */
  readonly data?: T | undefined;
  readonly error?: Error;
}

interface Options {
  /** False for what must hold still while it is read, such as a page of messages. */
  readonly live?: boolean;
  /** Makes the request a POST. Only for routes that change nothing. */
  readonly body?: unknown;
}

export const revision = signal(0);

/** Loads everything on the page again, at once. */
export function refreshAll(): void {
  revision.value++;
}

/** Reads `path` from the API and keeps it fresh. Without a path it reads nothing. */
export function useResource<T>(path: string | undefined, { live = true, body }: Options = {}): Resource<T> {
  const [resource, setResource] = useState<Resource<T>>({});

  useEffect(() => {
    if (path === undefined) return setResource({});
    let wanted = true;
    const leaving = new AbortController();
    let timer: number | undefined;

    const load = async (): Promise<void> => {
      try {
        const signal = live && body === undefined ? AbortSignal.timeout(LIVE_TIMEOUT_MS) : leaving.signal;
        const data = await request<T>(body === undefined ? 'GET' : 'POST', path, body, signal);
        if (wanted) setResource({ data });
        if (!live) return;
      } catch (error) {
        if (wanted)
          setResource(({ data }) => ({ data: error instanceof Refusal ? undefined : data, error: error as Error }));
      }
      // A hidden tab gets no animation frames, so it costs the broker nothing until it is shown again.
      if (wanted) timer = window.setTimeout(() => requestAnimationFrame(() => wanted && load()), REFRESH_MS);
    };
    void load();

    return () => {
      wanted = false;
      leaving.abort();
      clearTimeout(timer);
    };
  }, [path, live, exactJson(body), revision.value]);

  return resource;
}
