/** Commands that print a fact about the node or this machine, and change nothing. */
import { lookup } from 'node:dns/promises';
import { networkInterfaces } from 'node:os';
import { DEFAULT_CIPHERS, DEFAULT_MIN_VERSION, getCiphers } from 'node:tls';
import type { Certificate, FeatureFlag, Node } from '../../management/api-types.ts';
import { RABBITMQ_VERSION } from '../../model/product.ts';
import { oneOf } from '../../server/config/values.ts';
import { causeOf } from '../../server/operator-error.ts';
import { path } from './api-client.ts';
import { type Context, type CtlCommand, parseOption } from './command.ts';
import { CtlFailure } from './failure.ts';
import { listing } from './listing.ts';
import { describeAlarm, describeListener, listenerFacts, sizeIn, UNIT_OPTION } from './status.ts';

export async function readEnvironment({ api }: Context): Promise<Map<string, string>> {
  const { rabbit } = await api.get<{ rabbit: Record<string, string> }>('/config/effective');
  return new Map(Object.entries(rabbit));
}

/** `read` gives the lines, and what takes their place in JSON. */
const ofNode = (usage: string, help: string, read: (node: Node) => [string | string[], object]): CtlCommand => ({
  usage,
  help,
  run: async ({ api, out }) => out.data(...read(await api.get<Node>('/node'))),
});

const value = (text: string): [string, object] => [text, { value: text }];

async function memoryBreakdown(context: Context): Promise<void> {
  const { api, out } = context;
  const { name } = await api.get<Node>('/node');
  const { memory } = await api.get<{ memory: Record<string, unknown> }>(path`/nodes/${name}/memory`);
  const sizes = Object.entries(memory).flatMap(([kind, bytes]) => (typeof bytes === 'number' ? { kind, bytes } : []));
  const totalBytes = sizes.reduce((sum, { bytes }) => sum + bytes, 0);
  const lines = sizes
    .filter(({ bytes }) => bytes > 0)
    .sort((a, b) => b.bytes - a.bytes)
    .map(({ kind, bytes }) => `${kind}: ${sizeIn(context, bytes)} (${((100 * bytes) / totalBytes).toFixed(2)}%)`);
  out.data(lines, memory);
}

async function resolveHostname({ out, option }: Context, host: string): Promise<void> {
  const family = parseOption('address-family', option('address-family') ?? 'ipv4', oneOf({ ipv4: 4, ipv6: 6 }));
  const found = await lookup(host, { family, all: true }).catch((error: unknown) => {
    throw new CtlFailure('unavailable', `cannot resolve ${host}: ${causeOf(error)}`);
  });
  const addresses = found.map(({ address }) => address);
  out.data(addresses, { result: 'ok', hostname: host, addresses });
}

const loginAttempts = (suffix: string, columns: readonly string[]): CtlCommand =>
  listing<object>({
    usage: 'list_node_auth_attempt_stats',
    help: "Count the node's logins by protocol",
    banner: () => 'Listing login attempts ...',
    fetch: async ({ api }) => api.get(path`/auth/attempts/${(await api.get<Node>('/node')).name}` + suffix),
    shown: [...columns, 'protocol', 'auth_attempts', 'auth_attempts_failed', 'auth_attempts_succeeded'],
  });

export const FACT_COMMANDS: readonly CtlCommand[] = [
  {
    usage: 'version',
    help: 'Print the release of RabbitMQ that these commands follow',
    run: async ({ out }) => out.data(...value(RABBITMQ_VERSION)),
  },
  ofNode('server_version', 'Print the release of RabbitMQ that the node follows', (node) =>
    value(node.rabbitmq_version),
  ),
  {
    ...ofNode('erlang_version', "Print the node's runtime", (node) => value(node.erlang_full_version)),
    options: { '--details': 'No effect' },
  },
  ofNode('is_running', 'Say whether the broker serves clients', ({ name, running }) => [
    `Leveret on node ${name} is ${running ? 'fully booted and running' : 'not running'}`,
    { result: running },
  ]),
  // The socket and the HTTP ports open only when the start is complete.
  ofNode('is_booting', 'Say that a node which answers has booted', ({ name }) => [
    `Leveret on node ${name} is not booting`,
    { result: false },
  ]),
  ofNode('alarms', "List the node's alarms", ({ name, alarms }) => [
    alarms.length === 0 ? `Node ${name} reported no alarms` : alarms.map(describeAlarm),
    { result: 'ok', node: name, alarms },
  ]),
  ofNode('listeners', "List the node's listeners", ({ name, listeners }) => [
    listeners.map(describeListener),
    { result: 'ok', node: name, listeners: listeners.map(listenerFacts) },
  ]),
  {
    ...ofNode('log_location', 'Say where the log goes', ({ log_files }) => [
      log_files,
      { result: 'ok', paths: log_files },
    ]),
    options: { '-a, --all': 'No effect' },
  },
  { usage: 'memory_breakdown', help: "Show what takes the node's memory", options: UNIT_OPTION, run: memoryBreakdown },
  {
    usage: 'environment',
    help: "Show the main settings in force, under RabbitMQ's names",
    async run(context) {
      const settings = await readEnvironment(context);
      const pairs = [...settings].map(([key, term]) => `    {${key},${term}}`).join(',\n');
      context.out.data(`[{rabbit, [\n${pairs}]}]`.split('\n'), { rabbit: Object.fromEntries(settings) });
    },
  },
  listing<Certificate>({
    usage: 'certificates',
    help: "List the certificates of the node's listeners",
    banner: () => 'Listing certificates ...',
    fetch: ({ api }) => api.get('/node/certificates'),
    shown: ['setting', 'subject', 'expires_at'],
  }),
  {
    usage: 'tls_versions',
    help: 'List the versions of TLS that are offered unless a setting names others',
    async run({ out }) {
      const versions = ['TLSv1.3', 'TLSv1.2']
        .filter((name) => name >= DEFAULT_MIN_VERSION)
        .map((name) => name.toLowerCase());
      out.data(versions, { available: versions });
    },
  },
  {
    usage: 'cipher_suites',
    help: "List the default ciphers, in OpenSSL's notation",
    options: { '--all': 'Every cipher that a setting may name', '--format <format>': 'No effect' },
    async run({ out, option }) {
      const ciphers = option('all') ? getCiphers().map((name) => name.toUpperCase()) : DEFAULT_CIPHERS.split(':');
      out.data(ciphers, ciphers);
    },
  },
  {
    usage: 'resolve_hostname <host>',
    help: 'Look a name up on this machine',
    options: { '-a, --address-family <family>': 'ipv4 or ipv6', '--offline': 'No effect' },
    run: resolveHostname,
  },
  listing<object>({
    usage: 'list_network_interfaces',
    help: "List this machine's addresses",
    options: { '--offline': 'No effect' },
    banner: () => 'Listing network interfaces ...',
    fetch: async () =>
      Object.entries(networkInterfaces()).flatMap(([name, all = []]) => all.map((one) => ({ name, ...one }))),
    shown: ['name', 'address', 'netmask'],
  }),
  {
    ...loginAttempts('', []),
    options: { '--by-source': 'By address and user too, after enable_auth_attempt_source_tracking' },
    run: (context) =>
      (context.option('by-source')
        ? loginAttempts('/source', ['remote_address', 'username'])
        : loginAttempts('', [])
      ).run(context),
  },
  listing<FeatureFlag>({
    usage: 'list_feature_flags',
    help: "List those of RabbitMQ's feature flags whose behaviour Leveret has",
    banner: () => 'Listing feature flags ...',
    fetch: ({ api }) => api.get('/feature-flags'),
    shown: ['name', 'state'],
    offered: ['stability', 'provided_by', 'desc', 'doc_url'],
  }),
  listing<object>({
    usage: 'list_deprecated_features',
    help: 'List what Leveret has deprecated, which is nothing',
    options: { '--used': 'Those in use' },
    banner: () => 'Listing deprecated features ...',
    fetch: ({ api }) => api.get('/deprecated-features'),
    shown: ['name', 'deprecation_phase'],
    offered: ['state', 'provided_by', 'desc', 'doc_url'],
  }),
];
