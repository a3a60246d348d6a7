import { TYPE_NAMES, textOf } from '../../codec/field-values.ts';
import { editProperties, headerOf, PROPERTY_FLAGS, propertyOf } from '../../codec/properties.ts';
import { fitsShortString } from '../../codec/wire.ts';
import { preconditionFailed } from '../../model/errors.ts';
import type { Message } from '../../model/message.ts';
import { REPLY_QUEUE } from '../../model/names.ts';
import { MAX_DURATION_MS } from '../../model/settings.ts';
import type { Authorizer } from '../auth/authorizer.ts';
import { CANCEL_HEADER, DELAY_HEADER, delayMsOf } from '../delay/delay-headers.ts';
import { keysInHeader } from '../router/routing-keys.ts';
import type { Exchange } from '../topology/exchange.ts';

// The checks that only some publishes need. Each throws the refusal, and may edit the message in place.

export const CHECKED_PROPERTIES: number = PROPERTY_FLAGS.userId | PROPERTY_FLAGS.expiration | PROPERTY_FLAGS.replyTo;

export function checkPropertyValues(message: Message, authorizer: Authorizer, replyAddress: string | undefined): void {
  const userId = propertyOf(message, 'userId');
  if (userId !== undefined && userId !== authorizer.user && !authorizer.mayImpersonate()) {
    throw preconditionFailed(`user_id property set to '${userId}' but authenticated user was '${authorizer.user}'`);
  }
  const expiration = propertyOf(message, 'expiration');
  const fault = expiration === undefined ? undefined : faultOfExpiration(expiration);
  if (fault) throw preconditionFailed(`invalid expiration '${expiration}': ${fault}`);

  if (propertyOf(message, 'replyTo') === REPLY_QUEUE) {
    if (replyAddress === undefined) throw preconditionFailed('fast reply consumer does not exist');
    message.setProperties(editProperties(message, { replyTo: replyAddress }));
  }
}

function faultOfExpiration(expiration: string): string | undefined {
  const digits = /^[+-]?\d+/.exec(expiration)?.[0];
  if (digits === undefined) return 'no_integer';
  if (digits !== expiration) return `{leftover_string,"${expiration.slice(digits.length)}"}`;
  if (Number(digits) < 0) return `{value_negative,${digits}}`;
  return Number(digits) > MAX_DURATION_MS ? `{value_too_large,${digits}}` : undefined;
}

/** Moves `BCC` out of the headers and into the broker's own notes. */
export function checkCopyKeys(message: Message, authorizer: Authorizer, exchange: Exchange): void {
  for (const name of ['CC', 'BCC'] as const) {
    const field = headerOf(message, name);
    if (field && field.type !== 'A') {
      throw preconditionFailed(`invalid message: {unacceptable_type_in_header,"${name}",${TYPE_NAMES[field.type]}}`);
    }
    if (exchange.routingType !== 'topic') continue;
    for (const key of keysInHeader(message, name)) authorizer.checkTopic('write', exchange.name, key);
  }
  if (!headerOf(message, 'BCC')) return;
  message.annotations = { hiddenKeys: keysInHeader(message, 'BCC') };
  message.setProperties(editProperties(message, { headers: new Map([['BCC', null]]) }));
}

/** For a publish straight to a delayed exchange. */
export function checkDelayHeaders(message: Message, authorizer: Authorizer, exchange: Exchange): void {
  if (delayMsOf(message) > MAX_DURATION_MS) {
    throw preconditionFailed(`invalid ${DELAY_HEADER} ${delayMsOf(message)}: the maximum is ${MAX_DURATION_MS} ms`);
  }
  const cancel = headerOf(message, CANCEL_HEADER);
  if (!cancel) return;
  authorizer.check('read', 'exchange', exchange.name);
  if (textOf(cancel) === undefined || !fitsShortString(cancel.value as string | Buffer)) {
    throw preconditionFailed(`invalid ${CANCEL_HEADER}: it must be a message id, a string of at most 255 bytes`);
  }
}
