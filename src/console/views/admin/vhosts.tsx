import { Lock, LockOpen, Pencil, Plus, Trash2 } from 'lucide-preact';
import type { VNode } from 'preact';
import type { Overview, Vhost } from '../../lib/api.ts';
import { plural } from '../../lib/format.ts';
import { changedFrom, create, path, request, update } from '../../lib/http.ts';
import { say } from '../../lib/names.ts';
import { listHref, vhostScope, withQuery } from '../../lib/router.ts';
import { useResource } from '../../lib/use-resource.ts';
import { Badge, Status } from '../../ui/badge.tsx';
import { Button } from '../../ui/button.tsx';
import { Link, numberColumn, rateColumn } from '../../ui/cells.tsx';
import { confirmLoss } from '../../ui/confirm.tsx';
import { FormDialog, openDialog } from '../../ui/dialog.tsx';
import { Checkbox, Input, Select, textOf } from '../../ui/fields.tsx';
import { Card, Page } from '../../ui/layout.tsx';
import { PagedList } from '../../ui/lists.tsx';
import { Loaded } from '../../ui/loaded.tsx';
import { Empty } from '../../ui/notice.tsx';
import { LimitsCard } from './limits.tsx';
import { Permissions } from './permissions.tsx';

function VhostDialog({ vhost }: { vhost?: Vhost }): VNode {
  async function save(form: FormData): Promise<string> {
    const name = vhost?.name ?? textOf(form, 'name');
    const target = path`vhosts/${name}`;
    const fields = {
      description: textOf(form, 'description'),
      default_queue_type: textOf(form, 'default_queue_type'),
      tracing: form.has('tracing'),
    };
    await (vhost
      ? update(target, changedFrom(vhost, fields))
      : create(target, fields, say`The name ${name} is taken.`));
    return say`Saved the vhost ${name}.`;
  }
  return (
    <FormDialog
      title={vhost ? say`Edit ${vhost.name}` : 'New vhost'}
      action={vhost ? 'Save' : 'Create vhost'}
      onSubmit={save}
    >
      {!vhost && <Input label="Name" name="name" required />}
      <Input label="Description" name="description" defaultValue={vhost?.description} />
      <Select
        label="Default queue type"
        name="default_queue_type"
        options={['classic', 'quorum', 'stream']}
        initial={vhost?.default_queue_type}
      />
      <Checkbox label="Copy all traffic to amq.rabbitmq.trace" name="tracing" defaultChecked={vhost?.tracing} />
    </FormDialog>
  );
}

function State({ vhost }: { vhost: Vhost }): VNode {
  return (
    <span>
      {Object.entries(vhost.cluster_state).map(([node, state]) => (
        <Status key={node} tone={state === 'running' ? 'good' : 'danger'}>
          {state} on {node}
        </Status>
      ))}{' '}
      {vhost.tracing && <Badge tone="warning">tracing</Badge>}{' '}
      {vhost.protected_from_deletion && <Badge tone="info">protected</Badge>}
    </span>
  );
}

export function VhostList(): VNode {
  const add = (
    <Button variant="primary" icon={Plus} onClick={() => openDialog(<VhostDialog />)}>
      New vhost
    </Button>
  );
  return (
    <Page title="Vhosts" actions={add}>
      <Card>
        <PagedList<Vhost>
          path="vhosts"
          search="Search vhosts"
          rowKey={({ name }) => name}
          empty={<Empty title="No vhosts">Queues and exchanges live in a vhost. Choose New vhost to add one.</Empty>}
          columns={[
            { title: 'Name', sort: 'name', cell: ({ name }) => <Link to={['vhosts', name]}>{name}</Link> },
            { title: 'Description', cell: ({ description }) => <span class="muted">{description}</span> },
            { title: 'State', cell: (vhost) => <State vhost={vhost} /> },
            numberColumn('Ready', 'messages_ready', (vhost) => vhost.messages_ready),
            numberColumn('Unacked', 'messages_unacknowledged', (vhost) => vhost.messages_unacknowledged),
            rateColumn('Published', 'publish'),
            rateColumn('Delivered', 'deliver_get'),
          ]}
        />
      </Card>
    </Page>
  );
}

function stakesOf({ object_totals: objects, queue_totals: backlog }: Overview): [number, number, number] {
  return [
    objects.queues,
    backlog.messages + backlog.messages_delayed + backlog.messages_in_streams,
    objects.connections,
  ];
}

function lossOf(vhost: string, overview: Overview): string {
  const [queues, messages, connections] = stakesOf(overview);
  const rest = 'will be lost for good, with its exchanges, policies and permissions.';
  // Every vhost that is served has its built-in exchanges.
  if (overview.object_totals.exchanges === 0)
    return say`No node serves ${vhost}, so its queues and messages cannot be counted. All ${rest}`;
  return `Its ${plural(queues, 'queue')} and ${plural(messages, 'message')} ${rest} ${plural(connections, 'connection')} will be closed.`;
}

function ProtectionDialog({ vhost: { name, protected_from_deletion: isProtected } }: { vhost: Vhost }): VNode {
  async function toggle(): Promise<string> {
    await request(isProtected ? 'DELETE' : 'POST', path`vhosts/${name}/deletion/protection`);
    return isProtected ? say`${name} can be deleted again.` : say`${name} is protected from deletion.`;
  }
  const action = isProtected ? 'Unprotect' : 'Protect';
  return (
    <FormDialog title={say`${action} ${name}?`} action={action} onSubmit={toggle}>
      <p>Nobody can delete a protected vhost. What it holds can still be deleted.</p>
    </FormDialog>
  );
}

function Actions({ vhost }: { vhost: Vhost }): VNode {
  const isProtected = vhost.protected_from_deletion;
  const confirmDelete = (): void =>
    confirmLoss<Overview>({
      title: say`Delete the vhost ${vhost.name}?`,
      action: 'Delete vhost',
      path: withQuery('overview', { vhost: vhost.name }),
      loss: (overview) => [lossOf(vhost.name, overview)],
      hasGrown: (shown, now) => stakesOf(now).some((figure, at) => figure > (stakesOf(shown)[at] ?? 0)),
      run: () => request('DELETE', path`vhosts/${vhost.name}`).then(() => say`Deleted ${vhost.name}.`),
      leaveTo: listHref('vhosts', vhostScope.value === vhost.name ? '' : vhostScope.value),
    });
  return (
    <>
      <Button icon={Pencil} onClick={() => openDialog(<VhostDialog vhost={vhost} />)}>
        Edit vhost
      </Button>
      <Button icon={isProtected ? LockOpen : Lock} onClick={() => openDialog(<ProtectionDialog vhost={vhost} />)}>
        {isProtected ? 'Unprotect' : 'Protect'}
      </Button>
      {!isProtected && (
        <Button icon={Trash2} onClick={confirmDelete}>
          Delete
        </Button>
      )}
    </>
  );
}

export function VhostPage({ name }: { name: string }): VNode {
  const resource = useResource<Vhost>(path`vhosts/${name}`);
  const { data: vhost } = resource;
  return (
    <Page
      title={name}
      within={{ list: 'Vhosts' }}
      description={vhost?.description}
      badges={vhost && <State vhost={vhost} />}
      actions={vhost && <Actions vhost={vhost} />}
    >
      <Loaded resource={resource}>
        {() => (
          <>
            <Permissions owner={{ vhost: name }} />
            <LimitsCard path={path`vhost-limits/${name}`} names={['max-connections', 'max-queues']} />
          </>
        )}
      </Loaded>
    </Page>
  );
}
