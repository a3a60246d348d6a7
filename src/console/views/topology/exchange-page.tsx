import { Trash2 } from 'lucide-preact';
import type { VNode } from 'preact';
import { may } from '../../lib/access.ts';
import type { Exchange, Impact } from '../../lib/api.ts';
import { request } from '../../lib/http.ts';
import { say } from '../../lib/names.ts';
import { DEFAULT_EXCHANGE, exchangePath, type Named } from '../../lib/paths.ts';
import { listHref, withQuery } from '../../lib/router.ts';
import { DELAYED_TYPE } from '../../lib/settings.ts';
import { useResource } from '../../lib/use-resource.ts';
import { Badge } from '../../ui/badge.tsx';
import { Button } from '../../ui/button.tsx';
import { HUES } from '../../ui/chart.tsx';
import { confirmLoss } from '../../ui/confirm.tsx';
import { historyQuery, RatesChart, SpanPicker } from '../../ui/history.tsx';
import { Page, Tabs } from '../../ui/layout.tsx';
import { Loaded } from '../../ui/loaded.tsx';
import { MapLink } from '../map/map-link.tsx';
import { PendingMessages } from '../messages/delayed.tsx';
import { Publish } from '../messages/publish.tsx';
import { IncomingBindings, OutgoingBindings } from './bindings.tsx';
import { Features, SettingsCard } from './features.tsx';
import { affectedShovels, lostExchanges } from './impact.ts';

function Actions({ exchange }: { exchange: Exchange }): VNode {
  const confirmDelete = (): void =>
    confirmLoss<Impact>({
      title: say`Delete ${exchange.name}?`,
      action: 'Delete exchange',
      path: `${exchangePath(exchange)}/impact`,
      loss: (impact) => [...lostExchanges(impact, exchange.name), affectedShovels(impact)],
      run: () => request('DELETE', exchangePath(exchange)).then(() => say`Deleted ${exchange.name}.`),
      leaveTo: listHref('exchanges'),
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

function Summary({ exchange }: { exchange: Exchange }): VNode {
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

function Bindings({ exchange }: { exchange: Exchange }): VNode {
  return (
    <>
      <OutgoingBindings exchange={exchange} />
      <IncomingBindings kind="exchange" vhost={exchange.vhost} name={exchange.name} />
    </>
  );
}

export function ExchangePage({ vhost, name }: Named): VNode {
  const resource = useResource<Exchange>(withQuery(exchangePath({ vhost, name }), historyQuery('msg_rates')));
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
              Bindings: !isDefault && <Bindings exchange={exchange} />,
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
