import type { ApiRoute } from '../api/route.ts';
import { BINDING_ROUTES } from './bindings/routes.ts';
import { CLIENT_ROUTES } from './clients/routes.ts';
import { DEFINITION_ROUTES } from './definitions/routes.ts';
import { DELAYED_ROUTES } from './delayed.ts';
import { DROP_ROUTES } from './drops.ts';
import { EXCHANGE_ROUTES } from './exchanges/routes.ts';
import { FEATURE_ROUTES } from './features.ts';
import { HEALTH_ROUTES } from './health/routes.ts';
import { LIMIT_ROUTES } from './limits/routes.ts';
import { LINK_ROUTES } from './links/routes.ts';
import { LOGIN_ROUTES } from './logins/routes.ts';
import { ACTION_ROUTES } from './messages/actions.ts';
import { BACKLOG_ROUTE } from './messages/backlog.ts';
import { BROWSING_ROUTES } from './messages/browsing.ts';
import { MESSAGE_ROUTES } from './messages/routes.ts';
import { NODE_ROUTES } from './nodes/routes.ts';
import { UPKEEP_ROUTES } from './nodes/upkeep.ts';
import { OVERVIEW_ROUTE } from './overview/routes.ts';
import { PARAMETER_ROUTES } from './parameters/routes.ts';
import { PERMISSION_ROUTES } from './permissions/routes.ts';
import { POLICY_ROUTES } from './policies/routes.ts';
import { PUBLISHING_ROUTES } from './publishing/routes.ts';
import { DELIVERY_ROUTES } from './queues/delivery.ts';
import { QUEUE_ROUTES } from './queues/routes.ts';
import { STREAM_ROUTES } from './streams/routes.ts';
import { TOPOLOGY_ROUTE } from './topology/routes.ts';
import { UNSUPPORTED_ROUTES } from './unsupported.ts';
import { USER_ROUTES } from './users/routes.ts';
import { VHOST_ROUTES } from './vhosts/routes.ts';
import { WATCH_ROUTES } from './watches.ts';

/** Everything under /api. Of two routes that match a path, the first is taken. */
export const ROUTES: readonly ApiRoute[] = [
  OVERVIEW_ROUTE,
  ...NODE_ROUTES,
  ...UPKEEP_ROUTES,
  ...FEATURE_ROUTES,
  ...HEALTH_ROUTES,
  ...QUEUE_ROUTES,
  ...DELIVERY_ROUTES,
  TOPOLOGY_ROUTE,
  ...EXCHANGE_ROUTES,
  ...BINDING_ROUTES,
  ...PUBLISHING_ROUTES,
  ...MESSAGE_ROUTES,
  ...STREAM_ROUTES,
  ...BROWSING_ROUTES,
  ...ACTION_ROUTES,
  BACKLOG_ROUTE,
  ...DELAYED_ROUTES,
  ...DROP_ROUTES,
  ...WATCH_ROUTES,
  ...CLIENT_ROUTES,
  ...VHOST_ROUTES,
  ...USER_ROUTES,
  ...LOGIN_ROUTES,
  ...PERMISSION_ROUTES,
  ...LIMIT_ROUTES,
  ...POLICY_ROUTES,
  ...PARAMETER_ROUTES,
  ...LINK_ROUTES,
  ...DEFINITION_ROUTES,
  ...UNSUPPORTED_ROUTES,
];
