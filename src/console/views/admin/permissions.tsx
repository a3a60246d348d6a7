import { Pencil, Plus, Trash2 } from 'lucide-preact';
import type { VNode } from 'preact';
import { vhostNames } from '../../lib/access.ts';
import type { Permission, TopicPermission, User } from '../../lib/api.ts';
import { create, path, readAgain, request, update, withEdits } from '../../lib/http.ts';
import { exchangeLabel, say } from '../../lib/names.ts';
import { useResource } from '../../lib/use-resource.ts';
import { Button, IconButton } from '../../ui/button.tsx';
import { Key, Link } from '../../ui/cells.tsx';
import { confirmLoss } from '../../ui/confirm.tsx';
import { FormDialog, openDialog } from '../../ui/dialog.tsx';
import { FieldRow, Input, Select } from '../../ui/fields.tsx';
import { Card } from '../../ui/layout.tsx';
import { List } from '../../ui/lists.tsx';
import { Empty } from '../../ui/notice.tsx';
import type { Column } from '../../ui/table.tsx';

/** A permission of either kind. */
type Grant = Pick<Permission, 'user' | 'vhost'> & Partial<Permission & TopicPermission>;

/** Whose page the permissions are on. */
export type Owner = { readonly user: string } | { readonly vhost: string };

const LABELS = { exchange: 'Exchange', configure: 'Configure', write: 'Write', read: 'Read' };

interface GrantKind {
  readonly list: string;
  readonly title: string;
  readonly noun: string;
  readonly fields: readonly (keyof typeof LABELS)[];
  readonly help: string;
  readonly advice: string;
  readonly loss: (grant: Grant) => string;
}

const KINDS: readonly GrantKind[] = [
  {
    list: 'permissions',
    title: 'Permissions',
    noun: 'permission',
    fields: ['configure', 'write', 'read'],
    help: 'Each is a regular expression over the names of queues and exchanges. An empty one allows nothing.',
    advice: 'A user needs a permission in a vhost to connect to it. Add one.',
    loss: ({ user, vhost }) =>
      say`${user} will lose their permission in the vhost ${vhost}, and their consumers there will stop.`,
  },
  {
    list: 'topic-permissions',
    title: 'Topic permissions',
    noun: 'topic permission',
    fields: ['exchange', 'write', 'read'],
    help: 'Write and read are regular expressions over the routing keys of one topic exchange.',
    advice: 'Every routing key is allowed. Add one to narrow that on a topic exchange.',
    loss: ({ user, exchange = '' }) => say`${user} will be free to use any routing key on ${exchangeLabel(exchange)}.`,
  },
];

const grantPath = ({ list }: GrantKind, { vhost, user }: Grant): string => path`${list}/${vhost}/${user}`;

/** Without the exchange, even an empty one, a request would be about all of the user's topic permissions. */
const ownPath = (kind: GrantKind, grant: Grant): string =>
  grantPath(kind, grant) + (grant.exchange === undefined ? '' : `?exchange=${encodeURIComponent(grant.exchange)}`);

function UserSelect(): VNode {
  const { data = [] } = useResource<Pick<User, 'name'>[]>('users?columns=name', { live: false });
  return <Select label="User" name="user" options={data.map(({ name }) => name)} />;
}

function GrantDialog({ kind, known }: { kind: GrantKind; known: Partial<Grant> }): VNode {
  const isNew = known.read === undefined;
  async function save(form: FormData): Promise<string> {
    const grant = { ...known, ...Object.fromEntries(form) } as Grant;
    const patternsOf = (of: Partial<Grant>): object =>
      Object.fromEntries(kind.fields.map((field) => [field, of[field]]));
    const taken = say`${grant.user} has this ${kind.noun} in ${grant.vhost} already. Edit that one instead.`;
    if (isNew) {
      await create(grantPath(kind, grant), patternsOf(grant), taken);
    } else {
      const [current = grant] = [await readAgain<Grant | Grant[]>(ownPath(kind, grant))].flat();
      await update(grantPath(kind, grant), patternsOf(withEdits(current, known, grant)));
    }
    return say`Set the ${kind.noun} of ${grant.user} in ${grant.vhost}.`;
  }
  return (
    <FormDialog
      title={isNew ? `New ${kind.noun}` : say`Edit the ${kind.noun} of ${known.user ?? ''} in ${known.vhost ?? ''}`}
      action="Save"
      onSubmit={save}
    >
      {known.user === undefined && <UserSelect />}
      {known.vhost === undefined && <Select label="Vhost" name="vhost" options={vhostNames.value} />}
      <FieldRow>
        {kind.fields.map((field) => (
          <Input
            key={field}
            label={LABELS[field]}
            name={field}
            defaultValue={known[field] ?? (field === 'exchange' ? 'amq.topic' : '.*')}
            readOnly={field === 'exchange' && field in known}
            required={field === 'exchange' && isNew}
          />
        ))}
      </FieldRow>
      <p class="muted">{kind.help}</p>
    </FormDialog>
  );
}

function Actions({ kind, grant }: { kind: GrantKind; grant: Grant }): VNode {
  const target = ownPath(kind, grant);
  const confirmRemove = (): void =>
    confirmLoss({
      title: `Remove this ${kind.noun}?`,
      action: 'Remove',
      path: target,
      loss: () => [kind.loss(grant)],
      run: () => request('DELETE', target).then(() => `Removed the ${kind.noun}.`),
    });
  return (
    <>
      <IconButton icon={Pencil} label="Edit" onClick={() => openDialog(<GrantDialog kind={kind} known={grant} />)} />
      <IconButton icon={Trash2} label="Remove" onClick={confirmRemove} />
    </>
  );
}

function GrantCard({ kind, owner }: { kind: GrantKind; owner: Owner }): VNode {
  const add = (
    <Button icon={Plus} onClick={() => openDialog(<GrantDialog kind={kind} known={owner} />)}>
      Add {kind.noun}
    </Button>
  );
  return (
    <Card title={kind.title} actions={add}>
      <List<Grant>
        path={'user' in owner ? path`users/${owner.user}/${kind.list}` : path`vhosts/${owner.vhost}/${kind.list}`}
        rowKey={({ user, vhost, exchange }) => [user, vhost, exchange]}
        empty={<Empty title="None yet">{kind.advice}</Empty>}
        columns={[
          'user' in owner
            ? { title: 'Vhost', cell: ({ vhost }) => <Link to={['vhosts', vhost]}>{vhost}</Link> }
            : { title: 'User', cell: ({ user }) => <Link to={['users', user]}>{user}</Link> },
          ...kind.fields.map(
            (field): Column<Grant> => ({ title: LABELS[field], cell: (row) => <Key>{row[field]}</Key> }),
          ),
          { title: 'Actions', kind: 'actions', cell: (grant) => <Actions kind={kind} grant={grant} /> },
        ]}
      />
    </Card>
  );
}

export function Permissions({ owner }: { owner: Owner }): VNode {
  return (
    <>
      {KINDS.map((kind) => (
        <GrantCard key={kind.list} kind={kind} owner={owner} />
      ))}
    </>
  );
}
