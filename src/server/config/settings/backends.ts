import {
  type ChainEntryConfig,
  AUTH_DEFAULTS as DEFAULTS,
  type HttpConfig,
  type LdapAccount,
  type LdapBind,
} from '../../../auth-backends/config.ts';
import { BadTerm, isTuple, parseTerm } from '../../../base/erlang-terms.ts';
import type { LdapSettings, WithTls } from '../server-config.ts';
import type { ConfigOption } from '../setting.ts';
import * as value from '../values.ts';
import { nested, type Row, row, rowByName, section } from './rows.ts';
import { CLIENT_TLS } from './tls.ts';

const NAMES = { internal: 'internal', oauth2: 'oauth2', oauth: 'oauth2', http: 'http', ldap: 'ldap' } as const;
const anyBackend = (text: string): ChainEntryConfig['authn'] =>
  value.oneOf({ ...NAMES, cache: 'cache' })(text.replace(/^rabbit_auth_backend_/, ''));
const cachedBackend = (text: string): ChainEntryConfig['authn'] =>
  value.oneOf(NAMES)(text.replace(/^rabbit_auth_backend_/, ''));

/** `advanced.config` gives a pair, which arrives here as `authn:authz`. */
function entryOf(text: string, backend: typeof anyBackend): ChainEntryConfig {
  const [authn = '', ...authz] = text.split(':');
  return { authn: backend(authn), authz: backend(authz.join(':') || authn) };
}

function chain(prefix: string, field: 'authBackends' | 'httpAuthBackends', help: string): ConfigOption[] {
  const option = (suffix: string, text: string, parse: value.Parse<ChainEntryConfig>): ConfigOption => ({
    keys: [`${prefix}.*${suffix}`],
    help: text,
    read: (given, name, { [field]: earlier }) => ({
      [field]: { ...earlier, [name]: { ...earlier?.[name], ...parse(given) } },
    }),
  });
  return [
    option('.authn', 'The backend that checks the password, in an entry with two', (text) => ({
      authn: anyBackend(text),
    })),
    option('.authz', 'The backend that grants the permissions, in an entry with two', (text) => ({
      authz: anyBackend(text),
    })),
    option('', help, (text) => entryOf(text, anyBackend)),
  ];
}

const MAX_MS = 2 ** 31 - 1;
/** Nothing waits without end, so `infinity` is a minute. */
const timeout = value.orWord(value.integer(1, MAX_MS), 'infinity', 60_000);

export const CHAINS: readonly ConfigOption[] = [
  ...chain(
    'auth_backends',
    'authBackends',
    'The backends, in the order of their numbers: internal, oauth2, http, ldap or cache. Without these keys, internal',
  ),
  ...chain('http_dispatch.auth_backends', 'httpAuthBackends', 'Another chain for the HTTP API and the console'),
  ...section('auth_cache.', 'authCache', [
    {
      keys: ['cached_backend'],
      help: 'The backend whose answers the backend cache keeps',
      byDefault: 'internal',
      read: (text) => entryOf(text, cachedBackend),
    },
    row('cached_backend.authn', 'To cache two backends: the one that checks the password', 'authn', cachedBackend),
    row('cached_backend.authz', 'The one that grants the permissions', 'authz', cachedBackend),
    row(
      'cache_ttl',
      'Milliseconds for which an answer is kept',
      'ttlMs',
      value.integer(0, MAX_MS),
      DEFAULTS.cacheTtlMs,
    ),
    row('cache_refusals', 'true keeps refusals too', 'keepsRefusals', value.boolean, 'false'),
  ]),
];

export const HTTP_BACKEND: readonly ConfigOption[] = section('auth_http.', 'authHttp', [
  row(
    'http_method',
    'post sends a form; get puts the fields, and so the password, in the URL',
    'method',
    value.oneOf({ get: 'GET', post: 'POST' }),
    'get',
  ),
  ...(['user', 'vhost', 'resource', 'topic'] as const).map(
    (question): Row<HttpConfig> =>
      row(
        `${question}_path`,
        `The URL for questions about a ${question}`,
        `${question}Url`,
        value.webUrl,
        DEFAULTS.httpUrl(question),
      ),
  ),
  row(
    'request_timeout',
    'Milliseconds to wait for an answer, including the time to connect',
    'timeoutMs',
    timeout,
    DEFAULTS.httpTimeoutMs,
  ),
]);

const optionalText = value.orWord(value.nonEmpty, 'none', undefined);

/** `advanced.config` gives an account as the term `{"dn", "password"}`. */
function ldapBind(text: string): LdapBind {
  if (/^(as_user|anon)$/.test(text)) return text as LdapBind;
  try {
    const term = parseTerm(text);
    const [dn, password] = isTuple(term) ? term.tuple : [];
    if (typeof dn === 'string' && typeof password === 'string') return { dn, password };
  } catch (error) {
    if (!(error instanceof BadTerm)) throw error;
  }
  throw new value.BadValue('expected as_user or anon; an account has the keys user_dn and password below this one');
}

function bindRows(key: string, field: 'lookupBind' | 'otherBind', purpose: string): Row<LdapSettings>[] {
  const part = (suffix: string, help: string, name: keyof LdapAccount): Row<LdapSettings> => ({
    keys: [`${key}.${suffix}`],
    help,
    read: (text, _name, { [field]: earlier }) => ({
      [field]: { ...(typeof earlier === 'object' && earlier), [name]: value.nonEmpty(text) },
    }),
  });
  return [
    row(key, `Who ${purpose}: as_user or anon`, field, ldapBind, 'as_user'),
    part('user_dn', 'An account that does it instead', 'dn'),
    part('password', "That account's password", 'password'),
  ];
}

const QUERIES = {
  tags: 'A list of tags, each with the query that grants it',
  vhost_access: 'The query for entering a vhost',
  resource_access: 'The query for using a queue or an exchange',
  topic_access: 'The query for a routing key of a topic exchange',
};

export const LDAP: readonly ConfigOption[] = section('auth_ldap.', 'authLdap', [
  rowByName('servers.*', 'The hosts, of which the first that answers is used', 'servers', value.nonEmpty),
  row('port', 'Their port', 'port', value.port, DEFAULTS.ldapPort),
  row('use_ssl', 'true speaks TLS from the start, usually on 636', 'useTls', value.boolean, 'false'),
  row('use_starttls', 'true changes to TLS before the bind', 'useStartTls', value.boolean, 'false'),
  row(
    'timeout',
    'Milliseconds for one login or question, shared among the hosts',
    'timeoutMs',
    timeout,
    DEFAULTS.ldapTimeoutMs,
  ),
  row(
    ['connection_pool_size', 'pool_size'],
    'The most logins and questions that are under way at once',
    'maxConnections',
    value.integer(1, 10_000),
    DEFAULTS.maxConnections,
  ),
  row(
    'user_dn_pattern',
    "Makes a user's DN from their name, or the value to look up; by default the name itself",
    'userDnPattern',
    value.nonEmpty,
  ),
  row(
    'user_bind_pattern',
    'The name to bind with; by default that of user_dn_pattern',
    'userBindPattern',
    optionalText,
  ),
  row('dn_lookup_attribute', "The attribute by which a user's entry is looked up", 'lookupAttribute', optionalText),
  row('dn_lookup_base', 'Where it is looked up', 'lookupBase', optionalText),
  ...bindRows('dn_lookup_bind', 'lookupBind', 'looks it up'),
  ...bindRows('other_bind', 'otherBind', 'runs the queries'),
  row(
    'group_lookup_base',
    'Where in_group_nested finds groups, if not under dn_lookup_base',
    'groupBase',
    optionalText,
  ),
  ...Object.entries(QUERIES).map(
    ([name, help]): Row<LdapSettings> => ({
      keys: [`queries.${name}`],
      help,
      read: (text, _name, { queries }) => ({ queries: { ...queries, [name]: text } }),
    }),
  ),
]);

const tlsRows = nested<WithTls<object>, 'tls'>('ssl_options.', 'tls', CLIENT_TLS);

/** They take keys of `ssl_options`, so the manual and `--help` do not list them again. */
export const BACKEND_TLS: readonly ConfigOption[] = [
  ...section('auth_http.', 'authHttp', tlsRows),
  ...section('auth_ldap.', 'authLdap', tlsRows),
];
