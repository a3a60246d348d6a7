import { Plus } from 'lucide-preact';
import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import { configurableVhosts } from '../../lib/access.ts';
import type { Exchange, ObjectKind, Overview, Queue, Table } from '../../lib/api.ts';
import { create, path, request } from '../../lib/http.ts';
import { say } from '../../lib/names.ts';
import { vhostScope } from '../../lib/router.ts';
import { DELAYED_TYPE, EXCHANGE_ARGUMENTS, QUEUE_ARGUMENTS } from '../../lib/settings.ts';
import { useResource } from '../../lib/use-resource.ts';
import { Button } from '../../ui/button.tsx';
import { FormDialog, openDialog } from '../../ui/dialog.tsx';
import { EntriesEditor, entriesOf } from '../../ui/entries-editor.tsx';
import { Checkbox, FieldRow, Input, Select, textOf } from '../../ui/fields.tsx';
import { faultsOf } from './features.tsx';

interface DeclareProps {
  readonly kind: ObjectKind;
  /** Fields beside the vhost. Those named `x-…` become arguments. */
  readonly typeFields: ComponentChildren;
}

function DeclareDialog({ kind, typeFields }: DeclareProps): VNode {
  async function declare(form: FormData): Promise<string> {
    const name = textOf(form, 'name');
    const chosen: Table = Object.fromEntries([...form].filter(([field, value]) => field.startsWith('x-') && value));
    const target = path`${kind}s/${textOf(form, 'vhost')}/${name}`;
    const declaration = {
      durable: form.has('durable'),
      auto_delete: form.has('auto_delete'),
      arguments: { ...chosen, ...entriesOf(form, 'arguments') },
      ...(kind === 'exchange' && { type: textOf(form, 'type'), internal: form.has('internal') }),
    };
    await create(target, declaration, say`The ${kind} ${name} exists already. Nothing was changed.`);
    const faults = await request<Queue | Exchange>('GET', target).then(faultsOf, () => []);
    return [say`Created the ${kind} ${name}.`, ...faults].join(' ');
  }
  const suggestions = kind === 'queue' ? QUEUE_ARGUMENTS : EXCHANGE_ARGUMENTS;
  return (
    <FormDialog title={`New ${kind}`} action={`Create ${kind}`} onSubmit={declare}>
      <Input label="Name" name="name" required />
      <FieldRow>
        <Select label="Vhost" name="vhost" options={configurableVhosts()} initial={vhostScope.value} />
        {typeFields}
      </FieldRow>
      <div class="row">
        <Checkbox label="Durable" name="durable" defaultChecked />
        <Checkbox label="Auto-delete" name="auto_delete" />
        {kind === 'exchange' && <Checkbox label="Internal" name="internal" />}
      </div>
      <EntriesEditor label="Arguments" name="arguments" suggestions={suggestions} />
    </FormDialog>
  );
}

function ExchangeTypeFields(): VNode {
  const { data } = useResource<Overview>('overview', { live: false });
  const [type, setType] = useState('direct');
  const types = data?.exchange_types.map(({ name }) => name) ?? [type];
  const routers = types.filter((name) => ![DELAYED_TYPE, 'x-recent-history', 'x-message-deduplication'].includes(name));
  return (
    <>
      <Select label="Type" name="type" options={types} initial={type} onChange={setType} />
      {type === DELAYED_TYPE && <Select label="Routes as" name="x-delayed-type" options={routers} initial="direct" />}
    </>
  );
}

function QueueTypeField(): VNode {
  return <Select label="Type" name="x-queue-type" options={[['', 'Default'], 'classic', 'quorum', 'stream']} />;
}

export function DeclareButton({ kind }: { kind: ObjectKind }): VNode | null {
  if (configurableVhosts().length === 0) return null;
  const typeFields = kind === 'queue' ? <QueueTypeField /> : <ExchangeTypeFields />;
  return (
    <Button
      variant="primary"
      icon={Plus}
      onClick={() => openDialog(<DeclareDialog kind={kind} typeFields={typeFields} />)}
    >
      New {kind}
    </Button>
  );
}
