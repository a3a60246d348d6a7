import type { Field } from '../../codec/field-table.ts';
import { longField, textField } from '../../codec/field-values.ts';
import { editProperties, headerOf, propertyOf } from '../../codec/properties.ts';
import type { PublishStamps } from '../../model/broker-settings.ts';
import type { Message } from '../../model/message.ts';

/** Gives a published message the time and the node, as RabbitMQ's two interceptors do. */
export function stamp(message: Message, { time, node }: PublishStamps, nowMs: number, nodeName: string): void {
  const headers = new Map<string, Field>();
  const isDue = (rule: PublishStamps['time'], given: unknown): boolean =>
    rule === 'always' || (rule === 'if-absent' && given === undefined);
  if (isDue(time, headerOf(message, 'timestamp_in_ms'))) headers.set('timestamp_in_ms', longField(Math.floor(nowMs)));
  if (isDue(node, headerOf(message, 'x-routed-by'))) headers.set('x-routed-by', textField(nodeName));
  const timestamp = isDue(time, propertyOf(message, 'timestamp')) ? Math.floor(nowMs / 1000) : undefined;
  message.setProperties(editProperties(message, { headers, timestamp }));
}
