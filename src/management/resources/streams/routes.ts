/** What only a stream has: truncation, and the stored places of its readers. */

import { z } from 'zod';
import * as inputs from '../../../model/inputs.ts';
import { PLACE_KINDS, type PlaceKind } from '../../../model/stream-places.ts';
import type { Start } from '../../../queue/stream/consumer-arguments.ts';
import type { StreamQueue } from '../../../queue/stream/stream-queue.ts';
import { ApiError, badRequest, missing } from '../../api/errors.ts';
import type { RequestContext } from '../../api/request-context.ts';
import { ApiResponse, type ApiRoute, checkPrecondition, IN_VHOST, list, plainView, route } from '../../api/route.ts';
import type { StreamPlace, Truncation } from '../../api-types.ts';
import { queueInPath } from '../queues/routes.ts';
import { asStream, position } from './inputs.ts';
import * as schemas from './schemas.ts';
import { describePlace, placesOf, streamsIn } from './view.ts';

function streamInPath(context: RequestContext, permission?: 'read' | 'configure'): StreamQueue {
  if (permission) context.caller.authorizer.check(permission, 'queue', context.param('name'));
  return asStream(queueInPath(context));
}

const placeName = z.object({ kind: z.enum(PLACE_KINDS), name: inputs.name });

const placeInPath = (context: RequestContext): { kind: PlaceKind; name: string } =>
  inputs.validate(placeName, { kind: context.param('kind'), name: context.param('place') });

/** A slip of the finger would otherwise empty the stream, or silence its readers. */
async function existingOffset(stream: StreamQueue, start: Start): Promise<number> {
  const offset = await stream.readers.locate(start);
  if (stream.isClosed) throw missing(`stream '${stream.name}'`);
  if (offset <= stream.log.end.offset) return offset;
  throw badRequest(`offset ${offset} is beyond the end of the stream, which is at ${stream.log.end.offset}`);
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
  route('POST /queues/:vhost/:name/truncate', {
    ...IN_VHOST,
    summary: "Drop a stream's messages before an offset or a time",
    body: z.object({ before: position }),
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
    body: z.object({ to: position }),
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
      const place = context.found(
        stream.readers.places.find(kind, name),
        `place of ${kind} '${name}' in stream '${stream.name}'`,
      );
      if (place.consumerCount > 0) throw new ApiError(409, 'conflict', `the ${kind} '${name}' is reading the stream`);
      context.audit('Stream place deleted', { queue: stream.name, [kind]: name, offset: place.offset });
      stream.readers.places.delete(place);
      await context.vhost.whenDurable();
    },
  }),
];
