import { Pencil, Plus, Trash2 } from 'lucide-preact';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Permission, User } from '../../lib/api.ts';
import { changedFrom, create, path, Refusal, request, session, update } from '../../lib/http.ts';
import { say, visible } from '../../lib/names.ts';
import { listHref, withQuery } from '../../lib/router.ts';
import { type Resource, useResource } from '../../lib/use-resource.ts';
import { Badge } from '../../ui/badge.tsx';
import { Button } from '../../ui/button.tsx';
import { Link } from '../../ui/cells.tsx';
import { confirmLoss } from '../../ui/confirm.tsx';
import { FormDialog, openDialog } from '../../ui/dialog.tsx';
import { Checkbox, Input, textOf } from '../../ui/fields.tsx';
import { Card, Page } from '../../ui/layout.tsx';
import { PagedList } from '../../ui/lists.tsx';
import { Loaded } from '../../ui/loaded.tsx';
import { Empty, Notice } from '../../ui/notice.tsx';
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

type Tagged = Pick<User, 'name' | 'tags'>;

const TAGGED_USERS = 'users?columns=name,tags';

/** What it means beyond the user themselves if they are left with these tags. */
function lockouts(users: readonly Tagged[], name: string, tags: readonly string[]): string[] {
  const administrators = users.filter((user) => user.tags.includes('administrator')).map((user) => user.name);
  if (tags.includes('administrator') || !administrators.includes(name)) return [];
  const last = say`${name} is the last administrator. Afterwards only leveretctl, on the broker’s machine, can manage users and vhosts.`;
  const own = 'This is your own user, and you will not be able to undo this.';
  return [...(administrators.length === 1 ? [last] : []), ...(name === session.value?.name ? [own] : [])];
}

function Lockout({ name, tags }: Tagged): VNode | null {
  const warnings = lockouts(useResource<Tagged[]>(TAGGED_USERS).data ?? [], name, tags);
  if (warnings.length === 0) return null;
  return (
    <Notice tone="danger">
      <p>{warnings.join(' ')}</p>
      <Checkbox label="Take the tag away all the same" name="lockout" required />
    </Notice>
  );
}

const tagsIn = (form: FormData): string[] => form.getAll('tags').map(String);

function UserDialog({ user }: { user?: User }): VNode {
  const [tags, setTags] = useState(user?.tags ?? []);

  async function save(form: FormData): Promise<string> {
    const name = user?.name ?? textOf(form, 'name');
    const fields = { password: textOf(form, 'password') || undefined, tags: tagsIn(form).sort() };
    if (!user) {
      await create(path`users/${name}`, fields, say`The name ${name} is taken.`);
      return say`Created ${name}. Give them a permission in a vhost next.`;
    }
    const changes = changedFrom({ tags: user.tags.toSorted() }, fields);
    const [warning] = lockouts(await request<Tagged[]>('GET', TAGGED_USERS), name, fields.tags);
    if (warning && 'tags' in changes && !form.has('lockout'))
      throw new Error('Nothing was saved. Read the warning above first.');
    await update(path`users/${name}`, changes);
    return say`Saved ${name}.`;
  }
  return (
    <FormDialog
      title={user ? say`Edit ${user.name}` : 'New user'}
      action={user ? 'Save' : 'Create user'}
      onSubmit={save}
      onInput={(form) => setTags(tagsIn(form))}
    >
      {!user && <Input label="Name" name="name" required />}
      <Input
        label="Password"
        name="password"
        type="password"
        autocomplete="new-password"
        required={!user}
        help={user && 'Leave it empty to keep the present one. A new one logs the user out of the console.'}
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
      {user && <Lockout name={user.name} tags={tags} />}
    </FormDialog>
  );
}

export function UserList(): VNode {
  const { data: permissions } = useResource<Permission[]>('permissions');
  function vhostsOf({ name }: User): VNode | string | undefined {
    const vhosts = permissions?.filter(({ user }) => user === name).map(({ vhost }) => vhost);
    return vhosts?.length === 0 ? <Badge tone="warning">No access</Badge> : vhosts?.map(visible).join(', ');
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
    confirmLoss<Tagged[]>({
      title: say`Delete ${user.name}?`,
      action: 'Delete user',
      path: TAGGED_USERS,
      loss: (users) => [
        'The user and all their permissions will be lost, and their connections closed.',
        ...lockouts(users, user.name, []),
      ],
      run: () => request('DELETE', path`users/${user.name}`).then(() => say`Deleted ${user.name}.`),
      leaveTo: listHref('users'),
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

/** Searches the list, since the path of a user called `without-permissions` is that of another route. */
function useUser(name: string): Resource<User> {
  const { data: similar, error } = useResource<User[]>(withQuery('users', { name }));
  const data = similar?.find((user) => user.name === name);
  return { data, error: similar && !data ? new Refusal(404, { error: 'Object Not Found', reason: '' }) : error };
}

export function UserPage({ name }: { name: string }): VNode {
  const resource = useUser(name);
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
