/** Turns settings in Erlang's terms into the keys of `rabbitmq.conf`, so that one table judges both forms. */
import { BadTerm, formatTerm, isAtom, isTuple, parseTermFile, type Term, TermReader } from '../../base/erlang-terms.ts';
import { OperatorError } from '../operator-error.ts';
import { type ConfEntry, readTextFile } from './conf-file.ts';
import type { Finding } from './findings.ts';

type Entry = Omit<ConfEntry, 'place'>;

/** By application, what its keys start with. Any other keeps its name, without `rabbitmq_`. */
const PREFIXES: Readonly<Record<string, string>> = {
  rabbit: '',
  rabbitmq_auth_backend_cache: 'auth_cache.',
  rabbitmq_auth_backend_http: 'auth_http.',
  rabbitmq_auth_backend_ldap: 'auth_ldap.',
  rabbitmq_auth_backend_oauth2: 'auth_oauth2.',
};

/** Where the key is not simply the path to the term. */
const RENAMES: readonly (readonly [RegExp, string])[] = [
  [/(^|\.)(tcp|ssl)_listeners$/, '$1listeners.$2'],
  [/\.(tcp|ssl)_config$/, '.$1'],
  [/\.ssl\.ssl_opts$/, '.ssl'],
  [/^definitions\.local_path$/, 'definitions.local.path'],
  [/^definitions\.url$/, 'definitions.https.url'],
  [/^definitions\.ssl_options$/, 'definitions.tls'],
  [/^management\.content_security_policy$/, 'management.csp.policy'],
  [/^management\.strict_transport_security$/, 'management.hsts.policy'],
  [/^management\.cors_(allow_origins|max_age)$/, 'management.cors.$1'],
  [/^(classic|quorum|stream)_queues_enabled$/, 'queue_types.$1.enabled'],
  [/(?<=^default_(limits|policies)\..*)-(?=[^.]*$)/g, '_'],
  [/^permit_deprecated_features$/, 'deprecated_features.permit'],
  [/^disk_free_limit\.mem_relative$/, 'disk_free_limit.relative'],
  [/^cluster_nodes$/, 'cluster_formation.classic_config.nodes'],
  [/^ra\.(wal_)?data_dir$/, 'raft.data_dir'],
  [/^log\.(file|console)\.(file|enabled)$/, 'log.$1'],
  [/^log\.file\.(date|size|count|compress)$/, 'log.file.rotation.$1'],
  [/^log\.categories\./, 'log.'],
  [/^management\.max_http_body_size$/, 'management.http.max_body_size'],
  [/^local_random_exchange_enabled$/, 'exchange_types.local_random.enabled'],
  [/^quorum_(relaxed_checks_on_redeclaration)$/, 'quorum_queue.property_equivalence.$1'],
  [/^auth_ldap\.(\w+_access)_query$/, 'auth_ldap.queries.$1'],
  [/^web_dispatch\.auth_backends$/, 'http_dispatch.auth_backends'],
  [/^(auth_\w+\.ssl_options)\.server_name_indication$/, '$1.sni'],
  [/^(auth_oauth2\..*)\bextra_scopes_source$/, '$1additional_scopes_key'],
  [/^auth_oauth2\.key_config\.(?=cacertfile|depth|verify|peer_verification|crl_check)/, 'auth_oauth2.https.'],
  [/^auth_oauth2\.key_config\./, 'auth_oauth2.'],
  [/^auth_ldap\.tag_queries$/, 'auth_ldap.queries.tags'],
];

/** A limit that is given as a bare value. */
const BARE_FORMS: Readonly<Record<string, string>> = {
  disk_free_limit: 'disk_free_limit.absolute',
  vm_memory_high_watermark: 'vm_memory_high_watermark.relative',
};

const LISTS = /(^|\.)(listeners\.(tcp|ssl)|auth_mechanisms|auth_backends|allow_origins|versions|ciphers)$/;
const SETS = /^(loopback_users|default_user_tags)$/;
const WORD_LISTS = /^default_users\..*\.tags$/;
/** The value of these keys is itself an Erlang term, in `rabbitmq.conf` too. */
const WHOLE_TERMS =
  /^(auth_ldap\.(queries\.\w+|\w+_bind)|auth_oauth2\.(.*\.)?signing_keys\..+|default_consumer_prefetch|shovel\.shovels\..+)$/;
const SCOPE_LISTS = /^auth_oauth2\.(.*\.)?scope_aliases\..+/;
const PERMISSIONS = ['configure', 'write', 'read'];

/** A value as `rabbitmq.conf` writes it. An address is `{127,0,0,1}`, and a listener `{Address, Port}`. */
export function textOf(term: Term): string {
  if (isAtom(term)) return term.atom;
  if (Array.isArray(term)) return term.length === 0 ? 'none' : term.map(textOf).join(',');
  if (!isTuple(term)) return String(term);
  const { tuple } = term;
  if (tuple.length === 8) return tuple.map((group) => Number(group).toString(16)).join(':');
  return tuple.map(textOf).join(tuple.length === 4 ? '.' : ':');
}

/** `{name, Value}`. An encrypted value has that shape too, but is a value. */
function pairOf(term: Term): [name: string, value: Term] | undefined {
  const [name, value, more] = isTuple(term) ? term.tuple : [];
  if (value === undefined || more !== undefined) return undefined;
  if (typeof name === 'string') return [name, value];
  return isAtom(name) && name.atom !== 'encrypted' ? [name.atom, value] : undefined;
}

function entriesOf(path: string, term: Term): Entry[] {
  const key = RENAMES.reduce((name, [from, to]) => name.replace(from, to), path);
  if (WHOLE_TERMS.test(key)) return [{ key, text: formatTerm(term) }];
  if (WORD_LISTS.test(key)) return [{ key, text: [term].flat().map(textOf).join() }];
  if (SCOPE_LISTS.test(key)) return [{ key, text: [term].flat().map(textOf).join(' ') }];
  if (key === 'auth_cache.cached_backend') return [{ key, text: textOf(term) }];
  const pair = pairOf(term);
  if (pair) return entriesOf(`${key}.${pair[0]}`, pair[1]);
  if (key === 'cluster_formation.classic_config.nodes' && isTuple(term)) return entriesOf(key, term.tuple[0] ?? []);
  if (!Array.isArray(term)) return [{ key: BARE_FORMS[key] ?? key, text: textOf(term) }];

  if (SETS.test(key)) {
    const members = term.map((member) => ({ key: `${key}.${textOf(member)}`, text: 'true' }));
    return [{ key, text: 'none', replacesList: key }, ...members];
  }
  if (LISTS.test(key)) {
    const members = term.map((member, at) => ({ key: `${key}.${at + 1}`, text: textOf(member) }));
    const [first = { key, text: 'none' }, ...rest] = members;
    return [{ ...first, replacesList: key }, ...rest];
  }
  return term.flatMap((member, at) => {
    if (pairOf(member)) return entriesOf(key, member);
    const name = key === 'default_permissions' ? PERMISSIONS[at] : at + 1;
    return [{ key: `${key}.${name}`, text: textOf(member) }];
  });
}

function applicationEntries(application: string, name: string, value: Term, place: string): ConfEntry[] {
  const prefix = PREFIXES[application] ?? `${application.replace(/^rabbitmq_/, '')}.`;
  return entriesOf(prefix + name, value).map((entry) => ({ ...entry, place: `${place}: ${name}` }));
}

export function readTermFile(path: string): Term {
  try {
    return parseTermFile(readTextFile(path));
  } catch (error) {
    throw error instanceof BadTerm ? new OperatorError(`${path}: ${error.message}`) : error;
  }
}

/** Reads `advanced.config` or `rabbitmq.config`. */
export function readErlangConfig(path: string): ConfEntry[] {
  const refuse = (): never => {
    throw new OperatorError(`${path}: expected the form [{application, [{key, value}]}].`);
  };
  const pairsIn = (list: Term): [string, Term][] =>
    Array.isArray(list) ? list.map((member) => pairOf(member) ?? refuse()) : refuse();
  return pairsIn(readTermFile(path)).flatMap(([application, settings]) =>
    pairsIn(settings).flatMap(([name, value]) => applicationEntries(application, name, value, path)),
  );
}

/** Flags of `erl` and of RabbitMQ that bring in settings from elsewhere. */
const INDIRECT_FLAGS = /^(config|configfd|conf|conf_advanced|args_file|eval)$/;
const APPLICATIONS = /^(rabbit|rabbitmq_\w+|ssl|ra|mnesia)$/;

/** Compose files often set keys this way: `-rabbit consumer_timeout 60000 -rabbitmq_management load_definitions "/x"`. */
export function readErlangArguments(text: string, variable: string): { entries: ConfEntry[]; otherFlags: Finding[] } {
  const reader = new TermReader(text.replaceAll('\\"', '"'));
  const entries: ConfEntry[] = [];
  const otherFlags: Finding[] = [];
  for (let word = reader.take(/\S+/y); word; word = reader.take(/\S+/y)) {
    const flag = /^["']?-(\w+)$/.exec(word[0])?.[1] ?? '';
    if (INDIRECT_FLAGS.test(flag)) {
      throw new OperatorError(`${variable}: -${flag} is not supported; use RABBITMQ_ADVANCED_CONFIG_FILE`);
    }
    if (!APPLICATIONS.test(flag)) {
      const name = /^[+-][a-z]\w*/i.exec(word[0])?.[0];
      if (name) otherFlags.push({ verdict: 'ignored', name, place: variable, why: "it is a flag of Erlang's runtime" });
      // A cookie may begin with a dash, and is a secret.
      if (flag === 'setcookie') reader.take(/\S+/y);
      continue;
    }
    for (let name = reader.take(/[a-z]\w*/y); name; name = reader.take(/[a-z]\w*/y)) {
      entries.push(...applicationEntries(flag, name[0], argumentValue(reader, `${variable}: ${name[0]}`), variable));
    }
  }
  return { entries, otherFlags };
}

/** A term, which may stand in a shell's single quotes, or a bare word such as a path. */
function argumentValue(reader: TermReader, place: string): Term {
  try {
    const quoted = reader.take(/'([[{"<][^']*)'/y)?.[1];
    if (quoted !== undefined) return new TermReader(quoted).term();
    return reader.take(/[^\s[{"'<#][^\s"']*/y)?.[0] ?? reader.term();
  } catch (error) {
    throw error instanceof BadTerm ? new OperatorError(`${place}: its value is not an Erlang term`) : error;
  }
}
