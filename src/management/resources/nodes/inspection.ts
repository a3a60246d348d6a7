/** What the diagnostic commands read of a node's process: its log, its events, its variables and its messages' sizes. */
import { z } from 'zod';
import { Tail, type TailSlice } from '../../../base/tail.ts';
import type { Broker } from '../../../broker/broker.ts';
import * as inputs from '../../../model/inputs.ts';
import { factsOf } from '../../../services/events/event-facts.ts';
import { badRequest } from '../../api/errors.ts';
import { type ApiRoute, route, scatterGather } from '../../api/route.ts';
import { table } from '../../api/schemas.ts';
import { sumFigures } from '../../stats/sum.ts';

const KEPT_EVENTS = 5000;
/** Events are collected for this long after the last request for them. */
const EVENT_LEASE_MS = 30_000;
/** Programs keep secrets under names of their own too, so only the values of these kinds are shown. */
const HARMLESS_NAMES =
  /_(FILES?|DIR|BASE|PREFIX|VOLUME|CONFIG|DEFINITIONS|PORT|HOST|ADDRESS|ADVERTISE|NODENAME|USER|VHOST|PLUGINS|LEVEL|IN_MEMORY)$/;
const ADDRESS_WITH_SECRET = /:.*[@?]/;

const OF_PROCESS = { role: 'administrator', localOnly: true, runsOn: 'process' } as const;
const position = z.object({
  after: inputs.count.optional().describe('The `next` of the last answer'),
  page_size: inputs.positive.optional().describe('Without `after`, so many of the latest. By default none'),
});
const startOf = ({ after, page_size: size }: z.infer<typeof position>): number | undefined => after ?? (size && -size);
const sliceOf = (item: z.ZodType): z.ZodType => z.object({ items: z.array(item), next: z.number(), lost: z.number() });

const eventTaps = new WeakMap<Broker, { readonly events: Tail<object>; untilMs: number }>();

function readEvents(broker: Broker, from: number | undefined): TailSlice<object> {
  const { events, networkClock: clock } = broker.context;
  const known = eventTaps.get(broker);
  const tap = known ?? { events: new Tail<object>(KEPT_EVENTS), untilMs: 0 };
  tap.untilMs = clock.now() + EVENT_LEASE_MS;
  if (known) return tap.events.read(from);

  eventTaps.set(broker, tap);
  const stop = events.listen((event, vhost) => {
    if (clock.now() > tap.untilMs) {
      eventTaps.delete(broker);
      return stop();
    }
    const facts = factsOf(event);
    const common = { type: event.type.replaceAll('.', '_'), timestamp_in_ms: Math.floor(clock.wallNow()) };
    if (facts) tap.events.push({ ...(vhost !== '' && { vhost }), ...facts, ...common });
  });
  return tap.events.read();
}

export const INSPECTION_ROUTES: readonly ApiRoute[] = [
  route('GET /node/log', {
    ...OF_PROCESS,
    summary: "Read the last lines of this node's log",
    query: position,
    answer: sliceOf(z.string()),
    handle({ broker, query }) {
      const { recentLines } = broker.context.log;
      if (!recentLines) throw badRequest('the program that embeds this broker owns its log');
      return recentLines.read(startOf(query));
    },
  }),
  route('GET /node/events', {
    ...OF_PROCESS,
    summary: "Read this node's events. They are collected from the first request until 30 seconds after the last",
    query: position,
    answer: sliceOf(table),
    handle: ({ broker, query }) => readEvents(broker, startOf(query)),
  }),
  route('GET /node/variables', {
    ...OF_PROCESS,
    summary: "Show the RABBITMQ_* and LEVERET_* variables of this node's process, without values that may be secret",
    answer: z.record(z.string(), z.string()),
    handle: () =>
      Object.fromEntries(
        Object.entries(process.env)
          .filter(([name]) => /^(RABBITMQ|LEVERET)_/.test(name))
          .map(([name, text = '']) => [
            name,
            HARMLESS_NAMES.test(name) && !ADDRESS_WITH_SECRET.test(text) ? text : '(hidden)',
          ]),
      ),
  }),
  scatterGather('GET /message-sizes', {
    summary: 'Count publishes by the size of their bodies. A node starts counting at the first request or scrape',
    role: 'monitoring',
    answer: z.array(z.object({ up_to_bytes: z.number().nullable(), count: z.number() })),
    share: ({ statistics }) => statistics.messageSizes().buckets.map(({ count }) => count),
    merge(shares, { statistics }) {
      const upTo = shares.reduce(sumFigures);
      return statistics.messageSizes().buckets.map(({ bound }, at) => ({
        up_to_bytes: bound === Infinity ? null : bound,
        count: (upTo[at] ?? 0) - (upTo[at - 1] ?? 0),
      }));
    },
  }),
];
