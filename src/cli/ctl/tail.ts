import { setTimeout as sleep } from 'node:timers/promises';
import type { WatchedEvents } from '../../management/api-types.ts';
import { path } from './api-client.ts';
import { type CtlCommand, countOption, noVhost } from './command.ts';
import { exitWhenReaderLeaves } from './output.ts';

const POLL_MS = 200;

function describe({
  at,
  event,
  exchange,
  routing_key,
  queue,
  message_id,
  detail,
}: WatchedEvents['events'][number]): string {
  const facts = Object.entries({ id: message_id, exchange, key: routing_key, queue })
    .filter(([, value]) => value !== null)
    .map(([name, value]) => `${name}=${JSON.stringify(value)}`);
  return [new Date(at).toISOString(), event.padEnd(13), ...facts, detail].join(' ').trimEnd();
}

export const TAIL_COMMAND: CtlCommand = {
  usage: 'tail',
  help: "Show what happens to a vhost's messages, until it is interrupted",
  options: {
    '--exchange <name>': 'Only messages that were published to this exchange',
    '--queue <name>': 'Only at this queue',
    '--message-id <id>': 'Only messages with this message-id',
    '--header <name=value>': 'Only messages with this header',
    '--count <count>': 'End after this many events',
  },
  async run(context) {
    const { api, out, vhost, option } = context;
    let left = countOption(context, 'count', 1) ?? Infinity;
    const body = {
      exchange: option('exchange'),
      queue: option('queue'),
      message_id: option('message-id'),
      header: option('header'),
    };
    const { id } = await api.post<{ id: string }>(path`/watches/${vhost}`, { body, refusals: noVhost(vhost) });
    out.banner(`Following messages in vhost '${vhost}' ...`);
    exitWhenReaderLeaves();
    while (left > 0) {
      await sleep(POLL_MS);
      const { events, lost } = await api.post<WatchedEvents>(path`/watches/${vhost}/${id}/take`);
      for (const event of events.slice(0, left)) out.data(describe(event), event);
      left -= events.length;
      if (lost > 0) out.data(`${lost} events were lost, since they came too fast. Narrow the filter.`, { lost });
    }
    await api.send('DELETE', path`/watches/${vhost}/${id}`);
  },
};
