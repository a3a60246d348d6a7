import { Agent as HttpAgent, type IncomingMessage, request as requestHttp } from 'node:http';
import { Agent as HttpsAgent, request as requestHttps } from 'node:https';
import type { ConnectionOptions } from 'node:tls';
import { isObject } from '../base/input.ts';
import { errorText } from './context.ts';

const MAX_ANSWER_MEBIBYTES = 1;
/** Below the idle timeout of most servers. */
const IDLE_MS = 4000;

export interface WebRequest {
  readonly url: URL;
  readonly method?: string;
  readonly headers?: Readonly<Record<string, string>>;
  readonly body?: string;
}

export interface WebAnswer {
  readonly status: number;
  readonly contentType: string;
  readonly body: string;
}

/** The URL without its login and its query, which may be secret. */
export const displayUrl = ({ origin, pathname }: URL): string => origin + pathname;

/** Speaks to a provider with the TLS settings that it was given. It follows no redirect, which could lead elsewhere. */
export class WebClient {
  private readonly plain: HttpAgent;
  private readonly secure: HttpsAgent;

  constructor(tls: ConnectionOptions, closed: AbortSignal) {
    const pooling = { keepAlive: true, timeout: IDLE_MS };
    this.plain = new HttpAgent(pooling);
    this.secure = new HttpsAgent({ ...tls, ...pooling });
    closed.addEventListener('abort', () => {
      this.plain.destroy();
      this.secure.destroy();
    });
  }

  async send(request: WebRequest, signal: AbortSignal): Promise<WebAnswer> {
    try {
      const response = await this.start(request, signal);
      const { statusCode: status = 0, headers } = response;
      const body = new TextDecoder().decode(await readAtMost(response, MAX_ANSWER_MEBIBYTES));
      return { status, contentType: headers['content-type'] ?? '', body };
    } catch (error) {
      throw new Error(`${displayUrl(request.url)}: ${errorText(error)}`);
    }
  }

  async getObject(url: URL, signal: AbortSignal): Promise<Record<string, unknown>> {
    const { status, body } = await this.send({ url, headers: { accept: 'application/json' } }, signal);
    if (status !== 200) throw new Error(`${displayUrl(url)} answered with status ${status}`);
    try {
      const value: unknown = JSON.parse(body);
      if (isObject(value)) return value;
    } catch {
      // The parser's message would quote the answer.
    }
    throw new Error(`${displayUrl(url)} did not answer with a JSON object`);
  }

  private start(request: WebRequest, signal: AbortSignal): Promise<IncomingMessage> {
    const { url, method, headers, body } = request;
    const [send, agent] = url.protocol === 'https:' ? [requestHttps, this.secure] : [requestHttp, this.plain];
    return new Promise((resolve, reject) => {
      let isAnswered = false;
      const outgoing = send(url, { method, headers, agent, signal }, (response) => {
        isAnswered = true;
        resolve(response);
      });
      outgoing.on('error', (error: NodeJS.ErrnoException) => {
        // The server closed an idle connection just as it was taken up again.
        if (!isAnswered && outgoing.reusedSocket && error.code === 'ECONNRESET') resolve(this.start(request, signal));
        else reject(error);
      });
      outgoing.end(body);
    });
  }
}

export async function readAtMost(response: AsyncIterable<Buffer>, maxMebibytes: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of response) {
    bytes += chunk.length;
    if (bytes > maxMebibytes * 2 ** 20) throw new Error(`the answer is larger than ${maxMebibytes} MiB`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
