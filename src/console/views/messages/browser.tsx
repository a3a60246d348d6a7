import { RefreshCw, Undo2 } from 'lucide-preact';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { may } from '../../lib/access.ts';
import type { BrowsedMessage, Page } from '../../lib/api.ts';
import { type Named, queuePath } from '../../lib/paths.ts';
import { param, setParams } from '../../lib/router.ts';
import { refreshAll } from '../../lib/use-resource.ts';
import { Button } from '../../ui/button.tsx';
import { openDialog } from '../../ui/dialog.tsx';
import { Checkbox } from '../../ui/fields.tsx';
import { Card } from '../../ui/layout.tsx';
import { Pager, usePage } from '../../ui/lists.tsx';
import { Loaded } from '../../ui/loaded.tsx';
import { Empty } from '../../ui/notice.tsx';
import { ActionButtons } from './actions.tsx';
import { ExportButton } from './export.tsx';
import { MessageRow } from './message-row.tsx';
import { MoveDialog, ReplayDialog } from './replay.tsx';
import { chosenFilter, SearchForm, SearchProgress, type Selection, useSearch } from './search.tsx';

export const PAGE_SIZE = 20;
export const BODY_LIMIT_BYTES = 50_000;

interface MessagesProps {
  readonly queue: Named;
  readonly items: readonly BrowsedMessage[];
  readonly firstPosition: number;
  /** There may be dead letters beyond those that are shown. */
  readonly hasMore: boolean;
}

function Messages({ queue, items, firstPosition, hasMore }: MessagesProps): VNode {
  const [chosen, setChosen] = useState<readonly string[]>([]);
  const [isFilterChosen, setFilterChosen] = useState(false);
  const mayReplay = may('write', { vhost: queue.vhost, name: '' });
  // Only what is on the screen counts as selected: the rest was replayed, consumed or paged away.
  const selected = items.map(({ id }) => id).filter((id) => chosen.includes(id));
  const dead = items.filter(({ died_in }) => died_in !== null).map(({ id }) => id);
  const replayable = selected.filter((id) => dead.includes(id));
  const all = selected.length === items.length;
  const filter = chosenFilter();
  const byIds = selected.length > 0 ? { ids: selected } : undefined;
  const selection = isFilterChosen ? filter : byIds;
  const replay = (what?: Selection): void => openDialog(<ReplayDialog queue={queue} selection={what} />);

  function choose(ids: readonly string[], isWholeFilter = false): void {
    setChosen(ids);
    setFilterChosen(isWholeFilter);
  }
  const toggle = (id: string): void =>
    choose(selected.includes(id) ? selected.filter((other) => other !== id) : [...selected, id]);
  return (
    <>
      <div class="replay-bar row">
        <Checkbox
          label="Select this page"
          checked={all}
          onChange={() => choose(all ? [] : items.map(({ id }) => id))}
        />
        {filter && (
          <Checkbox
            label="Select all matches"
            checked={isFilterChosen}
            onChange={() => choose(isFilterChosen ? [] : items.map(({ id }) => id), !isFilterChosen)}
          />
        )}
        <ActionButtons queue={queue} selection={selection} />
        {mayReplay && (
          <Button
            disabled={!selection}
            onClick={() => selection && openDialog(<MoveDialog queue={queue} selection={selection} />)}
          >
            Move…
          </Button>
        )}
        {mayReplay && (dead.length > 0 || hasMore) && (
          <>
            <Button onClick={() => replay(filter)}>{filter ? 'Replay all matches…' : 'Replay all…'}</Button>
            <Button
              variant="primary"
              icon={Undo2}
              disabled={replayable.length === 0}
              onClick={() => replay({ ids: replayable })}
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
  const search = useSearch<BrowsedMessage>(`${queuePath(queue)}/messages`, query);
  const { found } = search;
  const rows = found.map((message, index) => (
    <MessageRow key={message.id} queue={queue} message={message} position={index + 1} />
  ));
  return (
    <>
      <SearchProgress search={search} />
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
      {!chosenFilter() && (
        <Checkbox
          label="Show unacked"
          checked={showsUnacked}
          onChange={() => setParams({ unacked: showsUnacked ? '' : 'on', page: undefined })}
        />
      )}
      <ExportButton queue={queue} />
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
