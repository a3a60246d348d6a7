/** `rabbitmqctl eval` for the few calls that health checks and scripts make. Nothing is run as code. */
import { readFileSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { BadTerm, formatTerm, isAtom, parseTerm, type Term, TermReader } from '../../base/erlang-terms.ts';
import type { Node } from '../../management/api-types.ts';
import { namesNode } from '../../model/node-name.ts';
import { attempt } from '../../server/operator-error.ts';
import type { Context, CtlCommand } from './command.ts';
import { readEnvironment } from './facts.ts';
import { CtlFailure } from './failure.ts';

type Call = (context: Context, args: readonly Term[]) => Promise<Term>;
type Expression = (context: Context) => Promise<Term>;

const MAX_DEPTH = 16;
const atom = (name: string | boolean): Term => ({ atom: String(name) });

const ofNode =
  (read: (node: Node) => Term): Call =>
  async ({ api }) =>
    read(await api.get<Node>('/node'));

/** The argument, if there is one, names a node of the cluster. */
const isRunning: Call = async ({ api }, [wanted]) => {
  const self = await api.get<Node>('/node');
  const isMeant = ({ name }: Node): boolean => wanted === undefined || (isAtom(wanted) && namesNode(wanted.atom, name));
  const node = isMeant(self) ? self : (await api.get<Node[]>('/nodes')).find(isMeant);
  return atom(node?.running ?? false);
};
const alarms = ofNode((node) => node.alarms.map(({ resource }) => ({ tuple: [atom(resource), atom(node.name)] })));
const runningNodes: Call = async ({ api }) => (await api.get<Node[]>('/nodes')).map(({ name }) => atom(name));

async function setting(context: Context, args: readonly Term[]): Promise<Term> {
  const [application, key = ''] = args.map(formatTerm);
  const value = application === 'rabbit' ? (await readEnvironment(context)).get(key) : undefined;
  // With a default as its third argument, the call gives the bare value.
  if (value !== undefined) return args.length > 2 ? parseTerm(value) : { tuple: [atom('ok'), parseTerm(value)] };
  throw new CtlFailure('refused', `${key} is not among the settings that the command "environment" shows`);
}

const CALLS = new Map<string, Call>(
  Object.entries<Call>({
    node: ofNode(({ name }) => atom(name)),
    'os:getpid': ofNode(({ os_pid }) => os_pid),
    'rabbit:is_booted': isRunning,
    'rabbit:is_running': isRunning,
    'rabbit:is_serving': isRunning,
    'rabbit:alarms': alarms,
    'rabbit_alarm:get_alarms': alarms,
    'rabbit_misc:version': ofNode(({ rabbitmq_version }) => rabbitmq_version),
    'rabbit_networking:active_listeners': ofNode(({ listeners }) =>
      listeners.map(({ protocol, ip_address, port }) => ({ tuple: [atom(protocol), ip_address, port] })),
    ),
    'rabbit_nodes:list_running': runningNodes,
    'rabbit_nodes:all_running': runningNodes,
    'rabbit_mnesia:cluster_nodes': runningNodes,
    'application:get_env': setting,
    async 'ssl:clear_pem_cache'({ api }) {
      await api.send('POST', '/node/reload-certificates');
      return atom('ok');
    },
  }),
);

function sequence(reader: TermReader, depth: number): Expression[] {
  const expressions = [comparison(reader, depth)];
  while (reader.take(/,/y)) expressions.push(comparison(reader, depth));
  return expressions;
}

function enclosed(reader: TermReader, end: RegExp, depth: number): Expression[] {
  if (reader.take(end)) return [];
  if (depth > MAX_DEPTH) reader.fail('less nesting');
  const expressions = sequence(reader, depth + 1);
  return reader.take(end) ? expressions : reader.fail('a closing bracket');
}

async function valuesOf(expressions: readonly Expression[], context: Context): Promise<Term[]> {
  const values: Term[] = [];
  for (const expression of expressions) values.push(await expression(context));
  return values;
}

function operand(reader: TermReader, depth: number): Expression {
  const name = reader.take(/([a-z]\w*(?::[a-z]\w*)?)\(/y)?.[1];
  if (name !== undefined) {
    const call = CALLS.get(name) ?? reader.fail(`a known call, and not ${name}`);
    const args = enclosed(reader, /\)/y, depth);
    return async (context) => call(context, await valuesOf(args, context));
  }
  if (reader.take(/\{/y)) {
    const elements = enclosed(reader, /\}/y, depth);
    return async (context) => ({ tuple: await valuesOf(elements, context) });
  }
  const term = reader.term();
  return () => Promise.resolve(term);
}

function comparison(reader: TermReader, depth: number): Expression {
  const left = operand(reader, depth);
  const operator = reader.take(/=:=|=\/=|==|\/=|=/y)?.[0];
  if (operator === undefined) return left;
  const right = operand(reader, depth);
  return async (context) => {
    const [expected, value] = [await left(context), await right(context)];
    const isEqual = formatTerm(expected) === formatTerm(value);
    if (operator !== '=') return atom(isEqual !== operator.includes('/'));
    if (isEqual) return value;
    throw new CtlFailure('unavailable', `{badmatch,${formatTerm(value)}}`);
  };
}

/** All of it is parsed before any of it is asked. */
function parse(source: string): Expression[] {
  const reader = new TermReader(source);
  try {
    const expressions = sequence(reader, 0);
    return reader.take(/\.?\s*$/y) ? expressions : reader.fail('a final "."');
  } catch (error) {
    if (!(error instanceof BadTerm)) throw error;
    const known = [...CALLS.keys()].join(', ');
    throw new CtlFailure(
      'usage',
      `${error.message}. Leveret runs no Erlang, and eval knows only these calls: ${known}`,
    );
  }
}

async function evaluate(context: Context, source: string): Promise<void> {
  const expressions = parse(source);
  // A constant such as `ok.` is a script's way to ask whether the node answers.
  await context.api.get('/node');
  const value = formatTerm((await valuesOf(expressions, context)).at(-1) ?? []);
  context.out.data(value, { result: 'ok', value });
}

export const EVAL_COMMANDS: readonly CtlCommand[] = [
  {
    usage: 'eval [expression]',
    help: `Answer one of the Erlang expressions that scripts use\nCalls: ${[...CALLS.keys()].join(', ')}`,
    run: async (context, source?: string) => evaluate(context, source ?? (await text(process.stdin))),
  },
  {
    usage: 'eval_file <file>',
    help: 'The same for an expression in a file',
    run: (context, file) =>
      evaluate(
        context,
        attempt(`read ${file}`, () => readFileSync(file, 'utf8')),
      ),
  },
];
