/** `rabbitmqadmin`, in its first syntax (`declare queue name=q`) and its second (`queues declare --name q`). */
import { parseArgs } from 'node:util';
import { PRODUCT_VERSION } from '../../model/product.ts';
import { withEnvFile } from '../../server/config/environment.ts';
import { integer, oneOf } from '../../server/config/values.ts';
import { ApiClient } from '../ctl/api-client.ts';
import { parseOption } from '../ctl/command.ts';
import { CtlFailure } from '../ctl/failure.ts';
import { print } from '../ctl/output.ts';
import { type Action, type Fields, required } from './action.ts';
import { ACTIONS, findAction } from './commands.ts';
import { connectionOf, isOn, OPTION_ALIASES, OPTIONS, withDefaults } from './connection.ts';
import { FORMATS, Printer } from './printer.ts';

type Letters = Readonly<Record<string, string | undefined>>;

const SWITCHES =
  /^(ssl|use_tls|(ssl_)?insecure|ssl_disable\w+|quiet|verbose|help|version|sort_reverse|non_interactive|idempotently|tracing|stdin|stdout|predeclared_\w+|approve|dry_run|strict|fail_fast|detailed_exit_codes|reveal_passwords|create_file_if_missing)$/;
const FIELD_ALIASES: Fields = { username: 'user', applies_to: 'apply_to' };

const snake = (name: string): string => name.replaceAll('-', '_');
const kebab = (name: string): string => name.replaceAll('_', '-');
const lettersOf = (names: readonly string[]): Letters => Object.fromEntries(names.map((name) => [name, undefined]));
const GLOBALS: Letters = { ...OPTIONS, ...lettersOf(Object.keys(OPTION_ALIASES)) };

interface Scan {
  readonly flags: readonly (readonly [name: string, text: string])[];
  readonly words: readonly { readonly value: string; readonly index: number }[];
}

function flagOf(name: string, value: string | undefined, known: Letters): [string, string] {
  const lacksValue = value === undefined && Object.hasOwn(known, name) && !SWITCHES.test(name);
  if (lacksValue) throw new CtlFailure('usage', `--${kebab(name)} needs a value`);
  return [name, value ?? 'true'];
}

/** Of two options with one letter, the earlier has it. */
function scan(args: readonly string[], known: Letters): Scan {
  const options = Object.entries(known).map(([name, short]) => [
    kebab(name),
    { type: SWITCHES.test(name) ? 'boolean' : 'string', ...(short && { short }) },
  ]);
  // Not strict, which would refuse a value such as -1.
  const { tokens } = parseArgs({ args: [...args], options: Object.fromEntries(options), strict: false, tokens: true });
  return {
    flags: tokens
      .filter((token) => token.kind === 'option')
      .map(({ name, value }) => flagOf(snake(name), value, known)),
    words: tokens.filter((token) => token.kind === 'positional'),
  };
}

function globalsOf(flags: Scan['flags']): Fields {
  const unknown = flags.find(([name]) => !Object.hasOwn(GLOBALS, name));
  if (unknown) throw new CtlFailure('usage', `the option --${kebab(unknown[0])} is not recognised`);
  return Object.fromEntries(flags.map(([name, text]) => [OPTION_ALIASES[name] ?? name, text]));
}

const fieldNames = ({ required = [], optional = {} }: Action): string[] => [
  ...new Set([...required, ...Object.keys(optional)]),
];

/** Sorts what follows the command. In the second syntax a field beats an option of the same name, such as --password. */
function readArguments(action: Action, args: readonly string[]): { options: Fields; fields: Fields; words: string[] } {
  const names = ['vhost', ...fieldNames(action)];
  const fieldFor = (name: string): string | undefined =>
    [name, FIELD_ALIASES[name]].find((one) => one && names.includes(one));
  const own = { ...lettersOf([...names, ...Object.keys(FIELD_ALIASES)].filter(fieldFor)), ...action.letters };
  const { flags, words } = scan(args, { ...action.letters, ...own, ...GLOBALS });
  const values = words.map(({ value }) => value);
  const pairs = action.takesWords ? [] : values.map((word) => /^([^=]+)=(.*)$/s.exec(word)?.slice(1) ?? [word]);
  const isField = ([name]: Scan['flags'][number]): boolean =>
    pairs.length === 0 && name !== 'vhost' && fieldFor(name) !== undefined;
  const fields = [...pairs, ...flags.filter(isField)].map(([name = '', text]) => {
    if (text === undefined) throw new CtlFailure('usage', `Argument "${name}" not in the name=value format`);
    const field = fieldFor(snake(name));
    if (field === undefined)
      throw new CtlFailure('usage', `Argument "${name}" is not recognised; known: ${names.join(', ')}`);
    return [field, text];
  });
  return {
    options: globalsOf(flags.filter((flag) => !isField(flag))),
    fields: { ...(pairs.length === 0 && action.secondDefaults), ...Object.fromEntries(fields) },
    words: values,
  };
}

function help(): string[] {
  return [
    'Usage: rabbitmqadmin [options] COMMAND [name=value ... | --name value ...]',
    `Options: ${Object.entries(OPTIONS)
      .map(([name, letter]) => `--${kebab(name)}${letter ? ` (-${letter})` : ''}`)
      .join(', ')}`,
    'Commands, which may also start with their group, as in "queues declare":',
    ...[...ACTIONS].map(([command, action]) => {
      const fields = fieldNames(action).map((name) => (action.required?.includes(name) ? name : `[${name}]`));
      return `  ${command} ${fields.join(' ')}`;
    }),
  ];
}

function printerFor(options: Fields): Printer {
  const isForScript = isOn(options, 'non_interactive');
  const formats = oneOf(Object.fromEntries(FORMATS.map((name) => [name, name])));
  const format = parseOption('format', options.format ?? (isForScript ? 'tsv' : 'table'), formats);
  return new Printer(
    format,
    isForScript || isOn(options, 'quiet'),
    parseOption('depth', options.depth ?? '1', integer(1, 32)),
  );
}

export async function runAdmin(args: readonly string[]): Promise<void> {
  const { flags, words } = scan(args, GLOBALS);
  const command = words.map(({ value }) => value);
  if (command[0] === 'help' || flags.some(([name]) => name === 'help')) return print(help());
  if (flags.some(([name]) => name === 'version')) return print([`rabbitmqadmin of Leveret ${PRODUCT_VERSION}`]);
  const [action, length = 0] = findAction(command) ?? [];
  if (!action)
    throw new CtlFailure('usage', `"${command.slice(0, 2).join(' ')}" is not a command here; --help lists them`);

  const end = (words[length - 1]?.index ?? 0) + 1;
  const given = readArguments(action, args.slice(end));
  const environment = withEnvFile(process.env);
  const options = withDefaults(
    { ...globalsOf(scan(args.slice(0, end), GLOBALS).flags), ...given.options },
    environment,
    !action.isLocal,
  );
  const defaults = Object.entries(action.optional ?? {}).filter(([, text]) => text !== undefined);
  const fields = {
    vhost: options.vhost ?? options.declare_vhost ?? '/',
    ...Object.fromEntries(defaults),
    ...given.fields,
  };
  for (const name of action.required ?? []) required(fields, name);

  const timeoutMs = parseOption('timeout', options.timeout ?? '120', integer(1, 2_000_000)) * 1000;
  await action.run({
    api: new ApiClient(connectionOf(options, environment), timeoutMs),
    printer: printerFor(options),
    options,
    fields,
    vhost: given.fields.vhost ?? options.vhost,
    words: given.words,
    order: options.sort ? { sort: options.sort, sort_reverse: String(isOn(options, 'sort_reverse')) } : {},
  });
}
