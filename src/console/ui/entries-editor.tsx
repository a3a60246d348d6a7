import { Plus, X } from 'lucide-preact';
import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { exactJson, parseTypedJson } from '../lib/json.ts';
import { Button, IconButton } from './button.tsx';

const VALUE_TYPES = ['string', 'number', 'boolean', 'json'] as const;
export type ValueType = (typeof VALUE_TYPES)[number];

/** A well-known key, offered as a button. */
export interface Suggestion {
  readonly key: string;
  readonly label: string;
  readonly type: ValueType;
  readonly placeholder?: string;
}

interface Entry extends Omit<Suggestion, 'label'> {
  readonly id: number;
  readonly text?: string;
}

interface EditorProps {
  readonly label: string;
  /** The name by which `entriesOf` finds it in the form. */
  readonly name: string;
  readonly initial?: Readonly<Record<string, unknown>> | undefined;
  readonly suggestions?: readonly Suggestion[];
}

function typeOf(value: unknown): ValueType {
  if (typeof value === 'string') return /[\r\n]/.test(value) ? 'json' : 'string'; // An input drops line breaks.
  return typeof value === 'bigint' ? 'number' : (VALUE_TYPES.find((type) => type === typeof value) ?? 'json');
}

const typedText = (value: unknown): string => (typeOf(value) === 'string' ? String(value) : exactJson(value));

/** Edits a table of typed values: arguments, headers or a policy's definition. */
export function EntriesEditor({ label, name, initial = {}, suggestions = [] }: EditorProps): VNode {
  const [entries, setEntries] = useState<readonly Entry[]>(() =>
    Object.entries(initial).map(([key, value], id) => ({ id, key, type: typeOf(value), text: typedText(value) })),
  );
  const nextId = useRef(entries.length);
  const add = (entry: Omit<Entry, 'id'>): void => setEntries([...entries, { ...entry, id: nextId.current++ }]);
  const offered = suggestions.filter(({ key }) => !entries.some((entry) => entry.key === key));
  const fieldset = useRef<HTMLFieldSetElement>(null);
  // Adding or removing a row changes what the form holds, as typing does.
  useEffect(() => {
    fieldset.current?.dispatchEvent(new Event('input', { bubbles: true }));
  }, [entries]);

  return (
    <fieldset class="field" ref={fieldset}>
      <legend>{label}</legend>
      {entries.map((entry) => (
        <div key={entry.id} class="entry" ref={entry.text === undefined ? focusFirstBlank : undefined}>
          <input name={`${name}.key`} aria-label="Key" placeholder="Key" defaultValue={entry.key} required />
          <input
            name={`${name}.text`}
            aria-label={`Value of ${entry.key || 'the key'}`}
            placeholder={entry.placeholder ?? 'Value'}
            defaultValue={entry.text}
            autocomplete="off"
          />
          <select name={`${name}.type`} aria-label="Type of value">
            {VALUE_TYPES.map((type) => (
              <option key={type} selected={type === entry.type}>
                {type}
              </option>
            ))}
          </select>
          <IconButton icon={X} label="Remove" onClick={() => setEntries(entries.filter((other) => other !== entry))} />
        </div>
      ))}
      <div class="row suggestions">
        <Button icon={Plus} aria-label={`Add to ${label}`} onClick={() => add({ key: '', type: 'string' })}>
          Add
        </Button>
        {offered.map((suggestion) => (
          <Button key={suggestion.key} title={suggestion.key} onClick={() => add(suggestion)}>
            {suggestion.label}
          </Button>
        ))}
      </div>
    </fieldset>
  );
}

function focusFirstBlank(row: HTMLElement | null): void {
  [...(row?.querySelectorAll('input') ?? [])].find((input) => input.value === '')?.focus();
}

function parseValue(key: string, text: string, type: string): unknown {
  if (type === 'string') return text;
  const expected = { number: 'a number', boolean: 'true or false' }[type] ?? 'JSON';
  const refusal = new Error(`The value of ${key} must be ${expected}, not “${text}”.`);
  let value: unknown;
  try {
    value = parseTypedJson(type === 'boolean' ? text.toLowerCase() : text);
  } catch (error) {
    throw error instanceof RangeError ? new Error(`The value of ${key} cannot be sent: ${error.message}.`) : refusal;
  }
  if (type !== 'json' && typeOf(value) !== type) throw refusal;
  return value;
}

/** What an `EntriesEditor` holds. Throws if a value is not of its type, or a key is given twice. */
export function entriesOf(form: FormData, name: string): Record<string, unknown> {
  const column = (part: string): string[] => form.getAll(`${name}.${part}`).map(String);
  const [texts, types] = [column('text'), column('type')];
  const keys = column('key');
  const repeated = keys.find((key, row) => keys.indexOf(key) < row);
  if (repeated !== undefined) throw new Error(`The key ${repeated} is given twice. Remove one of the two.`);
  return Object.fromEntries(keys.map((key, row) => [key, parseValue(key, texts[row] ?? '', types[row] ?? '')]));
}
