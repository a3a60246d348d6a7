import type { Field } from '../codec/field-table.ts';
import { scalarText } from '../codec/field-values.ts';
import { headerReader, propertyOf } from '../codec/properties.ts';
import type { Message } from './message.ts';

/** All that is given must hold. */
export interface MessageFilter {
  /** Plain text in the body, the routing key, the two ids or a header's value. Letter case counts. */
  readonly search?: string | undefined;
  readonly messageId?: string | undefined;
  readonly correlationId?: string | undefined;
  readonly header?: readonly [name: string, value: string] | undefined;
}

export type MessageTest = (message: Message) => boolean;

/** Undefined for a filter that lets everything pass. */
export function testOf({ search, messageId, correlationId, header }: MessageFilter): MessageTest | undefined {
  const tests: MessageTest[] = [];
  if (messageId !== undefined) tests.push((message) => propertyOf(message, 'messageId') === messageId);
  if (correlationId !== undefined) tests.push((message) => propertyOf(message, 'correlationId') === correlationId);
  if (header) tests.push(hasHeader(...header));
  if (search !== undefined) tests.push(searchFor(search));
  return tests.length > 0 ? (message): boolean => tests.every((test) => test(message)) : undefined;
}

function hasHeader(name: string, value: string): MessageTest {
  const read = headerReader(name);
  return (message) => hasText(read(message), (text) => text === value);
}

function hasText(field: Field | undefined, fits: (text: string) => boolean): boolean {
  if (field?.type === 'A') return field.value.some((item) => hasText(item, fits));
  if (field?.type === 'F') return [...field.value.values()].some((item) => hasText(item, fits));
  const text = field && scalarText(field);
  return text !== undefined && fits(text);
}

function searchFor(wanted: string): MessageTest {
  const bytes = Buffer.from(wanted);
  const fits = (text: string | undefined): boolean => text?.includes(wanted) ?? false;
  // Any other text stands in the properties as it is, so most messages need not be decoded.
  const mayBeScalar = /^[\d.+e-]+$/.test(wanted) || 'true false'.includes(wanted);
  return (message) => {
    if (message.body.includes(bytes) || fits(message.routingKey)) return true;
    const { propertyBytes, propertiesStart, propertiesEnd } = message;
    if (!mayBeScalar && !propertyBytes.subarray(propertiesStart, propertiesEnd).includes(bytes)) return false;
    const ids = [propertyOf(message, 'messageId'), propertyOf(message, 'correlationId')];
    return ids.some(fits) || hasText({ type: 'F', value: message.headers }, fits);
  };
}
