import { type IncomingHttpHeaders, type IncomingMessage, request as requestHttp } from 'node:http';
import { text } from 'node:stream/consumers';
import { exactJson, parseExactJson } from '../../base/exact-json.ts';
import { pathSegment } from '../../base/path-segment.ts';
import type { Failure, Node } from '../../management/api-types.ts';
import { namesNode } from '../../model/node-name.ts';
import { controlSocketPath } from '../../server/config/data-dir.ts';
import { causeOf } from '../../server/operator-error.ts';
import { CtlFailure } from './failure.ts';
import type { Target } from './target.ts';

interface RequestOptions {
  /** A buffer is sent as it is, anything else as JSON. */
  readonly body?: unknown;
  readonly headers?: Readonly<Record<string, string>>;
  /** By status, what to say in place of the API's reason. */
  readonly refusals?: Readonly<Record<number, string>>;
  /** A missing object is as good as a deleted one. */
  readonly allowMissing?: boolean;
}

interface Answer {
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  readonly body: string;
}

/** A template for paths that escapes each name in it. */
export function path(parts: TemplateStringsArray, ...names: string[]): string {
  // With an empty segment, the request would reach another object.
  if (names.includes('')) throw new CtlFailure('usage', 'the name "" cannot be used over the HTTP API');
  return String.raw(parts, ...names.map(pathSegment));
}

/** The same for a path with `:names` in it. */
export const fillPath = (pattern: string, names: Readonly<Record<string, string>>): string =>
  pattern.replace(/:(\w+)/g, (_place, name: string) => path`${names[name] ?? ''}`);

/** Speaks the HTTP API, to a URL or over the socket in a data folder. */
export class ApiClient {
  readonly target: Target;
  private readonly timeoutMs: number;
  /** The node that the user named, until the broker at `target` has proved to be it. */
  private uncheckedNode: string | undefined;

  constructor(target: Target, timeoutMs: number, nodeName?: string) {
    this.uncheckedNode = nodeName;
    this.target = target;
    this.timeoutMs = timeoutMs;
  }

  async get<T>(apiPath: string, options?: RequestOptions): Promise<T> {
    return jsonOf(await this.send('GET', apiPath, options));
  }

  async post<T>(apiPath: string, options?: RequestOptions): Promise<T> {
    return jsonOf(await this.send('POST', apiPath, options));
  }

  async put<T>(apiPath: string, options?: RequestOptions): Promise<T> {
    return jsonOf(await this.send('PUT', apiPath, options));
  }

  async send(method: string, apiPath: string, options: RequestOptions = {}): Promise<Answer> {
    if (this.uncheckedNode !== undefined) await this.checkNode(this.uncheckedNode);
    return this.request(method, apiPath, options);
  }

  /** `-n other stop_app` must not stop whichever broker happens to answer. */
  private async checkNode(wanted: string): Promise<void> {
    const { name } = jsonOf<Node>(await this.request('GET', '/node', {}));
    if (!namesNode(wanted, name)) {
      const advice = 'reach another node with --data-dir or --url';
      throw new CtlFailure('usage', `the broker that answers is ${name}, not ${wanted}; ${advice}`);
    }
    this.uncheckedNode = undefined;
  }

  private async request(method: string, apiPath: string, options: RequestOptions): Promise<Answer> {
    const answer = await this.exchange(method, apiPath, options).catch((error: unknown) => {
      throw error instanceof CtlFailure ? error : new CtlFailure('unavailable', this.whyUnreachable(error));
    });
    const { status } = answer;
    if (status < 300 || (status === 404 && options.allowMissing)) return answer;
    throw new CtlFailure(failureKind(status), options.refusals?.[status] ?? reasonOf(answer));
  }

  private async exchange(method: string, apiPath: string, { body, headers }: RequestOptions): Promise<Answer> {
    const { target } = this;
    const isRemote = 'url' in target;
    const request = isRemote && target.url.protocol === 'https:' ? (await import('node:https')).request : requestHttp;
    const options = {
      method,
      path: `${isRemote ? target.url.pathname.replace(/\/(api\/?)?$/, '') : ''}/api${apiPath}`,
      headers: { 'content-type': 'application/json', ...headers },
      agent: false,
      timeout: this.timeoutMs,
    };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const outgoing = isRemote
        ? request(target.url, { ...options, ...target.tls }, resolve)
        : request({ ...options, socketPath: controlSocketPath(target.dataDir) }, resolve);
      const timedOut = new CtlFailure('timeout', `no answer within ${this.timeoutMs / 1000} seconds`);
      outgoing.on('error', reject).on('timeout', () => outgoing.destroy(timedOut));
      outgoing.end(body === undefined || Buffer.isBuffer(body) ? body : exactJson(body));
    });
    return { status: response.statusCode ?? 0, headers: response.headers, body: await text(response) };
  }

  private whyUnreachable(error: unknown): string {
    if ('url' in this.target) return `no broker answers at ${this.target.url.origin}: ${causeOf(error)}`;
    const isDenied = (error as NodeJS.ErrnoException).code === 'EACCES';
    const advice = isDenied
      ? "Run this as the folder's owner"
      : 'Is it running? If it is, name its folder with --data-dir';
    return `no broker answers in the data folder ${this.target.dataDir}: ${causeOf(error)}. ${advice}, or give --url.`;
  }
}

function failureKind(status: number): CtlFailure['kind'] {
  if (status === 401 || status === 403) return 'denied';
  if (status === 503) return 'unavailable';
  return status < 500 ? 'refused' : 'fault';
}

function jsonOf<T>({ body }: Answer): T {
  try {
    return parseExactJson(body);
  } catch {
    throw new CtlFailure('unavailable', 'the answer is not JSON; is that the address of the management port?');
  }
}

function reasonOf(answer: Answer): string {
  const { status, headers, body } = answer;
  const failure = body && headers['content-type']?.includes('json') ? jsonOf<Partial<Failure> | null>(answer) : null;
  // The API has RabbitMQ's bare word for this, which does not say what to correct.
  if (failure?.reason === 'Not_Authorized')
    return 'Not_Authorized: the login was refused; the log of that broker has the cause';
  return typeof failure?.reason === 'string' ? failure.reason.trim() : `the server answered with HTTP status ${status}`;
}
