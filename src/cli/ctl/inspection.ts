/** Commands that follow or sample what a node does. In RabbitMQ they belong to rabbitmq-diagnostics. */

import { setTimeout as sleep } from 'node:timers/promises';
import { exactJson } from '../../base/exact-json.ts';
import type { TailSlice } from '../../base/tail.ts';
import type { Node } from '../../management/api-types.ts';
import { integer, orWord, pattern } from '../../server/config/values.ts';
import { type Context, type CtlCommand, countOption, parseOption } from './command.ts';
import { listing } from './listing.ts';
import { exitWhenReaderLeaves } from './output.ts';

const POLL_MS = 200;
const DURATION = { '-d, --duration <seconds>': 'End after this long (default: infinity)' };

async function follow<Item>({ api, option }: Context, apiPath: string, show: (item: Item) => void): Promise<void> {
  const seconds = orWord(integer(0, 2 ** 31), 'infinity', Infinity);
  const endMs = performance.now() + 1000 * parseOption('duration', option('duration') ?? 'infinity', seconds);
  let slice = await api.get<TailSlice<Item>>(apiPath);
  exitWhenReaderLeaves();
  while (performance.now() < endMs) {
    await sleep(POLL_MS);
    slice = await api.get(`${apiPath}?after=${slice.next}`);
    if (slice.lost > 0) console.error(`${slice.lost} entries were lost, since they came too fast`);
    slice.items.forEach(show);
  }
}

interface SizeRange {
  readonly up_to_bytes: number | null;
  readonly count: number;
}

async function sizeRows({ api }: Context): Promise<object[]> {
  const ranges = await api.get<SizeRange[]>('/message-sizes');
  const total = ranges.reduce((sum, { count }) => sum + count, 0);
  return ranges.map(({ up_to_bytes: bound, count }, at) => ({
    'Message Size': bound === null ? `above ${ranges[at - 1]?.up_to_bytes} bytes` : `up to ${bound} bytes`,
    Count: count,
    Percentage: ((100 * count) / (total || 1)).toFixed(2),
  }));
}

export const INSPECTION_COMMANDS: readonly CtlCommand[] = [
  {
    usage: 'log_tail',
    help: "Print the last lines of the node's log, of the 1,000 that it keeps",
    options: { '-N, --number <lines>': 'So many (default: 50)' },
    async run(context) {
      const count = countOption(context, 'number', 1) ?? 50;
      const { items } = await context.api.get<TailSlice<string>>(`/node/log?page_size=${count}`);
      context.out.data(items, items);
    },
  },
  {
    usage: 'log_tail_stream',
    help: "Print the node's log lines as they are written",
    options: DURATION,
    run: (context) => follow<string>(context, '/node/log', (line) => context.out.data(line, line)),
  },
  {
    usage: 'consume_event_stream',
    help: "Print the node's events as they happen, each as a line of JSON",
    options: { ...DURATION, '--pattern <pattern>': 'Only the types that match, such as ^queue_' },
    run(context) {
      const types = new RegExp(parseOption('pattern', context.option('pattern') ?? '', pattern));
      return follow<{ type: string }>(context, '/node/events', (event) => {
        if (types.test(event.type)) context.out.data(exactJson(event), event);
      });
    },
  },
  {
    usage: 'os_env',
    help: "List the RABBITMQ_* and LEVERET_* variables of the node's process; values that may be secret are hidden",
    async run({ api, out }) {
      const { name: node } = await api.get<Node>('/node');
      const variables = await api.get<Record<string, string>>('/node/variables');
      const lines = Object.entries(variables).map(([name, text]) => `${name}=${text}`);
      out.data(lines.sort(), { result: 'ok', node, variables });
    },
  },
  listing<object>({
    usage: 'message_size_stats',
    help: 'Count publishes by their size, since this command or a scrape of the metrics first asked',
    banner: () => 'Listing the sizes of the messages published since they were first asked for ...',
    fetch: sizeRows,
    shown: ['Message Size', 'Count', 'Percentage'],
  }),
];
