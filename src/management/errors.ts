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

export const NOT_ALLOWED = 'not_authorised';

export const notAllowed = (reason: string): ApiError => new ApiError(401, NOT_ALLOWED, reason);

export const notFound = (): ApiError => new ApiError(404, 'Object Not Found', 'Not Found');

export const unavailable = (reason: string): ApiError => new ApiError(503, 'service_unavailable', reason);

export function found<Value>(value: Value | undefined): Value {
  if (value === undefined) throw notFound();
  return value;
}
