import type {
  BrowsedMessage,
  DelayedContent,
  DelayedMessage,
  Drop,
  Exchange,
  ExplainStep,
  Explanation,
  Page,
  ReleaseResult,
} from '../../management/api-types.ts';
import { DELAYED_TYPE } from '../../model/exchange-settings.ts';
import { integer } from '../../server/config/values.ts';
import { path } from './api-client.ts';
import { type CtlCommand, noObject, noVhost, parseObject } from './command.ts';
import { CtlFailure } from './failure.ts';
import { listing } from './listing.ts';
import { MESSAGE_FILE_COMMANDS } from './message-files.ts';
import { ACTION_COMMANDS, FILTER_OPTIONS, fetchPage } from './message-search.ts';
import { messageCount } from './output.ts';
import { POSITIONS } from './streams.ts';

const PAGE_OPTIONS = {
  '--page <number>': 'Which page (default: 1)',
  '--page-size <count>': 'Up to 500 (default: 100)',
};

const nothingPending = (id: string, exchange: string): Record<number, string> => ({
  404: `No message '${id}' is pending in exchange '${exchange}'`,
});

function describeStep({ exchange, matched, reason, alternate_exchange }: ExplainStep): string[] {
  const findings = [
    ...matched.map(
      (binding) => `'${binding.routing_key}' leads to ${binding.destination_type} '${binding.destination}'`,
    ),
    ...(reason === undefined ? [] : [reason]),
    ...(alternate_exchange === undefined ? [] : [`passed on to the alternate exchange '${alternate_exchange}'`]),
  ];
  return findings.map((finding) => `Exchange '${exchange}': ${finding}`);
}

/** Leveret's own commands: rabbitmqctl has nothing like them. */
export const MESSAGE_COMMANDS: readonly CtlCommand[] = [
  listing<BrowsedMessage>({
    usage: 'list_messages <queue>',
    help: "Show or search a queue's or a stream's messages without taking them",
    options: {
      ...PAGE_OPTIONS,
      ...FILTER_OPTIONS,
      '--unacked': 'Also those that consumers hold',
      '--from <position>': `In a stream, start at ${POSITIONS}`,
    },
    banner: ({ vhost }, queue) => `Listing messages of queue '${queue}' in vhost '${vhost}' ...`,
    fetch: (context, queue) =>
      fetchPage(context, path`/queues/${context.vhost}/${queue}/messages`, noObject('queue', queue, context.vhost)),
    shown: ['id', 'exchange', 'routing_key', 'redelivered', 'properties', 'payload_encoding', 'payload'],
    offered: ['state', 'age_ms', 'delivery_count', 'due_at', 'holder', 'stored_at'],
    derived: {
      holder: ({ holder }) => holder && `${holder.consumer_tag ?? 'a get'} on ${holder.connection}`,
    },
  }),
  listing<BrowsedMessage>({
    usage: 'peek <queue> <position>',
    help: "Show a queue's message at a position, counted from 1",
    banner: (_context, queue, position) => `Message ${position} of queue '${queue}' ...`,
    async fetch({ api, vhost }, queue, given) {
      const position = String(integer(1, 2 ** 31)(given));
      const refusals = { ...noObject('queue', queue, vhost), 400: 'The queue has no message at that position' };
      const page = await api.get<Page<BrowsedMessage>>(
        path`/queues/${vhost}/${queue}/messages?page=${position}&page_size=1`,
        { refusals },
      );
      if (page.items.length === 0) throw new CtlFailure('refused', refusals[400]);
      return page.items;
    },
    shown: ['exchange', 'routing_key', 'properties', 'payload_encoding', 'payload'],
  }),
  ...ACTION_COMMANDS,
  ...MESSAGE_FILE_COMMANDS,
  listing<DelayedMessage>({
    usage: 'list_delayed <exchange>',
    help: 'Show a page of the messages that wait in a delayed exchange, in due order',
    options: { ...PAGE_OPTIONS, ...FILTER_OPTIONS },
    banner: ({ vhost }, exchange) => `Listing delayed messages of exchange '${exchange}' in vhost '${vhost}' ...`,
    fetch: (context, exchange) =>
      fetchPage(context, path`/delayed/${context.vhost}/${exchange}`, noObject('exchange', exchange, context.vhost)),
    shown: ['message_id', 'routing_key', 'due_at', 'cron', 'cron_timezone'],
  }),
  {
    usage: 'schedule_message <exchange> <routing-key> <message-id> <cron> [payload]',
    help: "Make a delayed exchange route a persistent message at each time of a cron expression, such as '30 2 * * *'",
    options: { '--timezone <zone>': 'Such as Europe/Berlin (default: UTC)', '--content-type <type>': "The payload's" },
    async run({ api, out, vhost, option }, exchange, routingKey, id, cron, payload = '') {
      out.banner(`Scheduling message '${id}' ...`);
      const [target, refusals] = [path`/exchanges/${vhost}/${exchange}`, noObject('exchange', exchange, vhost)];
      // Any other exchange would route the message at once.
      const { type } = await api.get<Exchange>(target, { refusals });
      if (type !== DELAYED_TYPE) throw new CtlFailure('usage', `Exchange '${exchange}' is not of type ${DELAYED_TYPE}`);
      const headers = { 'x-cron': cron, 'x-cron-timezone': option('timezone') };
      const properties = { message_id: id, delivery_mode: 2, content_type: option('content-type'), headers };
      await api.post(`${target}/publish`, { body: { routing_key: routingKey, payload, properties }, refusals });
    },
  },
  listing<DelayedContent>({
    usage: 'show_delayed <exchange> <message-id>',
    help: 'Show the delayed messages with this message-id, with their bodies',
    banner: (_context, exchange, id) => `Delayed message '${id}' of exchange '${exchange}' ...`,
    fetch: ({ api, vhost }, exchange, id) => api.get(path`/delayed/${vhost}/${exchange}/${id}`),
    shown: ['due_at', 'routing_key', 'properties', 'payload_encoding', 'payload'],
  }),
  {
    usage: 'cancel_delayed <exchange> <message-id>',
    help: 'Remove the delayed or recurring messages with this message-id',
    async run({ api, out, vhost }, exchange, id) {
      out.banner(`Cancelling delayed message '${id}' ...`);
      await api.send('DELETE', path`/delayed/${vhost}/${exchange}/${id}`, { refusals: nothingPending(id, exchange) });
    },
  },
  {
    usage: 'release_delayed <exchange> <message-id>',
    help: 'Deliver the delayed messages with this message-id now. A recurring one keeps its schedule',
    async run({ api, out, vhost }, exchange, id) {
      out.banner(`Releasing delayed message '${id}' ...`);
      const refusals = nothingPending(id, exchange);
      const result = await api.post<ReleaseResult>(path`/delayed/${vhost}/${exchange}/${id}/release?explain=true`, {
        refusals,
      });
      const { released, unroutable, refused } = result;
      out.result(
        `Released ${messageCount(released)}; ${unroutable} reached no queue; ${refused} met a full queue`,
        result,
      );
    },
  },
  {
    usage: 'explain_route <exchange> <routing-key> [headers-json]',
    help: 'Show where a message would go, without publishing it',
    async run({ api, out, vhost }, exchange, routingKey, headers = '{}') {
      const explanation = await api.post<Explanation>(path`/exchanges/${vhost}/${exchange || 'amq.default'}/explain`, {
        body: { routing_key: routingKey, headers: parseObject(headers) },
        refusals: noObject('exchange', exchange, vhost),
      });
      const { steps, queues, hidden, internal } = explanation;
      const reached = [...queues, ...(hidden > 0 ? [`${hidden} that you may not read`] : [])].join(', ') || '(none)';
      const refusal = internal ? [`Exchange '${exchange}' is internal, and refuses a publish`] : [];
      out.result([...refusal, ...steps.flatMap(describeStep), `Queues: ${reached}`], explanation);
    },
  },
  listing<Drop>({
    usage: 'list_dropped',
    help: 'Show what a vhost dropped lately, and why',
    options: PAGE_OPTIONS,
    banner: ({ vhost }) => `Listing recent drops in vhost '${vhost}' ...`,
    fetch: (context) => fetchPage(context, path`/dropped/${context.vhost}`, noVhost(context.vhost)),
    shown: ['last_at', 'reason', 'exchange', 'routing_key', 'queue', 'count', 'message_ids'],
  }),
];
