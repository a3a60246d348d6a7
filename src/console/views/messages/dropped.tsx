import type { VNode } from 'preact';
import type { Drop } from '../../lib/api.ts';
import { scoped } from '../../lib/paths.ts';
import { Badge } from '../../ui/badge.tsx';
import { Key, None, numberColumn, ObjectLink, Time, vhostColumn } from '../../ui/cells.tsx';
import { Card, Page } from '../../ui/layout.tsx';
import { PagedList } from '../../ui/lists.tsx';
import { Empty } from '../../ui/notice.tsx';

function Reason({ drop }: { drop: Drop }): VNode {
  return (
    <>
      <Badge tone="warning">{drop.reason.replaceAll('_', ' ')}</Badge>
      <p>{drop.description}</p>
    </>
  );
}

export function Dropped(): VNode {
  return (
    <Page title="Dropped" description="Messages that the broker let go lately, and why.">
      <Card>
        <PagedList<Drop>
          path={scoped('dropped')}
          rowKey={({ vhost, reason, exchange, routing_key, queue }) => [vhost, reason, exchange, routing_key, queue]}
          empty={<Empty title="Nothing was dropped">If a message goes missing, look here first for the reason.</Empty>}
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
            numberColumn('Messages', undefined, (drop) => drop.count),
            { title: 'Last', kind: 'number', cell: ({ last_at }) => <Time at={last_at} /> },
          ]}
        />
      </Card>
    </Page>
  );
}
