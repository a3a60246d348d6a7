import type { ComponentChildren, VNode } from 'preact';
import { Refusal } from '../lib/http.ts';
import type { Resource } from '../lib/use-resource.ts';
import { Notice } from './notice.tsx';

interface LoadedProps<T> {
  readonly resource: Resource<T>;
  /** What to say if the object does not exist. */
  readonly gone?: string;
  readonly children: (data: T) => ComponentChildren;
}

/** Shows a resource once it is there, or the API's reason why not. A lost broker is the shell's to report. */
export function Loaded<T>({ resource: { data, error }, gone, children }: LoadedProps<T>): VNode {
  if (error instanceof Refusal) {
    const absence = gone ?? 'Not Found. It was deleted, or the name in the address is wrong.';
    return <Notice tone="danger">{error.code === 'Object Not Found' ? absence : error.message}</Notice>;
  }
  return <>{data !== undefined && children(data)}</>;
}
