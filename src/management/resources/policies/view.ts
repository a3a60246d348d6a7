import type { z } from 'zod';
import type { Vhost } from '../../../broker/vhost/vhost.ts';
import type { PolicySpec } from '../../../model/policy.ts';
import type { Parameter, Policy } from '../../api-types.ts';
import type * as inputs from '../../schemas/inputs.ts';

export function policyFromJson(name: string, operator: boolean, given: z.infer<typeof inputs.policy>): PolicySpec {
  const { pattern, priority, definition } = given;
  return { name, operator, pattern, applyTo: given['apply-to'], priority, definition };
}

function rulesOf({ pattern, applyTo, definition, priority }: PolicySpec): Omit<Policy, 'vhost' | 'name'> {
  return { pattern, 'apply-to': applyTo, definition, priority };
}

export function policiesOf(vhost: Vhost, operator: boolean): Policy[] {
  const policies = vhost.policies.all().filter((policy) => policy.operator === operator);
  return policies.map((policy) => ({ vhost: vhost.name, name: policy.name, ...rulesOf(policy) }));
}

/** RabbitMQ keeps operator policies and a vhost's limits as parameters. Leveret has no others. */
export function parametersOf({ name: vhost, policies, spec }: Vhost): Parameter[] {
  const parameters: Parameter[] = policies
    .all()
    .filter(({ operator }) => operator)
    .map((policy) => ({ vhost, component: 'operator_policy', name: policy.name, value: rulesOf(policy) }));
  if (Object.keys(spec.limits).length === 0) return parameters;
  return [...parameters, { vhost, component: 'vhost-limits', name: 'limits', value: spec.limits }];
}
