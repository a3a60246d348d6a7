import { Eraser, Trash2 } from 'lucide-preact';
import type { VNode } from 'preact';
import { may } from '../../lib/access.ts';
import type { QueueDetail } from '../../lib/api.ts';
import { bytes, count, duration, plural } from '../../lib/format.ts';
import { request } from '../../lib/http.ts';
import { type Named, queuePath } from '../../lib/paths.ts';
import { href, withQuery } from '../../lib/router.ts';
import { useResource } from '../../lib/use-resource.ts';
import { Button } from '../../ui/button.tsx';
import { None } from '../../ui/cells.tsx';
import { confirmLoss } from '../../ui/dialog.tsx';
import { historyQuery, SpanPicker, TrafficCharts } from '../../ui/history.tsx';
import { Page, Stat, Stats, Tabs } from '../../ui/layout.tsx';
import { Loaded } from '../../ui/loaded.tsx';
import { ConsumersCard } from '../clients/consumers.tsx';
import { MapLink } from '../map/map-link.tsx';
import { MessageBrowser } from '../messages/browser.tsx';
import { Publish } from '../messages/publish.tsx';
import { IncomingBindings } from './bindings.tsx';
import { Features, SettingsCard } from './features.tsx';

function confirmPurge(queue: QueueDetail): void {
  const purged = plural(queue.messages - queue.messages_unacknowledged, 'message');
  confirmLoss({
    title: `Purge ${queue.name}?`,
    loss: `${purged} will be lost for good, and not dead-lettered. Unacked messages stay.`,
    action: 'Purge queue',
    run: () => request('DELETE', `${queuePath(queue)}/contents`),
    done: `Purged ${queue.name}.`,
  });
}

function confirmDelete(queue: QueueDetail): void {
  const cancelled = queue.consumers > 0 ? ` ${plural(queue.consumers, 'consumer')} will be cancelled.` : '';
  confirmLoss({
    title: `Delete ${queue.name}?`,
    loss: `The queue, its bindings and ${plural(queue.messages, 'message')} will be lost for good.${cancelled}`,
    action: 'Delete queue',
    run: () => request('DELETE', queuePath(queue)),
    done: `Deleted ${queue.name}.`,
    leaveTo: href(['queues']),
  });
}

function Actions({ queue }: { queue: QueueDetail }): VNode {
  return (
    <>
      <MapLink kind="queue" {...queue} />
      {may('read', queue) && (
        <Button icon={Eraser} onClick={() => confirmPurge(queue)}>
          Purge
        </Button>
      )}
      {may('configure', queue) && (
        <Button icon={Trash2} onClick={() => confirmDelete(queue)}>
          Delete
        </Button>
      )}
    </>
  );
}

function Totals({ queue }: { queue: QueueDetail }): VNode {
  const ageMs = queue.oldest_message_age_ms;
  return (
    <Stats>
      <Stat label="Ready" note={bytes(queue.message_bytes_ready)}>
        {count(queue.messages_ready)}
      </Stat>
      <Stat label="Unacked" note={bytes(queue.message_bytes_unacknowledged)}>
        {count(queue.messages_unacknowledged)}
      </Stat>
      <Stat label="Waiting" note="for a retry">
        {count(queue.messages_waiting)}
      </Stat>
      <Stat label="Oldest message">{ageMs === null ? <None /> : duration(ageMs)}</Stat>
      <Stat label="Consumers">{count(queue.consumers)}</Stat>
      <Stat label="Type" note={`on ${queue.node}`}>
        {queue.type}
      </Stat>
    </Stats>
  );
}

function Summary({ queue }: { queue: QueueDetail }): VNode {
  return (
    <>
      <TrafficCharts stats={queue.message_stats} totals={queue} />
      <SettingsCard of={queue} />
      <ConsumersCard consumers={queue.consumer_details} />
    </>
  );
}

export function QueuePage({ vhost, name }: Named): VNode {
  const resource = useResource<QueueDetail>(
    withQuery(queuePath({ vhost, name }), historyQuery('msg_rates', 'lengths')),
  );
  const { data } = resource;
  const defaultExchange = { vhost, name: '' };
  return (
    <Page
      title={name}
      within={{ list: 'Queues', vhost }}
      badges={data && <Features of={data} />}
      actions={data && <Actions queue={data} />}
    >
      <Loaded resource={resource}>
        {(queue) => (
          <>
            <Totals queue={queue} />
            <Tabs
              aside={<SpanPicker />}
              panels={{
                Summary: <Summary queue={queue} />,
                Messages: may('read', queue) && <MessageBrowser queue={queue} />,
                Bindings: <IncomingBindings kind="queue" vhost={vhost} name={name} />,
                Publish: may('write', defaultExchange) && <Publish exchange={defaultExchange} queue={name} />,
              }}
            />
          </>
        )}
      </Loaded>
    </Page>
  );
}
