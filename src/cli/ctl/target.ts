import type { ConnectionOptions } from 'node:tls';
import type { Environment } from '../../server/config/conf-file.ts';
import { defaultDataDir } from '../../server/config/data-dir.ts';
import { emptyVariable } from '../../server/config/environment.ts';
import { CtlFailure } from './failure.ts';

type TlsChoices = Pick<ConnectionOptions, 'ca' | 'cert' | 'key' | 'rejectUnauthorized' | 'checkServerIdentity'>;

export type Target = { readonly url: URL; readonly tls?: TlsChoices } | { readonly dataDir: string };

export interface TargetOptions {
  readonly url?: string;
  readonly dataDir?: string;
}

export function targetOf({ url, dataDir }: TargetOptions, environment: Environment): Target {
  const address = url ?? (dataDir === undefined ? environment.LEVERET_MANAGEMENT_URL || undefined : undefined);
  if (address === undefined && !dataDir && !environment.LEVERET_DATA_DIR && environment.LEVERET_MANAGEMENT_URL === '') {
    throw new CtlFailure('usage', emptyVariable('LEVERET_MANAGEMENT_URL').message);
  }
  if (address !== undefined) return { url: parseUrl(address) };
  return { dataDir: dataDir ?? defaultDataDir(environment) };
}

export function parseUrl(address: string): URL {
  if (!/^https?:\/\//i.test(address) || !URL.canParse(address)) {
    throw new CtlFailure('usage', 'expected the URL of the management port, such as http://user:password@host:15672');
  }
  const url = new URL(address);
  if (url.username === '') Object.assign(url, { username: 'guest', password: 'guest' });
  return url;
}
