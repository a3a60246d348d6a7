import type { IncomingMessage } from 'node:http';
import { get, type RequestOptions } from 'node:https';
import type { TlsConfig } from './config/server-config.ts';
import { readClientOptions } from './listeners/tls-options.ts';
import { causeOf, OperatorError } from './operator-error.ts';

const TIMEOUT_MS = 30_000;
/** As for a file that is posted to the API. */
const MAX_MEBIBYTES = 64;

/** The URL without its login and its query, which may be secret. */
function shown(url: string): string {
  const { origin, pathname } = new URL(url);
  return origin + pathname;
}

/** Follows no redirect, since that could lead to a server that the configuration does not name. */
export async function fetchDefinitions(url: string, tls: TlsConfig = {}): Promise<{ name: string; content: Buffer }> {
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const options: RequestOptions = { ...readClientOptions('definitions.tls', tls), agent: false, signal };
  try {
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      get(url, options, resolve).on('error', reject);
    });
    return { name: shown(url), content: await bodyOf(response).finally(() => response.destroy()) };
  } catch (error) {
    const cause = signal.aborted ? `no whole answer within ${TIMEOUT_MS / 1000} seconds` : causeOf(error);
    throw new OperatorError(`cannot fetch definitions.https.url (${shown(url)}): ${cause}`, { cause: error });
  }
}

async function bodyOf(response: IncomingMessage): Promise<Buffer> {
  if (response.statusCode !== 200) throw new Error(`the server answered with status ${response.statusCode}`);
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of response as AsyncIterable<Buffer>) {
    bytes += chunk.length;
    if (bytes > MAX_MEBIBYTES * 2 ** 20) throw new Error(`the answer is larger than ${MAX_MEBIBYTES} MiB`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
