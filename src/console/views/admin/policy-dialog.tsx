import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { type Tag, vhostNames } from '../../lib/access.ts';
import type { Policy, PolicyPreview } from '../../lib/api.ts';
import { count } from '../../lib/format.ts';
import { path, request } from '../../lib/http.ts';
import type { Named } from '../../lib/paths.ts';
import { vhostScope } from '../../lib/router.ts';
import { POLICY_KEYS } from '../../lib/settings.ts';
import { useResource } from '../../lib/use-resource.ts';
import { Badge } from '../../ui/badge.tsx';
import { exchangeLabel } from '../../ui/cells.tsx';
import { FormDialog } from '../../ui/dialog.tsx';
import { EntriesEditor, entriesOf } from '../../ui/entries-editor.tsx';
import { FieldRow, Input, Select } from '../../ui/fields.tsx';
import { Loaded } from '../../ui/loaded.tsx';
import { assertUnused } from './assert-unused.ts';

export interface PolicyKind {
  readonly list: string;
  readonly title: string;
  readonly noun: string;
  readonly tag: Tag;
  readonly targets: readonly Policy['apply-to'][];
  readonly advice: string;
}

export const POLICIES: PolicyKind = {
  list: 'policies',
  title: 'Policies',
  noun: 'policy',
  tag: 'policymaker',
  targets: ['queues', 'classic_queues', 'quorum_queues', 'exchanges', 'all'],
  advice: 'Add one to give running queues a TTL, a limit or a dead-letter exchange, with no change to any client.',
};

export const OPERATOR_POLICIES: PolicyKind = {
  list: 'operator-policies',
  title: 'Operator policies',
  noun: 'operator policy',
  tag: 'administrator',
  targets: ['queues', 'classic_queues', 'quorum_queues'],
  advice: 'Add one to set limits that neither clients nor other policies can raise.',
};

export const policyPath = ({ list }: PolicyKind, { vhost, name }: Named): string => path`${list}/${vhost}/${name}`;

type Draft = Omit<Policy, 'definition'>;

function Matches({ preview: { items, total_count } }: { preview: PolicyPreview }): VNode {
  const outranked = items.filter(({ applies }) => !applies).length;
  return (
    <>
      <p>
        <strong>{total_count === 1 ? '1 match' : `${count(total_count)} matches`}</strong>
        {total_count > items.length && `; these are the first ${items.length}`}
        {outranked > 0 && `, of which ${outranked} will keep a policy of higher priority`}
      </p>
      <div class="row">
        {items.map(({ kind, name, applies, policy }) => (
          <Badge key={`${kind} ${name}`} tone={applies ? 'good' : 'warning'}>
            {exchangeLabel(name)}
            {!applies && ` keeps ${policy}`}
          </Badge>
        ))}
      </div>
    </>
  );
}

function Preview({ kind, draft: { vhost, ...draft } }: { kind: PolicyKind; draft: Draft }): VNode {
  const body = { ...draft, operator: kind === OPERATOR_POLICIES };
  const target = draft.pattern ? path`policy-preview/${vhost}` : undefined;
  const preview = useResource<PolicyPreview>(target, { live: false, body });
  return (
    <section class="policy-preview" aria-label="Matches" aria-live="polite">
      {!target && <span class="muted">Type a pattern to see what it would match.</span>}
      <Loaded resource={preview}>{(data) => <Matches preview={data} />}</Loaded>
    </section>
  );
}

export function PolicyDialog({ kind, policy }: { kind: PolicyKind; policy?: Policy }): VNode {
  const [draft, setDraft] = useState<Draft>({
    vhost: policy?.vhost ?? (vhostScope.value || (vhostNames.value[0] ?? '')),
    name: policy?.name ?? '',
    pattern: policy?.pattern ?? '',
    'apply-to': policy?.['apply-to'] ?? 'queues',
    priority: policy?.priority ?? 0,
  });
  const change = (changes: Partial<Draft>): void => setDraft({ ...draft, ...changes });

  async function save(form: FormData): Promise<string> {
    const { vhost, name, ...rule } = draft;
    if (!policy) await assertUnused(path`${kind.list}/${vhost}`, name);
    await request('PUT', policyPath(kind, draft), { ...rule, definition: entriesOf(form, 'definition') });
    return `Saved ${name} in vhost ${vhost}.`;
  }

  return (
    <FormDialog
      title={policy ? `Edit ${policy.name}` : `New ${kind.noun}`}
      action={`Save ${kind.noun}`}
      onSubmit={save}
    >
      {!policy && (
        <FieldRow>
          <Input label="Name" name="name" required onInput={(event) => change({ name: event.currentTarget.value })} />
          <Select
            label="Vhost"
            name="vhost"
            options={vhostNames.value}
            initial={draft.vhost}
            onChange={(vhost) => change({ vhost })}
          />
        </FieldRow>
      )}
      <FieldRow>
        <Input
          label="Pattern"
          name="pattern"
          placeholder="^orders\."
          required
          defaultValue={policy?.pattern}
          onInput={(event) => change({ pattern: event.currentTarget.value })}
        />
        <Select
          label="Applies to"
          name="apply-to"
          options={[...new Set([...kind.targets, draft['apply-to']])].map((each) => [each, each.replace('_', ' ')])}
          initial={draft['apply-to']}
          onChange={(target) => change({ 'apply-to': target as Policy['apply-to'] })}
        />
        <Input
          label="Priority"
          name="priority"
          type="number"
          defaultValue={policy?.priority ?? 0}
          onInput={(event) => change({ priority: Number(event.currentTarget.value) })}
        />
      </FieldRow>
      <Preview kind={kind} draft={draft} />
      <EntriesEditor label="Definition" name="definition" initial={policy?.definition} suggestions={POLICY_KEYS} />
    </FormDialog>
  );
}
