import type { VNode } from 'preact';
import type { ReplayResult } from '../../lib/api.ts';
import { count, plural } from '../../lib/format.ts';
import { request } from '../../lib/http.ts';
import { visible } from '../../lib/names.ts';
import { type Named, queuePath } from '../../lib/paths.ts';
import { FormDialog } from '../../ui/dialog.tsx';
import { FieldRow, Input, Select, textOf } from '../../ui/fields.tsx';
import { NameInput } from '../../ui/name-input.tsx';
import { DEATH_REASONS } from './deaths.tsx';
import { type Selection, selectionText } from './search.tsx';

function describe(done: string, { moved, unmovable, full }: ReplayResult): string {
  const cause = full.length > 0 ? `Full: ${full.map(visible).join(', ')}.` : 'The queue to go to is gone.';
  const stayed = unmovable > 0 ? ` ${count(unmovable)} stayed. ${cause}` : '';
  return `${done} ${plural(moved, 'message')}.${stayed}`;
}

/** Moves any messages, dead or not. */
export function MoveDialog({ queue, selection }: { queue: Named; selection: Selection }): VNode {
  const move = async (form: FormData): Promise<string> =>
    describe('Moved', await request('POST', `${queuePath(queue)}/replay`, { ...selection, to: textOf(form, 'to') }));
  return (
    <FormDialog title={`Move ${selectionText(selection)}`} action="Move" onSubmit={move}>
      <p>Each leaves {visible(queue.name)}, also if a consumer has it, and joins the back of the other queue.</p>
      <NameInput label="To queue" name="to" kind="queue" vhost={queue.vhost} required />
    </FormDialog>
  );
}

/** Without ids, the form can narrow the selection further. */
export function ReplayDialog({ queue, selection }: { queue: Named; selection?: Selection }): VNode {
  async function replay(form: FormData): Promise<string> {
    const result = await request<ReplayResult>('POST', `${queuePath(queue)}/replay`, {
      ...selection,
      reason: textOf(form, 'reason') || undefined,
      count: Number(textOf(form, 'count')) || undefined,
      to: textOf(form, 'to') || undefined,
      only_dead: true,
    });
    return describe('Replayed', result);
  }
  return (
    <FormDialog
      title={`Replay ${selection ? selectionText(selection) : 'dead letters'}`}
      action="Replay"
      onSubmit={replay}
    >
      <p>
        Each leaves {visible(queue.name)} and goes back to the queue that it last died in, as far as that has room. No
        other queue gets a copy. A parked message becomes ready again, and one that never died stays.
      </p>
      {!selection?.ids && (
        <FieldRow>
          <Select label="Cause of death" name="reason" options={[['', 'Any'], ...DEATH_REASONS]} />
          <Input label="At most" name="count" type="number" min={1} placeholder="All" />
        </FieldRow>
      )}
      <NameInput label="Send to this queue instead" name="to" kind="queue" vhost={queue.vhost} help="Optional." />
    </FormDialog>
  );
}
