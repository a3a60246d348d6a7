import { crc32 } from 'node:zlib';
import { expect, test } from 'vitest';
import { CHECKSUM_BYTES, seal, unseal } from '../../src/store/records.ts';

test('an empty record has the checksum of its key, also if its payload has no memory behind it', () => {
  const key = Buffer.from('key');
  const value = seal(key, Buffer.from(new ArrayBuffer(0)), Buffer.alloc(CHECKSUM_BYTES));
  expect(value.readUInt32BE()).toBe(crc32(key));
  expect(unseal(key, value)).toHaveLength(0);
});
