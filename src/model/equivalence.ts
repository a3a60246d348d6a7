import { exactJson } from '../base/exact-json.ts';
import type { Field, FieldTable } from '../codec/field-table.ts';
import { fieldToJson, fingerprint, TYPE_NAMES } from '../codec/field-values.ts';
import { preconditionFailed } from './errors.ts';

/** Collects how a declaration differs from what exists, to refuse it with all the differences at once. */
export class Differences {
  private readonly found: { readonly name: string; readonly how: string }[] = [];

  compare(name: string, received: string | boolean, current: string | boolean): this {
    if (received !== current) this.found.push({ name, how: `received '${received}' but current is '${current}'` });
    return this;
  }

  compareArguments(names: readonly string[], received: FieldTable, current: FieldTable): this {
    for (const name of names) {
      const [theirs, ours] = [received.get(name), current.get(name)];
      if ((theirs && fingerprint(theirs)) === (ours && fingerprint(ours))) continue;
      const typed = theirs?.type !== ours?.type && !(theirs && ours && isInteger(theirs) && isInteger(ours));
      this.found.push({ name, how: `received ${describe(theirs, typed)} but current is ${describe(ours, typed)}` });
    }
    return this;
  }

  /** The first difference is in RabbitMQ's words, which clients match on. */
  refuseIfAny(label: string): void {
    const [first, ...others] = this.found;
    if (!first) return;
    const more = others.map(({ name, how }) => `; also '${name}': ${how}`).join('');
    throw preconditionFailed(`inequivalent arg '${first.name}' for ${label}: ${first.how}${more}`);
  }
}

const isInteger = (field: Field): boolean => /^-?\d+$/.test(fingerprint(field));

function describe(field: Field | undefined, typed: boolean): string {
  if (!field) return 'none';
  const json = fieldToJson(field);
  const value = typeof json === 'string' ? json : exactJson(json);
  return typed ? `the value '${value}' of type '${TYPE_NAMES[field.type]}'` : `'${value}'`;
}
