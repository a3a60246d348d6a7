import { expect, test } from 'vitest';
import { exactDuration } from '../../src/console/lib/format.ts';
import { fieldText } from '../../src/console/lib/names.ts';
import { plainWords } from '../../src/console/lib/plain-words.ts';

test.for([
  [
    "invalid arg 'x-expires' for queue 'q': {value_negative,-1}",
    "invalid arg 'x-expires' for queue 'q': -1 is negative",
  ],
  [
    "Validation failed: 0 is not valid for 'expires': {value_zero,0}",
    "0 is not valid for 'expires': it must be more than 0",
  ],
  ['{value_too_large,300}, the maximum is 255', '300 is too large, the maximum is 255'],
  ['{unacceptable_type,long}', 'it cannot be an integer'],
  ['"expected integer, got longstr"', 'it must be an integer, not text'],
  [
    '406 PRECONDITION_FAILED - invalid expiration: no_integer',
    'invalid expiration: it must be a whole number of milliseconds',
  ],
  ['not_json: Unexpected end near line 2', 'That is not valid JSON: Unexpected end near line 2'],
  [
    "which stay: inequivalent arg 'x-expires' for queue 'q': received the value '5' of type 'longstr' but current is the value '5' of type 'signedint'",
    "which stay: it differs in 'x-expires' for queue 'q': received '5' (text) but current is '5' (an integer)",
  ],
  ["invalid property 'non-durable' for queue 'q' in vhost '/'", 'A quorum queue cannot be non-durable.'],
  [
    "invalid type 'long' for arg 'x-dead-letter-exchange' in queue 'q' in vhost '/'",
    "'x-dead-letter-exchange' cannot be an integer",
  ],
  ['properties.priority: Too big: expected number to be <=255', 'properties.priority: it must be at most 255'],
  ['Not monitor user', 'That needs the monitoring tag.'],
])('%s is put in plain words', ([reason, plain]) => {
  expect(plainWords(reason)).toBe(plain);
});

test('a duration that is a setting loses no millisecond', () => {
  expect([0, 1500, 90_061_001].map(exactDuration)).toEqual(['0 ms', '1 s 500 ms', '1 d 1 h 1 min 1 s 1 ms']);
});

test('bytes and long integers are exact inside lists and tables too', () => {
  expect(fieldText({ list: ['Not UTF-8, base64 is: /w==', 2n ** 62n] })).toBe(
    '{"list":["bytes ff",4611686018427387904]}',
  );
});
