import type { VNode } from 'preact';
import type { Channel, ChannelDetail } from '../../lib/api.ts';
import { count, rate } from '../../lib/format.ts';
import { path } from '../../lib/http.ts';
import { visible } from '../../lib/names.ts';
import { scopedClients } from '../../lib/paths.ts';
import { useResource } from '../../lib/use-resource.ts';
import { Badge } from '../../ui/badge.tsx';
import { Link, None, numberColumn, rateColumn, vhostColumn } from '../../ui/cells.tsx';
import { Card, FactsCard, Page, Stat, Stats } from '../../ui/layout.tsx';
import { PagedList } from '../../ui/lists.tsx';
import { Loaded } from '../../ui/loaded.tsx';
import { ClientName, NoClients } from './cells.tsx';
import { ConsumersCard, prefetchText } from './consumers.tsx';

function Mode({ channel }: { channel: Channel }): VNode | null {
  if (channel.confirm)
    return (
      <Badge tone="good" hint="The broker confirms each publish.">
        confirm
      </Badge>
    );
  if (channel.transactional)
    return (
      <Badge tone="info" hint="Publishes and acks take effect on commit.">
        tx
      </Badge>
    );
  return null;
}

export function Channels({ from, search }: { from: string; search?: string }): VNode {
  return (
    <PagedList<Channel>
      path={from}
      search={search}
      rowKey={({ name }) => name}
      empty={
        <NoClients title="No open channels" noun="open channels">
          A client opens a channel to publish or consume.
        </NoClients>
      }
      columns={[
        { title: 'Channel', sort: 'name', cell: ({ name }) => <Link to={['channels', name]}>{name}</Link> },
        { title: 'Connection', cell: (channel) => <ClientName of={channel.connection_details} /> },
        vhostColumn(),
        { title: 'User', sort: 'user', cell: ({ user }) => visible(user) },
        {
          title: 'Mode',
          cell: (channel) => (channel.confirm || channel.transactional ? <Mode channel={channel} /> : <None />),
        },
        numberColumn('Consumers', 'consumer_count', (channel) => channel.consumer_count),
        numberColumn('Prefetch', 'prefetch_count', (channel) => channel.prefetch_count, prefetchText),
        numberColumn('Unacked', 'messages_unacknowledged', (channel) => channel.messages_unacknowledged),
        numberColumn('Unconfirmed', 'messages_unconfirmed', (channel) => channel.messages_unconfirmed),
        rateColumn('Published', 'publish'),
        rateColumn('Delivered', 'deliver_get'),
      ]}
    />
  );
}

export function ChannelList(): VNode {
  return (
    <Page title="Channels">
      <Card>
        <Channels from={scopedClients('channels')} search="Search channels" />
      </Card>
    </Page>
  );
}

function Details({ channel }: { channel: ChannelDetail }): VNode {
  const { message_stats: stats, connection_details: connection } = channel;
  return (
    <>
      <Stats>
        <Stat label="Published">{rate(stats.publish_details?.rate ?? 0)}</Stat>
        <Stat label="Delivered">{rate(stats.deliver_get_details?.rate ?? 0)}</Stat>
        <Stat label="Unacked">{count(channel.messages_unacknowledged)}</Stat>
        <Stat label="Unconfirmed">{count(channel.messages_unconfirmed)}</Stat>
      </Stats>
      <FactsCard
        title="Details"
        facts={[
          [
            'Connection',
            <Link key="link" to={['connections', connection.name]}>
              {connection.name}
            </Link>,
          ],
          ['User', channel.user],
          ['Prefetch per consumer', prefetchText(channel.prefetch_count)],
          ['Prefetch of the channel', prefetchText(channel.global_prefetch_count)],
          ['Uncommitted publishes', channel.transactional && count(channel.messages_uncommitted)],
          ['Uncommitted acks', channel.transactional && count(channel.acks_uncommitted)],
        ]}
      />
      <ConsumersCard consumers={channel.consumer_details} />
    </>
  );
}

export function ChannelPage({ name }: { name: string }): VNode {
  const resource = useResource<ChannelDetail>(path`channels/${name}`);
  const { data } = resource;
  return (
    <Page title={name} within={{ list: 'Channels', vhost: data?.vhost }} badges={data && <Mode channel={data} />}>
      <Loaded resource={resource} gone="This channel is closed, or belongs to a user whose clients you may not see.">
        {(channel) => <Details channel={channel} />}
      </Loaded>
    </Page>
  );
}
