import { signal } from '@preact/signals';
import type { FunctionComponent } from 'preact';
import { useEffect, useState } from 'preact/hooks';

type Views = typeof import('./deferred-views.ts');

const views = signal<Views>();

/** Stands in for one of the deferred views, and fetches them when it is first shown. */
export function deferred<Props extends object>(
  pick: (all: Views) => FunctionComponent<Props>,
): FunctionComponent<Props> {
  return (props) => {
    const [failure, setFailure] = useState<Error>();
    useEffect(() => {
      import('./deferred-views.ts').then((loaded) => {
        views.value = loaded;
      }, setFailure);
    }, []);
    if (failure) throw failure;
    const View = views.value && pick(views.value);
    return View ? <View {...props} /> : null;
  };
}
