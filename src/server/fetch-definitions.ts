import type { IncomingMessage } from 'node:http';
import { get, type RequestOptions } from 'node:https';
import { displayUrl, readAtMost } from '../auth-backends/web-client.ts';
import type { TlsConfig } from './config/server-config.ts';
import { readClientOptions } from './listeners/tls-options.ts';
import { causeOf, OperatorError } from './operator-error.ts';

const TIMEOUT_MS = 30_000;
/** As for a file that is posted to the API. */
const MAX_MEBIBYTES = 64;

/** Follows no redirect, since that could lead to a server that the configuration does not name. */
export async function fetchDefinitions(url: string, tls: TlsConfig = {}): Promise<{ name: string; content: Buffer }> {
  const name = displayUrl(new URL(url));
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const options: RequestOptions = { ...readClientOptions('definitions.tls', tls), agent: false, signal };
  try {
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      get(url, options, resolve).on('error', reject);
    });
    return { name, content: await bodyOf(response).finally(() => response.destroy()) };
  } catch (error) {
    const cause = signal.aborted ? `no whole answer within ${TIMEOUT_MS / 1000} seconds` : causeOf(error);
    throw new OperatorError(`cannot fetch definitions.https.url (${name}): ${cause}`, { cause: error });
  }
}

async function bodyOf(response: IncomingMessage): Promise<Buffer> {
  if (response.statusCode !== 200) throw new Error(`the server answered with status ${response.statusCode}`);
  return readAtMost(response, MAX_MEBIBYTES);
}
