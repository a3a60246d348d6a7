import { textOf } from '../../codec/field-values.ts';
import { headerOf } from '../../codec/properties.ts';
import type { Message } from '../../model/message.ts';

/** The strings in a `CC` or `BCC` header. */
export function keysInHeader(message: Message, name: 'CC' | 'BCC'): string[] {
  const field = headerOf(message, name);
  return field?.type === 'A' ? field.value.flatMap((item) => textOf(item) ?? []) : [];
}

/** The routing key and the `CC` keys, which is all that a consumer may learn. */
export function visibleKeysOf(message: Message): string[] {
  return message.annotations?.ignoresCopyKeys
    ? [message.routingKey]
    : [message.routingKey, ...keysInHeader(message, 'CC')];
}

export function routingKeysOf(message: Message): Set<string> {
  return new Set([...visibleKeysOf(message), ...(message.annotations?.hiddenKeys ?? [])]);
}
