import { randomBytes } from 'node:crypto';

/** A prefix and 22 characters of URL-safe base64. */
export function generatedName(prefix: string): string {
  return prefix + randomBytes(16).toString('base64url');
}

/** RabbitMQ strips line breaks from the names of queues and exchanges wherever a method gives one. */
export function cleanName(name: string): string {
  return name.replace(/[\r\n]/g, '');
}

export const RESERVED_PREFIX = 'amq.';

export const GENERATED_TAG_PREFIX = 'amq.ctag-';

export const DEDUPLICATION_HEADER = 'x-deduplication-header';

export const EVENT_EXCHANGE = 'amq.rabbitmq.event';

export const TRACE_EXCHANGE = 'amq.rabbitmq.trace';

/** The pseudo-queue of direct reply-to. A requester's own address is this, a dot and a token. */
export const REPLY_QUEUE = 'amq.rabbitmq.reply-to';
