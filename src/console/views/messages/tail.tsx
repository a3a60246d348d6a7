import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { vhostNames } from '../../lib/access.ts';
import type { WatchedEvents } from '../../lib/api.ts';
import { clockTime, plural } from '../../lib/format.ts';
import { path, request } from '../../lib/http.ts';
import { visible } from '../../lib/names.ts';
import { vhostScope } from '../../lib/router.ts';
import { Badge, type Tone } from '../../ui/badge.tsx';
import { Button } from '../../ui/button.tsx';
import { Key, None, ObjectLink } from '../../ui/cells.tsx';
import { FieldRow, Input, Select, textOf } from '../../ui/fields.tsx';
import { Form } from '../../ui/form.tsx';
import { Card, Page } from '../../ui/layout.tsx';
import { Empty, Notice } from '../../ui/notice.tsx';
import { Table } from '../../ui/table.tsx';

type Row = WatchedEvents['events'][number] & { readonly serial: number };

interface Seen {
  /** Newest first. */
  readonly rows: readonly Row[];
  readonly count: number;
  readonly lost: number;
  readonly error?: Error;
}

const POLL_MS = 500;
const ROWS_KEPT = 500;
const NOTHING_SEEN: Seen = { rows: [], count: 0, lost: 0 };
const FILTERS = ['exchange', 'queue', 'message_id', 'header'];
const TONES: Partial<Record<Row['event'], Tone>> = {
  acked: 'good',
  requeued: 'warning',
  rejected: 'warning',
  parked: 'danger',
  removed: 'warning',
  'dead-lettered': 'danger',
  dropped: 'danger',
};

function withEvents(seen: Seen, { events, lost }: WatchedEvents): Seen {
  const added = events.map((event, index) => ({ ...event, serial: seen.count + index })).reverse();
  return {
    rows: [...added, ...seen.rows].slice(0, ROWS_KEPT),
    count: seen.count + added.length,
    lost: seen.lost + lost,
  };
}

/** Polls the watch at this path, and ends it when the path changes or the page is left. */
function useWatch(watchPath: string | undefined): Seen {
  const [seen, setSeen] = useState(NOTHING_SEEN);
  useEffect(() => {
    if (watchPath === undefined) return;
    let isWanted = true;
    const poll = async (): Promise<void> => {
      if (!isWanted) return;
      try {
        const answer = await request<WatchedEvents>('POST', `${watchPath}/take`);
        if (isWanted) setSeen((before) => withEvents(before, answer));
        setTimeout(poll, POLL_MS);
      } catch (error) {
        if (isWanted) setSeen((before) => ({ ...before, error: error as Error }));
      }
    };
    setSeen(NOTHING_SEEN);
    void poll();
    return () => {
      isWanted = false;
      // A watch that is not polled ends by itself.
      request('DELETE', watchPath).catch(() => undefined);
    };
  }, [watchPath]);
  return seen;
}

export function Tail(): VNode {
  const [vhost, setVhost] = useState(vhostScope.value || vhostNames.value[0] || '');
  const [watchPath, setWatchPath] = useState<string>();
  const { rows, count, lost, error } = useWatch(watchPath);

  async function follow(form: FormData): Promise<void> {
    const filter = Object.fromEntries(FILTERS.map((name) => [name, textOf(form, name) || undefined]));
    const chosen = textOf(form, 'vhost');
    const { id } = await request<{ id: string }>('POST', path`watches/${chosen}`, filter);
    setVhost(chosen);
    setWatchPath(path`watches/${chosen}/${id}`);
  }

  const isFollowing = watchPath !== undefined && !error;
  const buttons = (
    <div class="row">
      <Button type="submit" variant="primary">
        Follow
      </Button>
      {isFollowing && <Button onClick={() => setWatchPath(undefined)}>Stop</Button>}
    </div>
  );
  return (
    <Page
      title="Tail"
      description="What happens to messages, as it happens, at the queues and exchanges that you may read."
    >
      <Card title="Filter">
        <div class="card-body">
          <Form onSubmit={follow} footer={buttons}>
            <FieldRow>
              <Select label="Vhost" name="vhost" options={vhostNames.value} initial={vhost} />
              <Input label="Exchange" name="exchange" />
              <Input label="Queue" name="queue" />
              <Input label="Message id" name="message_id" />
              <Input label="Header" name="header" placeholder="NAME=VALUE" />
            </FieldRow>
          </Form>
        </div>
      </Card>
      {error && <Notice tone="danger">No longer following. {error.message}</Notice>}
      {lost > 0 && <Notice tone="warning">{plural(lost, 'event')} came too fast to be kept. Narrow the filter.</Notice>}
      <Card title={count > rows.length ? `The latest ${ROWS_KEPT} of ${plural(count, 'event')}` : 'Events'}>
        <Table<Row>
          rows={rows}
          rowKey={({ serial }) => [serial]}
          empty={
            <Empty title={isFollowing ? 'Waiting for events' : 'Nothing is being followed'}>
              Events are shown from the moment that you press Follow.
            </Empty>
          }
          columns={[
            { title: 'Time', cell: ({ at }) => clockTime(at) },
            { title: 'Event', cell: ({ event }) => <Badge tone={TONES[event] ?? 'neutral'}>{event}</Badge> },
            {
              title: 'Message id',
              cell: ({ message_id }) => (message_id === null ? <None /> : <Key>{message_id}</Key>),
            },
            { title: 'Exchange', cell: ({ exchange }) => <ObjectLink kind="exchange" vhost={vhost} name={exchange} /> },
            { title: 'Routing key', cell: ({ routing_key }) => <Key>{routing_key}</Key> },
            {
              title: 'Queue',
              cell: ({ queue }) => (queue === null ? <None /> : <ObjectLink kind="queue" vhost={vhost} name={queue} />),
            },
            { title: 'Detail', kind: 'prose', cell: ({ detail }) => visible(detail) },
          ]}
        />
      </Card>
    </Page>
  );
}
