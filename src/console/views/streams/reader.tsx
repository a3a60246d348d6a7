import { ChevronFirst, ChevronLast, ChevronLeft, ChevronRight, RefreshCw } from 'lucide-preact';
import type { VNode } from 'preact';
import type { BrowsedPage, StreamInfo } from '../../lib/api.ts';
import { count, dateTime } from '../../lib/format.ts';
import { type Named, queuePath } from '../../lib/paths.ts';
import { param, setParams, withQuery } from '../../lib/router.ts';
import { refreshAll, useResource } from '../../lib/use-resource.ts';
import { Button, IconButton } from '../../ui/button.tsx';
import { Form } from '../../ui/form.tsx';
import { Card } from '../../ui/layout.tsx';
import { Loaded } from '../../ui/loaded.tsx';
import { Empty } from '../../ui/notice.tsx';
import { BODY_LIMIT_BYTES, PAGE_SIZE, SearchResults } from '../messages/browser.tsx';
import { ExportButton } from '../messages/export.tsx';
import { MessageRow } from '../messages/message-row.tsx';
import { chosenFilter, SearchForm } from '../messages/search.tsx';
import { PositionFields, positionOf } from './position.tsx';

interface Props {
  readonly queue: Named;
  readonly stream: StreamInfo;
}

function Excerpt({ queue, stream, items }: Props & Pick<BrowsedPage, 'items'>): VNode {
  const [first] = items;
  const fromOffset = first?.offset ?? stream.next_offset;
  const nextOffset = (items.at(-1)?.offset ?? stream.next_offset - 1) + 1;
  const [isFirst, isLast] = [fromOffset <= stream.first_offset, nextOffset >= stream.next_offset];
  const turnTo = (offset: number) => (): void => setParams({ from: Math.max(0, offset) });
  return (
    <>
      {!first && <Empty title="No messages from here on">Go back, or refresh to see what has arrived since.</Empty>}
      <ol>
        {items.map((message) => (
          <MessageRow key={message.id} queue={queue} message={message} position={Number(message.id)} />
        ))}
      </ol>
      <nav class="pager row" aria-label="Pages">
        <span>
          {first?.stored_at &&
            `Offsets ${count(fromOffset)}–${count(nextOffset - 1)}, from ${dateTime(first.stored_at)}`}
        </span>
        <span class="row">
          <IconButton icon={ChevronFirst} label="Oldest" disabled={isFirst} onClick={turnTo(0)} />
          <IconButton icon={ChevronLeft} label="Older" disabled={isFirst} onClick={turnTo(fromOffset - PAGE_SIZE)} />
          <IconButton icon={ChevronRight} label="Newer" disabled={isLast} onClick={turnTo(nextOffset)} />
          <IconButton
            icon={ChevronLast}
            label="Newest"
            disabled={isLast}
            onClick={turnTo(stream.next_offset - PAGE_SIZE)}
          />
        </span>
      </nav>
    </>
  );
}

/** Shows a stream from the offset or time in the URL. */
export function StreamReader({ queue, stream }: Props): VNode {
  const query = { from: param('from'), page_size: PAGE_SIZE, truncate: BODY_LIMIT_BYTES };
  const target = withQuery(`${queuePath(queue)}/messages`, query);
  const resource = useResource<BrowsedPage>(target, { live: false });
  const refresh = (
    <Button icon={RefreshCw} onClick={refreshAll}>
      Refresh
    </Button>
  );
  return (
    <Card
      title="Messages"
      actions={
        <>
          <ExportButton queue={queue} />
          {refresh}
        </>
      }
    >
      <div class="card-body read-from">
        <Form
          onSubmit={async (form) => setParams({ from: positionOf(form), find: undefined })}
          footer={<Button type="submit">Read</Button>}
        >
          <PositionFields label="Start at" />
        </Form>
      </div>
      <SearchForm />
      {chosenFilter() ? (
        <SearchResults queue={queue} isStream />
      ) : (
        <Loaded resource={resource}>{({ items }) => <Excerpt queue={queue} stream={stream} items={items} />}</Loaded>
      )}
    </Card>
  );
}
