import {
  Activity,
  ArrowLeftRight,
  Boxes,
  Cable,
  CircleOff,
  Clock,
  FileBraces,
  Inbox,
  Layers,
  Link2,
  type LucideIcon,
  Radar,
  Server,
  SlidersHorizontal,
  Split,
  Users,
  Waypoints,
} from 'lucide-preact';
import type { FunctionComponent, VNode } from 'preact';
import { useEffect, useErrorBoundary } from 'preact/hooks';
import { hasTag, type Tag } from '../lib/access.ts';
import { route, vhostScope } from '../lib/router.ts';
import { Card, Page } from '../ui/layout.tsx';
import { Empty } from '../ui/notice.tsx';
import { Nodes } from '../views/admin/nodes.tsx';
import { ChannelList, ChannelPage } from '../views/clients/channels.tsx';
import { ConnectionList, ConnectionPage } from '../views/clients/connections.tsx';
import { ConsumerList } from '../views/clients/consumers.tsx';
import { Delayed } from '../views/messages/delayed.tsx';
import { Dropped } from '../views/messages/dropped.tsx';
import { OverviewPage } from '../views/overview.tsx';
import { ExchangeList } from '../views/topology/exchange-list.tsx';
import { ExchangePage } from '../views/topology/exchange-page.tsx';
import { QueueList } from '../views/topology/queue-list.tsx';
import { QueuePage } from '../views/topology/queue-page.tsx';
import { deferred } from './deferred.tsx';

export interface Section {
  readonly label: string;
  readonly icon: LucideIcon;
  readonly tag?: Tag;
  /** At `#/queues`. */
  readonly view: FunctionComponent;
  /** At `#/users/:name`. */
  readonly byName?: FunctionComponent<{ name: string }>;
  /** At `#/queues/:vhost/:name`. */
  readonly inVhost?: FunctionComponent<{ vhost: string; name: string }>;
}

/** The navigation, and with it every route. */
export const SECTION_GROUPS: readonly { title: string; sections: readonly Section[] }[] = [
  {
    title: '',
    sections: [
      { label: 'Overview', icon: Activity, view: OverviewPage },
      { label: 'Map', icon: Waypoints, view: deferred((all) => all.TopologyMap) },
      { label: 'Queues', icon: Layers, view: QueueList, inVhost: QueuePage },
      { label: 'Exchanges', icon: Split, view: ExchangeList, inVhost: ExchangePage },
      { label: 'Delayed', icon: Clock, view: Delayed },
      { label: 'Dropped', icon: CircleOff, view: Dropped },
      { label: 'Tail', icon: Radar, view: deferred((all) => all.Tail) },
    ],
  },
  {
    title: 'Clients',
    sections: [
      { label: 'Connections', icon: Cable, view: ConnectionList, byName: ConnectionPage },
      { label: 'Channels', icon: ArrowLeftRight, view: ChannelList, byName: ChannelPage },
      { label: 'Consumers', icon: Inbox, view: ConsumerList },
    ],
  },
  {
    title: 'Administration',
    sections: [
      { label: 'Policies', icon: SlidersHorizontal, tag: 'policymaker', view: deferred((all) => all.Policies) },
      { label: 'Links', icon: Link2, tag: 'monitoring', view: deferred((all) => all.Links) },
      {
        label: 'Users',
        icon: Users,
        tag: 'administrator',
        view: deferred((all) => all.UserList),
        byName: deferred((all) => all.UserPage),
      },
      {
        label: 'Vhosts',
        icon: Boxes,
        tag: 'administrator',
        view: deferred((all) => all.VhostList),
        byName: deferred((all) => all.VhostPage),
      },
      { label: 'Nodes', icon: Server, tag: 'monitoring', view: Nodes },
      { label: 'Definitions', icon: FileBraces, tag: 'administrator', view: deferred((all) => all.Definitions) },
    ],
  },
];

export const slugOf = ({ label }: Section): string => label.toLowerCase();
export const currentSlug = (): string => route.value.segments[0] || 'overview';

function DeadEnd({ title, children }: { title: string; children: string }): VNode {
  return (
    <Page title={title}>
      <Card>
        <Empty title="There is nothing to show here">{children}</Empty>
      </Card>
    </Page>
  );
}

function viewAt([, first, second]: readonly string[]): VNode {
  const section = SECTION_GROUPS.flatMap(({ sections }) => sections).find((each) => slugOf(each) === currentSlug());
  if (section?.tag && !hasTag(section.tag)) {
    return <DeadEnd title={section.label}>{`Ask an administrator for the ${section.tag} tag.`}</DeadEnd>;
  }
  if (section && !first) return <section.view />;
  if (section?.byName && first) return <section.byName name={first} />;
  if (section?.inVhost && first && second) return <section.inVhost vhost={first} name={second} />;
  return <DeadEnd title="Not found">Check the address, or choose a view from the menu.</DeadEnd>;
}

/** A view that fails leaves the menu standing, and the next one starts afresh. */
function View(): VNode {
  const [error] = useErrorBoundary(console.error);
  if (error) return <DeadEnd title="This view failed">{`Reload the page. The cause: ${error}`}</DeadEnd>;
  return viewAt(route.value.segments);
}

export function CurrentView(): VNode {
  // A new key drops the last view's data, so that one object's figures never show under another's name.
  const key = JSON.stringify([route.value.segments, vhostScope.value]);
  useEffect(() => {
    scrollTo(0, 0);
  }, [key]);
  return <View key={key} />;
}
