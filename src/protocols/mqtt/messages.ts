// How a PUBLISH and a message stand for each other. What AMQP's properties cannot hold goes into an annotation.
import { isUtf8 } from 'node:buffer';
import type { QoS, UserProperties } from 'mqtt-packet';
import type { Field } from '../../codec/field-table.ts';
import { scalarText, textField, textOf } from '../../codec/field-values.ts';
import {
  decodeProperties,
  encodeProperties,
  hasProperties,
  PROPERTY_FLAGS,
  type Properties,
} from '../../codec/properties.ts';
import { fitsShortString } from '../../codec/wire.ts';
import { encodeAddress, Message, type MqttAnnotation } from '../../model/message.ts';
import { MAX_DURATION_MS } from '../../model/settings.ts';
import type { PublishProperties } from './packet-writer.ts';
import { MqttError } from './reasons.ts';
import { dottedKey, exactKey, faultOfTopic, topicOfKey } from './topics.ts';

const REPLY_TOPIC_HEADER = 'x-reply-to-topic';
const CORRELATION_HEADER = 'x-correlation-id';
/** A user property of one of these names would route the message, or pass for one of its other properties. */
const RESERVED_HEADERS = ['CC', 'BCC', REPLY_TOPIC_HEADER, CORRELATION_HEADER];
const LONGEST_TEXT_BYTES = 65_535;

const TRANSIENT = encodeProperties({ deliveryMode: 1 });
const PERSISTENT = encodeProperties({ deliveryMode: 2 });
const SHOWN_PROPERTIES = PROPERTY_FLAGS.contentType | PROPERTY_FLAGS.correlationId | PROPERTY_FLAGS.headers;

/** A topic that may be published to. */
export class TopicAddress {
  readonly topic: string;
  readonly bytes: Buffer;
  /** Set if the routing key is that of other topics too. */
  readonly exactKey: string | undefined;

  constructor(exchange: string, topic: string) {
    const fault = faultOfTopic(topic);
    if (fault) throw new MqttError('invalidTopic', `the topic ${JSON.stringify(topic.slice(0, 100))} ${fault}`);
    this.topic = topic;
    this.bytes = encodeAddress(exchange, dottedKey(topic));
    this.exactKey = /[.*]/.test(topic) ? exactKey(topic) : undefined;
  }
}

export function annotate(message: Message, added: MqttAnnotation): void {
  message.annotations = { ...message.annotations, mqtt: { ...message.annotations?.mqtt, ...added } };
}

/** The message borrows the payload's bytes. */
export function messageOf(address: TopicAddress, qos: QoS, payload: Buffer): Message {
  const message = new Message();
  message.setAddressBytes(address.bytes);
  message.persistent = qos > 0;
  message.setProperties(qos > 0 ? PERSISTENT : TRANSIENT);
  message.setBody(payload);
  if (address.exactKey !== undefined) {
    message.annotations = { hiddenKeys: [address.exactKey], mqtt: { topic: address.topic } };
    message.hasCopyKeys = true;
  }
  return message;
}

/** `nowMs` is by the vhost's clock. */
export function setProperties(message: Message, given: PublishProperties, nowMs: number): void {
  const { contentType, correlationData, responseTopic, userProperties, messageExpiryInterval } = given;
  const headers = new Map<string, Field>();
  const properties: { -readonly [Name in keyof Properties]: Properties[Name] } = {
    deliveryMode: message.persistent ? 2 : 1,
  };
  for (const [name, values] of Object.entries(userProperties ?? {})) {
    const isHeader = fitsShortString(name) && !RESERVED_HEADERS.includes(name);
    if (isHeader) headers.set(name, textField(Array.isArray(values) ? (values[0] as string) : values));
  }
  if (userProperties && headers.size < Object.values(userProperties).flat().length)
    annotate(message, { userProperties });
  if (given.payloadFormatIndicator) annotate(message, { isText: true });
  if (contentType !== undefined) {
    if (fitsShortString(contentType)) properties.contentType = contentType;
    else annotate(message, { contentType });
  }
  if (correlationData !== undefined) {
    if (fitsShortString(correlationData) && isUtf8(correlationData))
      properties.correlationId = correlationData.toString();
    else headers.set(CORRELATION_HEADER, { type: 'S', value: correlationData });
  }
  if (responseTopic !== undefined) {
    if (/[+#]/.test(responseTopic)) throw new MqttError('protocolError', 'the response topic has a wildcard');
    headers.set(REPLY_TOPIC_HEADER, textField(dottedKey(responseTopic)));
    if (responseTopic.includes('.')) annotate(message, { responseTopic });
  }
  if (messageExpiryInterval !== undefined) {
    const lifetimeMs = messageExpiryInterval * 1000;
    properties.expiration = String(Math.min(lifetimeMs, MAX_DURATION_MS));
    annotate(message, { expiresAtMs: Math.floor(nowMs) + lifetimeMs });
  }
  if (headers.size > 0) properties.headers = headers;
  message.setProperties(encodeProperties(properties));
}

export const hasPublishProperties = (message: Message): boolean =>
  message.annotations?.mqtt !== undefined || hasProperties(message, SHOWN_PROPERTIES);

/** A client closes its connection at a string with a NUL. */
const isCarried = (text: string | undefined): text is string =>
  text !== undefined && !text.includes('\0') && Buffer.byteLength(text) <= LONGEST_TEXT_BYTES;

export function publishPropertiesOf(message: Message, nowMs: number): PublishProperties {
  const { contentType, correlationId, headers } = decodeProperties(message);
  const annotation = message.annotations?.mqtt ?? {};
  const properties: PublishProperties = {};
  if (annotation.isText) properties.payloadFormatIndicator = true;
  if (annotation.expiresAtMs !== undefined) {
    properties.messageExpiryInterval = Math.min(
      2 ** 32 - 1,
      Math.max(0, Math.ceil((annotation.expiresAtMs - nowMs) / 1000)),
    );
  }
  const type = annotation.contentType ?? contentType;
  if (isCarried(type)) properties.contentType = type;
  const replyKey = textOf(headers?.get(REPLY_TOPIC_HEADER));
  if (isCarried(replyKey) && !/[+#]/.test(replyKey))
    properties.responseTopic = annotation.responseTopic ?? topicOfKey(replyKey);
  const field = headers?.get(CORRELATION_HEADER);
  const correlation = field?.type === 'S' || field?.type === 'x' ? field.value : correlationId;
  if (correlation !== undefined && Buffer.byteLength(correlation) <= LONGEST_TEXT_BYTES) {
    properties.correlationData = Buffer.from(correlation);
  }
  const userProperties: UserProperties = Object.create(null);
  for (const [name, header] of headers ?? []) {
    const text = name === REPLY_TOPIC_HEADER || name === CORRELATION_HEADER ? undefined : scalarText(header);
    if (isCarried(name) && isCarried(text)) userProperties[name] = text;
  }
  if (annotation.userProperties || Object.keys(userProperties).length > 0) {
    properties.userProperties = annotation.userProperties ?? userProperties;
  }
  return properties;
}
