import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { ImportReport } from '../../../management/api-types.ts';
import { describeImport } from '../../describe-import.ts';
import type { Context } from '../command.ts';
import { CtlFailure } from '../failure.ts';
import { type Count, Move } from './move.ts';
import { type Definitions, type Overview, Source } from './source.ts';
import { labelOf, type Note, type Survey, survey } from './survey.ts';

const FOLLOW_INTERVAL_MS = 500;
const PASSES_BETWEEN_SURVEYS = 10;
const COLUMNS = ['vhost', 'name', 'type', 'moved', 'on_rabbitmq', 'with_consumers_there', 'here'] as const;

interface Arrival extends Survey {
  readonly file: Definitions;
  readonly definitions: ImportReport;
}

const listed = (heading: string, notes: readonly Note[]): string[] =>
  notes.length === 0 ? [] : [heading, ...notes.map(({ subject, reason }) => `  ${subject}: ${reason}`)];

const describe = ({ definitions, cannotMove, differences }: Arrival, isDryRun: boolean): string[] => [
  ...describeImport({ ...definitions, skipped: [] }, isDryRun),
  ...listed('Behaves differently here:', differences),
  ...listed('Cannot move:', cannotMove),
];

/** Fails early, and in a dry run too, where the AMQP port cannot be reached or is this broker's own. */
async function checkSource({ api }: Context, source: Source): Promise<void> {
  const { node, listeners, product_name: product } = await api.get<Overview>('/overview');
  const { overview, amqp } = source;
  if (overview.node === node && overview.product_name === product && isDeepStrictEqual(overview.listeners, listeners)) {
    throw new CtlFailure('usage', `${source.url.origin} is the broker that would be imported into`);
  }
  try {
    await (await source.connect('/', { failed: () => undefined })).disconnect();
  } catch (error) {
    // A broker that refuses the vhost has been reached.
    if ((error as { replyCode?: number }).replyCode === 530) return;
    const advice = 'name another port with --amqp-port';
    throw new CtlFailure('unavailable', `cannot connect to ${amqp.display}: ${(error as Error).message}; ${advice}`);
  }
}

/** A new password for the user that this command is logged in with would lock it out halfway. */
function withoutOwnUser(file: Definitions, { api: { target } }: Context, { url }: Source): [Definitions, Note[]] {
  if (!('url' in target) || (target.url.username === url.username && target.url.password === url.password))
    return [file, []];
  const own = decodeURIComponent(target.url.username);
  const users = file.users?.filter(({ name }) => name !== own);
  const reason = 'this command is logged in as it here, so it keeps its password and tags';
  return [{ ...file, users }, users?.length === file.users?.length ? [] : [{ subject: `user '${own}'`, reason }]];
}

async function bringDefinitions(
  context: Context,
  source: Source,
  file: Definitions,
  isDryRun: boolean,
): Promise<Arrival> {
  const [body, notes] = withoutOwnUser(file, context, source);
  const definitions = await context.api.post<ImportReport>(`/definitions?${isDryRun ? 'dry_run' : 'report'}=true`, {
    body,
  });
  const found = await survey(source, file, definitions);
  return { ...found, cannotMove: [...notes, ...found.cannotMove], file, definitions };
}

function printDryRun({ out }: Context, arrival: Arrival): void {
  const { movable, definitions, differences, cannotMove } = arrival;
  const queues = movable.map(({ vhost, name, type, messages = 0 }) => ({ vhost, name, type, messages }));
  const backlogs = queues.flatMap((queue) => {
    const verb = queue.type === 'stream' ? 'copy' : 'move';
    return queue.messages > 0 ? `Would ${verb} ${queue.messages} messages of ${labelOf('queue', queue)}` : [];
  });
  const lines = describe(arrival, true);
  out.result([...backlogs, ...lines, 'Nothing was changed.'], {
    definitions,
    queues,
    differences,
    cannot_move: cannotMove,
  });
}

/** Definitions are imported again only for a new queue, since an import undoes what has been changed here. */
async function follow(
  context: Context,
  source: Source,
  first: Arrival,
  move: Move,
  interrupted: AbortSignal,
): Promise<void> {
  let { file } = first;
  const namesIn = ({ queues = [] }: Definitions): Set<string> =>
    new Set(queues.map(({ name, vhost }) => labelOf('queue', { name, vhost })));
  const lookAgain = async (): Promise<void> => {
    const [latest, known] = [await source.definitions(), namesIn(file)];
    const hasNewQueue = [...namesIn(latest)].some((name) => !known.has(name));
    const found = await (hasNewQueue
      ? bringDefinitions(context, source, latest, false)
      : survey(source, latest, first.definitions));
    file = latest;
    move.include(found.movable);
  };
  context.out.banner('Following RabbitMQ. Press Ctrl-C once its publishers have switched over.');
  for (let passes = 1; !interrupted.aborted; passes++) {
    await sleep(FOLLOW_INTERVAL_MS, undefined, { signal: interrupted }).catch(() => undefined);
    if (passes % PASSES_BETWEEN_SURVEYS === 0) await lookAgain().catch(({ message }) => context.out.banner(message));
    await move.pass();
  }
}

function printCounts({ out }: Context, { definitions, differences, cannotMove }: Arrival, counts: Count[]): void {
  if (out.isJson) out.result([], { definitions, queues: counts, differences, cannot_move: cannotMove });
  else
    out.table(
      COLUMNS,
      counts.map((count) => COLUMNS.map((column) => count[column])),
    );
}

export async function importFrom(context: Context, address: string): Promise<void> {
  const { out } = context;
  const [isDryRun, follows] = ['dry-run', 'follow'].map((name) => context.option(name) !== undefined) as [
    boolean,
    boolean,
  ];
  const source = await Source.open(address, context);
  const { product_name: product = 'RabbitMQ', rabbitmq_version: version = '' } = source.overview;
  out.banner(
    `${isDryRun ? 'Checking' : 'Importing from'} ${product} ${version} at ${source.url.origin} and ${source.amqp.display} ...`,
  );
  await checkSource(context, source);
  const arrival = await bringDefinitions(context, source, await source.definitions(), isDryRun);
  if (isDryRun) return printDryRun(context, arrival);
  for (const line of describe(arrival, false)) out.banner(line);

  // The first signal ends the move after the messages in hand, so that none is repeated. A second one ends the process.
  const interruption = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => interruption.abort());
  const move = new Move(context, source, interruption.signal);
  move.include(arrival.movable);
  await move.pass();
  const wasCutShort = interruption.signal.aborted;
  if (follows && !wasCutShort) await follow(context, source, arrival, move, interruption.signal);
  const counts = await move.finish();
  printCounts(context, arrival, counts);

  const failed = counts.filter(({ failure }) => failure !== undefined);
  const [first] = failed;
  if (first)
    throw new CtlFailure(
      'refused',
      `${failed.length} of ${counts.length} queues did not move in full. ${labelOf('queue', first)}: ${first.failure}`,
    );
  if (wasCutShort) throw new CtlFailure('timeout', 'interrupted; run the same command again to go on');
}
