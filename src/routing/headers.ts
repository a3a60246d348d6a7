import { Multimap } from '../base/multimap.ts';
import type { FieldTable } from '../codec/field-table.ts';
import { fingerprint, textOf } from '../codec/field-values.ts';
import { preconditionFailed } from '../model/errors.ts';
import type { Message } from '../model/message.ts';
import type { BindingRule, Matcher } from './matcher.ts';

const MODES = ['all', 'any', 'all-with-x', 'any-with-x'];
/** The value of a condition that only asks for a header to be there. No real value's fingerprint is empty. */
const PRESENT = '';

type Condition = readonly [name: string, value: string];

interface Rule<Binding> {
  readonly binding: Binding;
  /** To be checked once the rule has been found: all of its conditions, or none for `any`. */
  readonly required: readonly Condition[];
  readonly filedUnder: readonly Condition[];
}

export function headersMode(given: FieldTable): string {
  const field = given.get('x-match');
  const mode = field ? textOf(field) : 'all';
  if (mode !== undefined && MODES.includes(mode)) return mode;
  throw preconditionFailed(`Invalid x-match field value ${field && fingerprint(field)}; expected ${MODES.join(', ')}`);
}

/** Rules are filed under the headers that they ask for, so a message meets only those that it might match. */
export class HeadersMatcher<Binding extends BindingRule> implements Matcher<Binding> {
  readonly readsMessage = true;
  private readonly rules = new Map<Binding, Rule<Binding>>();
  private readonly byName = new Map<string, Multimap<string, Rule<Binding>>>();
  private readonly unconditional = new Set<Binding>();

  add(binding: Binding): void {
    const mode = headersMode(binding.arguments);
    const conditions = [...binding.arguments]
      .filter(([name]) => (mode.endsWith('-with-x') ? name !== 'x-match' : !name.startsWith('x-')))
      .map(([name, field]): Condition => [name, field.type === 'V' ? PRESENT : fingerprint(field)]);
    const needsAll = mode.startsWith('all');
    if (needsAll && conditions.length === 0) this.unconditional.add(binding);

    const rulesUnder = ([name, value]: Condition): number => this.byName.get(name)?.get(value).size ?? 0;
    // A rule that needs all its conditions can be filed under any one, so it takes the one with the fewest rules.
    const filedUnder = needsAll ? conditions.toSorted((a, b) => rulesUnder(a) - rulesUnder(b)).slice(0, 1) : conditions;
    const rule = { binding, required: needsAll ? conditions : [], filedUnder };
    this.rules.set(binding, rule);
    for (const [name, value] of filedUnder) {
      const byValue = this.byName.get(name) ?? new Multimap();
      this.byName.set(name, byValue);
      byValue.add(value, rule);
    }
  }

  remove(binding: Binding): void {
    const rule = this.rules.get(binding);
    if (!rule) return;
    this.rules.delete(binding);
    this.unconditional.delete(binding);
    for (const [name, value] of rule.filedUnder) {
      const byValue = this.byName.get(name);
      byValue?.delete(value, rule);
      if (byValue?.size === 0) this.byName.delete(name);
    }
  }

  match(_routingKeys: unknown, message: Message): Iterable<Binding> {
    const { headers } = message;
    const holds = ([name, value]: Condition): boolean => {
      const field = headers.get(name);
      return field !== undefined && (value === PRESENT || value === fingerprint(field));
    };
    const matched = new Set(this.unconditional);
    for (const [name, field] of headers) {
      const byValue = this.byName.get(name);
      if (!byValue) continue;
      for (const rules of [byValue.get(PRESENT), byValue.get(fingerprint(field))]) {
        for (const rule of rules) if (rule.required.every(holds)) matched.add(rule.binding);
      }
    }
    return matched;
  }
}
