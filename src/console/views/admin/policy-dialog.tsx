import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { type Tag, vhostNames } from '../../lib/access.ts';
import type { Policy, PolicyPreview } from '../../lib/api.ts';
import { create, path, readAgain, request, update, withEdits } from '../../lib/http.ts';
import { say } from '../../lib/names.ts';
import type { Named } from '../../lib/paths.ts';
import { vhostScope } from '../../lib/router.ts';
import { POLICY_KEYS } from '../../lib/settings.ts';
import { useResource } from '../../lib/use-resource.ts';
import { FormDialog } from '../../ui/dialog.tsx';
import { EntriesEditor, entriesOf } from '../../ui/entries-editor.tsx';
import { FieldRow, Input, Select, textOf } from '../../ui/fields.tsx';
import { Loaded } from '../../ui/loaded.tsx';
import { missingText } from '../topology/features.tsx';
import { PolicyChanges } from './policy-preview.tsx';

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
  targets: ['queues', 'classic_queues', 'quorum_queues', 'streams', 'exchanges', 'all'],
  advice: 'Add one to give running queues a TTL, a limit or a dead-letter exchange, with no change to any client.',
};

export const OPERATOR_POLICIES: PolicyKind = {
  list: 'operator-policies',
  title: 'Operator policies',
  noun: 'operator policy',
  tag: 'administrator',
  targets: ['queues', 'classic_queues', 'quorum_queues', 'streams'],
  advice: 'Add one to set limits that neither clients nor other policies can raise.',
};

export const policyPath = ({ list }: PolicyKind, { vhost, name }: Named): string => path`${list}/${vhost}/${name}`;

const NO_PATTERN = 'Type a pattern to see what it would match.';

/** Throws if a value of the definition is not of its type. */
function draftOf(form: FormData, policy: Policy | undefined): Policy {
  return {
    vhost: policy?.vhost ?? textOf(form, 'vhost'),
    name: policy?.name ?? textOf(form, 'name'),
    pattern: textOf(form, 'pattern'),
    'apply-to': textOf(form, 'apply-to') as Policy['apply-to'],
    priority: Number(textOf(form, 'priority')),
    definition: entriesOf(form, 'definition'),
  };
}

const editedPolicy = (current: Policy, before: Policy, edited: Policy): Policy => ({
  ...withEdits(current, before, edited),
  definition: withEdits(current.definition, before.definition, edited.definition),
});

const previewPath = ({ vhost }: Policy): string => path`policy-preview/${vhost}`;
const previewBody = (kind: PolicyKind, draft: Policy): object => ({ ...draft, operator: kind === OPERATOR_POLICIES });

function Preview({ kind, draft }: { kind: PolicyKind; draft: Policy }): VNode {
  const preview = useResource<PolicyPreview>(previewPath(draft), { body: previewBody(kind, draft) });
  return <Loaded resource={preview}>{(data) => <PolicyChanges preview={data} />}</Loaded>;
}

export function PolicyDialog({ kind, policy }: { kind: PolicyKind; policy?: Policy }): VNode {
  // A string says why there is nothing to preview.
  const [draft, setDraft] = useState<Policy | string>(policy ?? NO_PATTERN);
  const target = policy?.['apply-to'] ?? 'queues';

  function follow(form: FormData): void {
    try {
      setDraft(policy || textOf(form, 'pattern') ? draftOf(form, policy) : NO_PATTERN);
    } catch (error) {
      setDraft((error as Error).message);
    }
  }

  async function save(form: FormData): Promise<string> {
    const edited = draftOf(form, policy);
    const saved = policy ? editedPolicy(await readAgain(policyPath(kind, policy)), policy, edited) : edited;
    const { missing_exchanges } = await request<PolicyPreview>('POST', previewPath(saved), previewBody(kind, saved));
    if (policy) await update(policyPath(kind, saved), saved);
    else await create(policyPath(kind, saved), saved, say`The name ${saved.name} is taken.`);
    return [say`Saved ${saved.name} in vhost ${saved.vhost}.`, ...missing_exchanges.map(missingText)].join(' ');
  }

  return (
    <FormDialog
      title={policy ? say`Edit ${policy.name}` : `New ${kind.noun}`}
      action={`Save ${kind.noun}`}
      onSubmit={save}
      onInput={follow}
    >
      {!policy && (
        <FieldRow>
          <Input label="Name" name="name" required />
          <Select label="Vhost" name="vhost" options={vhostNames.value} initial={vhostScope.value} />
        </FieldRow>
      )}
      <FieldRow>
        <Input
          label="Pattern"
          name="pattern"
          placeholder="^orders\."
          required={!policy}
          defaultValue={policy?.pattern}
        />
        <Select
          label="Applies to"
          name="apply-to"
          options={[...new Set([...kind.targets, target])].map((each) => [each, each.replace('_', ' ')])}
          initial={target}
        />
        <Input label="Priority" name="priority" type="number" defaultValue={policy?.priority ?? 0} />
      </FieldRow>
      <EntriesEditor label="Definition" name="definition" initial={policy?.definition} suggestions={POLICY_KEYS} />
      <section class="policy-preview" aria-label="Matches" aria-live="polite">
        {typeof draft === 'string' ? <span class="muted">{draft}</span> : <Preview kind={kind} draft={draft} />}
      </section>
    </FormDialog>
  );
}
