/** RabbitMQ's routes that mean something only for Erlang, Raft or AMQP 1.0. Each refuses, and says why. */
import { ApiError } from '../api/errors.ts';
import { type ApiRoute, route } from '../api/route.ts';

const REFUSALS: readonly (readonly [why: string, ...routes: ApiRoute['name'][]])[] = [
  [
    'a queue has no replicas or Raft log of its own; in a cluster, PostgreSQL holds its data',
    'GET /queues/quorum/:vhost/:name/status',
    'POST /queues/quorum/:vhost/:name/replicas/add',
    'DELETE /queues/quorum/:vhost/:name/replicas/delete',
    'POST /queues/quorum/replicas/on/:node/grow',
    'DELETE /queues/quorum/replicas/on/:node/shrink',
  ],
  [
    "Leveret has none of Erlang's ETS tables",
    'GET /nodes/:node/memory/ets',
    'GET /nodes/:node/memory/ets/:filter',
    'GET /nodes/:node/memory/ets/:filter/relative',
  ],
  ["this is the form of RabbitMQ's own console; Leveret's uses /api/session", 'POST /login'],
  ['sessions belong to AMQP 1.0, which Leveret does not speak', 'GET /connections/:name/sessions'],
];

export const UNSUPPORTED_ROUTES: readonly ApiRoute[] = REFUSALS.flatMap(([why, ...names]) =>
  names.map((name) =>
    route(name, {
      summary: `Refused: ${why}`,
      role: 'management',
      handle() {
        throw new ApiError(400, 'not_supported', why);
      },
    }),
  ),
);
