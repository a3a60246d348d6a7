import { signal } from '@preact/signals';
import { pathSegment } from '../../base/path-segment.ts';
import type { Failure, Session } from './api.ts';
import { exactJson, parseExactJson } from './json.ts';
import { plainWords } from './plain-words.ts';

/** Who is logged in: undefined until the broker has said, and null for nobody. */
export const session = signal<Session | null>();

/** Why the user is at the login form, if they did not log out themselves. */
export const logoutReason = signal<string>();

/** When the broker stopped answering, for as long as it does not. */
export const lostSinceMs = signal<number>();

/** The request was turned down. The message is the reason. */
export class Refusal extends Error {
  readonly status: number;
  readonly code: string;
  readonly answer: Failure;

  constructor(status: number, answer: Failure) {
    super(plainWords(answer.reason));
    this.status = status;
    this.code = answer.error;
    this.answer = answer;
  }
}

export const isGone = (error: unknown): boolean => error instanceof Refusal && error.status === 404;

/** A template for API paths: each value becomes exactly one segment. */
export function path(literals: TemplateStringsArray, ...segments: string[]): string {
  return String.raw(literals, ...segments.map(pathSegment));
}

function brokerLost(method: string, cause: Error): never {
  // The page has called the request off itself.
  if (cause.name === 'AbortError') throw cause;
  lostSinceMs.value ??= Date.now();
  throw new Error(`The broker did not answer.${method === 'GET' ? '' : ' It may have acted all the same.'}`);
}

interface Answer<T> {
  readonly body: T;
  readonly headers: Headers;
}

export async function send<T = void>(
  method: string,
  target: string,
  body?: unknown,
  { headers, signal }: Pick<RequestInit, 'signal'> & { headers?: Readonly<Record<string, string>> } = {},
): Promise<Answer<T>> {
  const sender = session.peek();
  const response = await fetch(`api/${target}`, {
    method,
    headers: { 'X-Leveret-Console': '1', 'Content-Type': 'application/json', ...headers },
    body: body instanceof Blob ? body : exactJson(body),
    signal,
  }).catch((error) => brokerLost(method, error));
  // What is not JSON comes from a proxy in front of a broker that is gone.
  const answer: unknown = await response
    .text()
    .then((text) => (text === '' && response.ok ? undefined : parseExactJson(text)))
    .catch((error) => brokerLost(method, error));

  lostSinceMs.value = undefined;
  if (response.ok) return { body: answer as T, headers: response.headers };
  const failure = answer as Failure;
  // A late answer to a request from before a login says nothing about that login.
  if (response.status === 401 && sender !== null && sender === session.peek()) {
    if (failure.session_ended) logoutReason.value = failure.reason;
    else if (sender) logoutReason.value = 'The login was ended in another tab, or its cookie is gone.';
    session.value = null;
  }
  throw new Refusal(response.status, failure);
}

export async function request<T = void>(
  method: string,
  target: string,
  body?: unknown,
  signal?: AbortSignal,
): Promise<T> {
  return (await send<T>(method, target, body, { signal })).body;
}

/** The API creates and replaces with the same request. A form called "New" must not replace. */
export async function create(target: string, body: unknown, taken: string, method = 'PUT'): Promise<void> {
  await send(method, target, body, { headers: { 'If-None-Match': '*' } }).catch((error) => {
    throw error instanceof Refusal && error.status === 412 ? new Error(taken) : error;
  });
}

/** The fields that the user changed. Sending the others would undo what someone else has saved since the form opened. */
export const changedFrom = (before: object, fields: object): object =>
  Object.fromEntries(
    Object.entries(fields).filter(([name, value]) => exactJson(value) !== exactJson(Reflect.get(before, name))),
  );

function explainDeletion(error: unknown): never {
  throw isGone(error) ? new Error('It was deleted meanwhile, so nothing was saved.') : error;
}

/** A form called "Edit" must not bring back what was deleted while it was open. */
export async function update(target: string, body: unknown): Promise<void> {
  await send('PUT', target, body, { headers: { 'If-Match': '*' } }).catch(explainDeletion);
}

/** `current`, with the fields that the user has changed, added or removed between `before` and `edited`. */
export function withEdits<Fields extends object>(current: Fields, before: object, edited: object): Fields {
  const isKept = ([name]: [string, unknown]): boolean => Object.hasOwn(edited, name) || !Object.hasOwn(before, name);
  return { ...Object.fromEntries(Object.entries(current).filter(isKept)), ...changedFrom(before, edited) } as Fields;
}

/** For a form whose PUT replaces the whole object: what someone else may have saved since the form opened. */
export const readAgain = <T>(target: string): Promise<T> => request<T>('GET', target).catch(explainDeletion);
