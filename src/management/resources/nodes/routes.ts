import { isAbsolute } from 'node:path';
import { z } from 'zod';
import { nextTurn } from '../../../base/clock.ts';
import { badRequest, found } from '../../api/errors.ts';
import type { ListQuery } from '../../api/listing.ts';
import { type ApiRoute, answerList, listOf, plainView, route, scatterGather } from '../../api/route.ts';
import type { Node } from '../../api-types.ts';
import * as schemas from './schemas.ts';
import { describeNode } from './view.ts';

/** What stops these is the operator's to mend, so the caller is told. */
const orRefuse = (work: Promise<void>): Promise<void> =>
  work.catch((error: Error) => {
    throw badRequest(error.message);
  });

const watermark = z.union(
  [z.object({ bytes: z.number().min(0) }), z.object({ share: z.number().min(0) })],
  'expected bytes or share, a number from 0 up',
);

const role = 'administrator';

export const NODE_ROUTES: readonly ApiRoute[] = [
  scatterGather<ListQuery, Node>('GET /nodes', {
    ...listOf(schemas.node),
    summary: 'List the running nodes',
    role: 'monitoring',
    share: describeNode,
    merge: (nodes, { query }) => answerList(nodes, plainView(schemas.node), query),
  }),
  scatterGather('GET /nodes/:node', {
    summary: 'Show a node',
    role: 'monitoring',
    answer: schemas.node,
    share: describeNode,
    merge: (nodes, context) => found(nodes.find(({ name }) => name === context.param('node'))),
  }),
  route('GET /node', {
    summary: 'Show the node that answers, also while it is stopped',
    role: 'monitoring',
    runsOn: 'process',
    answer: schemas.node,
    handle: describeNode,
  }),
  route('POST /node/stop-app', {
    summary: 'Close all connections and the AMQP ports, and leave the process running',
    role,
    runsOn: 'process',
    handle: ({ control }) => orRefuse(control.stopApp()),
  }),
  route('POST /node/start-app', {
    summary: 'Serve clients again',
    role,
    runsOn: 'process',
    handle: ({ control }) => orRefuse(control.startApp()),
  }),
  route('POST /node/shutdown', {
    summary: 'End the process cleanly',
    role,
    runsOn: 'process',
    // The answer is written within this turn.
    handle: ({ control }) => nextTurn(() => control.shutdown()),
  }),
  route('PUT /node/memory-limit', {
    summary: 'Block publishers above this much memory, until the next start',
    role,
    body: watermark,
    handle: ({ broker, body }) => broker.resources.setMemoryLimit(body),
  }),
  route('PUT /node/disk-free-limit', {
    summary: 'Block publishers below this much free disk, until the next start',
    role,
    body: watermark,
    handle: ({ broker, body }) => broker.resources.setDiskFreeLimit(body),
  }),
  route('POST /node/backup', {
    summary: 'Copy the data to a new folder',
    role,
    localOnly: true,
    body: z.object({ directory: z.string().refine(isAbsolute, 'is not an absolute path') }),
    handle: ({ control, body }) => orRefuse(control.backup(body.directory)),
  }),
];
