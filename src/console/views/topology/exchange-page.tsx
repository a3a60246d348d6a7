import { Trash2 } from 'lucide-preact';
import type { VNode } from 'preact';
import { may } from '../../lib/access.ts';
import type { Binding, ExchangeDetail, Page as PageOf } from '../../lib/api.ts';
import { plural } from '../../lib/format.ts';
import { request } from '../../lib/http.ts';
import { DEFAULT_EXCHANGE, exchangePath, type Named } from '../../lib/paths.ts';
import { href, withQuery } from '../../lib/router.ts';
import { DELAYED_TYPE } from '../../lib/settings.ts';
import { useResource } from '../../lib/use-resource.ts';
import { Badge } from '../../ui/badge.tsx';
import { Button } from '../../ui/button.tsx';
import { HUES } from '../../ui/chart.tsx';
import { confirmLoss } from '../../ui/dialog.tsx';
import { historyQuery, RatesChart, SpanPicker } from '../../ui/history.tsx';
import { Page, Tabs } from '../../ui/layout.tsx';
import { Loaded } from '../../ui/loaded.tsx';
import { MapLink } from '../map/map-link.tsx';
import { PendingMessages } from '../messages/delayed.tsx';
import { Publish } from '../messages/publish.tsx';
import { IncomingBindings, OutgoingBindings } from './bindings.tsx';
import { Features, SettingsCard } from './features.tsx';

function Loss({ exchange }: { exchange: ExchangeDetail }): VNode {
  const { data } = useResource<PageOf<Binding>>(`${exchangePath(exchange)}/bindings/source?page=1&page_size=1`);
  const pending = exchange.messages_delayed ? ` So will ${plural(exchange.messages_delayed, 'delayed message')}.` : '';
  return (
    <>
      The exchange and its {data ? plural(data.total_count, 'binding') : 'bindings'} will be lost for good.{pending}{' '}
      Whoever publishes to it afterwards gets an error.
    </>
  );
}

function Actions({ exchange }: { exchange: ExchangeDetail }): VNode {
  const confirmDelete = (): void =>
    confirmLoss({
      title: `Delete ${exchange.name}?`,
      loss: <Loss exchange={exchange} />,
      action: 'Delete exchange',
      run: () => request('DELETE', exchangePath(exchange)),
      done: `Deleted ${exchange.name}.`,
      leaveTo: href(['exchanges']),
    });
  return (
    <>
      <MapLink kind="exchange" {...exchange} />
      {may('configure', exchange) && !exchange.name.startsWith('amq.') && (
        <Button icon={Trash2} onClick={confirmDelete}>
          Delete
        </Button>
      )}
    </>
  );
}

function Summary({ exchange }: { exchange: ExchangeDetail }): VNode {
  const { publish_in_details: incoming, publish_out_details: outgoing } = exchange.message_stats;
  return (
    <>
      <RatesChart
        counters={[
          ['In', HUES.green, incoming],
          ['Out', HUES.blue, outgoing],
        ]}
      />
      <SettingsCard of={exchange} />
    </>
  );
}

function Bindings({ vhost, name }: Named): VNode {
  return (
    <>
      <OutgoingBindings vhost={vhost} name={name} />
      <IncomingBindings kind="exchange" vhost={vhost} name={name} />
    </>
  );
}

export function ExchangePage({ vhost, name }: Named): VNode {
  const resource = useResource<ExchangeDetail>(withQuery(exchangePath({ vhost, name }), historyQuery('msg_rates')));
  const { data } = resource;
  const isDefault = name === DEFAULT_EXCHANGE;
  const badges = data && (
    <>
      <Badge tone="info">{data.type}</Badge>
      <Features of={data} />
    </>
  );
  return (
    <Page
      title={isDefault ? 'Default exchange' : name}
      description={isDefault && 'Delivers to the queue that the routing key names. It takes no bindings.'}
      within={{ list: 'Exchanges', vhost }}
      badges={badges}
      actions={data && !isDefault && <Actions exchange={data} />}
    >
      <Loaded resource={resource}>
        {(exchange) => (
          <Tabs
            aside={<SpanPicker />}
            panels={{
              Summary: <Summary exchange={exchange} />,
              Bindings: !isDefault && <Bindings vhost={vhost} name={name} />,
              Delayed: exchange.type === DELAYED_TYPE && may('read', exchange) && (
                <PendingMessages exchange={exchange} />
              ),
              Publish: !exchange.internal && may('write', exchange) && <Publish exchange={exchange} />,
            }}
          />
        )}
      </Loaded>
    </Page>
  );
}
