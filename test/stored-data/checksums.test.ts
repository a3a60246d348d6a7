import { crc32 } from 'node:zlib';
import { expect, test } from 'vitest';
import { addChecksum, CHECKSUM_BYTES, verifyChecksum } from '../../src/store/records.ts';

test('an empty record has the checksum of its key, also if its payload has no memory behind it', () => {
  const key = Buffer.from('key');
  const value = addChecksum(key, Buffer.from(new ArrayBuffer(0)), Buffer.alloc(CHECKSUM_BYTES));
  expect(value.readUInt32BE()).toBe(crc32(key));
  expect(verifyChecksum(key, value)).toHaveLength(0);
});
