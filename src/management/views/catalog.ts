/** Users and vhosts as requests and definition files give them, and as answers show them. */
import type { z } from 'zod';
import {
  type Credentials,
  type HashingAlgorithm,
  hashPassword,
  NO_PASSWORD,
  passwordMatches,
} from '../../broker/auth/passwords.ts';
import type { User } from '../../broker/auth/users.ts';
import type { Broker } from '../../broker/broker.ts';
import type { VhostSpec } from '../../broker/vhost/core.ts';
import type { VhostChanges } from '../../broker/vhost/vhosts.ts';
import type * as api from '../api-types.ts';
import type * as inputs from '../schemas/inputs.ts';

/** Old files name no algorithm. The length of salt and hash tells it. */
const ALGORITHMS_BY_BYTES = new Map<number, HashingAlgorithm>([
  [20, 'rabbit_password_hashing_md5'],
  [68, 'rabbit_password_hashing_sha512'],
]);

function credentialsFrom(given: z.infer<typeof inputs.user>, current: User | undefined): Credentials | undefined {
  const { password, password_hash: passwordHash, hashing_algorithm: algorithm } = given;
  if (passwordHash) {
    const implied = ALGORITHMS_BY_BYTES.get(Buffer.byteLength(passwordHash, 'base64')) ?? NO_PASSWORD.hashingAlgorithm;
    return { passwordHash, hashingAlgorithm: algorithm ?? implied };
  }
  // A new salt for the same password would end the user's console sessions with every import.
  if (password)
    return current && passwordMatches(current, password) ? undefined : hashPassword(password, algorithm ?? undefined);
  return password === '' || passwordHash === '' ? NO_PASSWORD : undefined;
}

/** What is not given stays as it is. */
export function userChanges(given: z.infer<typeof inputs.user>, current: User | undefined): Partial<User> {
  return { ...credentialsFrom(given, current), ...(given.tags && { tags: given.tags }) };
}

export const describeUser = ({ name, tags, passwordHash, hashingAlgorithm, limits }: User): api.User => ({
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
  default_queue_type: type,
}: z.infer<typeof inputs.vhost>): VhostChanges {
  return {
    ...(description !== undefined && { description }),
    ...(tags && { tags }),
    ...(tracing !== undefined && { tracing }),
    ...((type === 'classic' || type === 'quorum') && { defaultQueueType: type }),
  };
}

export function describeVhost(
  { context }: Broker,
  { name, description, tags, defaultQueueType = context.settings.defaultQueueType }: VhostSpec,
): Pick<api.Vhost, 'name' | 'metadata' | keyof api.Vhost['metadata']> {
  const metadata = { description, tags, default_queue_type: defaultQueueType };
  return { name, ...metadata, metadata };
}
