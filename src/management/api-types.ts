/**
 * The answers of the HTTP API, for the console and the command line. Import them with `import type`.
 *
 * Paths are under /api. Each `:segment` is passed through `pathSegment`; the default exchange is `amq.default`
 * in a path and `''` in an answer. PUT answers 201 or 204 and DELETE 204, with no body. Every refusal is a `Failure`.
 *
 * Lists answer an array, or a `Page` when `page` is given. They take `page`, `page_size` (to 500), `name`,
 * `use_regex`, `sort`, `sort_reverse` and `columns`; the last three know dotted paths.
 *
 * The console sends `X-Leveret-Console: 1` with every request. The session cookie counts only beside that header, which
 * another site cannot add. With it, 401 means "log in" and never opens the browser's dialog, and 403 "not allowed".
 */

import type { z } from 'zod';
import type * as definitions from '../definitions/report.ts';
import type * as common from './api/schemas.ts';
import type * as bindings from './resources/bindings/schemas.ts';
import type * as clients from './resources/clients/schemas.ts';
import type * as exchanges from './resources/exchanges/schemas.ts';
import type { featureFlag } from './resources/features.ts';
import type * as health from './resources/health/schemas.ts';
import type * as impact from './resources/impact/schemas.ts';
import type * as limits from './resources/limits/schemas.ts';
import type * as links from './resources/links/schemas.ts';
import type * as logins from './resources/logins/schemas.ts';
import type * as messages from './resources/messages/schemas.ts';
import type * as nodes from './resources/nodes/schemas.ts';
import type * as overview from './resources/overview/schemas.ts';
import type * as parameters from './resources/parameters/schemas.ts';
import type * as permissions from './resources/permissions/schemas.ts';
import type * as policies from './resources/policies/schemas.ts';
import type * as queues from './resources/queues/schemas.ts';
import type * as streams from './resources/streams/schemas.ts';
import type * as topology from './resources/topology/schemas.ts';
import type * as users from './resources/users/schemas.ts';
import type * as vhosts from './resources/vhosts/schemas.ts';
import type { watchedEvents } from './resources/watches.ts';

export type FeatureFlag = z.infer<typeof featureFlag>;
export type Certificate = z.infer<typeof nodes.certificate>;
export type Failure = z.infer<typeof common.failure>;
export type SessionEnd = NonNullable<Failure['session_ended']>;
export type Page<Item> = z.infer<typeof common.pageCounts> & { items: Item[] };
export type Table = z.infer<typeof common.table>;
export type ObjectKind = z.infer<typeof common.objectKind>;

/**
 * `?msg_rates_age=600&msg_rates_incr=5` (seconds) adds `samples` to message stats, `lengths_…` to backlogs, `data_rates_…`
 * to a connection's bytes and `node_stats_…` to memory and disk. A counter's samples are running totals. Ten minutes are kept.
 */
export type Rate = z.infer<typeof common.rate>;

/** POST /session `{ username, password }` logs in, GET /session asks who is, DELETE /session logs out. */
export type Session = z.infer<typeof users.session>;
/** GET /sign-on, without a login: the ways into the console. POST /sign-on begins the code flow with one of them. */
export interface SignOnOffer {
  readonly passwords: boolean;
  readonly providers: readonly { readonly id: string; readonly label?: string; readonly portal_url?: string }[];
}
/** A browser whose sign-on has failed comes back to `#/?sign_on=` and one of these. */
export type SignOnFailure = 'refused' | 'no_tag';
/** POST /auth/try-login (tag `administrator`) */
export type LoginTrial = z.infer<typeof logins.trialResult>;
/** GET /whoami */
export type Whoami = z.infer<typeof users.whoami>;

/** GET /overview, over the vhosts that the user may see; `?vhost=` narrows it to one. */
export type Overview = z.infer<typeof overview.overview>;
export type Alarm = z.infer<typeof nodes.alarm>;
export type Listener = z.infer<typeof nodes.listener>;
/** GET /nodes, /nodes/:node (tag `monitoring`) */
export type Node = z.infer<typeof nodes.node>;
/** GET /health/checks/…, /aliveness-test/:vhost. 503 when failed. */
export type Health = z.infer<typeof health.health>;

/** GET /queues, /queues/:vhost */
export type Queue = z.infer<typeof queues.queue>;
/**
 * GET, PUT `{ durable, auto_delete, arguments }` and DELETE (`?if-empty=true`, `?if-unused=true`) /queues/:vhost/:name.
 * DELETE /queues/:vhost/:name/contents purges.
 */
export type QueueDetail = z.infer<typeof queues.queueDetail>;
/** GET /queues/:vhost/:name/groups. PUT /queues/:vhost/:name/pause and …/resume have no body. */
export type GroupReport = z.infer<typeof queues.groupReport>;
export type Group = z.infer<typeof queues.group>;
export type EffectiveSetting = z.infer<typeof policies.effectiveSetting>;

/** GET /exchanges, /exchanges/:vhost. GET, PUT `{ type, durable, auto_delete, internal, arguments }` and DELETE /exchanges/:vhost/:name */
export type Exchange = z.infer<typeof exchanges.exchange>;

/**
 * GET /bindings, /bindings/:vhost, /queues/:vhost/:name/bindings, /exchanges/:vhost/:name/bindings/source and
 * …/destination. POST `{ routing_key, arguments }` to /bindings/:vhost/e/:source/q/:destination (`e` in place of `q` for
 * an exchange); DELETE the same path followed by /:properties_key.
 */
export type Binding = z.infer<typeof bindings.binding>;

/** GET of a queue's, an exchange's or a binding's path followed by /impact */
export type Impact = z.infer<typeof impact.impact>;
/** GET /connections/:name/impact */
export type ConnectionImpact = z.infer<typeof impact.connectionImpact>;

/**
 * GET /topology/:vhost, with `limit` objects at most (150). `?queue=` or `?exchange=` gives what lies within `depth`
 * steps (2) of one object. Unbound `amq.*` exchanges and the default exchange's own bindings are left out.
 */
export type Topology = z.infer<typeof topology.topology>;
export type TopologyNode = z.infer<typeof topology.topologyNode>;
export type TopologyEdge = z.infer<typeof topology.topologyEdge>;

/** POST /exchanges/:vhost/:name/publish `{ routing_key, properties, payload, payload_encoding }` */
export type PublishResult = z.infer<typeof messages.publishResult>;
/** POST /exchanges/:vhost/:name/explain `{ routing_key, headers }` */
export type Explanation = z.infer<typeof messages.explanation>;
export type ExplainStep = z.infer<typeof messages.explainStep>;
/** An array of them from POST /queues/:vhost/:name/get `{ count, ackmode, encoding, truncate }` */
export type Message = z.infer<typeof messages.message>;
/** A `Page` of them from GET /queues/:vhost/:name/messages?page=&page_size=&truncate=&encoding= */
export type BrowsedMessage = z.infer<typeof messages.browsedMessage>;
/** POST /queues/:vhost/:name/replay `{ count?, ids?, reason?, to?, only_dead? }` */
export type ReplayResult = z.infer<typeof messages.replayResult>;
/**
 * A `Page` of them from GET /delayed/:vhost/:exchange. DELETE /delayed/:vhost/:exchange/:message_id cancels, and POST to
 * that path followed by /release delivers now.
 */
export type DelayedMessage = z.infer<typeof messages.delayedMessage>;
/** The answer to a release with `?explain=true` */
export type ReleaseResult = z.infer<typeof messages.releaseResult>;
/** GET /dropped-totals, /dropped-totals/:vhost */
export type WatchedEvents = z.infer<typeof watchedEvents>;
export type BrowsedPage = z.infer<typeof messages.browsedPage>;
export type ExportedBatch = z.infer<typeof messages.exportedBatch>;
export type ActionResult = z.infer<typeof messages.actionResult>;
export type DelayedContent = z.infer<typeof messages.delayedContent>;
export type DropTotal = z.infer<typeof messages.dropTotal>;
/** A `Page` of them, newest first, from GET /dropped/:vhost and /dropped */
export type Drop = z.infer<typeof messages.drop>;

export type StreamInfo = z.infer<typeof streams.streamInfo>;
/** POST /queues/:vhost/:name/truncate `{ before }` */
export type Truncation = z.infer<typeof streams.truncation>;
/** GET /stream-places[/:vhost[/:name]]. PUT `{ to }` and DELETE /stream-places/:vhost/:name/:kind/:place */
export type StreamPlace = z.infer<typeof streams.place>;

/** GET /connections, /vhosts/:vhost/connections. GET and DELETE (header `X-Reason`) /connections/:name */
export type Connection = z.infer<typeof clients.connection>;
/** GET /channels, /vhosts/:vhost/channels, /connections/:name/channels */
export type Channel = z.infer<typeof clients.channel>;
/** GET /channels/:name */
export type ChannelDetail = z.infer<typeof clients.channelDetail>;
/** GET /consumers, /consumers/:vhost */
export type Consumer = z.infer<typeof clients.consumer>;

/**
 * GET /policies, /policies/:vhost. GET, PUT `{ pattern, definition, priority, 'apply-to' }` and DELETE
 * /policies/:vhost/:name (tag `policymaker`). The same under /operator-policies (tag `administrator`).
 */
export type Policy = z.infer<typeof policies.policy>;
/** POST /policy-preview/:vhost `{ pattern, 'apply-to', priority, name, operator }`; all but `pattern` are optional. */
export type PolicyPreview = z.infer<typeof policies.policyPreview>;

/** GET /users. GET, PUT `{ password, tags }` (no `password` keeps the old one) and DELETE /users/:name */
export type User = z.infer<typeof users.user>;
/** GET /permissions, /users/:user/permissions, /vhosts/:vhost/permissions. GET, PUT, DELETE /permissions/:vhost/:user */
export type Permission = z.infer<typeof permissions.permission>;
/** As permissions, under `topic-permissions`. DELETE /topic-permissions/:vhost/:user/:exchange removes one. */
export type TopicPermission = z.infer<typeof permissions.topicPermission>;
/**
 * GET /vhosts. GET, PUT `{ description, tags, default_queue_type, tracing }` and DELETE /vhosts/:vhost.
 * POST and DELETE /vhosts/:vhost/deletion/protection; a protected vhost's DELETE is 412.
 */
export type Vhost = z.infer<typeof vhosts.vhost>;
/** GET /vhost-limits, /vhost-limits/:vhost. PUT `{ value }` and DELETE /vhost-limits/:vhost/max-queues, …/max-connections */
export type VhostLimits = z.infer<typeof limits.vhostLimits>;
/** GET /user-limits, /user-limits/:user. PUT `{ value }` and DELETE /user-limits/:user/max-channels, …/max-connections */
export type UserLimits = z.infer<typeof limits.userLimits>;
/** GET /parameters[/:component[/:vhost[/:name]]] */
export type Parameter = z.infer<typeof parameters.parameter>;
/** GET /shovels, /shovels/:vhost. GET and DELETE /shovels/vhost/:vhost/:name; DELETE that path followed by /restart */
export type Shovel = z.infer<typeof links.shovel>;
/** GET /federation-links[/:vhost][/state/down]. DELETE /federation-links/vhost/:vhost/:id/:node/restart */
export type FederationLink = z.infer<typeof links.federationLink>;
/** GET /global-parameters[/:name] */
export type GlobalParameter = z.infer<typeof parameters.globalParameter>;

/**
 * GET /definitions and /definitions/:vhost export. POST imports, and answers 204, or 200 with this if anything was skipped
 * or with `?report=true`.
 */
export type ImportReport = z.infer<typeof definitions.importReport>;
