import { TYPE_NAMES } from '../../codec/field-values.ts';
import { CONTENT_HEAD_BYTES, FRAME_OVERHEAD_BYTES } from '../../codec/frames.ts';
import { editProperties, headerOf, PROPERTY_FLAGS, propertyOf } from '../../codec/properties.ts';
import type { BrokerSettings } from '../../model/broker-settings.ts';
import { preconditionFailed } from '../../model/errors.ts';
import type { Message } from '../../model/message.ts';
import { REPLY_QUEUE } from '../../model/names.ts';
import { MAX_DURATION_MS } from '../../model/settings.ts';
import type { Authorizer } from '../auth/authorizer.ts';
import { OpenQuestions } from '../auth/pending-answers.ts';
import { keysInHeader } from '../router/routing-keys.ts';
import type { Exchange } from '../topology/exchange.ts';

// The checks that only some publishes need. Each throws the refusal, and may edit the message in place.

export const CHECKED_PROPERTIES: number = PROPERTY_FLAGS.userId | PROPERTY_FLAGS.expiration | PROPERTY_FLAGS.replyTo;

export function checkPropertyValues(message: Message, authorizer: Authorizer, replyAddress: string | undefined): void {
  const userId = propertyOf(message, 'userId');
  if (userId !== undefined && userId !== authorizer.user && !authorizer.mayImpersonate()) {
    throw preconditionFailed(`user_id property set to '${userId}' but authenticated user was '${authorizer.user}'`);
  }
  checkExpiration(message);

  if (propertyOf(message, 'replyTo') === REPLY_QUEUE) {
    if (replyAddress === undefined) throw preconditionFailed('fast reply consumer does not exist');
    message.setProperties(editProperties(message, { replyTo: replyAddress }));
  }
}

export function checkExpiration(message: Message): void {
  const expiration = propertyOf(message, 'expiration');
  const fault = expiration === undefined ? undefined : faultOfExpiration(expiration);
  if (fault) throw preconditionFailed(`invalid expiration '${expiration}': ${fault}`);
}

function faultOfExpiration(expiration: string): string | undefined {
  const digits = /^[+-]?\d+/.exec(expiration)?.[0];
  if (digits === undefined) return 'no_integer';
  if (digits !== expiration) return `{leftover_string,"${expiration.slice(digits.length)}"}`;
  if (Number(digits) < 0) return `{value_negative,${digits}}`;
  return Number(digits) > MAX_DURATION_MS ? `{value_too_large,${digits}}` : undefined;
}

/** Moves `BCC` out of the headers and into its annotations. */
export function checkCopyKeys(message: Message, authorizer: Authorizer, exchange: Exchange): void {
  for (const name of ['CC', 'BCC'] as const) {
    const field = headerOf(message, name);
    if (field && field.type !== 'A') {
      throw preconditionFailed(`invalid message: {unacceptable_type_in_header,"${name}",${TYPE_NAMES[field.type]}}`);
    }
    if (exchange.routingType !== 'topic' || !authorizer.restrictsTopics(exchange.name)) continue;
    const questions = new OpenQuestions();
    for (const key of keysInHeader(message, name))
      questions.attempt(() => authorizer.checkTopic('write', exchange.name, key));
    questions.throwIfAny();
  }
  if (!headerOf(message, 'BCC')) return;
  message.annotations = { ...message.annotations, hiddenKeys: keysInHeader(message, 'BCC') };
  message.setProperties(editProperties(message, { headers: new Map([['BCC', null]]) }));
}

/** For a message that has not come in AMQP's frames, whose limits would have kept it within these. */
export function checkSize(message: Message, { maxMessageBytes, frameMaxBytes }: BrokerSettings): void {
  checkBodySize(message.bodySize, maxMessageBytes);
  // Properties cannot be split over frames, so no consumer could be given larger ones.
  const frameBytes = FRAME_OVERHEAD_BYTES + CONTENT_HEAD_BYTES + message.propertiesEnd - message.propertiesStart;
  if (frameBytes > (frameMaxBytes || Infinity)) {
    throw preconditionFailed(`the properties do not fit into a frame of ${frameMaxBytes} bytes`);
  }
}

export function checkBodySize(bodySize: number, maxMessageBytes: number): void {
  if (bodySize <= maxMessageBytes) return;
  throw preconditionFailed(`message size ${bodySize} is larger than configured max size ${maxMessageBytes}`);
}
