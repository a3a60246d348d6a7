import type { ActionResult, BrowsedPage, ReplayResult } from '../../management/api-types.ts';
import { path } from './api-client.ts';
import { type Context, type CtlCommand, countOption } from './command.ts';
import { CtlFailure } from './failure.ts';
import { messageCount } from './output.ts';

const SCANNED_PER_REQUEST = 50_000;

export const FILTER_OPTIONS = {
  '--search <text>': 'Only those with this text in the body, the routing key, an id or a header',
  '--message-id <id>': 'Only those with this message-id',
  '--correlation-id <id>': 'Only those with this correlation-id',
  '--header <name=value>': 'Only those with this header',
};

const SELECTION_OPTIONS = {
  ...FILTER_OPTIONS,
  '--count <count>': 'At most this many',
  '--dry-run': 'Only count them',
};

type Fields = Record<string, string | undefined>;

const filterOf = ({ option }: Context): Fields => ({
  search: option('search'),
  message_id: option('message-id'),
  correlation_id: option('correlation-id'),
  header: option('header'),
});

export function filterQuery(context: Context, more: Fields): URLSearchParams {
  const fields = Object.entries({ ...filterOf(context), ...more });
  return new URLSearchParams(fields.filter((field): field is [string, string] => field[1] !== undefined));
}

/** On a terminal only, in a line that the next one replaces. */
export function showProgress(text: string): void {
  if (process.stderr.isTTY) process.stderr.write(`\r\x1b[K${text}`);
}

type SearchedPage<Item> = Pick<BrowsedPage, 'scanned' | 'next' | 'total_count'> & { items: Item[] };

/** The page that the options name. A search goes in steps, so that it can show its progress. */
export async function fetchPage<Item>(
  context: Context,
  listPath: string,
  refusals: Record<number, string>,
): Promise<Item[]> {
  const { api, option } = context;
  const [page, pageSize] = [countOption(context, 'page', 1) ?? 1, countOption(context, 'page-size', 1) ?? 100];
  const read = (more: Fields): Promise<SearchedPage<Item>> => {
    const query = filterQuery(context, {
      unacked: option('unacked'),
      from: option('from'),
      page_size: String(pageSize),
      ...more,
    });
    return api.get(`${listPath}?${query}`, { refusals });
  };
  if (filterQuery(context, {}).size === 0) return (await read({ page: String(page) })).items;
  const found: Item[] = [];
  let scanned = 0;
  for (let after: string | null | undefined; after !== null && found.length < page * pageSize; ) {
    const step: SearchedPage<Item> = await read({ after, scan: String(SCANNED_PER_REQUEST) });
    found.push(...step.items);
    scanned += step.scanned;
    after = step.next;
    showProgress(`Searched ${scanned} of ${messageCount(step.total_count)}`);
  }
  showProgress('');
  return found.slice((page - 1) * pageSize, page * pageSize);
}

function post<Result>(context: Context, queue: string, action: string, ids: string[], more = {}): Promise<Result> {
  const { api, vhost, option } = context;
  const body = {
    ...filterOf(context),
    ...more,
    ids: ids.length > 0 ? ids : undefined,
    count: countOption(context, 'count', 1),
    dry_run: option('dry-run') !== undefined || undefined,
  };
  return api.post<Result>(`${path`/queues/${vhost}/${queue}`}/${action}`, { body });
}

function checkFound({ missing }: Pick<ActionResult, 'missing'>, queue: string): void {
  if (missing.length > 0) throw new CtlFailure('refused', `Queue '${queue}' holds no message ${missing.join(', ')}`);
}

function actionCommand(action: string, help: string, done: string, planned: string): CtlCommand {
  return {
    usage: `${action.replace('-', '_')}_messages <queue> [ids...]`,
    help: `${help}: those with these ids in list_messages, or those that a filter finds`,
    options: SELECTION_OPTIONS,
    async run(context, queue, ...ids) {
      const result = await post<ActionResult>(context, queue, `messages/${action}`, ids);
      context.out.result(`${context.option('dry-run') ? planned : done} ${messageCount(result.count)}`, result);
      checkFound(result, queue);
    },
  };
}

export const ACTION_COMMANDS: readonly CtlCommand[] = [
  actionCommand('delete', 'Delete messages', 'Deleted', 'Would delete'),
  actionCommand('dead-letter', 'Send messages to the dead-letter exchange', 'Dead-lettered', 'Would dead-letter'),
  actionCommand('retry', 'End the retry wait of messages', 'Ended the wait of', 'Would end the wait of'),
  {
    usage: 'replay_messages <queue> [ids...]',
    help: 'Move dead letters back to the queue that each died in: all, or those that ids or a filter select',
    options: {
      ...SELECTION_OPTIONS,
      '--reason <reason>': 'Only those that died as rejected, expired, maxlen or delivery_limit',
      '--to <queue>': 'To this queue instead, also messages that never died',
      '--only-dead': 'With --to, leave the messages that never died',
    },
    async run(context, queue, ...ids) {
      const { out, vhost, option } = context;
      const more = {
        reason: option('reason'),
        to: option('to'),
        only_dead: option('only-dead') !== undefined || undefined,
      };
      out.banner(`Replaying messages of queue '${queue}' in vhost '${vhost}' ...`);
      const result = await post<ReplayResult>(context, queue, 'replay', ids, more);
      const verb = option('dry-run') ? 'Would move' : 'Moved';
      const counts = `${verb} ${messageCount(result.moved)}; ${result.unmovable} could not be moved; ${result.left} are left`;
      out.result([counts, ...result.full.map((name) => `queue '${name}' is full`)].join('; '), result);
      checkFound(result, queue);
    },
  },
];
