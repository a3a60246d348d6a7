import { compilePattern, type Pattern } from '../base/pattern.ts';
import { fieldFromJson } from '../codec/field-values.ts';
import type { QueueType } from './broker-settings.ts';
import { preconditionFailed } from './errors.ts';
import { EXCHANGE_SETTINGS } from './exchange-settings.ts';
import { QUEUE_SETTINGS } from './queue-settings.ts';
import { InvalidValue, type PolicyDefinition, type Setting } from './settings.ts';

export const APPLY_TO = ['all', 'queues', 'classic_queues', 'quorum_queues', 'streams', 'exchanges'] as const;

export interface PolicySpec {
  readonly name: string;
  readonly operator: boolean;
  readonly pattern: string;
  readonly applyTo: (typeof APPLY_TO)[number];
  readonly priority: number;
  readonly definition: PolicyDefinition;
}

/** What a policy can apply to: a queue of some type, or an exchange. */
export type PolicySubject = QueueType | 'exchange';

const SETTINGS_BY_KEY = new Map<string, Setting>(
  [...Object.values<Setting>(QUEUE_SETTINGS), ...Object.values<Setting>(EXCHANGE_SETTINGS)].flatMap((setting) =>
    setting.policy === undefined ? [] : [[setting.policy, setting]],
  ),
);

/** Keys for streams. As in RabbitMQ, a policy that has one applies to no other kind of queue. */
const STREAM_KEYS = ['max-age', 'stream-max-segment-size-bytes', 'stream-filter-size-bytes', 'initial-cluster-size'];

/** Keys of features that Leveret lacks. They are kept, so that a policy from RabbitMQ loads, and do nothing. */
export const isIgnoredPolicyKey = (key: string): boolean =>
  key.startsWith('ha-') || key.startsWith('federation-upstream') || STREAM_KEYS.includes(key);

const invalid = (cause: string): Error => preconditionFailed(`Validation failed: ${cause}`);

/** Throws a 406 that names the cause. Returns the compiled pattern. */
export function checkPolicy(policy: PolicySpec): Pattern {
  if (!APPLY_TO.includes(policy.applyTo)) throw invalid(`apply-to must be one of ${APPLY_TO.join(', ')}`);
  if (Object.keys(policy.definition).length === 0) throw invalid('the definition has no keys');
  for (const [key, value] of Object.entries(policy.definition)) {
    if (isIgnoredPolicyKey(key)) continue;
    const setting = SETTINGS_BY_KEY.get(key);
    if (!setting) throw invalid(`'${key}' is not a recognised policy setting`);
    const capsSomething =
      setting.lowestWins || key === 'queue-version' || key === 'target-group-size' || key === 'overflow';
    if (policy.operator && !capsSomething) throw invalid(`'${key}' is not a recognised operator policy setting`);
    try {
      setting.parse(fieldFromJson(value));
    } catch (error) {
      throw error instanceof InvalidValue
        ? invalid(`${JSON.stringify(value)} is not valid for '${key}': ${error.message}`)
        : error;
    }
  }
  try {
    return compilePattern(policy.pattern);
  } catch (error) {
    throw invalid(`the pattern is not a valid regular expression: ${(error as Error).message}`);
  }
}

/** Whether the policy is meant for this kind of object. Its pattern is a separate question. */
export function policyFits(
  { applyTo, definition }: Pick<PolicySpec, 'applyTo' | 'definition'>,
  subject: PolicySubject,
): boolean {
  if (subject === 'exchange') return applyTo === 'all' || applyTo === 'exchanges';
  if (applyTo !== 'all' && applyTo !== 'queues' && applyTo !== `${subject}_queues`) return false;
  return Object.keys(definition).every(
    (key) => !STREAM_KEYS.includes(key) && (SETTINGS_BY_KEY.get(key)?.only ?? subject) === subject,
  );
}
