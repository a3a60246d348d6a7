import { readFileSync } from 'node:fs';
import { createSecureContext, type TlsOptions } from 'node:tls';
import type { TlsConfig } from '../config/server-config.ts';
import { attempt, OperatorError } from '../operator-error.ts';

/** Reads the files and checks that they fit together. `keyPrefix` names the settings in a refusal. */
export function readTlsOptions(keyPrefix: string, config: TlsConfig = {}): TlsOptions {
  const { certFile, keyFile = certFile, caFile, verifyPeer = false, requirePeerCertificate = true } = config;
  if (certFile === undefined || keyFile === undefined) {
    throw new OperatorError(`a TLS listener needs ${keyPrefix}.certfile and ${keyPrefix}.keyfile`);
  }
  // Node would fall back on the public authorities, and anyone can get a certificate from those.
  if (verifyPeer && caFile === undefined) throw new OperatorError(`verify_peer needs ${keyPrefix}.cacertfile`);

  const versions = config.versions?.toSorted();
  const options: TlsOptions = {
    cert: readPem(certFile, 'CERTIFICATE'),
    key: readPem(keyFile, 'PRIVATE KEY'),
    passphrase: config.keyPassword,
    ca: caFile === undefined ? undefined : readPem(caFile, 'CERTIFICATE'),
    requestCert: verifyPeer,
    rejectUnauthorized: verifyPeer && requirePeerCertificate,
    minVersion: versions?.at(0),
    maxVersion: versions?.at(-1),
  };
  attempt(`use ${certFile} with the key in ${keyFile}`, () => createSecureContext(options));
  return options;
}

function readPem(path: string, label: string): string {
  const pem = attempt(`read ${path}`, () => readFileSync(path, 'utf8'));
  if (!pem.includes(`${label}-----`)) throw new OperatorError(`${path} holds no ${label.toLowerCase()} in PEM form`);
  return pem;
}
