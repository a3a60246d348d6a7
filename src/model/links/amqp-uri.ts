import { InvalidInput, isObject } from '../../base/input.ts';
import type { JsonValue } from '../../codec/field-values.ts';
import { fitsShortString } from '../../codec/wire.ts';

export interface UriTls {
  readonly verifiesPeer: boolean;
  /** The name that the certificate must have, if it is not the host's. False accepts any. */
  readonly serverName: string | false | undefined;
  readonly caFile: string | undefined;
  readonly certificateFile: string | undefined;
  readonly keyFile: string | undefined;
  readonly keyPassword: string | undefined;
}

export interface AmqpUri {
  /** Without the login and the options. It is the only form that may be shown. */
  readonly display: string;
  /** Undefined for this broker. */
  readonly host: string | undefined;
  readonly port: number;
  readonly username: string;
  readonly password: string;
  /** Undefined if the URI names none. */
  readonly vhost: string | undefined;
  readonly mechanism: 'PLAIN' | 'EXTERNAL';
  readonly heartbeatSeconds: number;
  readonly connectTimeoutMs: number;
  readonly frameMaxBytes: number;
  readonly tls: UriTls | undefined;
}

// `URL` refuses a login without a host, which RabbitMQ takes.
const SHAPE =
  /^(?<scheme>amqps?):\/\/(?:(?<login>[^/?]*)@)?(?<host>\[[\da-f:.]+\]|[\w.-]*)(?::(?<port>\d{1,5}))?(?<path>\/[^/?@]*)?(?:\?(?<query>.*))?$/i;
const SMALLEST_FRAME_BYTES = 4096;

function decoded(text: string, part: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    throw new InvalidInput(`the URI's ${part} has a % that starts no escape; write it as %25`);
  }
}

function wholeNumber(options: URLSearchParams, name: string, max: number): number | undefined {
  const text = options.get(name);
  if (text === null) return undefined;
  if (/^\d+$/.test(text) && Number(text) <= max) return Number(text);
  throw new InvalidInput(`the URI's ${name} must be a whole number up to ${max}`);
}

function tlsOf(options: URLSearchParams): UriTls {
  const [verify = 'verify_peer', serverName, caFile, certificateFile, keyFile, keyPassword] = [
    'verify',
    'server_name_indication',
    'cacertfile',
    'certfile',
    'keyfile',
    'password',
  ].map((name) => options.get(name) ?? undefined);
  if (verify !== 'verify_peer' && verify !== 'verify_none') {
    throw new InvalidInput("the URI's verify must be verify_peer or verify_none");
  }
  const files = { caFile, certificateFile, keyFile, keyPassword };
  return { ...files, verifiesPeer: verify === 'verify_peer', serverName: serverName !== 'disable' && serverName };
}

/** Throws an InvalidInput, which never quotes the text: any part of a mistyped URI may be the password. */
export function parseAmqpUri(text: string): AmqpUri {
  const parts = SHAPE.exec(text.trim())?.groups;
  if (!parts) {
    throw new InvalidInput('expected a URI like amqp://user:password@host:5672/vhost, with each part percent-encoded');
  }
  const { scheme = '', login = 'guest:guest', host = '', port, path = '', query = '' } = parts;
  const isSecure = scheme.length === 'amqps'.length;
  if (port !== undefined && (Number(port) < 1 || Number(port) > 65_535)) {
    throw new InvalidInput("the URI's port must be from 1 to 65535");
  }
  const vhost = decoded(path.slice(1), 'vhost') || undefined;
  if (!fitsShortString(vhost ?? '')) throw new InvalidInput("the URI's vhost is longer than 255 bytes");
  const [username = '', ...password] = login.split(':');
  const options = new URLSearchParams(query.replaceAll('+', '%2B'));
  return {
    display: `${scheme.toLowerCase()}://${host}${port ? `:${port}` : ''}${path}`,
    host: host.replace(/^\[|\]$/g, '') || (port && 'localhost') || undefined,
    port: Number(port ?? (isSecure ? 5671 : 5672)),
    username: decoded(username, 'user'),
    password: decoded(password.join(':'), 'password'),
    vhost,
    mechanism: options.get('auth_mechanism')?.toLowerCase() === 'external' ? 'EXTERNAL' : 'PLAIN',
    heartbeatSeconds: wholeNumber(options, 'heartbeat', 65_535) ?? 10,
    connectTimeoutMs: wholeNumber(options, 'connection_timeout', 3_600_000) || 30_000,
    frameMaxBytes: Math.max(SMALLEST_FRAME_BYTES, wholeNumber(options, 'frame_max', 2 ** 32 - 1) || 131_072),
    tls: isSecure ? tlsOf(options) : undefined,
  };
}

export const namesFiles = ({ tls }: AmqpUri): boolean =>
  (tls?.caFile ?? tls?.certificateFile ?? tls?.keyFile) !== undefined;

const URI_KEYS = ['uri', 'src-uri', 'dest-uri'];

/** The checked value of a link's parameter, with its URIs in the form that may be shown. */
export function withoutLogins(value: JsonValue): JsonValue {
  if (!isObject(value)) return value;
  const shown = (uri: JsonValue): JsonValue => (Array.isArray(uri) ? uri.map(shown) : parseAmqpUri(`${uri}`).display);
  return Object.fromEntries(
    Object.entries(value).map(([key, each]) => [key, URI_KEYS.includes(key) ? shown(each) : each]),
  );
}
