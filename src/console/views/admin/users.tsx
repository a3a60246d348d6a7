import { Pencil, Plus, Trash2 } from 'lucide-preact';
import type { VNode } from 'preact';
import type { Permission, User } from '../../lib/api.ts';
import { path, request } from '../../lib/http.ts';
import { href } from '../../lib/router.ts';
import { useResource } from '../../lib/use-resource.ts';
import { Badge } from '../../ui/badge.tsx';
import { Button } from '../../ui/button.tsx';
import { Link } from '../../ui/cells.tsx';
import { confirmLoss, FormDialog, openDialog } from '../../ui/dialog.tsx';
import { Checkbox, Input, textOf } from '../../ui/fields.tsx';
import { Card, Page } from '../../ui/layout.tsx';
import { PagedList } from '../../ui/lists.tsx';
import { Loaded } from '../../ui/loaded.tsx';
import { Empty } from '../../ui/notice.tsx';
import { assertUnused } from './assert-unused.ts';
import { LimitsCard } from './limits.tsx';
import { Permissions } from './permissions.tsx';

const TAGS = new Map([
  ['management', 'May use the console in their own vhosts.'],
  ['policymaker', 'May also set policies there.'],
  ['monitoring', 'May see every vhost, connection and node.'],
  ['administrator', 'May do everything.'],
]);

function Tags({ user }: { user: User }): VNode {
  return (
    <span class="badges">
      {user.tags.map((tag) => (
        <Badge key={tag} tone={tag === 'administrator' ? 'info' : 'neutral'} hint={TAGS.get(tag)}>
          {tag}
        </Badge>
      ))}
    </span>
  );
}

function UserDialog({ user }: { user?: User }): VNode {
  async function save(form: FormData): Promise<string> {
    const name = user?.name ?? textOf(form, 'name');
    if (!user) await assertUnused('users', name);
    const password = textOf(form, 'password') || undefined;
    await request('PUT', path`users/${name}`, { password, tags: form.getAll('tags') });
    return user ? `Saved ${name}.` : `Created ${name}. Give them a permission in a vhost next.`;
  }
  return (
    <FormDialog title={user ? `Edit ${user.name}` : 'New user'} action={user ? 'Save' : 'Create user'} onSubmit={save}>
      {!user && <Input label="Name" name="name" required />}
      <Input
        label="Password"
        name="password"
        type="password"
        autocomplete="new-password"
        required={!user}
        help={user && 'Leave it empty to keep the present one.'}
      />
      <fieldset class="field">
        <legend>Tags</legend>
        {[...new Set([...TAGS.keys(), ...(user?.tags ?? [])])].map((tag) => (
          <div key={tag} class="row">
            <Checkbox label={tag} name="tags" value={tag} defaultChecked={user?.tags.includes(tag)} />
            <small>{TAGS.get(tag)}</small>
          </div>
        ))}
      </fieldset>
    </FormDialog>
  );
}

export function UserList(): VNode {
  const { data: permissions } = useResource<Permission[]>('permissions');
  function vhostsOf({ name }: User): VNode | string | undefined {
    const vhosts = permissions?.filter(({ user }) => user === name).map(({ vhost }) => vhost);
    return vhosts?.length === 0 ? <Badge tone="warning">No access</Badge> : vhosts?.join(', ');
  }
  const add = (
    <Button variant="primary" icon={Plus} onClick={() => openDialog(<UserDialog />)}>
      New user
    </Button>
  );
  return (
    <Page title="Users" actions={add}>
      <Card>
        <PagedList<User>
          path="users"
          search="Search users"
          rowKey={({ name }) => name}
          empty={<Empty title="No users">Choose New user to add one.</Empty>}
          columns={[
            { title: 'Name', sort: 'name', cell: ({ name }) => <Link to={['users', name]}>{name}</Link> },
            { title: 'Tags', cell: (user) => <Tags user={user} /> },
            { title: 'Vhosts', cell: vhostsOf },
            {
              title: 'Password',
              cell: ({ password_hash }) => <span class="muted">{password_hash ? 'set' : 'none'}</span>,
            },
          ]}
        />
      </Card>
    </Page>
  );
}

function Actions({ user }: { user: User }): VNode {
  const confirmDelete = (): void =>
    confirmLoss({
      title: `Delete ${user.name}?`,
      loss: 'The user and all their permissions will be lost, and their connections closed.',
      action: 'Delete user',
      run: () => request('DELETE', path`users/${user.name}`),
      done: `Deleted ${user.name}.`,
      leaveTo: href(['users']),
    });
  return (
    <>
      <Button icon={Pencil} onClick={() => openDialog(<UserDialog user={user} />)}>
        Edit user
      </Button>
      <Button icon={Trash2} onClick={confirmDelete}>
        Delete
      </Button>
    </>
  );
}

export function UserPage({ name }: { name: string }): VNode {
  const resource = useResource<User>(path`users/${name}`);
  const { data: user } = resource;
  return (
    <Page
      title={name}
      within={{ list: 'Users' }}
      badges={user && <Tags user={user} />}
      actions={user && <Actions user={user} />}
    >
      <Loaded resource={resource}>
        {() => (
          <>
            <Permissions owner={{ user: name }} />
            <LimitsCard path={path`user-limits/${name}`} names={['max-connections', 'max-channels']} />
          </>
        )}
      </Loaded>
    </Page>
  );
}
