import { Pencil, Plus, Trash2 } from 'lucide-preact';
import type { VNode } from 'preact';
import { hasTag } from '../../lib/access.ts';
import type { Policy } from '../../lib/api.ts';
import { request } from '../../lib/http.ts';
import { scoped } from '../../lib/paths.ts';
import { Button, IconButton } from '../../ui/button.tsx';
import { Entries, Key, numberColumn, vhostColumn } from '../../ui/cells.tsx';
import { confirmLoss, openDialog } from '../../ui/dialog.tsx';
import { Card, Page } from '../../ui/layout.tsx';
import { List } from '../../ui/lists.tsx';
import { Empty } from '../../ui/notice.tsx';
import { OPERATOR_POLICIES, POLICIES, PolicyDialog, type PolicyKind, policyPath } from './policy-dialog.tsx';

function Actions({ kind, policy }: { kind: PolicyKind; policy: Policy }): VNode {
  const edit = (): void => openDialog(<PolicyDialog kind={kind} policy={policy} />);
  const confirmDelete = (): void =>
    confirmLoss({
      title: `Delete the ${kind.noun} ${policy.name}?`,
      loss: `Whatever it applies to loses these settings at once: ${Object.keys(policy.definition).join(', ')}.`,
      action: `Delete ${kind.noun}`,
      run: () => request('DELETE', policyPath(kind, policy)),
      done: `Deleted ${policy.name}.`,
    });
  return (
    <>
      <IconButton icon={Pencil} label={`Edit ${policy.name}`} onClick={edit} />
      <IconButton icon={Trash2} label={`Delete ${policy.name}`} onClick={confirmDelete} />
    </>
  );
}

function PolicyCard({ kind }: { kind: PolicyKind }): VNode {
  const editable = hasTag(kind.tag);
  const add = editable && (
    <Button icon={Plus} onClick={() => openDialog(<PolicyDialog kind={kind} />)}>
      New {kind.noun}
    </Button>
  );
  return (
    <Card title={kind.title} actions={add}>
      <List<Policy>
        path={scoped(kind.list)}
        rowKey={({ vhost, name }) => [vhost, name]}
        empty={<Empty title="None yet">{kind.advice}</Empty>}
        columns={[
          { title: 'Name', cell: ({ name }) => name },
          vhostColumn(),
          { title: 'Pattern', cell: ({ pattern }) => <Key>{pattern}</Key> },
          { title: 'Applies to', cell: (policy) => policy['apply-to'].replace('_', ' ') },
          { title: 'Definition', kind: 'prose', cell: ({ definition }) => <Entries of={definition} /> },
          numberColumn('Priority', undefined, ({ priority }) => priority),
          editable && { title: 'Actions', kind: 'actions', cell: (policy) => <Actions kind={kind} policy={policy} /> },
        ]}
      />
    </Card>
  );
}

export function Policies(): VNode {
  return (
    <Page title="Policies" description="Of the policies that match a name, the one with the highest priority applies.">
      <PolicyCard kind={POLICIES} />
      <PolicyCard kind={OPERATOR_POLICIES} />
    </Page>
  );
}
