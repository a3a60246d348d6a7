import { Search } from 'lucide-preact';
import type { ComponentChildren, InputHTMLAttributes, VNode } from 'preact';
import { useId } from 'preact/hooks';
import { visible } from '../lib/names.ts';

// Fields keep their own text and are read on submit, so no refresh can disturb what is being typed.

interface Labelled {
  readonly label: string;
  readonly name: string;
  readonly help?: string;
}

function Field({ label, help, control }: Omit<Labelled, 'name'> & { control: (id: string) => VNode }): VNode {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {control(id)}
      {help && <small>{help}</small>}
    </div>
  );
}

export function Input({ label, help, ...rest }: Labelled & InputHTMLAttributes<HTMLInputElement>): VNode {
  const attributes: object = { autocomplete: 'off', autocapitalize: 'off', spellcheck: false, ...rest };
  return <Field label={label} help={help} control={(id) => <input id={id} {...attributes} />} />;
}

export function TextArea({ label, help, name }: Labelled): VNode {
  return (
    <Field label={label} help={help} control={(id) => <textarea id={id} name={name} rows={6} spellcheck={false} />} />
  );
}

interface SelectProps extends Labelled {
  /** A value, or a value and the words shown for it. */
  readonly options: readonly (string | readonly [value: string, text: string])[];
  readonly initial?: string | undefined;
  readonly onChange?: (value: string) => void;
}

export function Select({ label, help, name, options, initial, onChange }: SelectProps): VNode {
  const pairs = options.map((option) => (typeof option === 'string' ? ([option, option] as const) : option));
  const control = (id: string): VNode => (
    <select id={id} name={name} onChange={(event) => onChange?.(event.currentTarget.value)}>
      {pairs.map(([value, text]) => (
        <option key={value} value={value} selected={value === initial}>
          {visible(text)}
        </option>
      ))}
    </select>
  );
  return <Field label={label} help={help} control={control} />;
}

export function Checkbox({ label, ...rest }: { label: string } & InputHTMLAttributes<HTMLInputElement>): VNode {
  const attributes: object = rest;
  return (
    <label class="checkbox">
      <input type="checkbox" {...attributes} />
      {label}
    </label>
  );
}

export function FieldRow({ children }: { children: ComponentChildren }): VNode {
  return <div class="field-row">{children}</div>;
}

interface SearchBoxProps {
  readonly label: string;
  readonly value: string;
  readonly onInput: (text: string) => void;
}

export function SearchBox({ label, value, onInput }: SearchBoxProps): VNode {
  return (
    <div class="search">
      <Search />
      <input
        type="search"
        aria-label={label}
        placeholder={label}
        spellcheck={false}
        value={value}
        onInput={(event) => onInput(event.currentTarget.value)}
      />
    </div>
  );
}

export const textOf = (form: FormData, name: string): string => String(form.get(name) ?? '');
