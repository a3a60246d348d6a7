export const REPLY_CODES = {
  NO_ROUTE: 312,
  NO_CONSUMERS: 313,
  CONNECTION_FORCED: 320,
  ACCESS_REFUSED: 403,
  NOT_FOUND: 404,
  RESOURCE_LOCKED: 405,
  PRECONDITION_FAILED: 406,
  FRAME_ERROR: 501,
  COMMAND_INVALID: 503,
  CHANNEL_ERROR: 504,
  UNEXPECTED_FRAME: 505,
  RESOURCE_ERROR: 506,
  NOT_ALLOWED: 530,
  NOT_IMPLEMENTED: 540,
  INTERNAL_ERROR: 541,
} as const;

export type Reply = keyof typeof REPLY_CODES;

/** A refusal. Any layer may throw one; the way in that was used turns it into a close frame or an HTTP status. */
export class AmqpError extends Error {
  /** The code cannot tell: 403 closes the connection at login and the channel later. */
  readonly scope: 'channel' | 'connection';
  readonly replyCode: number;
  readonly detail: string;

  constructor(scope: AmqpError['scope'], reply: Reply, detail: string) {
    super(`${reply} - ${detail}`);
    this.scope = scope;
    this.replyCode = REPLY_CODES[reply];
    this.detail = detail;
  }
}

export const channelError = (reply: Reply, detail: string): AmqpError => new AmqpError('channel', reply, detail);
export const connectionError = (reply: Reply, detail: string): AmqpError => new AmqpError('connection', reply, detail);
export const preconditionFailed = (detail: string): AmqpError => channelError('PRECONDITION_FAILED', detail);
export const accessRefused = (detail: string): AmqpError => channelError('ACCESS_REFUSED', detail);

export type ResourceKind = 'queue' | 'exchange';

/** How refusals name a queue or an exchange. Clients match on this wording. */
export const resourceLabel = (kind: ResourceKind, name: string, vhost: string): string =>
  `${kind} '${name}' in vhost '${vhost}'`;

export const notFound = (kind: ResourceKind, name: string, vhost: string): AmqpError =>
  channelError('NOT_FOUND', `no ${resourceLabel(kind, name, vhost)}`);

export class VhostNotServed extends Error {
  constructor(vhost: string) {
    super(`no node serves vhost '${vhost}' at the moment`);
  }
}

/** An operator's request ended before it had changed anything, so it can be repeated. */
export class ReadFailed extends Error {
  constructor() {
    super("the store could not be read, and nothing was changed; the broker's log has the details");
  }
}

/** Another node has changed a record first. The other records of the same change are stored all the same. */
export class WriteConflict extends Error {
  constructor(record: string) {
    super(`another node changed ${record} at the same moment, and its change stands; check the result and try again`);
  }
}
