/** RabbitMQ's feature flags and deprecations, which tools ask for before they rely on a behaviour. */
import { z } from 'zod';
import { badRequest } from '../api/errors.ts';
import { type ApiRoute, route } from '../api/route.ts';

/** The flags that stand for a behaviour which Leveret has. Those about RabbitMQ's insides are left out. */
const FLAGS: Readonly<Record<string, string>> = {
  detailed_queues_endpoint: 'The route /api/queues/detailed',
  drop_unroutable_metric: 'Unroutable messages are counted',
  empty_basic_get_metric: 'Fetches from an empty queue are counted',
  implicit_default_bindings: 'The default exchange needs no stored bindings',
  maintenance_mode_status: 'A node can be drained and revived',
  quorum_queue: 'The queue type quorum',
  rabbit_exchange_type_local_random: 'The exchange type x-local-random',
  stream_filtering: 'Consumers of a stream may filter it',
  stream_queue: 'The queue type stream',
  user_limits: "Limits on a user's connections and channels",
  virtual_host_metadata: 'Descriptions, tags and default queue types of vhosts',
};

export const featureFlag = z.object({
  name: z.string(),
  desc: z.string(),
  doc_url: z.string(),
  state: z.literal('enabled'),
  stability: z.literal('required'),
  provided_by: z.string(),
});

const FIXED = { doc_url: '', state: 'enabled', stability: 'required', provided_by: 'leveret' } as const;

const deprecations = (path: `/${string}`): ApiRoute =>
  route(`GET ${path}`, {
    summary: 'An empty list: Leveret withdraws no feature',
    role: 'monitoring',
    runsOn: 'process',
    answer: z.array(z.object({})),
    handle: () => [],
  });

export const FEATURE_ROUTES: readonly ApiRoute[] = [
  route('GET /feature-flags', {
    summary: "List those of RabbitMQ's feature flags whose behaviour Leveret has. All are always on",
    role: 'management',
    runsOn: 'process',
    answer: z.array(featureFlag),
    handle: () => Object.entries(FLAGS).map(([name, desc]) => ({ name, desc, ...FIXED })),
  }),
  route('PUT /feature-flags/:name/enable', {
    summary: 'Succeed if the flag is in that list',
    role: 'administrator',
    handle(context) {
      const name = context.param('name');
      if (!Object.hasOwn(FLAGS, name))
        throw badRequest(`unsupported: Leveret does not have the feature flag '${name}'`);
    },
  }),
  deprecations('/deprecated-features'),
  deprecations('/deprecated-features/used'),
];
