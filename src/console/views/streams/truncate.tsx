import { Scissors } from 'lucide-preact';
import type { VNode } from 'preact';
import type { Truncation } from '../../lib/api.ts';
import { count, plural } from '../../lib/format.ts';
import { path, request } from '../../lib/http.ts';
import { say } from '../../lib/names.ts';
import type { Named } from '../../lib/paths.ts';
import { Button } from '../../ui/button.tsx';
import { FormDialog, openDialog } from '../../ui/dialog.tsx';
import { PositionFields, positionOf } from './position.tsx';

function TruncateDialog({ queue: { vhost, name } }: { queue: Named }): VNode {
  async function truncate(form: FormData): Promise<string> {
    const body = { before: positionOf(form) };
    const { dropped, first_offset } = await request<Truncation>('POST', path`queues/${vhost}/${name}/truncate`, body);
    return `Dropped ${plural(dropped, 'message')}. The stream now starts at offset ${count(first_offset)}.`;
  }
  return (
    <FormDialog title={say`Truncate ${name}?`} action="Truncate stream" destructive onSubmit={truncate}>
      <p>The messages before that point will be lost for good, also to readers that have not reached them.</p>
      <PositionFields label="Drop all before" />
    </FormDialog>
  );
}

export function TruncateButton({ queue }: { queue: Named }): VNode {
  return (
    <Button icon={Scissors} onClick={() => openDialog(<TruncateDialog queue={queue} />)}>
      Truncate
    </Button>
  );
}
