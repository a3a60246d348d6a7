/** What only a stream has: reading from an offset or a time, truncation, and the stored places of its readers. */

import { z } from 'zod';
import * as inputs from '../../../model/inputs.ts';
import { PLACE_KINDS, type PlaceKind } from '../../../model/stream-places.ts';
import type { Start } from '../../../queue/stream/consumer-arguments.ts';
import { StreamQueue } from '../../../queue/stream/stream-queue.ts';
import { ApiError, badRequest, found, notFound } from '../../api/errors.ts';
import type { RequestContext } from '../../api/request-context.ts';
import { ApiResponse, type ApiRoute, checkPrecondition, IN_VHOST, list, plainView, route } from '../../api/route.ts';
import type { StreamExcerpt, StreamPlace, Truncation } from '../../api-types.ts';
import { browsed } from '../messages/browsing.ts';
import { payloadFormat } from '../messages/inputs.ts';
import { ANSWER_LIMIT_BYTES, weightOf } from '../messages/view.ts';
import { queueInPath } from '../queues/routes.ts';
import { position } from './inputs.ts';
import * as schemas from './schemas.ts';
import { describePlace, placesOf, streamsIn } from './view.ts';

const MOST_MESSAGES = 500;

function streamInPath(context: RequestContext, permission?: 'read' | 'configure'): StreamQueue {
  if (permission) context.caller.authorizer.check(permission, 'queue', context.param('name'));
  const queue = queueInPath(context);
  if (queue instanceof StreamQueue) return queue;
  throw badRequest(`queue '${queue.name}' is a ${queue.type} queue, not a stream`);
}

const placeName = z.object({ kind: z.enum(PLACE_KINDS), name: inputs.name });

const placeInPath = (context: RequestContext): { kind: PlaceKind; name: string } =>
  inputs.validate(placeName, { kind: context.param('kind'), name: context.param('place') });

/** A slip of the finger would otherwise empty the stream, or silence its readers. */
async function existingOffset(stream: StreamQueue, start: Start): Promise<number> {
  const offset = await stream.readers.locate(start);
  if (stream.isClosed) throw notFound();
  if (offset <= stream.log.end.offset) return offset;
  throw badRequest(`offset ${offset} is beyond the end of the stream, which is at ${stream.log.end.offset}`);
}

const readQuery = payloadFormat.extend({
  from: position.default('first'),
  count: inputs.positive.pipe(z.int().max(MOST_MESSAGES)).default(100),
});

async function read(context: RequestContext<z.infer<typeof readQuery>>): Promise<StreamExcerpt> {
  const { query } = context;
  const stream = streamInPath(context, 'read');
  const excerpt: StreamExcerpt = { items: [], next_offset: await stream.readers.locate(query.from) };
  let weight = 0;
  await stream.read(excerpt.next_offset, Infinity, (queued) => {
    const { offset, storedAtMs } = queued;
    const shown = {
      ...browsed(context, stream, queued, stream.log.end.offset - offset - 1),
      offset,
      stored_at: storedAtMs,
    };
    weight += weightOf(shown);
    excerpt.next_offset = offset + 1;
    return excerpt.items.push(shown) < query.count && weight < ANSWER_LIMIT_BYTES;
  });
  return excerpt;
}

const PLACES = {
  summary: "List the stored places of streams' readers, with their lag",
  role: 'management',
  item: schemas.place,
  view: () => plainView(schemas.place),
  *items({ vhosts }: RequestContext): Generator<StreamPlace> {
    for (const vhost of vhosts) for (const stream of streamsIn(vhost)) yield* placesOf(stream, vhost);
  },
} as const;

export const STREAM_ROUTES: readonly ApiRoute[] = [
  route('GET /streams/:vhost/:name/messages', {
    ...IN_VHOST,
    summary: "Show a stream's messages from an offset or a time",
    bulky: true,
    query: readQuery,
    answer: schemas.streamExcerpt,
    handle: read,
  }),
  route('POST /streams/:vhost/:name/truncate', {
    ...IN_VHOST,
    summary: "Drop a stream's messages before an offset or a time",
    body: z.strictObject({ before: position }),
    answer: schemas.truncation,
    async handle(context): Promise<Truncation> {
      // The read permission must not let one reader take messages from the others.
      const stream = streamInPath(context, 'configure');
      const dropped = await stream.truncate(await existingOffset(stream, context.body.before));
      const firstOffset = stream.log.first.offset;
      context.audit('Stream truncated', { queue: stream.name, messages: dropped, firstOffset });
      await context.vhost.whenDurable();
      return { dropped, first_offset: firstOffset };
    },
  }),
  list('/stream-places', PLACES),
  list('/stream-places/:vhost', PLACES),
  list('/stream-places/:vhost/:name', {
    ...PLACES,
    items: (context) => placesOf(streamInPath(context), context.vhost),
  }),
  route('PUT /stream-places/:vhost/:name/:kind/:place', {
    ...IN_VHOST,
    summary: 'Move the place of a `consumer` or a `group` to an offset or a time, or create it there',
    body: z.strictObject({ to: position }),
    answer: schemas.place,
    async handle(context) {
      const stream = streamInPath(context, 'read');
      const { kind, name } = placeInPath(context);
      const offset = await existingOffset(stream, context.body.to);
      const fromOffset = stream.readers.places.find(kind, name)?.offset;
      checkPrecondition(context, fromOffset !== undefined);
      const place = describePlace(stream.readers.movePlace(kind, name, offset), stream, context.vhost);
      context.audit('Stream place set', { queue: stream.name, [kind]: name, fromOffset, offset });
      await context.vhost.whenDurable();
      return new ApiResponse(fromOffset === undefined ? 201 : 200, place);
    },
  }),
  route('DELETE /stream-places/:vhost/:name/:kind/:place', {
    ...IN_VHOST,
    summary: 'Forget the place of a `consumer` or a `group`. 409 while it has consumers',
    async handle(context) {
      const stream = streamInPath(context, 'read');
      const { kind, name } = placeInPath(context);
      const place = found(stream.readers.places.find(kind, name));
      if (place.consumerCount > 0) throw new ApiError(409, 'conflict', `the ${kind} '${name}' is reading the stream`);
      context.audit('Stream place deleted', { queue: stream.name, [kind]: name, offset: place.offset });
      stream.readers.places.delete(place);
      await context.vhost.whenDurable();
    },
  }),
];
