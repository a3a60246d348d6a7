import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { FieldRow, Input, Select, textOf } from '../../ui/fields.tsx';

const KINDS = [
  ['offset', 'An offset'],
  ['time', 'A time'],
  ['first', 'The oldest message'],
  ['last', 'The newest message'],
  ['next', 'The end'],
] as const;

/** Lets the user name a point in a stream. */
export function PositionFields({ label }: { label: string }): VNode {
  const [kind, setKind] = useState('offset');
  return (
    <FieldRow>
      <Select label={label} name="position" options={KINDS} initial={kind} onChange={setKind} />
      {kind === 'offset' && <Input label="Offset" name="offset" type="number" min={0} required />}
      {kind === 'time' && <Input label="Local time" name="time" type="datetime-local" step={1} required />}
    </FieldRow>
  );
}

/** What `PositionFields` holds, as the API takes it. */
export function positionOf(form: FormData): string {
  const kind = textOf(form, 'position');
  if (kind === 'offset') return String(Number(textOf(form, 'offset')));
  return kind === 'time' ? new Date(textOf(form, 'time')).toISOString() : kind;
}
