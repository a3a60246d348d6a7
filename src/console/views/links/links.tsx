import { Plus, RotateCw, Trash2 } from 'lucide-preact';
import type { VNode } from 'preact';
import { hasTag } from '../../lib/access.ts';
import type { FederationLink, Parameter, Shovel, Table } from '../../lib/api.ts';
import { plural, rate } from '../../lib/format.ts';
import { path, request } from '../../lib/http.ts';
import { exchangeLabel, say, visible } from '../../lib/names.ts';
import { scoped } from '../../lib/paths.ts';
import { refreshAll } from '../../lib/use-resource.ts';
import { Status, type Tone } from '../../ui/badge.tsx';
import { Button, IconButton } from '../../ui/button.tsx';
import { Entries, Key, None, numberColumn, ObjectLink, Time, vhostColumn } from '../../ui/cells.tsx';
import { confirmLoss } from '../../ui/confirm.tsx';
import { openDialog } from '../../ui/dialog.tsx';
import { Card, Page } from '../../ui/layout.tsx';
import { List } from '../../ui/lists.tsx';
import { EmptyInScope } from '../../ui/scope.tsx';
import type { Column } from '../../ui/table.tsx';
import { toast } from '../../ui/toast.tsx';
import { ShovelDialog, UpstreamDialog } from './link-dialogs.tsx';

const TONES: Readonly<Record<string, Tone>> = { starting: 'info', running: 'good', blocked: 'warning' };

/** The screen may be shared, so a URI shows without its login and options even to those who may read them. */
const shownUri = (uri: unknown): string =>
  String(uri)
    .replace(/\/\/[^/?]*@/, '//')
    .replace(/\?.*/s, '');

function End({ uri, children }: { uri: string; children: string }): VNode {
  return (
    <div>
      <div>{children}</div>
      <Key>{uri}</Key>
    </div>
  );
}

function endOf(shovel: Shovel, side: 'src' | 'dest'): VNode {
  const [queue, exchange, key] = [shovel[`${side}_queue`], shovel[`${side}_exchange`], shovel[`${side}_exchange_key`]];
  const place = exchange === undefined ? "The message's exchange" : say`Exchange ${exchangeLabel(exchange)}`;
  return <End uri={shovel[`${side}_uri`]}>{queue ? say`Queue ${queue}` : place + (key ? say`, key ${key}` : '')}</End>;
}

function healthColumns<Row extends Shovel | FederationLink>(stateOf: (row: Row) => string): Column<Row>[] {
  const lastError = ({ last_error: error, last_error_at: at }: Row): VNode =>
    error && at ? (
      <>
        {visible(error)}{' '}
        <span class="muted">
          · <Time at={at} />
        </span>
      </>
    ) : (
      <None />
    );
  return [
    { title: 'State', cell: (row) => <Status tone={TONES[stateOf(row)] ?? 'danger'}>{stateOf(row)}</Status> },
    numberColumn('Rate', undefined, (row) => row.rate, rate),
    numberColumn('Moved', undefined, ({ forwarded }) => forwarded),
    { title: 'Last error', kind: 'prose', cell: lastError },
  ];
}

function Restart({ name, target }: { name: string; target: string }): VNode {
  const restart = (): Promise<void> =>
    request('DELETE', `${target}/restart`)
      .then(
        () => toast(say`Restarted ${name}.`),
        ({ message }) => toast(`Restart failed: ${message}`),
      )
      .then(refreshAll);
  return <IconButton icon={RotateCw} label={`Restart ${name}`} onClick={restart} />;
}

function ShovelActions({ shovel: { vhost, name, type } }: { shovel: Shovel }): VNode {
  const target = path`shovels/vhost/${vhost}/${name}`;
  const confirmDelete = (): void =>
    confirmLoss<Shovel>({
      title: say`Delete the shovel ${name}?`,
      action: 'Delete shovel',
      path: target,
      loss: ({ src_queue }) => [
        src_queue
          ? say`What it has not moved stays in ${src_queue}.`
          : 'What it has collected from the exchange and not yet moved is deleted.',
      ],
      run: () => request('DELETE', target).then(() => say`Deleted ${name}.`),
    });
  return (
    <>
      <Restart name={name} target={target} />
      {type === 'dynamic' && <IconButton icon={Trash2} label={`Delete ${name}`} onClick={confirmDelete} />}
    </>
  );
}

function Shovels(): VNode {
  const editable = hasTag('policymaker');
  const add = editable && (
    <Button icon={Plus} onClick={() => openDialog(<ShovelDialog />)}>
      New shovel
    </Button>
  );
  return (
    <Card title="Shovels" actions={add}>
      <List<Shovel>
        path={scoped('shovels')}
        rowKey={({ vhost, name }) => [vhost, name]}
        empty={
          <EmptyInScope title="No shovels">A shovel moves a queue's messages to another queue or broker.</EmptyInScope>
        }
        columns={[
          { title: 'Name', cell: ({ name }) => visible(name) },
          vhostColumn(),
          { title: 'From', cell: (shovel) => endOf(shovel, 'src') },
          { title: 'To', cell: (shovel) => endOf(shovel, 'dest') },
          ...healthColumns<Shovel>(({ state }) => state),
          editable && { title: 'Actions', kind: 'actions', cell: (shovel) => <ShovelActions shovel={shovel} /> },
        ]}
      />
    </Card>
  );
}

function FederationLinks(): VNode {
  const nameOf = (link: FederationLink): string => link[link.type] ?? '';
  const restart = (link: FederationLink): VNode => (
    <Restart
      name={`${nameOf(link)} from ${link.upstream}`}
      target={path`federation-links/vhost/${link.vhost}/${link.id}/${link.node}`}
    />
  );
  return (
    <Card title="Federation links">
      <List<FederationLink>
        path={scoped('federation-links')}
        rowKey={({ id }) => id}
        empty={
          <EmptyInScope title="No federation links">
            Add an upstream, and name it in a policy's federation-upstream.
          </EmptyInScope>
        }
        columns={[
          { title: 'Name', cell: (link) => <ObjectLink kind={link.type} vhost={link.vhost} name={nameOf(link)} /> },
          { title: 'Type', cell: ({ type }) => type },
          vhostColumn(),
          { title: 'Upstream', cell: ({ upstream, uri }) => <End uri={uri}>{visible(upstream)}</End> },
          ...healthColumns<FederationLink>(({ status, error }) => (status === 'running' && error ? 'blocked' : status)),
          hasTag('policymaker') && { title: 'Actions', kind: 'actions', cell: restart },
        ]}
      />
    </Card>
  );
}

function confirmDeleteUpstream({ vhost, name }: Parameter): void {
  confirmLoss<FederationLink[]>({
    title: say`Delete the upstream ${name}?`,
    action: 'Delete upstream',
    path: path`federation-links/${vhost}`,
    loss(all) {
      const links = all.filter(({ upstream }) => upstream === name);
      return [
        links.length === 0 ? 'No link uses it now.' : `This ends ${plural(links.length, 'link')}.`,
        links.some(({ type }) => type === 'exchange') && 'What waits upstream for a federated exchange is deleted.',
      ];
    },
    run: () =>
      request('DELETE', path`parameters/federation-upstream/${vhost}/${name}`).then(() => say`Deleted ${name}.`),
  });
}

function Upstreams(): VNode {
  const add = (
    <Button icon={Plus} onClick={() => openDialog(<UpstreamDialog />)}>
      New upstream
    </Button>
  );
  const options = ({ uri: _uri, ...others }: Table): VNode => <Entries of={others} />;
  return (
    <Card title="Upstreams" actions={add}>
      <List<Parameter & { value: Table }>
        path={`parameters/${scoped('federation-upstream')}`}
        rowKey={({ vhost, name }) => [vhost, name]}
        empty={
          <EmptyInScope title="No upstreams">
            An upstream is a broker that federated exchanges and queues take messages from.
          </EmptyInScope>
        }
        columns={[
          { title: 'Name', cell: ({ name }) => visible(name) },
          vhostColumn(),
          { title: 'URI', cell: ({ value }) => <Key>{[value.uri].flat().map(shownUri).join(', ')}</Key> },
          { title: 'Options', kind: 'prose', cell: ({ value }) => options(value) },
          {
            title: 'Actions',
            kind: 'actions',
            cell: (upstream) => (
              <IconButton
                icon={Trash2}
                label={`Delete ${upstream.name}`}
                onClick={() => confirmDeleteUpstream(upstream)}
              />
            ),
          },
        ]}
      />
    </Card>
  );
}

export function Links(): VNode {
  return (
    <Page title="Links" description="Shovels and federation carry messages between queues, vhosts and brokers.">
      <Shovels />
      <FederationLinks />
      {hasTag('policymaker') && <Upstreams />}
    </Page>
  );
}
