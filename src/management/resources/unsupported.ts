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
  ["the log names each failed login's source", 'GET /auth/attempts/:node/source'],
  ['counters only rise, so that rates stay true', 'DELETE /auth/attempts/:node'],
  ["this is the form of RabbitMQ's own console; Leveret's uses /api/session", 'POST /login'],
  ['sessions belong to AMQP 1.0, which Leveret does not speak', 'GET /connections/:name/sessions'],
  [
    'Leveret has no database of statistics; it reads them from the queues and connections themselves',
    'DELETE /reset',
    'DELETE /reset/:node',
  ],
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
