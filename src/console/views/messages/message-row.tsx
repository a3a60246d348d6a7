import { ChevronRight } from 'lucide-preact';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { BrowsedMessage } from '../../lib/api.ts';
import { bytes, count, dateTime, duration } from '../../lib/format.ts';
import { path, request } from '../../lib/http.ts';
import { fieldText, visible } from '../../lib/names.ts';
import { type Named, queuePath } from '../../lib/paths.ts';
import { Badge } from '../../ui/badge.tsx';
import { Key, ObjectLink } from '../../ui/cells.tsx';
import { type Fact, Facts } from '../../ui/layout.tsx';
import { Body, isBinary } from './body.tsx';
import { DeathTimeline, deathsOf, reasonText } from './deaths.tsx';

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
