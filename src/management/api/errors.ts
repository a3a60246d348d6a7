import { InvalidInput } from '../../base/input.ts';
import type { Logger } from '../../base/logger.ts';
import { AmqpError, REPLY_CODES, ReadFailed, VhostNotServed, WriteConflict } from '../../model/errors.ts';
import type { SessionEnd } from '../api-types.ts';

/** A refusal, answered as `{ error, reason }`. The codes are RabbitMQ's, both spellings of "authorised" included. */
export class ApiError extends Error {
  readonly status: number;
  readonly code: string;

  constructor(status: number, code: string, reason: string) {
    super(reason);
    this.status = status;
    this.code = code;
  }
}

export const badRequest = (reason: string): ApiError => new ApiError(400, 'bad_request', reason);

export const loginFailed = (reason: string): ApiError => new ApiError(401, 'not_authorized', reason);

const SESSION_END_REASONS: Record<SessionEnd, string> = {
  expired: 'Your session has expired.',
  user_deleted: 'Your user was deleted.',
  password_changed: 'Your password was changed.',
  refused: 'The provider of your login has refused it, or could not be reached.',
  no_tag: 'Your user no longer has a tag that allows using the console.',
  unknown: 'This node does not know your session. The broker may have been restarted.',
};

/** The 401 for a login that held until now. The console shows its reason. */
export class SessionEnded extends ApiError {
  readonly end: SessionEnd;

  constructor(end: SessionEnd) {
    super(401, 'not_authorized', SESSION_END_REASONS[end]);
    this.end = end;
  }
}

export const NOT_ALLOWED = 'not_authorised';

export const notAllowed = (reason: string): ApiError => new ApiError(401, NOT_ALLOWED, reason);

export const notFound = (): ApiError => new ApiError(404, 'Object Not Found', 'Not Found');

/** The 404 of Leveret's own routes, which names what was looked for. */
export const missing = (what: string): ApiError => new ApiError(404, 'not_found', `no ${what}`);
export const unavailable = (reason: string): ApiError => new ApiError(503, 'service_unavailable', reason);

/** For work that fails for causes that the operator can mend, such as a port in use, so the caller gets the message. */
export const orRefuse = (work: Promise<void>): Promise<void> =>
  work.catch((error: Error) => {
    throw badRequest(error.message);
  });

export function found<Value>(value: Value | undefined): Value {
  if (value === undefined) throw notFound();
  return value;
}

/** Undefined for a fault, whose details are for the log alone. */
export function refusalOf(error: unknown): ApiError | undefined {
  if (error instanceof ApiError) return error;
  if (error instanceof InvalidInput) return badRequest(error.message);
  if (error instanceof VhostNotServed || error instanceof ReadFailed) return unavailable(error.message);
  if (error instanceof WriteConflict) return new ApiError(409, 'conflict', error.message);
  if (!(error instanceof AmqpError)) return undefined;
  if (error.replyCode === REPLY_CODES.ACCESS_REFUSED) return notAllowed(error.detail);
  return error.replyCode === REPLY_CODES.NOT_FOUND
    ? new ApiError(404, 'not_found', error.detail)
    : badRequest(error.detail);
}

export function explainFailure(error: unknown, log: Logger): ApiError {
  const refusal = refusalOf(error);
  if (refusal) return refusal;
  log.error({ err: error }, 'An HTTP request failed');
  return new ApiError(500, 'internal_error', "The request failed; the broker's log has the cause");
}
