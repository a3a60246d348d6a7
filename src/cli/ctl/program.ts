import { Command, InvalidArgumentError, Option } from 'commander';
import { PRODUCT_VERSION } from '../../model/product.ts';
import { withEnvFile } from '../../server/config/environment.ts';
import { integer, orWord } from '../../server/config/values.ts';
import { givenFlags } from '../given-flags.ts';
import { ApiClient } from './api-client.ts';
import { type CtlCommand, parseOption } from './command.ts';
import { CONNECTION_COMMANDS } from './connections.ts';
import { DEFINITION_COMMANDS } from './definitions.ts';
import { DELIVERY_COMMANDS } from './delivery.ts';
import { DIAGNOSTIC_COMMANDS } from './diagnostics.ts';
import { ENCRYPTION_COMMANDS } from './encryption.ts';
import { EVAL_COMMANDS } from './eval.ts';
import { FACT_COMMANDS } from './facts.ts';
import { INSPECTION_COMMANDS } from './inspection.ts';
import { LIMIT_COMMANDS } from './limits.ts';
import { LINK_COMMANDS } from './links.ts';
import { MESSAGE_COMMANDS } from './messages.ts';
import { NODE_COMMANDS } from './node.ts';
import { FORMATTERS, Output, type OutputOptions } from './output.ts';
import { PARAMETER_COMMANDS } from './parameters.ts';
import { PERMISSION_COMMANDS } from './permissions.ts';
import { PLUGINS_COMMAND } from './plugins.ts';
import { POLICY_COMMANDS } from './policies.ts';
import { reportCommand } from './report.ts';
import { STATUS_COMMANDS } from './status.ts';
import { STREAM_COMMANDS } from './streams.ts';
import { TAIL_COMMAND } from './tail.ts';
import { type TargetOptions, targetOf } from './target.ts';
import { TOPOLOGY_COMMANDS } from './topology.ts';
import { UNSUPPORTED_COMMANDS } from './unsupported.ts';
import { UPKEEP_COMMANDS } from './upkeep.ts';
import { USER_COMMANDS } from './users.ts';
import { VHOST_COMMANDS } from './vhosts.ts';

const COMMAND_GROUPS: Readonly<Record<string, readonly CtlCommand[]>> = {
  'Health:': [...STATUS_COMMANDS, ...DIAGNOSTIC_COMMANDS],
  'Facts:': [
    ...FACT_COMMANDS,
    ...INSPECTION_COMMANDS,
    ...EVAL_COMMANDS,
    reportCommand(() => Object.values(COMMAND_GROUPS).flat()),
  ],
  'The node:': [...NODE_COMMANDS, PLUGINS_COMMAND],
  'Maintenance:': UPKEEP_COMMANDS,
  'Encrypted settings:': ENCRYPTION_COMMANDS,
  'Users:': USER_COMMANDS,
  'Permissions:': PERMISSION_COMMANDS,
  'Vhosts:': VHOST_COMMANDS,
  'Limits:': LIMIT_COMMANDS,
  'Policies:': POLICY_COMMANDS,
  'Parameters:': PARAMETER_COMMANDS,
  'Shovels and federation:': LINK_COMMANDS,
  'Queues and exchanges:': [...TOPOLOGY_COMMANDS, ...DELIVERY_COMMANDS],
  'Streams:': STREAM_COMMANDS,
  'Definitions:': DEFINITION_COMMANDS,
  'Connections:': CONNECTION_COMMANDS,
  'Messages:': [...MESSAGE_COMMANDS, TAIL_COMMAND],
};

/** The most that a timer can hold. */
const LONGEST_TIMEOUT_SECONDS = 2_000_000;
const timeoutSeconds = orWord(integer(1, LONGEST_TIMEOUT_SECONDS), 'infinity', LONGEST_TIMEOUT_SECONDS);

interface GlobalOptions extends OutputOptions, TargetOptions {
  readonly vhost: string;
  readonly timeout: string;
  readonly node?: string;
}

export function createProgram(): Command {
  const program = new Command('leveretctl')
    .description('Manage a Leveret broker, with the syntax of rabbitmqctl')
    .version(PRODUCT_VERSION, '--version', 'Print the version')
    .addHelpText('after', '\n`leveretctl admin` takes the syntax of rabbitmqadmin; `leveretctl admin --help` lists it.')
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
    .addOption(new Option('-l, --longnames').hideHelp())
    .addOption(new Option('--erlang-cookie <cookie>').hideHelp());

  for (const [heading, commands] of Object.entries(COMMAND_GROUPS)) {
    program.commandsGroup(heading);
    for (const command of commands) register(program, command);
  }
  for (const command of UNSUPPORTED_COMMANDS)
    register(program, command, true).allowUnknownOption().allowExcessArguments();
  program.command('autocomplete [prefix]', { hidden: true }).action((prefix = '') => {
    const names = Object.values(COMMAND_GROUPS).flatMap((commands) =>
      commands.map(({ usage }) => usage.replace(/ .*/, '')),
    );
    console.log(
      names
        .filter((name) => name.startsWith(prefix))
        .sort()
        .join('\n'),
    );
  });
  return program;
}

/** Only the last value would count, and a filter would then select more than was meant. */
function givenOnce(value: string, earlier: string | undefined): string {
  if (earlier !== undefined) throw new InvalidArgumentError('This option can be given only once.');
  return value;
}

function register(program: Command, { usage, help, options = {}, run }: CtlCommand, hidden = false): Command {
  const command = program.command(usage, { hidden }).summary(help.replace(/\n.*/, '')).description(help);
  for (const [flag, description] of Object.entries(options)) {
    const option = new Option(flag, description);
    command.addOption(option.required ? option.argParser(givenOnce) : option);
  }
  return command.action(() => {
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
