import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Node } from '../../management/api-types.ts';
import type { Watermark } from '../../model/broker-settings.ts';
import { bytes, decimal, oneOf, type Parse } from '../../server/config/values.ts';
import type { Context, CtlCommand } from './command.ts';
import { CtlFailure, unlessUnavailable } from './failure.ts';

const POLL_INTERVAL_MS = 100;

/** Asks until `isDone`, which is given undefined while nothing answers. */
export async function poll<Answer>(
  { api, timeoutMs }: Context,
  apiPath: string,
  goal: string,
  isDone: (answer?: Answer) => boolean,
): Promise<void> {
  const deadlineMs = performance.now() + timeoutMs;
  while (!isDone(await api.get<Answer>(apiPath).catch(unlessUnavailable))) {
    if (performance.now() > deadlineMs) {
      throw new CtlFailure('timeout', `the broker did not ${goal} within ${timeoutMs / 1000} seconds`);
    }
    await sleep(POLL_INTERVAL_MS);
  }
}

const awaitStartup = (context: Context): Promise<void> =>
  poll<Node>(context, '/node', 'start', (node) => node?.running === true);

async function shutdown(context: Context): Promise<void> {
  const { api, out, option } = context;
  out.banner('Shutting down the node ...');
  const request = api.send('POST', '/node/shutdown');
  await (option('idempotent') ? request.catch(unlessUnavailable) : request);
  if (option('wait') !== 'false') await poll(context, '/node', 'stop', (node) => node === undefined);
}

type WatermarkForms = Readonly<Record<string, Parse<Watermark>>>;

const absolute: Parse<Watermark> = (amount) => ({ bytes: bytes()(amount) });
const shareUpTo =
  (max: number): Parse<Watermark> =>
  (amount) => ({ share: decimal(max)(amount) });

/** An amount alone is in the first of the forms. */
function limitCommand(usage: string, help: string, route: string, forms: WatermarkForms): CtlCommand {
  const [usualForm = ''] = Object.keys(forms);
  return {
    usage,
    help,
    async run({ api, out }, first, second?: string) {
      const body = oneOf(forms)(second === undefined ? usualForm : first)(second ?? first);
      const shown = 'bytes' in body ? `${body.bytes} bytes` : `${body.share} times the memory`;
      out.banner(`Setting the ${route.replaceAll('-', ' ')} to ${shown} ...`);
      await api.send('PUT', `/node/${route}`, { body });
    },
  };
}

export const NODE_COMMANDS: readonly CtlCommand[] = [
  { usage: 'await_startup', help: 'Wait until the broker serves clients', run: awaitStartup },
  {
    usage: 'wait [pid-file]',
    help: 'The same as await_startup',
    options: { '-P, --pid <pid>': 'No effect' },
    run: awaitStartup,
  },
  {
    usage: 'stop_app',
    help: 'Close all connections and the AMQP ports, and leave the process running',
    async run({ api, out }) {
      out.banner('Stopping the broker ...');
      await api.send('POST', '/node/stop-app');
    },
  },
  {
    usage: 'start_app',
    help: 'Serve clients again after stop_app, with what is durable',
    async run({ api, out }) {
      out.banner('Starting the broker ...');
      await api.send('POST', '/node/start-app');
    },
  },
  {
    usage: 'shutdown',
    help: 'End the process cleanly, and wait for that',
    options: { '--wait': 'Wait, which is the default', '--no-wait': 'Return at once' },
    run: shutdown,
  },
  {
    usage: 'stop [pid-file]',
    help: 'The same as shutdown',
    options: { '--idempotent': 'Succeed if no broker runs' },
    run: shutdown,
  },
  limitCommand(
    'set_vm_memory_high_watermark <share|absolute> [size]',
    'Block publishers above this much memory, until the next start',
    'memory-limit',
    { relative: shareUpTo(1), absolute },
  ),
  limitCommand(
    'set_disk_free_limit <size|mem_relative> [multiple]',
    'Block publishers below this much free disk, until the next start',
    'disk-free-limit',
    { absolute, mem_relative: shareUpTo(1000) },
  ),
  {
    usage: 'backup <folder>',
    help: 'Copy the data of the running broker to a new folder, which "leveret serve --data-dir" opens',
    async run({ api, out }, folder) {
      if ('url' in api.target)
        throw new CtlFailure('usage', "backup works only on the broker's machine, without --url");
      const directory = resolve(folder);
      out.banner(`Backing up to ${directory} ...`);
      await api.send('POST', '/node/backup', { body: { directory } });
    },
  },
];
