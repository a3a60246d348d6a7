import { signal } from '@preact/signals';
import type { Failure, Session } from './api.ts';

/** A frozen broker refuses nothing and answers nothing. Changes get no limit: a large import takes its time. */
const READ_TIMEOUT_MS = 10_000;

/** Who is logged in: undefined until the broker has said, and null for nobody. */
export const session = signal<Session | null>();

/** When the broker stopped answering, for as long as it does not. */
export const lostSinceMs = signal<number>();

/** The request was turned down. The message is the reason. */
export class Refusal extends Error {
  readonly code: string;

  constructor({ error, reason }: Failure) {
    super(reason);
    this.code = error;
  }
}

/** A template for API paths: each value becomes exactly one segment. */
export function path(literals: TemplateStringsArray, ...segments: string[]): string {
  return String.raw(literals, ...segments.map(encodeURIComponent));
}

function brokerLost(): never {
  lostSinceMs.value ??= Date.now();
  throw new Error('The broker did not answer.');
}

export async function request<T = void>(method: string, target: string, body?: unknown): Promise<T> {
  // The browser would resolve such a segment, escaped or not, and send the request to some other object.
  if (/^[^?]*\/\.\.?(\/|\?|$)/.test(target)) {
    throw new Refusal({ error: 'bad_request', reason: 'A browser cannot address a name that is “.” or “..”.' });
  }

  const response = await fetch(`api/${target}`, {
    method,
    headers: { 'X-Leveret-Console': '1', 'Content-Type': 'application/json' },
    body: body instanceof Blob ? body : JSON.stringify(body),
    signal: method === 'GET' ? AbortSignal.timeout(READ_TIMEOUT_MS) : null,
  }).catch(brokerLost);
  // What is not JSON comes from a proxy in front of a broker that is gone.
  const answer: unknown = await response
    .text()
    .then((text) => (text === '' && response.ok ? undefined : JSON.parse(text)))
    .catch(brokerLost);

  lostSinceMs.value = undefined;
  if (response.status === 401) session.value = null;
  if (!response.ok) throw new Refusal(answer as Failure);
  return answer as T;
}
