/** Looking at a queue's messages, and searching them. */

import type { z } from 'zod';
import { deathOf } from '../../../broker/dead-letter/replay.ts';
import * as inputs from '../../../model/inputs.ts';
import { testOf } from '../../../model/message-filter.ts';
import { countAtRest, type Queue, type QueuedMessage } from '../../../queue/queue.ts';
import type { Start } from '../../../queue/stream/consumer-arguments.ts';
import { type StreamMessage, StreamQueue } from '../../../queue/stream/stream-queue.ts';
import { badRequest } from '../../api/errors.ts';
import { pageQuery, pageStart, toPage } from '../../api/listing.ts';
import type { RequestContext } from '../../api/request-context.ts';
import { type ApiRoute, IN_VHOST, route } from '../../api/route.ts';
import type { BrowsedMessage, BrowsedPage, ExportedBatch } from '../../api-types.ts';
import { queueInPath } from '../queues/routes.ts';
import { asStream, position } from '../streams/inputs.ts';
import { filterOf, messageFilter, payloadFormat, stepQuery } from './inputs.ts';
import { messageToLine } from './lines.ts';
import * as schemas from './schemas.ts';
import { ANSWER_LIMIT_BYTES, messageToJson, weightOf } from './view.ts';

const EXPORT_BATCH_BYTES = 4 * 1024 * 1024;
const EXPORT_BATCH_MESSAGES = 4096;

/** Another connection's exclusive queue is refused, as for a get. */
function queueToRead(context: RequestContext): Queue {
  context.caller.authorizer.check('read', 'queue', context.param('name'));
  return context.vhost.queues.find(context.caller, queueInPath(context).name);
}

function holderOf({ broker, vhost }: RequestContext, { block, index }: QueuedMessage): BrowsedMessage['holder'] {
  for (const { sessions, info } of broker.clients.inVhost(vhost.name)) {
    for (const session of sessions.values()) {
      const span = session.spanOf(block, index);
      if (!span) continue;
      const delivered_at = Math.round(span.deliveredAtMs + vhost.clock.wallOffsetMs);
      return { consumer_tag: span.holder.tag ?? null, connection: info.name, channel: session.number, delivered_at };
    }
  }
  return null;
}

function browsed(
  context: RequestContext<z.infer<typeof payloadFormat>>,
  queue: Queue,
  queued: QueuedMessage,
  behind: number | null,
): BrowsedMessage {
  const { id, state, message, redelivered, retryAtMs } = queued;
  const { clock } = context.vhost;
  const { offset, storedAtMs } = queued as Partial<StreamMessage>;
  return {
    id,
    state,
    age_ms: Math.max(0, Math.round(clock.now() - queued.enqueuedAtMs)),
    delivery_count: queued.deliveryCount,
    due_at: retryAtMs === undefined ? null : Math.round(retryAtMs + clock.wallOffsetMs),
    holder: state === 'unacked' ? holderOf(context, queued) : null,
    died_in: deathOf(queued, queue)?.queue ?? null,
    ...messageToJson(message, context.query),
    redelivered,
    message_count: queue instanceof StreamQueue ? queue.log.end.offset - Number(offset) - 1 : behind,
    offset,
    stored_at: storedAtMs,
  };
}

const STEPS = stepQuery(/^\d+(\.\d+\.\d+)?$/);

const scanQuery = messageFilter.extend({
  unacked: inputs.flag.default(false).describe('Also the messages that consumers hold'),
  after: STEPS.after,
});

const browseQuery = pageQuery.extend({
  ...payloadFormat.shape,
  ...scanQuery.shape,
  from: position.optional(),
  scan: STEPS.scan,
});

async function cursorBefore(stream: StreamQueue, start: Start): Promise<string | undefined> {
  const offset = await stream.readers.locate(start);
  return offset > 0 ? String(offset - 1) : undefined;
}

/** A search reads the whole queue to count its matches, unless `scan` makes it one step of many. */
async function browse(context: RequestContext<z.infer<typeof browseQuery>>): Promise<BrowsedPage> {
  const { query } = context;
  const { unacked, scan, page_size } = query;
  const queue = queueToRead(context);
  const after = query.after ?? (query.from && (await cursorBefore(asStream(queue), query.from)));
  const test = testOf(filterOf(query));
  const stats = queue.stats();
  const [start, total] = [pageStart(query), countAtRest(stats) + (unacked ? stats.unacked : 0)];
  const items: BrowsedMessage[] = [];
  let [weight, scanned, matches] = [0, 0, test ? 0 : start];
  let next: string | null = null;
  const visit = (queued: QueuedMessage): boolean => {
    scanned++;
    if ((test?.(queued.message) ?? true) && matches++ >= start && items.length < page_size) {
      if (weight >= ANSWER_LIMIT_BYTES) {
        throw badRequest(`this page holds more than ${ANSWER_LIMIT_BYTES} bytes; lower page_size or give truncate`);
      }
      // The messages before a cursor are not counted, which is what makes a step cheap.
      const behind = after ? null : Math.max(0, total - scanned - (test ? 0 : start));
      const shown = browsed(context, queue, queued, behind);
      weight += weightOf(shown);
      items.push(shown);
    }
    const isPageEnd = items.length === page_size && (!test || scan !== undefined);
    if (isPageEnd || scanned === scan || context.isAbandoned()) next = queued.cursor;
    return next === null;
  };
  await queue.browse(test ? 0 : start, visit, { unacked, after, isScan: test !== undefined });
  return { ...toPage(items, test ? matches : total, query), total_count: total, scanned, next };
}

async function show(context: RequestContext<z.infer<typeof payloadFormat>>): Promise<BrowsedMessage> {
  let shown: BrowsedMessage | undefined;
  const queue = queueToRead(context);
  await queue.find(context.param('id'), (queued) => {
    shown = browsed(context, queue, queued, null);
  });
  return context.found(shown, `message '${context.param('id')}' in queue '${queue.name}'`);
}

async function exportBatch(context: RequestContext<z.infer<typeof scanQuery>>): Promise<ExportedBatch> {
  const { unacked, after } = context.query;
  const test = testOf(filterOf(context.query));
  const lines: string[] = [];
  let bytes = 0;
  let next: string | null = null;
  const visit = (queued: QueuedMessage): boolean => {
    if (test?.(queued.message) ?? true) {
      lines.push(`${messageToLine(queued.message)}\n`);
      bytes += queued.message.size;
    }
    const isFull = bytes >= EXPORT_BATCH_BYTES || lines.length === EXPORT_BATCH_MESSAGES;
    if (isFull || context.isAbandoned()) next = queued.cursor;
    return next === null;
  };
  await queueToRead(context).browse(0, visit, { unacked, after, isScan: true });
  return { lines: lines.join(''), count: lines.length, next };
}

export const BROWSING_ROUTES: readonly ApiRoute[] = [
  route('GET /queues/:vhost/:name/messages', {
    ...IN_VHOST,
    summary: "Show or search a queue's messages, changing nothing",
    bulky: true,
    query: browseQuery,
    answer: schemas.browsedPage,
    handle: browse,
  }),
  route('GET /queues/:vhost/:name/messages/:id', {
    ...IN_VHOST,
    summary: 'Show one message of a queue, changing nothing',
    bulky: true,
    query: payloadFormat,
    answer: schemas.browsedMessage,
    handle: show,
  }),
  route('GET /queues/:vhost/:name/export', {
    ...IN_VHOST,
    summary: "Read a batch of a queue's messages as JSON Lines, changing nothing",
    bulky: true,
    query: scanQuery,
    answer: schemas.exportedBatch,
    handle: exportBatch,
  }),
];
