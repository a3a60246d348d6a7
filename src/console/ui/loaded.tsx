import type { ComponentChildren, VNode } from 'preact';
import { Refusal } from '../lib/http.ts';
import type { Resource } from '../lib/use-resource.ts';
import { Notice } from './notice.tsx';

interface LoadedProps<T> {
  readonly resource: Resource<T>;
  readonly children: (data: T) => ComponentChildren;
}

/** Shows a resource once it is there, or the API's reason why not. A lost broker is the shell's to report. */
export function Loaded<T>({ resource: { data, error }, children }: LoadedProps<T>): VNode {
  if (error instanceof Refusal) {
    const advice = error.code === 'Object Not Found' && '. It was deleted, or the name in the address is wrong.';
    return (
      <Notice tone="danger">
        {error.message}
        {advice}
      </Notice>
    );
  }
  return <>{data !== undefined && children(data)}</>;
}
