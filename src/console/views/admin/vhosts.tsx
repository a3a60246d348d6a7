import { Pencil, Plus, Trash2 } from 'lucide-preact';
import type { VNode } from 'preact';
import type { Overview, Vhost } from '../../lib/api.ts';
import { plural } from '../../lib/format.ts';
import { path, request } from '../../lib/http.ts';
import { href, withQuery } from '../../lib/router.ts';
import { useResource } from '../../lib/use-resource.ts';
import { Badge, Status } from '../../ui/badge.tsx';
import { Button } from '../../ui/button.tsx';
import { Link, numberColumn, rateColumn } from '../../ui/cells.tsx';
import { confirmLoss, FormDialog, openDialog } from '../../ui/dialog.tsx';
import { Checkbox, Input, Select, textOf } from '../../ui/fields.tsx';
import { Card, Page } from '../../ui/layout.tsx';
import { PagedList } from '../../ui/lists.tsx';
import { Loaded } from '../../ui/loaded.tsx';
import { Empty } from '../../ui/notice.tsx';
import { assertUnused } from './assert-unused.ts';
import { LimitsCard } from './limits.tsx';
import { Permissions } from './permissions.tsx';

function VhostDialog({ vhost }: { vhost?: Vhost }): VNode {
  async function save(form: FormData): Promise<string> {
    const name = vhost?.name ?? textOf(form, 'name');
    if (!vhost) await assertUnused('vhosts', name);
    await request('PUT', path`vhosts/${name}`, {
      description: textOf(form, 'description'),
      default_queue_type: textOf(form, 'default_queue_type'),
      tracing: form.has('tracing'),
      tags: vhost?.tags,
    });
    return `Saved the vhost ${name}.`;
  }
  return (
    <FormDialog
      title={vhost ? `Edit ${vhost.name}` : 'New vhost'}
      action={vhost ? 'Save' : 'Create vhost'}
      onSubmit={save}
    >
      {!vhost && <Input label="Name" name="name" required />}
      <Input label="Description" name="description" defaultValue={vhost?.description} />
      <Select
        label="Default queue type"
        name="default_queue_type"
        options={['classic', 'quorum']}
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
      {vhost.tracing && <Badge tone="warning">tracing</Badge>}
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

function Loss({ vhost }: { vhost: string }): VNode {
  const { data } = useResource<Overview>(withQuery('overview', { vhost }));
  const queues = data ? plural(data.object_totals.queues, 'queue') : 'queues';
  const messages = data
    ? plural(data.queue_totals.messages + data.queue_totals.messages_delayed, 'message')
    : 'messages';
  return (
    <>
      Its {queues} and {messages} will be lost for good, with its exchanges, policies and permissions. Its connections
      will be closed.
    </>
  );
}

function Actions({ vhost }: { vhost: Vhost }): VNode {
  const confirmDelete = (): void =>
    confirmLoss({
      title: `Delete the vhost ${vhost.name}?`,
      loss: <Loss vhost={vhost.name} />,
      action: 'Delete vhost',
      run: () => request('DELETE', path`vhosts/${vhost.name}`),
      done: `Deleted ${vhost.name}.`,
      leaveTo: href(['vhosts'], { vhost: undefined }),
    });
  return (
    <>
      <Button icon={Pencil} onClick={() => openDialog(<VhostDialog vhost={vhost} />)}>
        Edit vhost
      </Button>
      <Button icon={Trash2} onClick={confirmDelete}>
        Delete
      </Button>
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
