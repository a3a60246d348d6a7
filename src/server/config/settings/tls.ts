import type { TlsConfig } from '../server-config.ts';
import type { ConfigOption } from '../setting.ts';
import * as value from '../values.ts';
import type { Row } from './rows.ts';

type Field = 'tls' | 'managementTls' | 'metricsTls' | 'definitionsTls' | 'webStompTls' | 'webMqttTls';
type TlsRow = readonly [key: string, help: string, read: (text: string, earlier: TlsConfig) => TlsConfig];

const tlsVersion = value.oneOf({ 'tlsv1.2': 'TLSv1.2', 'tlsv1.3': 'TLSv1.3', 'tlsv1.1': 'TLSv1.1', tlsv1: 'TLSv1' });
const crlCheck = value.oneOf({ true: true, peer: true, best_effort: true, false: false });

const row = <K extends keyof TlsConfig>(
  key: string,
  help: string,
  field: K,
  parse: value.Parse<TlsConfig[K]>,
): TlsRow => [key, help, (text) => ({ [field]: parse(text) })];

const FOR_BOTH_SIDES: readonly TlsRow[] = [
  row('certfile', 'The certificate and its chain, as PEM', 'certFile', value.nonEmpty),
  row('keyfile', 'Its private key, as PEM', 'keyFile', value.nonEmpty),
  row('password', 'The password of that key', 'keyPassword', String),
  row('cacertfile', "The authorities for the other side's certificate", 'caFile', value.nonEmpty),
  row(
    'verify',
    'verify_peer asks the other side for a certificate and checks it; verify_none does not',
    'verifyPeer',
    value.oneOf({ verify_peer: true, verify_none: false }),
  ),
  row('depth', 'The most intermediate authorities in its chain', 'maxDepth', value.integer(0, 255)),
  [
    'versions.*',
    'The versions allowed; without these keys, tlsv1.2 and tlsv1.3',
    (text, { versions = [] }) => ({ versions: [...versions, tlsVersion(text)] }),
  ],
  [
    'ciphers.*',
    "The cipher suites allowed, by OpenSSL's names; a TLS version with none of its suites listed is turned off",
    (text, { ciphers = [] }) => ({ ciphers: [...ciphers, value.nonEmpty(text)] }),
  ],
];

const FOR_SERVERS: readonly TlsRow[] = [
  ...FOR_BOTH_SIDES,
  row(
    'fail_if_no_peer_cert',
    'With verify_peer, false admits a client that has no certificate',
    'requirePeerCertificate',
    value.boolean,
  ),
  row('crl_check', 'true, peer or best_effort refuse revoked certificates', 'checkRevocation', crlCheck),
  [
    'crl_sources.*.path',
    'A folder of revocation lists, as PEM or DER',
    (text, { crlFolders = [] }) => ({ crlFolders: [...crlFolders, value.nonEmpty(text)] }),
  ],
  ['crl_sources.*', 'Only dir; lists are not fetched over HTTP', value.oneOf({ dir: {} })],
  row('honor_cipher_order', "false lets the client's order of suites decide", 'honorCipherOrder', value.boolean),
  row(
    'honor_ecc_order',
    "true makes the server's order decide, of curves and of suites",
    'honorEccOrder',
    value.boolean,
  ),
  row('client_renegotiation', 'false keeps clients from renegotiating', 'allowRenegotiation', value.boolean),
  ['secure_renegotiate', 'Accepted; Leveret only ever renegotiates securely', value.oneOf({ true: {}, false: {} })],
  row('reuse_sessions', 'false makes every connection do a full handshake', 'reuseSessions', value.boolean),
  row('dhfile', 'Diffie-Hellman parameters, as PEM', 'dhFile', value.nonEmpty),
];

/** For the providers that the broker connects to. Their names are always checked, with wildcards. */
export const CLIENT_TLS: readonly Row<TlsConfig>[] = [
  ...FOR_BOTH_SIDES,
  row(
    'sni',
    "The name that the provider's certificate must have, if not its host",
    'serverName',
    value.orWord(value.nonEmpty, 'none', undefined),
  ),
].map(([key, help, read]) => ({ keys: [key], help, read: (text, _name, earlier) => read(text, earlier) }));

function options(rows: readonly TlsRow[], field: Field, ...prefixes: string[]): ConfigOption[] {
  return rows.map(([key, help, read]) => ({
    keys: prefixes.map((prefix) => `${prefix}.${key}`),
    help,
    read: (text, _name, { [field]: earlier = {} }) => ({ [field]: { ...earlier, ...read(text, earlier) } }),
  }));
}

export const AMQP_TLS: readonly ConfigOption[] = [
  ...options(FOR_SERVERS, 'tls', 'ssl_options'),
  {
    keys: ['ssl_handshake_timeout'],
    help: 'Milliseconds that a client has for the TLS handshake; by default handshake_timeout',
    read: (text, _name, { tls }) => ({ tls: { ...tls, handshakeTimeoutMs: value.integer(1, 2 ** 31 - 1)(text) } }),
  },
];

/** They take the same keys as `ssl_options`, so the manual and `--help` do not list them again. */
export const OTHER_TLS: readonly ConfigOption[] = [
  ...options(FOR_SERVERS, 'managementTls', 'management.ssl', 'management.listener.ssl_opts'),
  ...options(FOR_SERVERS, 'metricsTls', 'prometheus.ssl'),
  ...options(FOR_SERVERS, 'webStompTls', 'web_stomp.ssl'),
  ...options(FOR_SERVERS, 'webMqttTls', 'web_mqtt.ssl'),
  ...options(FOR_BOTH_SIDES, 'definitionsTls', 'definitions.tls'),
];
