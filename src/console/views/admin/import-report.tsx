import { signal } from '@preact/signals';
import type { VNode } from 'preact';
import type { ImportReport } from '../../lib/api.ts';
import { visible } from '../../lib/names.ts';
import { Notice } from '../../ui/notice.tsx';

/** Kept outside the view, since an import that changes the user's own password ends their login. */
export const lastImport = signal<ImportReport>();
addEventListener('hashchange', () => {
  lastImport.value = undefined;
});

export function LastImport(): VNode | null {
  if (!lastImport.value) return null;
  const { skipped } = lastImport.value;
  return (
    <Notice tone={skipped.length > 0 ? 'warning' : 'good'}>
      <strong>The file was imported.</strong>
      {skipped.length > 0 && <p>These were skipped:</p>}
      <ul>
        {skipped.map(({ kind, name, vhost, reason }, index) => (
          <li key={index}>
            <strong>
              {kind} {visible(name)}:
            </strong>{' '}
            {reason} {vhost !== undefined && <span class="muted">(vhost {visible(vhost)})</span>}
          </li>
        ))}
      </ul>
    </Notice>
  );
}
