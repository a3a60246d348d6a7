import { Eraser, Trash2 } from 'lucide-preact';
import type { VNode } from 'preact';
import { may } from '../../lib/access.ts';
import type { Impact, QueueDetail } from '../../lib/api.ts';
import { bytes, count, duration, plural } from '../../lib/format.ts';
import { send } from '../../lib/http.ts';
import { say } from '../../lib/names.ts';
import { type Named, queuePath } from '../../lib/paths.ts';
import { listHref, withQuery } from '../../lib/router.ts';
import { useResource } from '../../lib/use-resource.ts';
import { Button } from '../../ui/button.tsx';
import { None } from '../../ui/cells.tsx';
import { confirmLoss, REGARDLESS } from '../../ui/confirm.tsx';
import { historyQuery, SpanPicker, TrafficCharts } from '../../ui/history.tsx';
import { Page, Stat, Stats, Tabs } from '../../ui/layout.tsx';
import { Loaded } from '../../ui/loaded.tsx';
import { ConsumersCard } from '../clients/consumers.tsx';
import { MapLink } from '../map/map-link.tsx';
import { MessageBrowser } from '../messages/browser.tsx';
import { ParkedStat } from '../messages/parked.tsx';
import { Publish } from '../messages/publish.tsx';
import { PlacesCard } from '../streams/places.tsx';
import { StreamReader } from '../streams/reader.tsx';
import { StreamTotals } from '../streams/totals.tsx';
import { TruncateButton } from '../streams/truncate.tsx';
import { IncomingBindings } from './bindings.tsx';
import { hasGroups, LongestGroups, PauseButton } from './delivery.tsx';
import { Features, SettingsCard } from './features.tsx';
import { affectedShovels, lostDeadLetters, lostExchanges } from './impact.ts';

/** The broker refuses if more than `shown` messages would be lost. Says how many were. */
async function destroy(target: string, shown: number, form: FormData): Promise<string> {
  const { headers } = await send('DELETE', withQuery(target, form.has(REGARDLESS) ? {} : { 'if-at-most': shown }));
  return plural(Number(headers.get('X-Message-Count')), 'message');
}

function confirmPurge(queue: Named): void {
  type Counts = Pick<QueueDetail, 'messages' | 'messages_unacknowledged'>;
  const purged = (counts: Counts): number => counts.messages - counts.messages_unacknowledged;
  confirmLoss<Counts>({
    title: say`Purge ${queue.name}?`,
    action: 'Purge queue',
    path: `${queuePath(queue)}?columns=messages,messages_unacknowledged`,
    loss: (counts) => [
      `${plural(purged(counts), 'message')} will be lost for good, and not dead-lettered. Unacked messages stay.`,
    ],
    hasGrown: (shown, now) => purged(now) > purged(shown),
    run: async (shown, form) =>
      say`Purged ${await destroy(`${queuePath(queue)}/contents`, purged(shown), form)} from ${queue.name}.`,
  });
}

function confirmDelete(queue: Named): void {
  confirmLoss<Impact>({
    title: say`Delete ${queue.name}?`,
    action: 'Delete queue',
    path: `${queuePath(queue)}/impact`,
    loss: (impact) => [
      `The queue, its bindings and ${plural(impact.messages, 'message')} will be lost for good.`,
      impact.consumers > 0 && `${plural(impact.consumers, 'consumer')} will be cancelled.`,
      lostDeadLetters(impact),
      affectedShovels(impact),
      ...lostExchanges(impact),
    ],
    hasGrown: (shown, now) =>
      now.messages > shown.messages || now.consumers > shown.consumers || now.exchanges.length > shown.exchanges.length,
    run: async (shown, form) =>
      say`Deleted ${queue.name}, with ${await destroy(queuePath(queue), shown.messages, form)} waiting in it.`,
    leaveTo: listHref('queues'),
  });
}

function Actions({ queue }: { queue: QueueDetail }): VNode {
  return (
    <>
      <MapLink kind="queue" {...queue} />
      <PauseButton queue={queue} />
      {queue.stream && may('configure', queue) && <TruncateButton queue={queue} />}
      {!queue.exclusive && !queue.stream && may('read', queue) && (
        <Button icon={Eraser} onClick={() => confirmPurge(queue)}>
          Purge
        </Button>
      )}
      {!queue.exclusive && may('configure', queue) && (
        <Button icon={Trash2} onClick={() => confirmDelete(queue)}>
          Delete
        </Button>
      )}
    </>
  );
}

function Totals({ queue }: { queue: QueueDetail }): VNode {
  if (queue.stream) return <StreamTotals queue={queue} stream={queue.stream} />;
  const ageMs = queue.oldest_message_age_ms;
  const heldFor = queue.oldest_unacked_age_ms === null ? '' : `, oldest ${duration(queue.oldest_unacked_age_ms)}`;
  return (
    <Stats>
      <Stat label="Ready" note={bytes(queue.message_bytes_ready)}>
        {count(queue.messages_ready)}
      </Stat>
      <Stat label="Unacked" note={`${bytes(queue.message_bytes_unacknowledged)}${heldFor}`}>
        {count(queue.messages_unacknowledged)}
      </Stat>
      <Stat label="Waiting" note="for a retry">
        {count(queue.messages_waiting)}
      </Stat>
      <ParkedStat of={queue} />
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
      {queue.stream && <PlacesCard queue={queue} />}
      <TrafficCharts stats={queue.message_stats} totals={queue} levelsTitle={queue.stream && 'Kept messages'} />
      <SettingsCard of={queue} />
      <ConsumersCard consumers={queue.consumer_details} />
    </>
  );
}

function Messages({ queue }: { queue: QueueDetail }): VNode {
  return queue.stream ? <StreamReader queue={queue} stream={queue.stream} /> : <MessageBrowser queue={queue} />;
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
      description={
        data?.exclusive && 'Only its own connection can read, purge or delete it. Closing that connection deletes it.'
      }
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
                Messages: !queue.exclusive && may('read', queue) && <Messages queue={queue} />,
                Groups: hasGroups(queue) && may('read', queue) && <LongestGroups queue={queue} />,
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
