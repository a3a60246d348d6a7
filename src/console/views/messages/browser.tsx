import { ChevronRight, RefreshCw, Undo2 } from 'lucide-preact';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { may } from '../../lib/access.ts';
import type { BrowsedMessage, Page } from '../../lib/api.ts';
import { bytes, count, dateTime, duration } from '../../lib/format.ts';
import { path, request } from '../../lib/http.ts';
import { fieldText, visible } from '../../lib/names.ts';
import { type Named, queuePath } from '../../lib/paths.ts';
import { param, setParams } from '../../lib/router.ts';
import { refreshAll } from '../../lib/use-resource.ts';
import { Badge } from '../../ui/badge.tsx';
import { Button } from '../../ui/button.tsx';
import { Key, ObjectLink } from '../../ui/cells.tsx';
import { openDialog } from '../../ui/dialog.tsx';
import { Checkbox } from '../../ui/fields.tsx';
import { Card, type Fact, Facts } from '../../ui/layout.tsx';
import { Pager, usePage } from '../../ui/lists.tsx';
import { Loaded } from '../../ui/loaded.tsx';
import { Empty, Notice } from '../../ui/notice.tsx';
import { ActionButtons } from './actions.tsx';
import { Body, isBinary } from './body.tsx';
import { DeathTimeline, deathsOf, reasonText } from './deaths.tsx';
import { MoveDialog, ReplayDialog } from './replay.tsx';
import { chosenFilter, MOST_FOUND, SearchForm, useSearch } from './search.tsx';

export const PAGE_SIZE = 20;
export const BODY_LIMIT_BYTES = 50_000;
const PREVIEW_CHARACTERS = 200;
/** The timeline sums these up, so they are folded away. */
const DEATH_HEADER = /^x-(death$|first-death-|last-death-)/;

const STATES = {
  held: ['Held back', 'It waits behind another message of its group, or the queue is paused.'],
  unacked: ['Unacked', 'A consumer has it.'],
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
  const { due_at, holder } = message;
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
            ['in the queue for', duration(message.age_ms)],
            ['deliveries', message.delivery_count > 0 && count(message.delivery_count)],
            ['retry at', due_at !== null && dateTime(due_at)],
            [
              'held by',
              holder !== null &&
                `${visible(holder.consumer_tag ?? 'a get')} on ${holder.connection}, since ${dateTime(holder.delivered_at)}`,
            ],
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
  /** Absent where the message cannot be acted on. */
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

interface MessagesProps {
  readonly queue: Named;
  readonly items: readonly BrowsedMessage[];
  readonly firstPosition: number;
  /** There may be dead letters beyond those that are shown. */
  readonly hasMore: boolean;
}

function Messages({ queue, items, firstPosition, hasMore }: MessagesProps): VNode {
  const [chosen, setChosen] = useState<readonly string[]>([]);
  const mayReplay = may('write', { vhost: queue.vhost, name: '' });
  // Only what is on the screen counts as selected: the rest was replayed, consumed or paged away.
  const selected = items.map(({ id }) => id).filter((id) => chosen.includes(id));
  const dead = items.filter(({ died_in }) => died_in !== null).map(({ id }) => id);
  const replayable = selected.filter((id) => dead.includes(id));
  const all = selected.length === items.length;
  const toggle = (id: string): void =>
    setChosen(selected.includes(id) ? selected.filter((other) => other !== id) : [...selected, id]);
  const replay = (ids?: string[]): void => openDialog(<ReplayDialog queue={queue} ids={ids} />);
  return (
    <>
      <div class="replay-bar row">
        <Checkbox
          label="Select this page"
          checked={all}
          onChange={() => setChosen(all ? [] : items.map(({ id }) => id))}
        />
        <ActionButtons queue={queue} ids={selected} />
        {mayReplay && (
          <Button
            disabled={selected.length === 0}
            onClick={() => openDialog(<MoveDialog queue={queue} ids={selected} />)}
          >
            Move…
          </Button>
        )}
        {mayReplay && (dead.length > 0 || hasMore) && (
          <>
            <Button onClick={() => replay()}>Replay all…</Button>
            <Button
              variant="primary"
              icon={Undo2}
              disabled={replayable.length === 0}
              onClick={() => replay(replayable)}
            >
              Replay {replayable.length > 0 && replayable.length} selected
            </Button>
          </>
        )}
      </div>
      <ol>
        {items.map((message, index) => (
          <MessageRow
            key={message.id}
            queue={queue}
            message={message}
            position={firstPosition + index}
            selected={selected.includes(message.id)}
            onToggle={() => toggle(message.id)}
          />
        ))}
      </ol>
    </>
  );
}

/** A stream's messages cannot be acted on. */
export function SearchResults({ queue, isStream = false }: { queue: Named; isStream?: boolean }): VNode {
  const query = { ...chosenFilter(), unacked: 'true', truncate: BODY_LIMIT_BYTES };
  const { found, scanned, total, isDone, error } = useSearch(`${queuePath(queue)}/messages`, query);
  const matches =
    found.length === MOST_FOUND ? `the first ${MOST_FOUND} matches are shown` : `${count(found.length)} found`;
  const rows = found.map((message, index) => (
    <MessageRow key={message.id} queue={queue} message={message} position={index + 1} />
  ));
  return (
    <>
      {error && <Notice tone="danger">{error.message}</Notice>}
      <p class="card-body muted" aria-live="polite">
        {isDone ? 'Searched' : 'Searching…'} {count(scanned)} of {count(total)} messages: {matches}.
      </p>
      {found.length > 0 &&
        (isStream ? <ol>{rows}</ol> : <Messages queue={queue} items={found} firstPosition={1} hasMore={false} />)}
    </>
  );
}

function Pages({ queue }: { queue: Named }): VNode {
  const query = { page_size: PAGE_SIZE, truncate: BODY_LIMIT_BYTES, unacked: param('unacked') && 'true' };
  const resource = usePage<BrowsedMessage>(`${queuePath(queue)}/messages`, query, false);
  const show = (page: Page<BrowsedMessage>): VNode =>
    page.items.length === 0 ? (
      <Empty title="No messages to show">
        Unacked ones are shown on request. Refresh to see what has arrived since.
      </Empty>
    ) : (
      <>
        <Messages
          queue={queue}
          items={page.items}
          firstPosition={(page.page - 1) * page.page_size + 1}
          hasMore={page.page_count > 1}
        />
        <Pager of={page} />
      </>
    );
  return <Loaded resource={resource}>{show}</Loaded>;
}

export function MessageBrowser({ queue }: { queue: Named }): VNode {
  const showsUnacked = param('unacked') !== '';
  const actions = (
    <>
      <span class="muted">Looking takes nothing out.</span>
      <Checkbox
        label="Show unacked"
        checked={showsUnacked}
        onChange={() => setParams({ unacked: showsUnacked ? '' : 'on', page: undefined })}
      />
      <Button icon={RefreshCw} onClick={refreshAll}>
        Refresh
      </Button>
    </>
  );
  return (
    <Card title="Messages" actions={actions}>
      <SearchForm />
      {chosenFilter() ? <SearchResults queue={queue} /> : <Pages queue={queue} />}
    </Card>
  );
}
