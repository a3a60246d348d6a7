import { createHash, randomBytes, timingSafeEqual } from 'node:crypto';
import { compilePattern } from '../../base/pattern.ts';
import type { BrokerSettings, HashingAlgorithm } from '../../model/broker-settings.ts';
import { preconditionFailed } from '../../model/errors.ts';

/** By the names that RabbitMQ's definition files use. */
export const HASHING_ALGORITHMS = {
  rabbit_password_hashing_md5: 'md5',
  rabbit_password_hashing_sha256: 'sha256',
  rabbit_password_hashing_sha512: 'sha512',
} as const satisfies Record<HashingAlgorithm, string>;

export type { HashingAlgorithm };

/** RabbitMQ's form, so that users move either way: the base64 of a salt, then of the hash of salt and password. */
export interface StoredPassword {
  /** Empty for a user who cannot log in with a password. */
  readonly passwordHash: string;
  readonly hashingAlgorithm: HashingAlgorithm;
}

const SALT_BYTES = 4;

export const NO_PASSWORD: StoredPassword = { passwordHash: '', hashingAlgorithm: 'rabbit_password_hashing_sha256' };

function salted(algorithm: HashingAlgorithm, salt: Buffer, password: string | Buffer): Buffer {
  return Buffer.concat([salt, createHash(HASHING_ALGORITHMS[algorithm]).update(salt).update(password).digest()]);
}

export function hashPassword(password: string, hashingAlgorithm = NO_PASSWORD.hashingAlgorithm): StoredPassword {
  const passwordHash = salted(hashingAlgorithm, randomBytes(SALT_BYTES), password).toString('base64');
  return { passwordHash, hashingAlgorithm };
}

/** Throws a 406 for a password that the configuration forbids. A user may always have none. */
export function checkPassword(
  { passwordMinLength = 0, passwordPattern = '' }: BrokerSettings,
  password?: string | null,
): void {
  if (!password) return;
  if ([...password].length < passwordMinLength)
    throw preconditionFailed(`a password needs at least ${passwordMinLength} characters`);
  if (!compilePattern(passwordPattern).test(password))
    throw preconditionFailed(`a password must match ${passwordPattern}`);
}

export function passwordMatches(
  { passwordHash, hashingAlgorithm }: StoredPassword,
  password: string | Buffer,
): boolean {
  const stored = Buffer.from(passwordHash, 'base64');
  const given = salted(hashingAlgorithm, stored.subarray(0, SALT_BYTES), password);
  return password.length > 0 && given.length === stored.length && timingSafeEqual(given, stored);
}
