import { Command, Option } from 'commander';
import { PRODUCT_VERSION } from '../../model/product.ts';
import type { Environment } from '../../server/config/conf-file.ts';
import { defaultDataDir } from '../../server/config/data-dir.ts';
import { emptyVariable, withEnvFile } from '../../server/config/environment.ts';
import { integer, orWord } from '../../server/config/values.ts';
import { givenFlags } from '../given-flags.ts';
import { ApiClient, type Target } from './api-client.ts';
import { type CtlCommand, parseOption } from './command.ts';
import { CONNECTION_COMMANDS } from './connections.ts';
import { DEFINITION_COMMANDS } from './definitions.ts';
import { DIAGNOSTIC_COMMANDS } from './diagnostics.ts';
import { CtlFailure } from './failure.ts';
import { LIMIT_COMMANDS } from './limits.ts';
import { MESSAGE_COMMANDS } from './messages.ts';
import { NODE_COMMANDS } from './node.ts';
import { FORMATTERS, Output, type OutputOptions } from './output.ts';
import { PARAMETER_COMMANDS } from './parameters.ts';
import { PERMISSION_COMMANDS } from './permissions.ts';
import { PLUGINS_COMMAND } from './plugins.ts';
import { POLICY_COMMANDS } from './policies.ts';
import { STREAM_COMMANDS } from './streams.ts';
import { TOPOLOGY_COMMANDS } from './topology.ts';
import { USER_COMMANDS } from './users.ts';
import { VHOST_COMMANDS } from './vhosts.ts';

const COMMAND_GROUPS: Readonly<Record<string, readonly CtlCommand[]>> = {
  'Health:': DIAGNOSTIC_COMMANDS,
  'The node:': [...NODE_COMMANDS, PLUGINS_COMMAND],
  'Users:': USER_COMMANDS,
  'Permissions:': PERMISSION_COMMANDS,
  'Vhosts:': VHOST_COMMANDS,
  'Limits:': LIMIT_COMMANDS,
  'Policies:': POLICY_COMMANDS,
  'Parameters:': PARAMETER_COMMANDS,
  'Queues and exchanges:': TOPOLOGY_COMMANDS,
  'Streams:': STREAM_COMMANDS,
  'Definitions:': DEFINITION_COMMANDS,
  'Connections:': CONNECTION_COMMANDS,
  'Messages:': MESSAGE_COMMANDS,
};

/** The most that a timer can hold. */
const LONGEST_TIMEOUT_SECONDS = 2_000_000;
const timeoutSeconds = orWord(integer(1, LONGEST_TIMEOUT_SECONDS), 'infinity', LONGEST_TIMEOUT_SECONDS);

interface GlobalOptions extends OutputOptions {
  readonly vhost: string;
  readonly timeout: string;
  readonly url?: string;
  readonly dataDir?: string;
  readonly node?: string;
}

export function createProgram(): Command {
  const program = new Command('leveretctl')
    .description('Manage a Leveret broker, with the syntax of rabbitmqctl')
    .version(PRODUCT_VERSION, '--version', 'Print the version')
    .exitOverride()
    .configureHelp({ showGlobalOptions: true })
    .option('--data-dir <folder>', 'Reach the broker on this machine that has this folder (env: LEVERET_DATA_DIR)')
    .option('--url <url>', 'Reach a broker at http[s]://user:password@host:15672 (env: LEVERET_MANAGEMENT_URL)')
    .option('-p, --vhost <vhost>', 'The vhost to work in', '/')
    .option('-q, --quiet', 'Print only results')
    .option('-s, --silent', 'Print only the rows of tables')
    .option('--table-headers', 'Print the names of columns, which is the default')
    .option('--no-table-headers', 'Leave them out')
    .addOption(new Option('--formatter <name>', 'The form of the output').choices(FORMATTERS).default('table'))
    .option('-t, --timeout <seconds>', 'How long to wait for the broker', '300')
    .option('-n, --node <name>', 'Do nothing unless the broker that answers has this name (env: RABBITMQ_NODENAME)')
    .addOption(new Option('-l, --longnames').hideHelp());

  for (const [heading, commands] of Object.entries(COMMAND_GROUPS)) {
    program.commandsGroup(heading);
    for (const command of commands) register(program, command);
  }
  return program;
}

function register(program: Command, { usage, help, options = {}, run }: CtlCommand): void {
  const command = program.command(usage).summary(help.replace(/\n.*/, '')).description(help);
  for (const [flag, description] of Object.entries(options)) command.option(flag, description);
  command.action(() => {
    const globals = program.opts<GlobalOptions>();
    const flags = givenFlags(command);
    const timeoutMs = parseOption('timeout', globals.timeout, timeoutSeconds) * 1000;
    const environment = withEnvFile(process.env);
    const target = targetOf(globals, environment);
    const isDefaultTarget = 'dataDir' in target && globals.dataDir === undefined;
    const nodeName = globals.node ?? ((isDefaultTarget && environment.RABBITMQ_NODENAME) || undefined);
    const api = new ApiClient(target, timeoutMs, nodeName);
    const out = new Output(globals);
    const context = { api, out, environment, vhost: globals.vhost, timeoutMs, option: flags.get.bind(flags) };
    return run({ ...context, namesVhost: program.getOptionValueSource('vhost') === 'cli' }, ...command.args);
  });
}

function targetOf({ url, dataDir }: GlobalOptions, environment: Environment): Target {
  const address = url ?? (dataDir === undefined ? environment.LEVERET_MANAGEMENT_URL || undefined : undefined);
  if (address === undefined && !dataDir && !environment.LEVERET_DATA_DIR && environment.LEVERET_MANAGEMENT_URL === '') {
    throw new CtlFailure('usage', emptyVariable('LEVERET_MANAGEMENT_URL').message);
  }
  if (address !== undefined) return { url: parseUrl(address) };
  return { dataDir: dataDir ?? defaultDataDir(environment) };
}

function parseUrl(address: string): URL {
  if (!/^https?:\/\//i.test(address) || !URL.canParse(address)) {
    throw new CtlFailure('usage', 'expected the URL of the management port, such as http://user:password@host:15672');
  }
  const url = new URL(address);
  if (url.username === '') Object.assign(url, { username: 'guest', password: 'guest' });
  return url;
}
