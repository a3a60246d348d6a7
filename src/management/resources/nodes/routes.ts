import { isAbsolute } from 'node:path';
import { z } from 'zod';
import { nextTurn } from '../../../base/clock.ts';
import { found, orRefuse } from '../../api/errors.ts';
import type { ListQuery } from '../../api/listing.ts';
import { type ApiRoute, answerList, listOf, plainView, route, scatterGather } from '../../api/route.ts';
import type { Node } from '../../api-types.ts';
import * as schemas from './schemas.ts';
import { describeNode } from './view.ts';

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
    merge: (nodes, context) => answerList(nodes, plainView(schemas.node), context),
  }),
  scatterGather('GET /nodes/:node', {
    summary: 'Show a node',
    role: 'monitoring',
    answer: schemas.node,
    share: describeNode,
    merge: (nodes, context) => found(nodes.find(({ name }) => context.fitsNode(name))),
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
    async handle(context) {
      await orRefuse(context.control.stopApp());
      context.audit('Broker stopped by an operator');
    },
  }),
  route('POST /node/start-app', {
    summary: 'Serve clients again',
    role,
    runsOn: 'process',
    async handle(context) {
      await orRefuse(context.control.startApp());
      context.audit('Broker started by an operator');
    },
  }),
  route('POST /node/shutdown', {
    summary: 'End the process cleanly',
    role,
    runsOn: 'process',
    handle(context) {
      // The answer is written within this turn.
      nextTurn(() => context.control.shutdown());
      context.audit('Shutdown requested');
    },
  }),
  route('PUT /node/memory-limit', {
    summary: 'Block publishers above this much memory, until the next start',
    role,
    body: watermark,
    handle(context) {
      context.broker.resources.setMemoryLimit(context.body);
      context.audit('Memory limit set', context.body);
    },
  }),
  route('PUT /node/disk-free-limit', {
    summary: 'Block publishers below this much free disk, until the next start',
    role,
    body: watermark,
    handle(context) {
      context.broker.resources.setDiskFreeLimit(context.body);
      context.audit('Free disk limit set', context.body);
    },
  }),
  route('PUT /node/plugins', {
    summary: "Open the ports that a list of RabbitMQ's plugins asks for, until the next start",
    role,
    localOnly: true,
    runsOn: 'process',
    body: z.object({ names: z.array(z.string()) }),
    async handle(context) {
      await orRefuse(context.control.setPlugins(context.body.names));
      context.audit('Plugins set', context.body);
    },
  }),
  route('POST /node/backup', {
    summary: 'Copy the data to a new folder',
    role,
    localOnly: true,
    body: z.object({ directory: z.string().refine(isAbsolute, 'is not an absolute path') }),
    async handle(context) {
      await orRefuse(context.control.backup(context.body.directory));
      context.audit('Backup written', context.body);
    },
  }),
];
