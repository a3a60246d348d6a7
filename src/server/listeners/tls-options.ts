import { constants } from 'node:crypto';
import { readFileSync } from 'node:fs';
import {
  type ConnectionOptions,
  checkServerIdentity,
  createSecureContext,
  DEFAULT_MIN_VERSION,
  type DetailedPeerCertificate,
  type SecureContextOptions,
  type SecureVersion,
  type TlsOptions,
} from 'node:tls';
import type { TlsConfig } from '../config/server-config.ts';
import { attempt, OperatorError } from '../operator-error.ts';
import { readRevocationLists } from './revocation-lists.ts';

const VERSION_SWITCHES: Readonly<Record<SecureVersion, number>> = {
  TLSv1: constants.SSL_OP_NO_TLSv1,
  'TLSv1.1': constants.SSL_OP_NO_TLSv1_1,
  'TLSv1.2': constants.SSL_OP_NO_TLSv1_2,
  'TLSv1.3': constants.SSL_OP_NO_TLSv1_3,
};

/** Node's `--tls-min-v1.3` narrows them. */
const DEFAULT_VERSIONS = (['TLSv1.2', 'TLSv1.3'] as const).filter((version) => version >= DEFAULT_MIN_VERSION);

/** Reads a listener's files and checks that they fit together. `keyPrefix` names the settings in a refusal. */
export function readTlsOptions(keyPrefix: string, config: TlsConfig = {}): TlsOptions {
  const { certFile, keyFile = certFile, caFile, verifyPeer = false, requirePeerCertificate = true } = config;
  if (certFile === undefined) {
    throw new OperatorError(`a TLS listener needs ${keyPrefix}.certfile and ${keyPrefix}.keyfile`);
  }
  // Node would fall back on the public authorities, and anyone can get a certificate from those.
  if (verifyPeer && caFile === undefined) throw new OperatorError(`verify_peer needs ${keyPrefix}.cacertfile`);
  const peerChecks = { fail_if_no_peer_cert: config.requirePeerCertificate, crl_check: config.checkRevocation };
  for (const [key, isOn] of Object.entries(peerChecks)) {
    if (isOn && !verifyPeer) throw new OperatorError(`${keyPrefix}.${key} needs ${keyPrefix}.verify = verify_peer`);
  }

  const shared = readContextOptions(keyPrefix, config);
  // A resumed session shows no chain, so it would pass the checks of one.
  const checksChain = config.checkRevocation || (verifyPeer && config.maxDepth !== undefined);
  const options: TlsOptions = {
    ...shared,
    crl: config.checkRevocation ? readRevocationLists(keyPrefix, config.crlFolders) : undefined,
    dhparam: config.dhFile && readPem(config.dhFile, 'DH PARAMETERS'),
    requestCert: verifyPeer,
    rejectUnauthorized: verifyPeer && requirePeerCertificate,
    honorCipherOrder: config.honorCipherOrder !== false || config.honorEccOrder === true,
    secureOptions:
      (shared.secureOptions ?? 0) |
      (config.reuseSessions === false || checksChain ? constants.SSL_OP_NO_TICKET : 0) |
      (config.allowRenegotiation === false ? constants.SSL_OP_NO_RENEGOTIATION : 0),
  };
  attempt(`use ${certFile} with the key in ${keyFile}`, () => createSecureContext(options));
  return options;
}

/** For a connection that the broker makes. The server is verified unless `verify_none` says otherwise. */
export function readClientOptions(keyPrefix: string, config: TlsConfig = {}): ConnectionOptions {
  const options = readContextOptions(keyPrefix, config);
  return {
    secureContext: attempt(`use the files of ${keyPrefix}`, () => createSecureContext(options)),
    ...(config.serverName !== undefined && { servername: config.serverName }),
    rejectUnauthorized: config.verifyPeer !== false,
    checkServerIdentity: (host, certificate) =>
      isChainTooLong(certificate as DetailedPeerCertificate, config)
        ? new Error(`the chain of its certificate is longer than ${keyPrefix}.depth`)
        : checkServerIdentity(host, certificate),
  };
}

/** What a listener and a client have in common. */
function readContextOptions(keyPrefix: string, config: TlsConfig): SecureContextOptions {
  const { certFile, keyFile = certFile, caFile } = config;
  const ciphers = config.ciphers && knownCiphers(keyPrefix, config.ciphers);
  // OpenSSL would speak a version for which no suite is named with all of its default suites.
  const hasSuite = (version: SecureVersion): boolean =>
    ciphers?.some((name) => name.startsWith('TLS_') === (version === 'TLSv1.3')) ?? true;
  const versions = (config.versions ?? DEFAULT_VERSIONS).filter(hasSuite).sort();
  if (versions.length === 0) throw new OperatorError(`${keyPrefix}.ciphers has no suite for ${keyPrefix}.versions`);
  const switchedOff = Object.entries(VERSION_SWITCHES).filter(([name]) => !versions.includes(name as SecureVersion));
  return {
    cert: certFile && readPem(certFile, 'CERTIFICATE'),
    key: keyFile && readPem(keyFile, 'PRIVATE KEY'),
    passphrase: config.keyPassword,
    ca: caFile && readPem(caFile, 'CERTIFICATE'),
    ciphers: ciphers?.join(':'),
    minVersion: versions.at(0),
    maxVersion: versions.at(-1),
    secureOptions: switchedOff.reduce((all, [, bit]) => all | bit, 0),
  };
}

/** Leaves out the static ECDH suites, which RabbitMQ's examples list and OpenSSL no longer has. */
function knownCiphers(keyPrefix: string, names: readonly string[]): string[] {
  const ciphers = names.map((name) => name.toUpperCase()).filter((name) => !name.startsWith('ECDH-'));
  for (const name of ciphers) {
    attempt(`use ${name} of ${keyPrefix}.ciphers`, () => createSecureContext({ ciphers: name }));
  }
  return ciphers;
}

/** Node has no option for a chain's depth, which counts the authorities between a certificate and its root. */
export function isChainTooLong(leaf: DetailedPeerCertificate, { maxDepth = Infinity }: TlsConfig): boolean {
  const intermediates = new Set<DetailedPeerCertificate>();
  let issuer: DetailedPeerCertificate | undefined = leaf.issuerCertificate;
  for (
    ;
    issuer && issuer.issuerCertificate !== issuer && !intermediates.has(issuer);
    issuer = issuer.issuerCertificate
  ) {
    intermediates.add(issuer);
  }
  return intermediates.size > maxDepth;
}

function readPem(path: string, label: string): string {
  const pem = attempt(`read ${path}`, () => readFileSync(path, 'utf8'));
  if (!pem.includes(`${label}-----`)) throw new OperatorError(`${path} holds no ${label.toLowerCase()} in PEM form`);
  return pem;
}
