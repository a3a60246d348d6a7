import { Send, X } from 'lucide-preact';
import type { ComponentChildren, VNode } from 'preact';
import { may } from '../../lib/access.ts';
import type { DelayedContent, DelayedMessage, Exchange, ReleaseResult } from '../../lib/api.ts';
import { count, dateTime, plural } from '../../lib/format.ts';
import { isGone, path, request, send } from '../../lib/http.ts';
import { say, visible } from '../../lib/names.ts';
import { type Named, scoped, spansVhosts } from '../../lib/paths.ts';
import { param, setParams } from '../../lib/router.ts';
import { DELAYED_TYPE } from '../../lib/settings.ts';
import { useResource } from '../../lib/use-resource.ts';
import { Button } from '../../ui/button.tsx';
import { Key, None, Time } from '../../ui/cells.tsx';
import { closeDialog, FormDialog, openDialog } from '../../ui/dialog.tsx';
import { Card, Page } from '../../ui/layout.tsx';
import { PagedList } from '../../ui/lists.tsx';
import { Loaded } from '../../ui/loaded.tsx';
import { Empty } from '../../ui/notice.tsx';
import { EmptyInScope } from '../../ui/scope.tsx';
import { type Column, Table } from '../../ui/table.tsx';
import { Body } from './body.tsx';
import { ScheduleButton } from './schedule.tsx';
import { chosenFilter, SearchForm, SearchProgress, useSearch } from './search.tsx';

const pendingPath = ({ vhost, name }: Named): string => path`delayed/${vhost}/${name}`;

function explainAbsence(error: unknown): never {
  if (!isGone(error)) throw error;
  throw new Error('It is no longer pending: it has fallen due and was routed, or someone else has dealt with it.');
}

function releaseText({ released, unroutable, refused }: ReleaseResult): string {
  const sentences = [
    `Delivered ${plural(released - unroutable - refused, 'message')}.`,
    unroutable > 0 && `${count(unroutable)} reached no queue, and ${unroutable === 1 ? 'was' : 'were'} dropped.`,
    refused > 0 && `A full queue refused ${count(refused)}.`,
  ];
  return sentences.filter(Boolean).join(' ');
}

function Actions({ exchange, message }: { exchange: Named; message: DelayedMessage }): VNode {
  const { message_id: id, cron } = message;
  const releaseVerb = cron ? 'Run' : 'Deliver';
  if (!id) return <span class="muted">Needs a message id to be cancelled</span>;
  const target = pendingPath(exchange) + path`/${id}`;

  async function release(): Promise<string> {
    return releaseText(await request<ReleaseResult>('POST', `${target}/release?explain=true`).catch(explainAbsence));
  }
  async function cancel(): Promise<string> {
    const { headers } = await send('DELETE', target).catch(explainAbsence);
    return `Cancelled ${plural(Number(headers.get('X-Message-Count')), 'message')}.`;
  }
  const confirmRelease = (): void =>
    openDialog(
      <FormDialog title={say`${releaseVerb} ${id} now?`} action={`${releaseVerb} now`} onSubmit={release}>
        <p>
          Every message with this id in {visible(exchange.name)} is routed at once, ahead of its time. One that reaches
          no queue is dropped.{cron && ' The schedule stays as it is.'}
        </p>
      </FormDialog>,
    );
  const confirmCancel = (): void =>
    openDialog(
      <FormDialog title={say`Cancel ${id}?`} action="Cancel message" destructive onSubmit={cancel}>
        <p>{say`Every message with this id in ${exchange.name} will be lost for good, and never delivered.`}</p>
        {cron && <p>That ends its schedule, until a program publishes it again.</p>}
      </FormDialog>,
    );
  return (
    <>
      <Button variant="quiet" icon={Send} onClick={confirmRelease}>
        {releaseVerb} now
      </Button>
      <Button variant="quiet" icon={X} onClick={confirmCancel}>
        Cancel
      </Button>
    </>
  );
}

const columnsFor = (exchange: Named): (Column<DelayedMessage> | false)[] => [
  { title: 'Message id', cell: ({ message_id }) => <Key>{message_id}</Key> },
  { title: 'Routing key', cell: ({ routing_key }) => <Key>{routing_key}</Key> },
  {
    title: 'Repeats',
    cell: ({ cron, cron_timezone }) => (cron ? <Key>{`${cron} (${cron_timezone})`}</Key> : <None />),
  },
  {
    title: 'Body',
    cell: ({ message_id: id }) =>
      id === null ? (
        <None />
      ) : (
        <Button onClick={() => openDialog(<Contents exchange={exchange} id={id} />)}>Show</Button>
      ),
  },
  { title: 'Due', cell: ({ due_at }) => <Time at={due_at} /> },
  { title: 'At', cell: ({ due_at }) => <span class="muted">{dateTime(due_at)}</span> },
  may('write', exchange) && {
    title: 'Actions',
    kind: 'actions',
    cell: (message) => <Actions exchange={exchange} message={message} />,
  },
];

function Matches({ exchange }: { exchange: Named }): VNode {
  const search = useSearch<DelayedMessage>(pendingPath(exchange), chosenFilter() ?? {});
  return (
    <>
      <SearchProgress search={search} />
      <Table rows={search.found} rowKey={(message) => message} empty={null} columns={columnsFor(exchange)} />
    </>
  );
}

export function PendingMessages({ exchange, picker }: { exchange: Named; picker?: ComponentChildren }): VNode {
  return (
    <Card
      title={say`Pending in ${exchange.name}`}
      actions={
        <>
          {picker}
          {may('write', exchange) && <ScheduleButton exchange={exchange} />}
        </>
      }
    >
      <SearchForm />
      {chosenFilter() ? (
        <Matches exchange={exchange} />
      ) : (
        <PagedList<DelayedMessage>
          key={pendingPath(exchange)}
          path={pendingPath(exchange)}
          rowKey={(message) => message}
          empty={
            <Empty title="Nothing is pending">Publish to this exchange with an x-delay header, in milliseconds.</Empty>
          }
          columns={columnsFor(exchange)}
        />
      )}
    </Card>
  );
}

function Contents({ exchange, id }: { exchange: Named; id: string }): VNode {
  const target = pendingPath(exchange) + path`/${id}`;
  const resource = useResource<DelayedContent[]>(target, { live: false });
  const bodyOf = (pending: DelayedContent, index: number): VNode => (
    <Body key={index} listed={pending} readWhole={async () => pending} fileName={id} />
  );
  return (
    <div class="stack">
      <h2 id="dialog-title">{visible(id)}</h2>
      <Loaded resource={resource}>{(all) => <>{all.map(bodyOf)}</>}</Loaded>
      <footer class="row">
        <Button onClick={closeDialog}>Close</Button>
      </footer>
    </div>
  );
}

function ChosenExchange({ delayed }: { delayed: readonly Named[] }): VNode {
  const exchanges = delayed.filter((exchange) => may('read', exchange));
  const idOf = ({ vhost, name }: Named): string => path`${vhost}/${name}`;
  const chosen = exchanges.find((exchange) => idOf(exchange) === param('exchange')) ?? exchanges[0];
  if (!chosen) {
    return (
      <Card>
        {delayed.length > 0 ? (
          <Empty title="You may read no delayed exchange">Ask an administrator for the read permission on one.</Empty>
        ) : (
          <EmptyInScope title="No delayed exchange yet">
            Create an exchange of type {DELAYED_TYPE}, then publish to it with an x-delay header.
          </EmptyInScope>
        )}
      </Card>
    );
  }
  const picker = exchanges.length > 1 && (
    <select
      aria-label="Exchange"
      value={idOf(chosen)}
      onChange={(event) => setParams({ exchange: event.currentTarget.value, page: undefined })}
    >
      {exchanges.map((exchange) => (
        <option key={idOf(exchange)} value={idOf(exchange)}>
          {visible(exchange.name)}
          {spansVhosts() && say` (${exchange.vhost})`}
        </option>
      ))}
    </select>
  );
  return <PendingMessages exchange={chosen} picker={picker} />;
}

export function Delayed(): VNode {
  const exchanges = useResource<Pick<Exchange, 'vhost' | 'name' | 'type'>[]>(
    `${scoped('exchanges')}?columns=vhost,name,type`,
    { live: false },
  );
  return (
    <Page title="Delayed" description="Messages that wait in an exchange for their time, the soonest first.">
      <Loaded resource={exchanges}>
        {(all) => <ChosenExchange delayed={all.filter(({ type }) => type === DELAYED_TYPE)} />}
      </Loaded>
    </Page>
  );
}
