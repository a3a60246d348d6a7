// Reads a database URL and the PG variables as libpq does. `pg` gives some of them another meaning, and ignores others.
import { StoreUnusable } from '../engine.ts';

const DATABASE_URL =
  /^(?<scheme>postgres(ql)?:\/\/)((?<user>[^:/?#]*)(:[^/?#]*)?@)?(?<place>[^@,/?#]*(\/[^@?#]*)?)(\?(\w+=.*)?)?$/i;

interface Parameter {
  /** Gives the value where the URL has none. */
  readonly variable?: string;
  /** The values that Leveret honours, if it does not honour all. */
  readonly values?: readonly string[];
}

const TLS_VERSIONS = ['TLSv1', 'TLSv1.1', 'TLSv1.2', 'TLSv1.3'];

const PARAMETERS = {
  sslmode: { variable: 'PGSSLMODE', values: ['disable', 'allow', 'prefer', 'require', 'verify-ca', 'verify-full'] },
  ssl: { values: ['true'] },
  requiressl: { variable: 'PGREQUIRESSL', values: ['0', '1'] },
  sslrootcert: { variable: 'PGSSLROOTCERT' },
  sslcert: { variable: 'PGSSLCERT' },
  sslkey: { variable: 'PGSSLKEY' },
  sslpassword: {},
  sslcrl: { variable: 'PGSSLCRL' },
  sslnegotiation: { variable: 'PGSSLNEGOTIATION', values: ['postgres', 'direct'] },
  ssl_min_protocol_version: { variable: 'PGSSLMINPROTOCOLVERSION', values: TLS_VERSIONS },
  ssl_max_protocol_version: { variable: 'PGSSLMAXPROTOCOLVERSION', values: TLS_VERSIONS },
  channel_binding: { variable: 'PGCHANNELBINDING', values: ['disable', 'prefer', 'require'] },
  target_session_attrs: { variable: 'PGTARGETSESSIONATTRS', values: ['any', 'read-write', 'primary'] },
  gssencmode: { variable: 'PGGSSENCMODE', values: ['disable', 'prefer'] },
  sslcertmode: { variable: 'PGSSLCERTMODE', values: ['allow'] },
  sslcrldir: { variable: 'PGSSLCRLDIR', values: [] },
  require_auth: { variable: 'PGREQUIREAUTH', values: [] },
  requirepeer: { variable: 'PGREQUIREPEER', values: [] },
  hostaddr: { variable: 'PGHOSTADDR', values: [] },
  service: { variable: 'PGSERVICE', values: [] },
  dbname: {},
  /** Leveret's own: the server's settings that are unsafe, and that the operator accepts. */
  accept_unsafe: {},
} satisfies Record<string, Parameter>;

/** `pg` reads these as libpq does, or they only tune what Leveret sets itself. */
const LEFT_TO_PG =
  /^(host|port|user|password|options|client_encoding|(fallback_)?application_name|\w+_timeout|keepalives\w*|sslsni|sslcompression|uselibpqcompat)$/;

export type Parameters = { readonly [Name in keyof typeof PARAMETERS]?: string };

/** The URL without its password, which may also stand among the parameters. Refuses one that cannot be told apart. */
export function describeUrl(url: string): string {
  const { scheme, user, place } = DATABASE_URL.exec(url)?.groups ?? {};
  if (scheme !== undefined) return `${scheme}${user ? `${user}@` : ''}${place}`;
  throw new StoreUnusable(
    'a database URL has the form postgres://USER:PASSWORD@HOST:PORT/DATABASE, with one host, ' +
      'and with %2F, %3F and %23 for any /, ? and # in the password',
  );
}

/** Takes out of the URL what Leveret handles itself. Throws at a parameter or a variable that it cannot honour. */
export function readParameters(url: string): { readonly parameters: Parameters; readonly connectionString: string } {
  const [address = '', ...queryParts] = url.split('?');
  const query = new URLSearchParams(queryParts.join('?'));
  const parameters: Record<string, string> = {};
  for (const [name, { variable, values }] of Object.entries<Parameter>(PARAMETERS)) {
    const inUrl = query.getAll(name).at(-1);
    const value = inUrl ?? (variable && process.env[variable]);
    query.delete(name);
    if (!value) continue;
    if (values && !values.includes(value)) {
      const honoured = values.length === 0 ? 'is not supported' : `must be one of ${values.join(', ')}`;
      throw new Error(`${inUrl ? name : variable} ${honoured}`);
    }
    parameters[name] = value;
  }
  const unknown = [...query.keys()].find((name) => !LEFT_TO_PG.test(name));
  if (unknown !== undefined) throw new Error(`the URL's parameter ${JSON.stringify(unknown)} is not supported`);
  const { dbname } = parameters;
  const base = dbname ? address.replace(/(\/\/[^/]*).*/, `$1/${encodeURI(dbname)}`) : address;
  return { parameters, connectionString: `${base}?${query}` };
}
