import type { VNode } from 'preact';
import { mayReadAllIn, vhostNames } from '../../lib/access.ts';
import type { Drop } from '../../lib/api.ts';
import { scoped } from '../../lib/paths.ts';
import { param, vhostScope } from '../../lib/router.ts';
import { Badge } from '../../ui/badge.tsx';
import { Key, None, numberColumn, ObjectLink, Time, vhostColumn } from '../../ui/cells.tsx';
import { Card, Page } from '../../ui/layout.tsx';
import { PagedList } from '../../ui/lists.tsx';
import { Notice } from '../../ui/notice.tsx';
import { EmptyInScope } from '../../ui/scope.tsx';
import { DropTotals, reasonLabel } from './drop-totals.tsx';

function Reason({ drop }: { drop: Drop }): VNode {
  return (
    <>
      <Badge tone="warning">{reasonLabel(drop.reason)}</Badge>
      <p>{drop.description}</p>
    </>
  );
}

export function Dropped(): VNode {
  const reason = param('reason');
  const seesAll = (vhostScope.value ? [vhostScope.value] : vhostNames.value).every(mayReadAllIn);
  return (
    <Page
      title="Dropped"
      description="Messages that the broker let go, and why. The list has the latest 1,000 kinds for each reason."
    >
      <DropTotals />
      {!seesAll && (
        <Notice tone="info">
          You are shown only the drops of queues and exchanges that you may read. The totals count all.
        </Notice>
      )}
      <Card>
        <PagedList<Drop>
          path={scoped('dropped')}
          query={{ reason }}
          rowKey={({ vhost, reason, exchange, routing_key, queue }) => [vhost, reason, exchange, routing_key, queue]}
          empty={
            <EmptyInScope
              title={seesAll ? `Nothing was dropped${reason && ' for this reason'}` : 'No drops to show you'}
            >
              If a message goes missing, look here first for the reason.
            </EmptyInScope>
          }
          columns={[
            { title: 'Reason', kind: 'prose', cell: (drop) => <Reason drop={drop} /> },
            vhostColumn(),
            {
              title: 'Exchange',
              cell: ({ vhost, exchange }) => <ObjectLink kind="exchange" vhost={vhost} name={exchange} />,
            },
            { title: 'Routing key', cell: ({ routing_key }) => <Key>{routing_key}</Key> },
            {
              title: 'Queue',
              cell: ({ vhost, queue }) => (queue ? <ObjectLink kind="queue" vhost={vhost} name={queue} /> : <None />),
            },
            {
              title: 'Latest ids',
              cell: ({ message_ids }) => (message_ids.length > 0 ? <Key>{message_ids.join(', ')}</Key> : <None />),
            },
            numberColumn('Messages', undefined, (drop) => drop.count),
            { title: 'Last', kind: 'number', cell: ({ last_at }) => <Time at={last_at} /> },
          ]}
        />
      </Card>
    </Page>
  );
}
