import type { VNode } from 'preact';
import type { Queue } from '../../lib/api.ts';
import { duration } from '../../lib/format.ts';
import { scoped } from '../../lib/paths.ts';
import { numberColumn, ObjectLink, rateColumn, vhostColumn } from '../../ui/cells.tsx';
import { Card, Page } from '../../ui/layout.tsx';
import { PagedList } from '../../ui/lists.tsx';
import { EmptyInScope } from '../../ui/scope.tsx';
import { DeclareButton } from './declare.tsx';
import { Features } from './features.tsx';

export function QueueList(): VNode {
  return (
    <Page title="Queues" actions={<DeclareButton kind="queue" />}>
      <Card>
        <PagedList<Queue>
          path={scoped('queues')}
          search="Search queues"
          rowKey={({ vhost, name }) => [vhost, name]}
          empty={
            <EmptyInScope title="No queues yet">
              Choose New queue, or connect a client and let it declare one.
            </EmptyInScope>
          }
          columns={[
            { title: 'Name', sort: 'name', cell: (queue) => <ObjectLink kind="queue" {...queue} /> },
            vhostColumn(),
            { title: 'Type', sort: 'type', cell: ({ type }) => <span class="muted">{type}</span> },
            { title: 'Features', cell: (queue) => <Features of={queue} /> },
            numberColumn('Ready', 'messages_ready', (queue) => queue.messages_ready),
            numberColumn('Unacked', 'messages_unacknowledged', (queue) => queue.messages_unacknowledged),
            numberColumn('Waiting', 'messages_waiting', (queue) => queue.messages_waiting),
            numberColumn('Oldest', 'oldest_message_age_ms', (queue) => queue.oldest_message_age_ms, duration),
            numberColumn('Consumers', 'consumers', (queue) => queue.consumers),
            rateColumn('In', 'publish'),
            rateColumn('Out', 'deliver_get'),
          ]}
        />
      </Card>
    </Page>
  );
}
