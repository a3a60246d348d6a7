import type { VNode } from 'preact';
import type { ActionResult } from '../../lib/api.ts';
import { plural } from '../../lib/format.ts';
import { request } from '../../lib/http.ts';
import { visible } from '../../lib/names.ts';
import { type Named, queuePath } from '../../lib/paths.ts';
import { Button } from '../../ui/button.tsx';
import { confirmLoss } from '../../ui/confirm.tsx';

const ACTIONS = [
  { path: 'retry', label: 'Retry now', will: 'will stop waiting for a retry', did: 'Ended the wait of' },
  { path: 'dead-letter', label: 'Dead-letter', will: 'will go to the dead-letter exchange', did: 'Dead-lettered' },
  { path: 'delete', label: 'Remove', will: 'will be lost', did: 'Removed' },
];

/** Each asks the broker first how many of the selected messages it would reach now. */
export function ActionButtons({ queue, ids }: { queue: Named; ids: readonly string[] }): VNode {
  function confirm({ path, label, will, did }: (typeof ACTIONS)[number]): void {
    const target = `${queuePath(queue)}/messages/${path}`;
    confirmLoss<ActionResult>({
      title: `${label}: ${plural(ids.length, 'message')} of ${visible(queue.name)}`,
      action: label,
      path: target,
      body: { ids, dry_run: true },
      loss: ({ count, missing }) => [
        `${plural(count, 'message')} ${will}.`,
        missing.length > 0 && `${plural(missing.length, 'message')} had left the queue already.`,
      ],
      run: async () => `${did} ${plural((await request<ActionResult>('POST', target, { ids })).count, 'message')}.`,
    });
  }
  return (
    <>
      {ACTIONS.map((action) => (
        <Button key={action.path} disabled={ids.length === 0} onClick={() => confirm(action)}>
          {action.label}…
        </Button>
      ))}
    </>
  );
}
