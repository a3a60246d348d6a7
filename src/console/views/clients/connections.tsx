import { Unplug } from 'lucide-preact';
import type { VNode } from 'preact';
import { hasTag } from '../../lib/access.ts';
import type { Connection, ConnectionImpact } from '../../lib/api.ts';
import { bytes, count, dateTime, duration, plural } from '../../lib/format.ts';
import { isGone, path, send, session } from '../../lib/http.ts';
import { say, visible } from '../../lib/names.ts';
import { scopedClients } from '../../lib/paths.ts';
import { listHref, withQuery } from '../../lib/router.ts';
import { useResource } from '../../lib/use-resource.ts';
import { Badge, Status } from '../../ui/badge.tsx';
import { Button } from '../../ui/button.tsx';
import { Entries, Link, numberColumn, Time, vhostColumn } from '../../ui/cells.tsx';
import { HUES } from '../../ui/chart.tsx';
import { confirmLoss } from '../../ui/confirm.tsx';
import { Input, textOf } from '../../ui/fields.tsx';
import { historyQuery, RatesChart } from '../../ui/history.tsx';
import { Card, FactsCard, Page } from '../../ui/layout.tsx';
import { PagedList } from '../../ui/lists.tsx';
import { Loaded } from '../../ui/loaded.tsx';
import { ClientName, NoClients } from './cells.tsx';
import { Channels } from './channels.tsx';

const STATE_TONES = { running: 'good', blocking: 'warning', blocked: 'danger', closing: 'neutral' } as const;

const byteRate = (perSecond: number): string => `${bytes(perSecond)}/s`;

function State({ of: { state, ssl, protocol } }: { of: Connection }): VNode {
  return (
    <span>
      <Status tone={STATE_TONES[state]}>{state}</Status> {ssl && <Badge tone="good">TLS</Badge>}{' '}
      {protocol !== 'AMQP 0-9-1' && <Badge tone="neutral">{protocol}</Badge>}
    </span>
  );
}

export function ConnectionList(): VNode {
  return (
    <Page title="Connections">
      <Card>
        <PagedList<Connection>
          path={scopedClients('connections')}
          search="Search by name or address"
          rowKey={({ name }) => name}
          empty={
            <NoClients title="No client is connected" noun="connections">
              Point any RabbitMQ client at this broker’s AMQP port.
            </NoClients>
          }
          columns={[
            { title: 'Address', sort: 'name', cell: ({ name }) => <Link to={['connections', name]}>{name}</Link> },
            { title: 'Name', sort: 'user_provided_name', cell: (row) => <ClientName of={row} /> },
            vhostColumn(),
            { title: 'User', sort: 'user', cell: ({ user }) => visible(user) },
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

function CloseButton({ connection: { name, user } }: { connection: Connection }): VNode | null {
  if (!hasTag('administrator') && user !== session.value?.name) return null;
  const confirm = (): void =>
    confirmLoss<ConnectionImpact>({
      title: `Close ${name}?`,
      action: 'Close connection',
      path: path`connections/${name}/impact`,
      loss: ({ channels, messages_unacknowledged: unacked, exclusive_queues: queues, messages }) => [
        say`${user} loses ${plural(channels, 'channel')}, with ${plural(unacked, 'unacked message')} to be requeued.`,
        queues > 0 && `${plural(queues, 'exclusive queue')} and ${plural(messages, 'message')} will be lost for good.`,
      ],
      hasGrown: (shown, now) => now.exclusive_queues > shown.exclusive_queues || now.messages > shown.messages,
      extra: () => <Input label="Reason" name="reason" maxLength={200} help="Optional. The client is told." />,
      async run(_shown, form) {
        const reason = encodeURIComponent(textOf(form, 'reason').trim());
        await send('DELETE', path`connections/${name}`, undefined, { headers: reason ? { 'X-Reason': reason } : {} });
        return `Closed ${name}.`;
      },
      leaveTo: listHref('connections'),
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
            [
              'Backend',
              connection.auth_backend +
                (connection.token_expires_at ? `, with a token until ${dateTime(connection.token_expires_at)}` : ''),
            ],
            ['Connected', `${dateTime(connection.connected_at)}, to ${connection.node}`],
            ['Heartbeat', connection.timeout === 0 ? 'off' : duration(connection.timeout * 1000)],
            connection.protocol.includes('AMQP')
              ? ['Limits', `${count(connection.channel_max)} channels, frames of ${bytes(connection.frame_max)}`]
              : ['Protocol', connection.protocol],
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
      badges={data ? <State of={data} /> : isGone(resource.error) && <Status tone="neutral">closed</Status>}
      actions={data && <CloseButton connection={data} />}
    >
      <Loaded resource={resource} gone="This connection is closed, or belongs to a user whose clients you may not see.">
        {(connection) => <Details connection={connection} />}
      </Loaded>
    </Page>
  );
}
