import { expect, test } from 'vitest';
import type { Field } from '../../src/codec/field-table.ts';
import { encodeProperties, type Properties } from '../../src/codec/properties.ts';
import { messageFromLine, messageToLine } from '../../src/management/resources/messages/lines.ts';
import { Message } from '../../src/model/message.ts';

const ONE: Field = { type: 'I', value: 1 };
const headers = (...fields: [string, Field][]) => ({ headers: new Map(fields) });
const nested = (field: Field): Field => ({ type: 'A', value: [{ type: 'F', value: new Map([['a', field]]) }] });
const bytesOf = ({ propertyBytes, propertiesStart, propertiesEnd }: Message) =>
  propertyBytes.subarray(propertiesStart, propertiesEnd);

test.for<[string, Properties | Buffer, boolean]>([
  ['plain properties', { messageId: 'é', expiration: '5', timestamp: 7, ...headers(['a', nested(ONE)]) }, false],
  [
    'bytes and long numbers',
    headers(['a', { type: 'S', value: Buffer.of(255) }], ['b', { type: 'l', value: -(2n ** 62n) }]),
    false,
  ],
  ['a header whose name is a number', headers(['b', ONE], ['1', ONE]), true],
  ['a header called __proto__', headers(['__proto__', ONE]), true],
  ['a negative zero', headers(['a', nested({ type: 'd', value: -0 })]), true],
  ['an infinite number', headers(['a', { type: 'f', value: Infinity }]), true],
  ['a huge timestamp', { timestamp: 2 ** 60 }, true],
  ['a long id that is not text', encodeProperties({ messageId: 'x'.repeat(255) }).fill(255, 3), true],
])('a line gives back %s exactly', ([, properties, isRaw]) => {
  const message = Message.from('x', 'key', Buffer.isBuffer(properties) ? {} : properties, Buffer.of(0, 255));
  if (Buffer.isBuffer(properties)) message.setProperties(properties);
  const line = messageToLine(message);
  const back = messageFromLine(line);
  expect([bytesOf(back), back.body]).toEqual([bytesOf(message), message.body]);
  expect('raw_properties' in JSON.parse(line)).toBe(isRaw);
});
