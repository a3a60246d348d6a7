import { exactJson } from '../base/exact-json.ts';
import { tableToJson } from '../codec/field-values.ts';
import { decodeProperties } from '../codec/properties.ts';
import type { Message } from '../model/message.ts';
import type { Queue } from '../queue/queue.ts';
import type { TestMessage } from './types.ts';

export function toTestMessage(message: Message): TestMessage {
  const { headers, ...others } = decodeProperties(message);
  // Client libraries give every integer as a number, so a test compares with one.
  const plainHeaders = headers && JSON.parse(exactJson(tableToJson(headers)));
  return {
    body: Buffer.from(message.body),
    exchange: message.exchange,
    routingKey: message.routingKey,
    properties: headers ? { ...others, headers: plainHeaders } : others,
  };
}

export async function queuedIn(queue: Queue): Promise<Message[]> {
  const messages: Message[] = [];
  await queue.browse(0, ({ message }) => {
    messages.push(message.detach());
    return true;
  });
  return messages;
}
