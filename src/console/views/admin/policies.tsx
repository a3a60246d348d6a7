import { Pencil, Plus, Trash2 } from 'lucide-preact';
import type { VNode } from 'preact';
import { hasTag } from '../../lib/access.ts';
import type { Policy, PolicyPreview } from '../../lib/api.ts';
import { path, request } from '../../lib/http.ts';
import { say, visible } from '../../lib/names.ts';
import { scoped } from '../../lib/paths.ts';
import { Button, IconButton } from '../../ui/button.tsx';
import { Entries, Key, numberColumn, vhostColumn } from '../../ui/cells.tsx';
import { confirmLoss } from '../../ui/confirm.tsx';
import { openDialog } from '../../ui/dialog.tsx';
import { Card, Page } from '../../ui/layout.tsx';
import { List } from '../../ui/lists.tsx';
import { EmptyInScope } from '../../ui/scope.tsx';
import { OPERATOR_POLICIES, POLICIES, PolicyDialog, type PolicyKind, policyPath } from './policy-dialog.tsx';
import { PolicyChanges } from './policy-preview.tsx';

function Actions({ kind, policy }: { kind: PolicyKind; policy: Policy }): VNode {
  const edit = (): void => openDialog(<PolicyDialog kind={kind} policy={policy} />);
  const confirmDelete = (): void =>
    confirmLoss<PolicyPreview>({
      title: say`Delete the ${kind.noun} ${policy.name}?`,
      action: `Delete ${kind.noun}`,
      path: path`policy-preview/${policy.vhost}`,
      body: { name: policy.name, pattern: policy.pattern, operator: kind === OPERATOR_POLICIES, delete: true },
      loss: ({ total_count }) => [total_count === 0 ? 'It applies to nothing now.' : 'These change at once:'],
      hasGrown: (shown, now) => now.losing_count > shown.losing_count,
      extra: (preview) =>
        preview.total_count > 0 && (
          <section class="policy-preview">
            <PolicyChanges preview={preview} />
          </section>
        ),
      run: () => request('DELETE', policyPath(kind, policy)).then(() => say`Deleted ${policy.name}.`),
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
        empty={<EmptyInScope title="None yet">{kind.advice}</EmptyInScope>}
        columns={[
          { title: 'Name', cell: ({ name }) => visible(name) },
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
