import { exactJson } from '../base/exact-json.ts';
import { compilePattern, type Pattern } from '../base/pattern.ts';
import { fieldFromJson } from '../codec/field-values.ts';
import type { QueueType } from './broker-settings.ts';
import { preconditionFailed } from './errors.ts';
import { EXCHANGE_SETTINGS } from './exchange-settings.ts';
import { FEDERATION_KEYS } from './links/components.ts';
import { QUEUE_SETTINGS, STREAM_SETTINGS } from './queue-settings.ts';
import { InvalidValue, intervalMs, type PolicyDefinition, type Setting } from './settings.ts';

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
  [STREAM_SETTINGS, QUEUE_SETTINGS, EXCHANGE_SETTINGS]
    .flatMap((table) => Object.values<Setting>(table))
    .flatMap((setting) => (setting.policy === undefined ? [] : [[setting.policy, setting]])),
);

const IGNORED_STREAM_KEYS = ['stream-max-segment-size-bytes', 'initial-cluster-size'];
const STREAM_KEYS = ['max-age', ...IGNORED_STREAM_KEYS];

/** As in RabbitMQ 4.2, a policy with one of these keys passes over queues of that type, with all its other keys. */
const KEYS_NOT_FOR: Record<QueueType, readonly string[]> = {
  classic: [
    'delivery-limit',
    'dead-letter-strategy',
    'max-in-memory-length',
    'max-in-memory-bytes',
    'target-group-size',
    ...STREAM_KEYS,
  ],
  quorum: ['queue-mode', 'queue-master-locator', ...STREAM_KEYS],
  stream: Object.entries<Setting>(QUEUE_SETTINGS).flatMap(([name, { policy }]) =>
    name in STREAM_SETTINGS || policy === undefined || policy === 'queue-version' ? [] : [policy],
  ),
};

/** RabbitMQ refuses these keys, so a policy with one of them was written for Leveret. */
const isLeveretKey = (key: string): boolean =>
  /^(delayed-retry-|cache-|rate-|(message-deduplication|group-by|max-unacked)$)/.test(key);

/** What an operator policy takes beside the limits. */
const OPERATOR_KEYS = ['overflow', 'rate-interval', 'queue-version', 'queue-master-locator', 'target-group-size'];

/** Keys of features that Leveret lacks. They are kept, so that a policy from RabbitMQ loads, and do nothing. */
export const isIgnoredPolicyKey = (key: string): boolean =>
  /^(ha-|stream-filter-size-bytes$)/.test(key) || IGNORED_STREAM_KEYS.includes(key);

const invalid = (cause: string): Error => preconditionFailed(`Validation failed: ${cause}`);

/** Returns the policy's federation keys. An operator policy counts as having none, and so is refused later. */
function checkFederationKeys({ definition, operator }: PolicySpec): string[] {
  const keys = operator ? [] : FEDERATION_KEYS.filter((key) => Object.hasOwn(definition, key));
  if (keys.length > 1) throw invalid(`give only one of ${keys.join(', ')}`);
  for (const key of keys) {
    const value = definition[key];
    if (typeof value !== 'string') throw invalid(`${exactJson(value)} is not valid for '${key}': expected text`);
    try {
      if (key === 'federation-upstream-pattern') compilePattern(value);
    } catch (error) {
      throw invalid(`'${key}' is not a valid regular expression: ${(error as Error).message}`);
    }
  }
  return keys;
}

/** Throws a 406 that names the cause. Returns the compiled pattern. */
export function checkPolicy(policy: PolicySpec): Pattern {
  if (!APPLY_TO.includes(policy.applyTo)) throw invalid(`apply-to must be one of ${APPLY_TO.join(', ')}`);
  if (Object.keys(policy.definition).length === 0) throw invalid('the definition has no keys');
  const federationKeys = checkFederationKeys(policy);
  for (const [key, value] of Object.entries(policy.definition)) {
    if (isIgnoredPolicyKey(key) || federationKeys.includes(key)) continue;
    const setting = SETTINGS_BY_KEY.get(key);
    if (!setting) throw invalid(`'${key}' is not a recognised policy setting`);
    if (policy.operator && !setting.lowestWins && !OPERATOR_KEYS.includes(key)) {
      throw invalid(`'${key}' is not a recognised operator policy setting`);
    }
    try {
      setting.parse(fieldFromJson(value));
    } catch (error) {
      throw error instanceof InvalidValue
        ? invalid(`${exactJson(value)} is not valid for '${key}': ${error.message}`)
        : error;
    }
  }
  try {
    return compilePattern(policy.pattern);
  } catch (error) {
    throw invalid(`the pattern is not a valid regular expression: ${(error as Error).message}`);
  }
}

export interface CompiledPolicy {
  readonly spec: PolicySpec;
  readonly pattern: Pattern;
}

function isMeantFor({ applyTo, definition }: PolicySpec, subject: PolicySubject): boolean {
  if (subject === 'exchange') return applyTo === 'all' || applyTo === 'exchanges';
  const ofThisType = subject === 'stream' ? 'streams' : `${subject}_queues`;
  if (applyTo !== 'all' && applyTo !== 'queues' && applyTo !== ofThisType) return false;
  // A store of format 1 can hold a `max-age` that was never checked.
  if ('max-age' in definition && intervalMs(String(definition['max-age'])) === undefined) return false;
  const keys = Object.keys(definition);
  // Only Leveret's classic queues have a delivery limit. A policy from RabbitMQ must not start to drop their messages.
  const limitsClassicQueues = (): boolean => applyTo === 'classic_queues' || keys.some(isLeveretKey);
  return keys.every(
    (key) => !KEYS_NOT_FOR[subject].includes(key) || (key === 'delivery-limit' && limitsClassicQueues()),
  );
}

/** Whether the policy would apply to this queue or exchange if it were the only one. */
export const policyMatches = ({ spec, pattern }: CompiledPolicy, name: string, subject: PolicySubject): boolean =>
  isMeantFor(spec, subject) && pattern.test(name);

export const outranks = (a: PolicySpec, b: PolicySpec): boolean =>
  a.priority === b.priority ? a.name < b.name : a.priority > b.priority;

/** The policy, or the operator policy, that applies: of those that match, the highest priority, then the first name. */
export function choosePolicy(
  policies: Iterable<CompiledPolicy>,
  name: string,
  subject: PolicySubject,
  operator: boolean,
): PolicySpec | undefined {
  let chosen: PolicySpec | undefined;
  for (const policy of policies) {
    const { spec } = policy;
    if (spec.operator !== operator || (chosen && !outranks(spec, chosen))) continue;
    if (policyMatches(policy, name, subject)) chosen = spec;
  }
  return chosen;
}
