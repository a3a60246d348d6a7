import { Unplug } from 'lucide-preact';
import type { VNode } from 'preact';
import { hasTag } from '../../lib/access.ts';
import type { Connection } from '../../lib/api.ts';
import { bytes, count, dateTime, duration, plural } from '../../lib/format.ts';
import { path, request, session } from '../../lib/http.ts';
import { scopedClients } from '../../lib/paths.ts';
import { href, withQuery } from '../../lib/router.ts';
import { useResource } from '../../lib/use-resource.ts';
import { Badge, Status } from '../../ui/badge.tsx';
import { Button } from '../../ui/button.tsx';
import { Entries, Link, None, numberColumn, Time, vhostColumn } from '../../ui/cells.tsx';
import { HUES } from '../../ui/chart.tsx';
import { confirmLoss } from '../../ui/dialog.tsx';
import { historyQuery, RatesChart } from '../../ui/history.tsx';
import { Card, FactsCard, Page } from '../../ui/layout.tsx';
import { PagedList } from '../../ui/lists.tsx';
import { Loaded } from '../../ui/loaded.tsx';
import { Empty } from '../../ui/notice.tsx';
import { Channels } from './channels.tsx';

const STATE_TONES = { running: 'good', blocking: 'warning', blocked: 'danger', closing: 'neutral' } as const;

const byteRate = (perSecond: number): string => `${bytes(perSecond)}/s`;

function State({ of: { state, ssl } }: { of: Connection }): VNode {
  return (
    <span>
      <Status tone={STATE_TONES[state]}>{state}</Status> {ssl && <Badge tone="good">TLS</Badge>}
    </span>
  );
}

export function ConnectionList(): VNode {
  return (
    <Page title="Connections">
      <Card>
        <PagedList<Connection>
          path={scopedClients('connections')}
          search="Search by address"
          rowKey={({ name }) => name}
          empty={<Empty title="No client is connected">Point any RabbitMQ client at this broker’s AMQP port.</Empty>}
          columns={[
            { title: 'Address', sort: 'name', cell: ({ name }) => <Link to={['connections', name]}>{name}</Link> },
            { title: 'Name', sort: 'user_provided_name', cell: (row) => row.user_provided_name ?? <None /> },
            vhostColumn(),
            { title: 'User', sort: 'user', cell: ({ user }) => user },
            { title: 'State', sort: 'state', cell: (connection) => <State of={connection} /> },
            numberColumn('Channels', 'channels', (row) => row.channels),
            numberColumn('From client', 'recv_oct_details.rate', (row) => row.recv_oct_details.rate, byteRate),
            numberColumn('To client', 'send_oct_details.rate', (row) => row.send_oct_details.rate, byteRate),
            { title: 'Connected', sort: 'connected_at', kind: 'number', cell: (row) => <Time at={row.connected_at} /> },
          ]}
        />
      </Card>
    </Page>
  );
}

function CloseButton({ connection: { name, user, channels } }: { connection: Connection }): VNode | null {
  if (!hasTag('administrator') && user !== session.value?.name) return null;
  const confirm = (): void =>
    confirmLoss({
      title: `Close ${name}?`,
      loss: `${user} loses ${plural(channels, 'channel')}. Unacked messages go back to their queues, and exclusive queues are deleted with their messages.`,
      action: 'Close connection',
      run: () => request('DELETE', path`connections/${name}`),
      done: `Closed ${name}.`,
      leaveTo: href(['connections']),
    });
  return (
    <Button icon={Unplug} onClick={confirm}>
      Close
    </Button>
  );
}

function Details({ connection }: { connection: Connection }): VNode {
  const { capabilities: _, ...client } = connection.client_properties;
  return (
    <>
      <div class="columns">
        <RatesChart
          title="Traffic"
          format={byteRate}
          counters={[
            ['From client', HUES.green, connection.recv_oct_details],
            ['To client', HUES.blue, connection.send_oct_details],
          ]}
        />
        <FactsCard
          title="Details"
          facts={[
            ['User', `${connection.user}, by ${connection.auth_mechanism}`],
            ['Connected', `${dateTime(connection.connected_at)}, to ${connection.node}`],
            ['Heartbeat', connection.timeout === 0 ? 'off' : duration(connection.timeout * 1000)],
            ['Limits', `${count(connection.channel_max)} channels, frames of ${bytes(connection.frame_max)}`],
            ['Client', <Entries key="client" of={client} />],
          ]}
        />
      </div>
      <Card title="Channels">
        <Channels from={path`connections/${connection.name}/channels`} />
      </Card>
    </>
  );
}

export function ConnectionPage({ name }: { name: string }): VNode {
  const resource = useResource<Connection>(withQuery(path`connections/${name}`, historyQuery('data_rates')));
  const { data } = resource;
  return (
    <Page
      title={data?.user_provided_name ?? name}
      description={data?.user_provided_name && name}
      within={{ list: 'Connections', vhost: data?.vhost }}
      badges={data && <State of={data} />}
      actions={data && <CloseButton connection={data} />}
    >
      <Loaded resource={resource}>{(connection) => <Details connection={connection} />}</Loaded>
    </Page>
  );
}
