import type { VNode } from 'preact';
import type { Alarm, Listener, Node } from '../../lib/api.ts';
import { bytes, count, duration } from '../../lib/format.ts';
import { visible } from '../../lib/names.ts';
import { useResource } from '../../lib/use-resource.ts';
import { Status } from '../../ui/badge.tsx';
import { Card, Facts, Meter, Page } from '../../ui/layout.tsx';
import { Loaded } from '../../ui/loaded.tsx';
import { Notice } from '../../ui/notice.tsx';

export function Alarms({ alarms }: { alarms: readonly Alarm[] }): VNode {
  return (
    <>
      {alarms.map(({ node, resource, reason }) => (
        <Notice key={`${node} ${resource}`} tone="danger">
          <strong>
            A {resource} alarm on {node} blocks publishers.
          </strong>
          <p>{reason}</p>
        </Notice>
      ))}
    </>
  );
}

export const listenersOf = (listeners: readonly Listener[]): string | undefined =>
  [...new Set(listeners.map(({ protocol, port }) => `${protocol} ${port}`))].join(' · ') || undefined;

export function NodeMeters({ node }: { node: Node }): VNode {
  return (
    <>
      <Meter label="Memory" share={node.mem_used / node.mem_limit}>
        {bytes(node.mem_used)} of {bytes(node.mem_limit)}
      </Meter>
      {node.store === 'lmdb' && (
        <Meter label="Disk" share={node.disk_free_limit / node.disk_free}>
          {bytes(node.disk_free)} free, alarm at {bytes(node.disk_free_limit)}
        </Meter>
      )}
      <Meter label="Connections" share={node.sockets_used / node.sockets_total}>
        {count(node.sockets_used)} of {count(node.sockets_total)}
      </Meter>
    </>
  );
}

function NodeCard({ node }: { node: Node }): VNode {
  const state = <Status tone={node.running ? 'good' : 'danger'}>{node.running ? 'running' : 'not running'}</Status>;
  return (
    <Card title={node.name} actions={state}>
      <div class="card-body stack">
        <Alarms alarms={node.alarms} />
        {node.running && <NodeMeters node={node} />}
        <Facts
          facts={[
            ['Owns the vhosts', node.vhosts.map(visible).join(', ') || 'none'],
            ['Store', node.store],
            [
              'Data file',
              node.store === 'lmdb' && `${bytes(node.store_size_bytes)}, ${bytes(node.store_free_bytes)} of it free`,
            ],
            ['Listening', listenersOf(node.listeners)],
            ['Version', node.leveret_version],
            ['Up for', node.running && duration(node.uptime)],
          ]}
        />
      </div>
    </Card>
  );
}

export function Nodes(): VNode {
  return (
    <Page title="Nodes" description="Each vhost runs on one node. Clients may connect to any.">
      <div class="columns">
        <Loaded resource={useResource<Node[]>('nodes')}>
          {(nodes) => nodes.map((node) => <NodeCard key={node.name} node={node} />)}
        </Loaded>
      </div>
    </Page>
  );
}
