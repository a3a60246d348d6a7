import { Download } from 'lucide-preact';
import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { ExportedBatch } from '../../lib/api.ts';
import { download } from '../../lib/download.ts';
import { plural } from '../../lib/format.ts';
import { request } from '../../lib/http.ts';
import { say } from '../../lib/names.ts';
import { type Named, queuePath } from '../../lib/paths.ts';
import { withQuery } from '../../lib/router.ts';
import { Button } from '../../ui/button.tsx';
import { closeDialog, openDialog } from '../../ui/dialog.tsx';
import { Notice } from '../../ui/notice.tsx';
import { toast } from '../../ui/toast.tsx';
import { chosenFilter } from './search.tsx';

async function exportFile(queue: Named, signal: AbortSignal, onProgress: (count: number) => void): Promise<void> {
  const query = { ...chosenFilter(), unacked: 'true' };
  // A browser can keep blobs on disk, but not strings.
  const parts: Blob[] = [];
  let exported = 0;
  for (let after: string | null | undefined; after !== null; ) {
    const target = withQuery(`${queuePath(queue)}/export`, { ...query, after });
    const batch: ExportedBatch = await request('GET', target, undefined, signal);
    parts.push(new Blob([batch.lines]));
    exported += batch.count;
    after = batch.next;
    onProgress(exported);
  }
  download(new Blob(parts, { type: 'application/jsonl' }), `${queue.name}.jsonl`);
  toast(`Exported ${plural(exported, 'message')}.`);
}

/** Closing the dialog calls the export off. */
function ExportDialog({ queue }: { queue: Named }): VNode {
  const [exported, setExported] = useState(0);
  const [error, setError] = useState<Error>();
  useEffect(() => {
    const closing = new AbortController();
    exportFile(queue, closing.signal, setExported).then(closeDialog, setError);
    return () => closing.abort();
  }, []);
  return (
    <div class="stack">
      <h2 id="dialog-title">{say`Exporting from ${queue.name}`}</h2>
      <p aria-live="polite">{plural(exported, 'message')} so far. Nothing leaves the queue.</p>
      {error && <Notice tone="danger">{error.message}</Notice>}
      <footer class="row">
        <Button onClick={closeDialog}>Cancel</Button>
      </footer>
    </div>
  );
}

/** Saves the queue's messages, or those that the search finds, as `leveretctl export_messages` does. */
export function ExportButton({ queue }: { queue: Named }): VNode {
  return (
    <Button icon={Download} onClick={() => openDialog(<ExportDialog queue={queue} />)}>
      {chosenFilter() ? 'Export matches' : 'Export'}
    </Button>
  );
}
