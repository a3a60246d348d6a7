import type { VNode } from 'preact';
import { useId, useState } from 'preact/hooks';
import type { ObjectKind, Page } from '../lib/api.ts';
import { path } from '../lib/http.ts';
import { visible } from '../lib/names.ts';
import { withQuery } from '../lib/router.ts';
import { useResource } from '../lib/use-resource.ts';
import { FieldRow, Input, Select } from './fields.tsx';

interface NameInputProps {
  readonly label: string;
  readonly name: string;
  readonly kind: ObjectKind;
  readonly vhost: string;
  readonly required?: boolean;
  readonly help?: string;
}

/** Takes the name of a queue or an exchange, and offers those that fit what is typed. */
export function NameInput({ kind, vhost, ...input }: NameInputProps): VNode {
  const listId = useId();
  const [typed, setTyped] = useState('');
  const query = { page: 1, page_size: 20, name: typed, columns: 'name' };
  const { data } = useResource<Page<{ name: string }>>(withQuery(path`${kind}s/${vhost}`, query), { live: false });
  return (
    <>
      <Input {...input} list={listId} onInput={(event) => setTyped(event.currentTarget.value)} />
      <datalist id={listId}>
        {data?.items.map(({ name }) => (
          <option key={name} value={name} label={visible(name)} />
        ))}
      </datalist>
    </>
  );
}

interface ObjectFieldsProps {
  readonly label: string;
  readonly kindField: string;
  readonly nameField: string;
  readonly vhost: string;
}

/** Takes a queue or an exchange, whichever the user wants. */
export function ObjectFields({ label, kindField, nameField, vhost }: ObjectFieldsProps): VNode {
  const [kind, setKind] = useState<ObjectKind>('queue');
  const choose = (value: string): void => setKind(value as ObjectKind);
  return (
    <FieldRow>
      <NameInput label={label} name={nameField} kind={kind} vhost={vhost} required />
      <Select label="Kind" name={kindField} options={['queue', 'exchange']} onChange={choose} />
    </FieldRow>
  );
}
