import { signal } from '@preact/signals';
import type { VNode } from 'preact';
import type { ImportReport } from '../../lib/api.ts';
import { count } from '../../lib/format.ts';
import { visible } from '../../lib/names.ts';
import { plainWords } from '../../lib/plain-words.ts';
import { Notice } from '../../ui/notice.tsx';

/** Kept outside the view, since an import that changes the user's own password ends their login. */
export const lastImport = signal<ImportReport>();
addEventListener('hashchange', () => {
  lastImport.value = undefined;
});

const CONTENTS = ['policies', 'exchanges', 'queues', 'bindings', 'links'] as const;

function contentsText(vhost: ImportReport['vhosts'][number]): string {
  const parts = CONTENTS.flatMap((kind) => {
    const { written, unchanged } = vhost[kind] ?? { written: 0, unchanged: 0 };
    if (written + unchanged === 0) return [];
    return `${kind} ${count(written)} written${unchanged > 0 ? `, ${count(unchanged)} unchanged` : ''}`;
  });
  return parts.join('; ') || 'nothing';
}

export function LastImport(): VNode | null {
  if (!lastImport.value) return null;
  const { imported, vhosts, skipped } = lastImport.value;
  const totals = Object.entries(imported).flatMap(([kind, total]) =>
    total > 0 ? `${kind.replace('_', ' ')} ${count(total)}` : [],
  );
  const isAnyWritten = vhosts.some((vhost) => CONTENTS.some((kind) => Boolean(vhost[kind]?.written)));
  return (
    <Notice tone={skipped.length > 0 ? 'warning' : 'good'}>
      <strong>{totals.length > 0 || isAnyWritten ? 'The file was imported.' : 'The file changed nothing.'}</strong>
      <ul>
        {totals.length > 0 && <li>For the broker: {totals.join('; ')}</li>}
        {vhosts.map((vhost) => (
          <li key={vhost.name}>
            In vhost {visible(vhost.name)}: {contentsText(vhost)}
          </li>
        ))}
      </ul>
      {skipped.length > 0 && <p>These were skipped:</p>}
      <ul>
        {skipped.map(({ kind, name, vhost, reason }, index) => (
          <li key={index}>
            <strong>
              {kind} {visible(name)}:
            </strong>{' '}
            {plainWords(reason)} {vhost !== undefined && <span class="muted">(vhost {visible(vhost)})</span>}
          </li>
        ))}
      </ul>
    </Notice>
  );
}
