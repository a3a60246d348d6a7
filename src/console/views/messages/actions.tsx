import type { VNode } from 'preact';
import type { ActionResult } from '../../lib/api.ts';
import { plural } from '../../lib/format.ts';
import { request } from '../../lib/http.ts';
import { visible } from '../../lib/names.ts';
import { type Named, queuePath } from '../../lib/paths.ts';
import { Button } from '../../ui/button.tsx';
import { confirmLoss, REGARDLESS } from '../../ui/confirm.tsx';
import { type Selection, selectionText } from './search.tsx';

const ACTIONS = [
  { path: 'retry', label: 'Retry now', will: 'will stop waiting for a retry', did: 'Ended the wait of' },
  { path: 'dead-letter', label: 'Dead-letter', will: 'will go to the dead-letter exchange', did: 'Dead-lettered' },
  { path: 'delete', label: 'Remove', will: 'will be lost', did: 'Removed' },
];

/** Each asks the broker first how many of the selected messages it would reach now. */
export function ActionButtons({ queue, selection }: { queue: Named; selection: Selection | undefined }): VNode {
  function confirm({ path, label, will, did }: (typeof ACTIONS)[number]): void {
    const target = `${queuePath(queue)}/messages/${path}`;
    async function run(shown: ActionResult, form: FormData): Promise<string> {
      // A filter also finds what arrives after the count was shown.
      const count = form.has(REGARDLESS) ? undefined : shown.count;
      return `${did} ${plural((await request<ActionResult>('POST', target, { ...selection, count })).count, 'message')}.`;
    }
    confirmLoss<ActionResult>({
      title: `${label}: ${selectionText(selection)} of ${visible(queue.name)}`,
      action: label,
      path: target,
      body: { ...selection, dry_run: true },
      live: selection?.ids !== undefined,
      loss: ({ count, missing }) => [
        `${plural(count, 'message')} ${will}.`,
        missing.length > 0 && `${plural(missing.length, 'message')} had left the queue already.`,
      ],
      hasGrown: (shown, now) => now.count > shown.count,
      run,
    });
  }
  return (
    <>
      {ACTIONS.map((action) => (
        <Button key={action.path} disabled={!selection} onClick={() => confirm(action)}>
          {action.label}…
        </Button>
      ))}
    </>
  );
}
