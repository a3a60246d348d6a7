/** Converts between the broker's records and their JSON form in definitions files and the HTTP API. */

import type { z } from 'zod';
import {
  type HashingAlgorithm,
  hashPassword,
  NO_PASSWORD,
  passwordMatches,
  type StoredPassword,
} from '../broker/auth/passwords.ts';
import type { User } from '../broker/auth/users.ts';
import type { Broker } from '../broker/broker.ts';
import type { AdministrativeEvent } from '../broker/events.ts';
import type { Vhost } from '../broker/vhost/vhost.ts';
import type { VhostSpec } from '../broker/vhost/vhost-spec.ts';
import type { VhostChanges } from '../broker/vhost/vhosts.ts';
import { type JsonValue, tableToJson } from '../codec/field-values.ts';
import type { PolicySpec } from '../model/policy.ts';
import { QUEUE_TYPE_ARGUMENT } from '../model/queue-settings.ts';
import type { Queue } from '../queue/queue.ts';
import type * as entries from './entries.ts';

interface UserJson extends Pick<User, 'name' | 'tags' | 'limits'> {
  password_hash: string;
  hashing_algorithm: string;
}

interface VhostMetadataJson extends Pick<VhostSpec, 'description' | 'tags'> {
  default_queue_type: string;
}

interface VhostJson extends VhostMetadataJson {
  name: string;
  metadata: VhostMetadataJson & { protected_from_deletion?: boolean };
}

interface PolicyJson extends Pick<PolicySpec, 'name' | 'pattern' | 'priority' | 'definition'> {
  vhost: string;
  'apply-to': PolicySpec['applyTo'];
}

interface ParameterJson {
  vhost: string;
  component: string;
  name: string;
  value: unknown;
}

/** Old files name no algorithm. The length of salt and hash tells it. */
const ALGORITHMS_BY_BYTES = new Map<number, HashingAlgorithm>([
  [20, 'rabbit_password_hashing_md5'],
  [68, 'rabbit_password_hashing_sha512'],
]);

function credentialsFrom(
  given: z.infer<typeof entries.user>,
  current: User | undefined,
  hashing: HashingAlgorithm,
): StoredPassword | undefined {
  const { password, password_hash: passwordHash, hashing_algorithm: algorithm } = given;
  if (passwordHash) {
    const implied = ALGORITHMS_BY_BYTES.get(Buffer.byteLength(passwordHash, 'base64')) ?? NO_PASSWORD.hashingAlgorithm;
    return { passwordHash, hashingAlgorithm: algorithm ?? implied };
  }
  // A new salt for the same password would end the user's console sessions with every import.
  if (password)
    return current && passwordMatches(current, password) ? undefined : hashPassword(password, algorithm ?? hashing);
  return password === '' || passwordHash === '' ? NO_PASSWORD : undefined;
}

/** What is not given stays as it is. */
export function userChanges(
  given: z.infer<typeof entries.user>,
  current: User | undefined,
  { context }: Broker,
): Partial<User> {
  return {
    ...credentialsFrom(given, current, context.settings.passwordHashing),
    ...(given.tags && { tags: given.tags }),
  };
}

export function userEvents(name: string, current: User | undefined, changes: Partial<User>): AdministrativeEvent[] {
  const { tags, passwordHash = current?.passwordHash } = changes;
  const events: AdministrativeEvent[] = [];
  if (!current) events.push({ type: 'user.created', facts: { name } });
  else if (passwordHash !== current.passwordHash) events.push({ type: 'user.password.changed', facts: { name } });
  if (tags && `${tags}` !== `${current?.tags}`) events.push({ type: 'user.tags.set', facts: { name, tags } });
  return events;
}

export const describeUser = ({ name, tags, passwordHash, hashingAlgorithm, limits }: User): UserJson => ({
  name,
  password_hash: passwordHash,
  hashing_algorithm: hashingAlgorithm,
  tags,
  limits,
});

export function vhostChanges({
  description,
  tags,
  tracing,
  protected_from_deletion: protectedFromDeletion,
  default_queue_type: type,
}: z.infer<typeof entries.vhost>): VhostChanges {
  return {
    ...(typeof description === 'string' && { description }),
    ...(tags && { tags }),
    ...(tracing !== undefined && { tracing }),
    ...(protectedFromDeletion !== undefined && { protectedFromDeletion }),
    ...(type && type !== 'undefined' && { defaultQueueType: type }),
  };
}

export function describeVhost({ context }: Broker, spec: VhostSpec): VhostJson {
  const { name, description, tags, defaultQueueType = context.settings.defaultQueueType } = spec;
  const metadata = { description, tags, default_queue_type: defaultQueueType };
  const protection = spec.protectedFromDeletion && { protected_from_deletion: true };
  return { name, ...metadata, metadata: { ...metadata, ...protection } };
}

export function policyFromJson(name: string, operator: boolean, given: z.infer<typeof entries.policy>): PolicySpec {
  const { pattern, priority, definition } = given;
  return { name, operator, pattern, applyTo: given['apply-to'], priority, definition };
}

function rulesOf({ pattern, applyTo, definition, priority }: PolicySpec): Omit<PolicyJson, 'vhost' | 'name'> {
  return { pattern, 'apply-to': applyTo, definition, priority };
}

export function policiesOf(vhost: Vhost, operator: boolean): PolicyJson[] {
  const policies = vhost.policies.all().filter((policy) => policy.operator === operator);
  return policies.map((policy) => ({ vhost: vhost.name, name: policy.name, ...rulesOf(policy) }));
}

/** RabbitMQ keeps operator policies and a vhost's limits as parameters. */
export function parametersOf({ name: vhost, policies, spec }: Vhost): ParameterJson[] {
  const parameters: ParameterJson[] = policies
    .all()
    .filter(({ operator }) => operator)
    .map((policy) => ({ vhost, component: 'operator_policy', name: policy.name, value: rulesOf(policy) }));
  if (Object.keys(spec.limits).length === 0) return parameters;
  return [...parameters, { vhost, component: 'vhost-limits', name: 'limits', value: spec.limits }];
}

/** The type is always named, as in RabbitMQ, so that an export means the same under another default. */
export const argumentsOf = (queue: Queue): Record<string, JsonValue> => ({
  ...tableToJson(queue.arguments),
  [QUEUE_TYPE_ARGUMENT]: queue.type,
});
