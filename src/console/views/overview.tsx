import type { VNode } from 'preact';
import { hasTag } from '../lib/access.ts';
import type { Node, Overview, Page as PageOf, Queue } from '../lib/api.ts';
import { count, duration, plural, rate } from '../lib/format.ts';
import { scoped } from '../lib/paths.ts';
import { href, vhostScope, withQuery } from '../lib/router.ts';
import { useResource } from '../lib/use-resource.ts';
import { Status } from '../ui/badge.tsx';
import { numberColumn, ObjectLink, vhostColumn } from '../ui/cells.tsx';
import { historyQuery, SpanPicker, TrafficCharts } from '../ui/history.tsx';
import { Card, Facts, Page, Stat, Stats } from '../ui/layout.tsx';
import { Loaded } from '../ui/loaded.tsx';
import { EmptyInScope } from '../ui/scope.tsx';
import { Table } from '../ui/table.tsx';
import { Alarms, listenersOf, NodeMeters } from './admin/nodes.tsx';
import { ParkedStat } from './messages/parked.tsx';

function Totals({ overview }: { overview: Overview }): VNode {
  const { queue_totals: backlog, message_stats: stats, object_totals: objects } = overview;
  // Without the tag, only the user's own clients are counted.
  const clients = (phrase: string): string | undefined => (hasTag('monitoring') ? phrase : undefined);
  return (
    <Stats>
      <Stat label="Published" note={clients(`over ${plural(objects.connections, 'connection')}`)}>
        {rate(stats.publish_details.rate)}
      </Stat>
      <Stat label="Delivered" note={`to ${plural(objects.consumers, 'consumer')}`}>
        {rate(stats.deliver_get_details.rate)}
      </Stat>
      <Stat label="Ready" note={`in ${plural(objects.queues, 'queue')}`}>
        {count(backlog.messages_ready)}
      </Stat>
      <Stat label="Unacked" note={clients(`on ${plural(objects.channels, 'channel')}`)}>
        {count(backlog.messages_unacknowledged)}
      </Stat>
      <Stat label="Waiting" note="for a retry">
        {count(backlog.messages_waiting)}
      </Stat>
      <ParkedStat of={backlog} />
      <Stat label="Delayed" note="until they are due">
        {count(backlog.messages_delayed)}
      </Stat>
    </Stats>
  );
}

function LongestQueues(): VNode {
  const query = { page: 1, page_size: 5, sort: 'messages_backlog', sort_reverse: 'true' };
  const longest = useResource<PageOf<Queue>>(withQuery(scoped('queues'), query));
  const all = (
    <a class="link muted" href={href(['queues'], { sort: 'messages_ready', order: 'down' })}>
      All queues
    </a>
  );
  return (
    <Card title="Longest queues" actions={all}>
      <Loaded resource={longest}>
        {({ items }) => (
          <Table<Queue>
            rows={items}
            rowKey={({ vhost, name }) => [vhost, name]}
            empty={
              <EmptyInScope title="No queues yet">
                Connect a client and declare one, or add one under Queues.
              </EmptyInScope>
            }
            columns={[
              { title: 'Queue', cell: ({ vhost, name }) => <ObjectLink kind="queue" vhost={vhost} name={name} /> },
              vhostColumn(),
              numberColumn('Backlog', undefined, (queue) => queue.messages_backlog),
              numberColumn('Consumers', undefined, (queue) => queue.consumers),
              numberColumn('Oldest', undefined, (queue) => queue.oldest_message_age_ms, duration),
            ]}
          />
        )}
      </Loaded>
    </Card>
  );
}

function Broker({ overview }: { overview: Overview }): VNode {
  const { data: nodes } = useResource<Node[]>(hasTag('monitoring') ? 'nodes' : undefined);
  const node = nodes?.find(({ name }) => name === overview.node);
  const healthy = overview.alarms.length === 0;
  const health = <Status tone={healthy ? 'good' : 'danger'}>{healthy ? 'No alarms' : 'Publishers blocked'}</Status>;
  return (
    <Card title={overview.node} actions={health}>
      <div class="card-body stack">
        {node && <NodeMeters node={node} />}
        <Facts
          facts={[
            ['Running', `Leveret ${overview.leveret_version}${node ? ` for ${duration(node.uptime)}` : ''}`],
            ['Listening', listenersOf(overview.listeners.filter((each) => each.node === overview.node))],
            ['Cluster', nodes && nodes.length > 1 && `${overview.cluster_name}, ${plural(nodes.length, 'node')}`],
          ]}
        />
      </div>
    </Card>
  );
}

export function OverviewPage(): VNode {
  const query = { vhost: vhostScope.value, ...historyQuery('msg_rates', 'lengths') };
  return (
    <Page title="Overview" actions={<SpanPicker />}>
      <Loaded resource={useResource<Overview>(withQuery('overview', query))}>
        {(overview) => (
          <>
            <Alarms alarms={overview.alarms} />
            <Totals overview={overview} />
            <TrafficCharts stats={overview.message_stats} totals={overview.queue_totals} />
            <div class="columns">
              <LongestQueues />
              <Broker overview={overview} />
            </div>
          </>
        )}
      </Loaded>
    </Page>
  );
}
