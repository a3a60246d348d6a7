import { ChevronRight, RefreshCw, Undo2 } from 'lucide-preact';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { may } from '../../lib/access.ts';
import type { BrowsedMessage, Page } from '../../lib/api.ts';
import { bytes, count, dateTime } from '../../lib/format.ts';
import { path, request } from '../../lib/http.ts';
import { fieldText, visible } from '../../lib/names.ts';
import { type Named, queuePath } from '../../lib/paths.ts';
import { refreshAll } from '../../lib/use-resource.ts';
import { Badge } from '../../ui/badge.tsx';
import { Button } from '../../ui/button.tsx';
import { Key, ObjectLink } from '../../ui/cells.tsx';
import { openDialog } from '../../ui/dialog.tsx';
import { Checkbox } from '../../ui/fields.tsx';
import { Card, type Fact, Facts } from '../../ui/layout.tsx';
import { Pager, usePage } from '../../ui/lists.tsx';
import { Loaded } from '../../ui/loaded.tsx';
import { Empty } from '../../ui/notice.tsx';
import { Body, isBinary } from './body.tsx';
import { DeathTimeline, deathsOf, reasonText } from './deaths.tsx';
import { ReplayDialog } from './replay.tsx';

export const PAGE_SIZE = 20;
export const BODY_LIMIT_BYTES = 50_000;
const PREVIEW_CHARACTERS = 200;
/** The timeline sums these up, so they are folded away. */
const DEATH_HEADER = /^x-(death$|first-death-|last-death-)/;

const STATES = {
  waiting: ['Waiting', 'It is delivered again when its wait for a retry is over.'],
  parked: ['Parked', 'It has used up its deliveries. Replay it to make it ready again.'],
};

const asFact = ([name, value]: [string, unknown]): Fact => [name, <code key={name}>{fieldText(value)}</code>];

/** Each property has one type, so a text of digits needs no quotes. */
const asProperty = ([name, value]: [string, unknown]): Fact => [name, <Key key={name}>{String(value)}</Key>];

const timestampText = (seconds: unknown): string =>
  typeof seconds === 'number' ? dateTime(seconds * 1000) : 'no date';

function Details({ queue, message }: { queue: Named; message: BrowsedMessage }): VNode {
  const { headers = {}, timestamp, ...properties } = message.properties;
  const deaths = deathsOf(message);
  const isFolded = ([name]: [string, unknown]): boolean => deaths.length > 0 && DEATH_HEADER.test(name);
  const shownHeaders = Object.entries(headers).filter((header) => !isFolded(header));
  return (
    <div class="message-details">
      <Body
        listed={message}
        readWhole={() => request<BrowsedMessage>('GET', queuePath(queue) + path`/messages/${message.id}`)}
        fileName={`${queue.name}-${message.id}`}
      />
      <div class="stack">
        <Facts
          facts={[
            ['exchange', <ObjectLink key="exchange" kind="exchange" vhost={queue.vhost} name={message.exchange} />],
            ['routing key', <Key key="key">{message.routing_key}</Key>],
            ['timestamp', timestamp !== undefined && `${fieldText(timestamp)} (${timestampText(timestamp)})`],
            ...Object.entries(properties).map(asProperty),
          ]}
        />
        {shownHeaders.length > 0 && <h3>Headers</h3>}
        {shownHeaders.length > 0 && <Facts facts={shownHeaders.map(asFact)} />}
        {deaths.length > 0 && (
          <>
            <h3>History</h3>
            {message.died_in === null && <p class="muted">As its publisher wrote it. It has not died since.</p>}
            <DeathTimeline vhost={queue.vhost} queue={queue.name} deaths={deaths} />
            <details>
              <summary class="muted">As headers</summary>
              <Facts facts={Object.entries(headers).filter(isFolded).map(asFact)} />
            </details>
          </>
        )}
      </div>
    </div>
  );
}

interface RowProps {
  readonly queue: Named;
  readonly message: BrowsedMessage;
  readonly position: number;
  readonly selected?: boolean;
  /** Absent where the message cannot be replayed. */
  readonly onToggle?: (() => void) | undefined;
}

export function MessageRow({ queue, message, position, selected, onToggle }: RowProps): VNode {
  const [open, setOpen] = useState(false);
  const [death] = deathsOf(message);
  return (
    <li class="message">
      <div class="message-summary">
        {onToggle && (
          <input type="checkbox" aria-label={`Select message ${position}`} checked={selected} onChange={onToggle} />
        )}
        <button type="button" aria-expanded={open} onClick={() => setOpen(!open)}>
          <ChevronRight />
          <span class="position muted">{count(position)}</span>
          <code class="routing-key">{visible(message.routing_key)}</code>
          <code class="preview muted">
            {isBinary(message) ? 'binary' : message.payload.slice(0, PREVIEW_CHARACTERS)}
          </code>
          {message.redelivered && <Badge tone="warning">Redelivered</Badge>}
          {message.state !== 'ready' && (
            <Badge tone="warning" hint={STATES[message.state][1]}>
              {STATES[message.state][0]}
            </Badge>
          )}
          {death && message.died_in === death.queue && <Badge tone="danger">{reasonText(death)}</Badge>}
          <span class="size muted">{bytes(message.payload_bytes)}</span>
        </button>
      </div>
      {open && <Details queue={queue} message={message} />}
    </li>
  );
}

function Messages({ queue, page }: { queue: Named; page: Page<BrowsedMessage> }): VNode {
  const [chosen, setChosen] = useState<readonly string[]>([]);
  const mayReplay = may('write', { vhost: queue.vhost, name: '' });
  const replayable = page.items.filter((message) => mayReplay && message.died_in !== null).map(({ id }) => id);
  // Only what is on the screen counts as selected: the rest was replayed, consumed or paged away.
  const selected = replayable.filter((id) => chosen.includes(id));
  const all = selected.length === replayable.length;
  const toggle = (id: string): void =>
    setChosen(selected.includes(id) ? selected.filter((other) => other !== id) : [...selected, id]);
  const replay = (ids?: string[]): void => openDialog(<ReplayDialog queue={queue} ids={ids} />);

  if (page.items.length === 0) {
    return (
      <Empty title="No messages to show">
        Unacked ones are with their consumers. Refresh to see what has arrived since.
      </Empty>
    );
  }
  return (
    <>
      {(replayable.length > 0 || (mayReplay && page.page_count > 1)) && (
        <div class="replay-bar row">
          <Checkbox
            label="Select this page"
            checked={all && selected.length > 0}
            onChange={() => setChosen(all ? [] : replayable)}
          />
          <Button onClick={() => replay()}>Replay all…</Button>
          <Button variant="primary" icon={Undo2} disabled={selected.length === 0} onClick={() => replay(selected)}>
            Replay {selected.length > 0 && selected.length} selected
          </Button>
        </div>
      )}
      <ol>
        {page.items.map((message, index) => (
          <MessageRow
            key={message.id}
            queue={queue}
            message={message}
            position={(page.page - 1) * page.page_size + index + 1}
            selected={selected.includes(message.id)}
            onToggle={replayable.includes(message.id) ? () => toggle(message.id) : undefined}
          />
        ))}
      </ol>
      <Pager of={page} />
    </>
  );
}

export function MessageBrowser({ queue }: { queue: Named }): VNode {
  const query = { page_size: PAGE_SIZE, truncate: BODY_LIMIT_BYTES };
  const resource = usePage<BrowsedMessage>(`${queuePath(queue)}/messages`, query, false);
  const actions = (
    <>
      <span class="muted">Looking takes nothing out.</span>
      <Button icon={RefreshCw} onClick={refreshAll}>
        Refresh
      </Button>
    </>
  );
  return (
    <Card title="Messages" actions={actions}>
      <Loaded resource={resource}>{(page) => <Messages queue={queue} page={page} />}</Loaded>
    </Card>
  );
}
