import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import { vhostNames } from '../../lib/access.ts';
import { create, path } from '../../lib/http.ts';
import { say } from '../../lib/names.ts';
import { vhostScope } from '../../lib/router.ts';
import { FormDialog } from '../../ui/dialog.tsx';
import { EntriesEditor, entriesOf, type Suggestion } from '../../ui/entries-editor.tsx';
import { Checkbox, FieldRow, Input, Select, textOf } from '../../ui/fields.tsx';

const URI_EXAMPLE = 'amqp://user:password@host/vhost';
const RECONNECT_DELAY: Suggestion = {
  key: 'reconnect-delay',
  label: 'Reconnect delay',
  type: 'number',
  placeholder: 'Seconds',
};

const SHOVEL_OPTIONS: readonly Suggestion[] = [
  { key: 'src-prefetch-count', label: 'Prefetch', type: 'number' },
  RECONNECT_DELAY,
  { key: 'dest-add-forward-headers', label: 'Forward headers', type: 'boolean' },
];

const UPSTREAM_OPTIONS: readonly Suggestion[] = [
  { key: 'max-hops', label: 'Max hops', type: 'number' },
  { key: 'exchange', label: 'Exchange there', type: 'string' },
  { key: 'queue', label: 'Queue there', type: 'string' },
  { key: 'prefetch-count', label: 'Prefetch', type: 'number' },
  RECONNECT_DELAY,
];

interface ParameterDialogProps {
  readonly noun: string;
  readonly component: string;
  readonly suggestions: readonly Suggestion[];
  readonly valueFrom: (form: FormData) => object;
  readonly advice?: string;
  readonly children: ComponentChildren;
}

function ParameterDialog({
  noun,
  component,
  suggestions,
  valueFrom,
  advice = '',
  children,
}: ParameterDialogProps): VNode {
  async function save(form: FormData): Promise<string> {
    const [name, vhost] = [textOf(form, 'name'), textOf(form, 'vhost')];
    const value = { ...valueFrom(form), ...entriesOf(form, 'options') };
    await create(path`parameters/${component}/${vhost}/${name}`, { value }, say`The name ${name} is taken.`);
    return say`Saved ${name} in vhost ${vhost}.` + advice;
  }
  return (
    <FormDialog title={`New ${noun}`} action={`Create ${noun}`} onSubmit={save}>
      <FieldRow>
        <Input label="Name" name="name" required />
        <Select label="Vhost" name="vhost" options={vhostNames.value} initial={vhostScope.value} />
      </FieldRow>
      {children}
      <EntriesEditor label="Options" name="options" suggestions={suggestions} />
    </FormDialog>
  );
}

function EndFields({ side, label }: { side: 'src' | 'dest'; label: string }): VNode {
  const [kind, setKind] = useState('queue');
  return (
    <>
      <Input
        label={`${label} broker`}
        name={`${side}-uri`}
        placeholder={URI_EXAMPLE}
        help="Leave it empty for this vhost."
      />
      <FieldRow>
        <Select label={`${label} type`} name={`${side}-kind`} options={['queue', 'exchange']} onChange={setKind} />
        <Input label={`${label} ${kind}`} name={`${side}-name`} required />
        {kind === 'exchange' && <Input label={`${label} routing key`} name={`${side}-key`} />}
      </FieldRow>
    </>
  );
}

function endFrom(form: FormData, side: 'src' | 'dest'): object {
  const key = textOf(form, `${side}-key`);
  return {
    [`${side}-uri`]: textOf(form, `${side}-uri`) || `amqp:///${encodeURIComponent(textOf(form, 'vhost'))}`,
    [`${side}-${textOf(form, `${side}-kind`)}`]: textOf(form, `${side}-name`),
    ...(key && { [`${side}-exchange-key`]: key }),
  };
}

const shovelFrom = (form: FormData): object => ({
  ...endFrom(form, 'src'),
  ...endFrom(form, 'dest'),
  ...(form.has('once') && { 'src-delete-after': 'queue-length' }),
});

export function ShovelDialog(): VNode {
  return (
    <ParameterDialog noun="shovel" component="shovel" suggestions={SHOVEL_OPTIONS} valueFrom={shovelFrom}>
      <EndFields side="src" label="Source" />
      <EndFields side="dest" label="Destination" />
      <Checkbox label="Move only what is there now, and then delete the shovel" name="once" />
    </ParameterDialog>
  );
}

export function UpstreamDialog(): VNode {
  return (
    <ParameterDialog
      noun="upstream"
      component="federation-upstream"
      suggestions={UPSTREAM_OPTIONS}
      valueFrom={(form) => ({ uri: textOf(form, 'uri') })}
      advice=" A policy with the key federation-upstream starts its links."
    >
      <Input label="URI" name="uri" placeholder={URI_EXAMPLE} required />
    </ParameterDialog>
  );
}
