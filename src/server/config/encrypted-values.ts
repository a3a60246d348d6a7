/** RabbitMQ's encrypted values: the base64 of a salt, an initialisation vector and a padded Erlang term. */
import { type CipherInfo, createCipheriv, createDecipheriv, getCipherInfo, pbkdf2Sync, randomBytes } from 'node:crypto';
import { binaryToTerm } from '../../base/erlang-binary.ts';
import * as value from './values.ts';

export const ENCRYPTED_PREFIX = 'encrypted:';
const SALT_BYTES = 16;

/** OpenSSL's names, by Erlang's. */
export const CIPHERS: Readonly<Record<string, string>> = Object.fromEntries(
  [128, 192, 256].flatMap((bits) =>
    ['cbc', 'cfb8', 'cfb128', 'ctr', 'ofb'].map((mode) => [
      `aes_${bits}_${mode}`,
      `aes-${bits}-${mode.replace('128', '')}`,
    ]),
  ),
);

export const HASHES: Readonly<Record<string, string>> = {
  sha: 'sha1',
  ...Object.fromEntries(
    [224, 256, 384, 512].flatMap((bits) => [
      [`sha${bits}`, `sha${bits}`],
      [`sha3_${bits}`, `sha3-${bits}`],
    ]),
  ),
};

export interface Encryption {
  readonly passphrase?: string | undefined;
  readonly cipher?: string | undefined;
  readonly hash?: string | undefined;
  readonly iterations?: number | undefined;
}

export const parseIterations: value.Parse<number> = value.integer(1, 10_000_000);

/** The defaults are those of RabbitMQ 4.2. */
function schemeOf({ passphrase, cipher = 'aes-128-cbc', hash = 'sha256', iterations = 1 }: Encryption): {
  name: string;
  ivBytes: number;
  blockBytes: number;
  keyFor(salt: Buffer): Buffer;
} {
  if (passphrase === undefined) throw new value.BadValue('it is encrypted, and config_entry_decoder has no passphrase');
  const { ivLength = 0, blockSize = 1, keyLength } = getCipherInfo(cipher) as CipherInfo;
  const keyFor = (salt: Buffer): Buffer => pbkdf2Sync(passphrase, salt, iterations, keyLength, hash);
  return { name: cipher, ivBytes: ivLength, blockBytes: blockSize, keyFor };
}

export function encrypt(term: Buffer, encryption: Encryption): string {
  const { name, ivBytes, blockBytes, keyFor } = schemeOf(encryption);
  const [salt, iv] = [randomBytes(SALT_BYTES), randomBytes(ivBytes)];
  // RabbitMQ pads for stream ciphers too, which OpenSSL would not.
  const padBytes = blockBytes - (term.length % blockBytes);
  const cipher = createCipheriv(name, keyFor(salt), iv).setAutoPadding(false);
  const sealed = cipher.update(Buffer.concat([term, Buffer.alloc(padBytes, padBytes)]));
  return Buffer.concat([salt, iv, sealed, cipher.final()]).toString('base64');
}

export function decrypt(base64: string, encryption: Encryption): ReturnType<typeof binaryToTerm> {
  const { name, ivBytes, keyFor } = schemeOf(encryption);
  const bytes = Buffer.from(base64, 'base64');
  const start = SALT_BYTES + ivBytes;
  try {
    const decipher = createDecipheriv(name, keyFor(bytes.subarray(0, SALT_BYTES)), bytes.subarray(SALT_BYTES, start));
    const padded = Buffer.concat([decipher.setAutoPadding(false).update(bytes.subarray(start)), decipher.final()]);
    return binaryToTerm(padded.subarray(0, -(padded.at(-1) ?? 0)));
  } catch {
    throw new value.BadValue('it cannot be decrypted with this passphrase, cipher, hash and number of iterations');
  }
}
