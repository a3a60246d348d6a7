import type { VNode } from 'preact';
import type { Consumer } from '../../lib/api.ts';
import { count } from '../../lib/format.ts';
import { scoped } from '../../lib/paths.ts';
import { Badge, Status } from '../../ui/badge.tsx';
import { Key, Link, numberColumn, ObjectLink } from '../../ui/cells.tsx';
import { Card, Page } from '../../ui/layout.tsx';
import { PagedList } from '../../ui/lists.tsx';
import { Empty } from '../../ui/notice.tsx';
import { EmptyInScope } from '../../ui/scope.tsx';
import { Table, type TableProps } from '../../ui/table.tsx';
import { ClientName } from './cells.tsx';

export const prefetchText = (limit: number): string => (limit === 0 ? 'no limit' : count(limit));

const ADVICE = 'Start a client that consumes, and it appears here.';

const CONSUMER_TABLE: Omit<TableProps<Consumer>, 'rows'> = {
  rowKey: ({ channel_details, consumer_tag }) => [channel_details.name, consumer_tag],
  empty: <Empty title="No consumers">{ADVICE}</Empty>,
  columns: [
    { title: 'Queue', sort: 'queue.name', cell: ({ queue }) => <ObjectLink kind="queue" {...queue} /> },
    { title: 'Tag', sort: 'consumer_tag', cell: ({ consumer_tag }) => <Key>{consumer_tag}</Key> },
    {
      title: 'Connection',
      sort: 'channel_details.user_provided_name',
      cell: (row) => <ClientName of={row.channel_details} />,
    },
    { title: 'Channel', cell: ({ channel_details: { name } }) => <Link to={['channels', name]}>{name}</Link> },
    {
      title: 'State',
      cell: ({ active, exclusive }) => (
        <>
          <Status tone={active ? 'good' : 'neutral'}>{active ? 'active' : 'standing by'}</Status>{' '}
          {exclusive && <Badge hint="No other consumer may use the queue.">Excl</Badge>}
        </>
      ),
    },
    { title: 'Acks', cell: ({ ack_required }) => (ack_required ? 'manual' : 'automatic') },
    numberColumn('Unacked', 'messages_unacknowledged', (row) => row.messages_unacknowledged),
    { title: 'Prefetch', kind: 'number', cell: ({ prefetch_count }) => prefetchText(prefetch_count) },
  ],
};

export function ConsumersCard({ consumers }: { consumers: readonly Consumer[] }): VNode {
  return (
    <Card title="Consumers">
      <Table {...CONSUMER_TABLE} rows={consumers} />
    </Card>
  );
}

export function ConsumerList(): VNode {
  return (
    <Page title="Consumers">
      <Card>
        <PagedList
          {...CONSUMER_TABLE}
          path={scoped('consumers')}
          search="Search by queue, tag or connection"
          empty={<EmptyInScope title="No consumers">{ADVICE}</EmptyInScope>}
        />
      </Card>
    </Page>
  );
}
