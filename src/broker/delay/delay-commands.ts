// The publishes that change what a delayed exchange holds: a cancellation, a replacement and a schedule.
import { textOf } from '../../codec/field-values.ts';
import { hasHeaderStartingWith, headerOf, propertyOf } from '../../codec/properties.ts';
import { fitsShortString } from '../../codec/wire.ts';
import { preconditionFailed } from '../../model/errors.ts';
import type { Message } from '../../model/message.ts';
import { CANCEL_HEADER, CRON_HEADER, DELAY_HEADER, REPLACE_HEADER } from './delay-headers.ts';

export interface DelayCommand {
  readonly header: typeof CANCEL_HEADER | typeof REPLACE_HEADER | typeof CRON_HEADER;
  /** The id of the pending messages that it removes. */
  readonly messageId: string;
}

const COMMAND_HEADERS = [CANCEL_HEADER, REPLACE_HEADER, CRON_HEADER];

/** Text counts too, since it is all that a STOMP client can send. */
function asksToReplace(message: Message): boolean {
  const field = headerOf(message, REPLACE_HEADER);
  if (!field) return false;
  const word = field.type === 't' ? String(field.value) : textOf(field);
  if (word !== 'true' && word !== 'false')
    throw preconditionFailed(`invalid ${REPLACE_HEADER}: it must be true or false`);
  return word === 'true';
}

function replacement(message: Message, header: DelayCommand['header'], excluded: readonly string[]): DelayCommand {
  const clash = excluded.find((name) => headerOf(message, name));
  if (clash) throw preconditionFailed(`invalid ${header}: it cannot be combined with ${clash}`);
  const messageId = propertyOf(message, 'messageId');
  if (!messageId)
    throw preconditionFailed(`invalid ${header}: the message needs a message-id, by which it is replaced`);
  return { header, messageId };
}

/** Undefined for a plain publish. Throws a 406 that names the header at fault. */
export function delayCommandOf(message: Message): DelayCommand | undefined {
  if (!hasHeaderStartingWith(message, COMMAND_HEADERS)) return undefined;
  if (headerOf(message, CRON_HEADER)) return replacement(message, CRON_HEADER, [CANCEL_HEADER, DELAY_HEADER]);
  if (asksToReplace(message)) return replacement(message, REPLACE_HEADER, [CANCEL_HEADER]);
  const cancel = headerOf(message, CANCEL_HEADER);
  if (!cancel) return undefined;
  const messageId = textOf(cancel);
  if (messageId === undefined || !fitsShortString(cancel.value as string | Buffer)) {
    throw preconditionFailed(`invalid ${CANCEL_HEADER}: it must be a message id, a string of at most 255 bytes`);
  }
  return { header: CANCEL_HEADER, messageId };
}
