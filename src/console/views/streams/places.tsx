import { History, Trash2 } from 'lucide-preact';
import type { VNode } from 'preact';
import { may } from '../../lib/access.ts';
import type { StreamPlace } from '../../lib/api.ts';
import { count, plural } from '../../lib/format.ts';
import { path, request, send } from '../../lib/http.ts';
import { say } from '../../lib/names.ts';
import type { Named } from '../../lib/paths.ts';
import { Badge } from '../../ui/badge.tsx';
import { IconButton } from '../../ui/button.tsx';
import { Key, numberColumn } from '../../ui/cells.tsx';
import { FormDialog, openDialog } from '../../ui/dialog.tsx';
import { Card } from '../../ui/layout.tsx';
import { PagedList } from '../../ui/lists.tsx';
import { Empty } from '../../ui/notice.tsx';
import { PositionFields, positionOf } from './position.tsx';

const placePath = ({ vhost, stream, kind, name }: StreamPlace): string =>
  path`stream-places/${vhost}/${stream}/${kind}/${name}`;

function ResetDialog({ place }: { place: StreamPlace }): VNode {
  async function reset(form: FormData): Promise<string> {
    const { body } = await send<StreamPlace>(
      'PUT',
      placePath(place),
      { to: positionOf(form) },
      { headers: { 'If-Match': '*' } },
    );
    return `${say`Moved ${place.name}`} to offset ${count(body.offset)}, with ${plural(body.lag, 'message')} to read.`;
  }
  return (
    <FormDialog title={say`Move the place of ${place.name}`} action="Move place" onSubmit={reset}>
      <p>
        It is at offset {count(place.offset)}. Its consumers go on from the new place at once, so they get messages
        again or skip them.
      </p>
      <PositionFields label="Move to" />
    </FormDialog>
  );
}

function DeleteDialog({ place }: { place: StreamPlace }): VNode {
  async function forget(): Promise<string> {
    await request('DELETE', placePath(place));
    return say`Deleted the place of ${place.name}.`;
  }
  return (
    <FormDialog title={say`Delete the place of ${place.name}?`} action="Delete place" destructive onSubmit={forget}>
      <p>
        It is at offset {count(place.offset)}. Its next consumer starts where its x-stream-offset says, or with new
        messages.
      </p>
    </FormDialog>
  );
}

function Actions({ place }: { place: StreamPlace }): VNode {
  return (
    <>
      <IconButton
        icon={History}
        label={say`Move ${place.name}`}
        onClick={() => openDialog(<ResetDialog place={place} />)}
      />
      <IconButton
        icon={Trash2}
        label={say`Delete ${place.name}`}
        disabled={place.consumers > 0}
        onClick={() => openDialog(<DeleteDialog place={place} />)}
      />
    </>
  );
}

function Name({ place: { name, messages_missed: missed } }: { place: StreamPlace }): VNode {
  return (
    <span class="row">
      <Key>{name}</Key>
      {missed > 0 && (
        <Badge tone="warning" hint={`The stream has dropped ${plural(missed, 'message')} that it has not settled.`}>
          Overtaken
        </Badge>
      )}
    </span>
  );
}

export function PlacesCard({ queue }: { queue: Named }): VNode {
  return (
    <Card title="Stored places">
      <PagedList<StreamPlace>
        path={path`stream-places/${queue.vhost}/${queue.name}`}
        rowKey={({ kind, name }) => [kind, name]}
        empty={
          <Empty title="No place is stored">
            A consumer gets one with x-stream-group or x-stream-automatic-offset-tracking.
          </Empty>
        }
        columns={[
          { title: 'Name', sort: 'name', cell: (place) => <Name place={place} /> },
          { title: 'Kind', sort: 'kind', cell: ({ kind }) => <span class="muted">{kind}</span> },
          numberColumn('Offset', 'offset', (place) => place.offset),
          numberColumn('Lag', 'lag', (place) => place.lag),
          numberColumn('Consumers', 'consumers', (place) => place.consumers),
          may('read', queue) && { title: 'Actions', kind: 'actions', cell: (place) => <Actions place={place} /> },
        ]}
      />
    </Card>
  );
}
