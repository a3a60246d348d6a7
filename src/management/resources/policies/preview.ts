/** What setting or deleting a policy would do to each queue and exchange, by the broker's own precedence. */
import { z } from 'zod';
import { compilePattern } from '../../../base/pattern.ts';
import { type Destination, Exchange } from '../../../broker/topology/exchange.ts';
import type { Vhost } from '../../../broker/vhost/vhost.ts';
import { policyFromJson } from '../../../definitions/conversions.ts';
import * as entries from '../../../definitions/entries.ts';
import { EXCHANGE_SETTINGS } from '../../../model/exchange-settings.ts';
import * as inputs from '../../../model/inputs.ts';
import {
  type CompiledPolicy,
  checkPolicy,
  choosePolicy,
  type PolicySubject,
  policyMatches,
} from '../../../model/policy.ts';
import { settingsTableOf } from '../../../model/queue-settings.ts';
import type { RequestContext } from '../../api/request-context.ts';
import type { EffectiveSetting, PolicyPreview, Table } from '../../api-types.ts';
import { describeSettings, namesMissingExchange } from './effective-settings.ts';

const ITEMS_SHOWN = 100;

type Item = PolicyPreview['items'][number];

export const draft = entries.policy.extend({
  name: z.string().default(''),
  vhost: z.string().optional().describe('Has no effect, so that a policy can be sent as it was read'),
  operator: inputs.flag.default(false),
  definition: inputs.table.default({}),
  delete: inputs.flag.default(false).describe('Previews deleting the policy of this name'),
});

/** The settings that `others` lacks, or has with another value. */
function difference(settings: readonly EffectiveSetting[], others: readonly EffectiveSetting[]): Table {
  const differing = settings.filter(
    ({ name, value }) => !others.some((other) => other.name === name && other.value === value),
  );
  return Object.fromEntries(differing.map(({ name, value }) => [name, value]));
}

/** Undefined unless the policy names the object, and one of its keys rules the object's type out. */
function whyUnfit(drafted: CompiledPolicy, name: string, subject: PolicySubject): string | undefined {
  const matchesWith = (definition: CompiledPolicy['spec']['definition']): boolean =>
    policyMatches({ ...drafted, spec: { ...drafted.spec, definition } }, name, subject);
  if (matchesWith(drafted.spec.definition) || !matchesWith({})) return undefined;
  const keys = Object.entries(drafted.spec.definition).filter(([key, value]) => !matchesWith({ [key]: value }));
  return `${keys.map(([key]) => key).join(', ')} is not for ${subject} queues`;
}

/** Undefined for an object that the policy has nothing to do with, now or afterwards. */
function changeTo(
  object: Destination,
  { policies, topology }: Vhost,
  drafted: CompiledPolicy | undefined,
  afterwards: readonly CompiledPolicy[],
  { name: policyName, operator }: { name: string; operator: boolean },
): Item | undefined {
  const { name } = object;
  const subject = object instanceof Exchange ? 'exchange' : object.type;
  const before = policies.applyingTo(name, subject, operator);
  const unfit = drafted && whyUnfit(drafted, name, subject);
  if (before?.name !== policyName && !unfit && !(drafted && policyMatches(drafted, name, subject))) return undefined;

  const after = choosePolicy(afterwards, name, subject, operator);
  const table = subject === 'exchange' ? EXCHANGE_SETTINGS : settingsTableOf(subject);
  const sources = policies.sourcesFor(object, subject);
  const now = describeSettings(table, sources, topology);
  const then = describeSettings(
    table,
    { ...sources, [operator ? 'operatorPolicy' : 'policy']: after?.definition },
    topology,
  );
  return {
    kind: subject === 'exchange' ? 'exchange' : 'queue',
    name,
    policy: before?.name,
    policy_after: after?.name,
    applies: after?.name === policyName,
    unfit,
    gains: difference(then, now),
    loses: difference(now, then),
  };
}

export async function preview({
  vhost,
  broker,
  body,
}: RequestContext<unknown, z.infer<typeof draft>>): Promise<PolicyPreview> {
  const { topology, policies } = vhost;
  const spec = policyFromJson(body.name, body.operator, body);
  const settings = Object.entries(spec.definition);
  // A draft may still lack its definition.
  const drafted = { spec, pattern: settings.length > 0 ? checkPolicy(spec) : compilePattern(spec.pattern) };
  const afterwards = policies.with(drafted).filter((policy) => !(body.delete && policy === drafted));

  const [losing, others]: [Item[], Item[]] = [[], []];
  const counts = { total_count: 0, losing_count: 0 };
  const objects = [...topology.exchanges.values(), ...topology.queues.values()];
  await broker.context.tasks.pacer.each(objects, (object) => {
    const item = changeTo(object, vhost, body.delete ? undefined : drafted, afterwards, spec);
    if (!item) return;
    const group = Object.keys(item.loses).length > 0 ? losing : others;
    counts.total_count++;
    if (group === losing) counts.losing_count++;
    if (group.length < ITEMS_SHOWN) group.push(item);
  });
  const missing = settings.filter(([key, value]) => namesMissingExchange(topology, key, value));
  return {
    ...counts,
    items: [...losing, ...others].slice(0, ITEMS_SHOWN),
    missing_exchanges: [...new Set(missing.map(([, name]) => String(name)))],
  };
}
