/** The answers of the HTTP API, for the console and the command line. The schemas beside the routes describe them. */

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
export type Rate = z.infer<typeof common.rate>;

export type Session = z.infer<typeof users.session>;

export type LoginTrial = z.infer<typeof logins.trialResult>;

export type Whoami = z.infer<typeof users.whoami>;

export type Overview = z.infer<typeof overview.overview>;

export type Alarm = z.infer<typeof nodes.alarm>;
export type Listener = z.infer<typeof nodes.listener>;
export type Node = z.infer<typeof nodes.node>;

export type Health = z.infer<typeof health.health>;

export type Queue = z.infer<typeof queues.queue>;
export type QueueDetail = z.infer<typeof queues.queueDetail>;
export type GroupReport = z.infer<typeof queues.groupReport>;
export type Group = z.infer<typeof queues.group>;

export type EffectiveSetting = z.infer<typeof policies.effectiveSetting>;

export type Exchange = z.infer<typeof exchanges.exchange>;

export type Binding = z.infer<typeof bindings.binding>;

export type Impact = z.infer<typeof impact.impact>;
export type ConnectionImpact = z.infer<typeof impact.connectionImpact>;

export type Topology = z.infer<typeof topology.topology>;
export type TopologyNode = z.infer<typeof topology.topologyNode>;
export type TopologyEdge = z.infer<typeof topology.topologyEdge>;

export type PublishResult = z.infer<typeof messages.publishResult>;
export type Explanation = z.infer<typeof messages.explanation>;
export type ExplainStep = z.infer<typeof messages.explainStep>;
export type Message = z.infer<typeof messages.message>;
export type BrowsedMessage = z.infer<typeof messages.browsedMessage>;
export type ReplayResult = z.infer<typeof messages.replayResult>;
export type DelayedMessage = z.infer<typeof messages.delayedMessage>;
export type ReleaseResult = z.infer<typeof messages.releaseResult>;
export type WatchedEvents = z.infer<typeof watchedEvents>;
export type BrowsedPage = z.infer<typeof messages.browsedPage>;
export type ExportedBatch = z.infer<typeof messages.exportedBatch>;
export type ActionResult = z.infer<typeof messages.actionResult>;
export type DelayedPage = z.infer<typeof messages.delayedPage>;
export type BacklogResult = z.infer<typeof messages.backlogResult>;
export type DelayedContent = z.infer<typeof messages.delayedContent>;
export type DropTotal = z.infer<typeof messages.dropTotal>;
export type Drop = z.infer<typeof messages.drop>;

export type StreamInfo = z.infer<typeof streams.streamInfo>;
export type Truncation = z.infer<typeof streams.truncation>;
export type StreamPlace = z.infer<typeof streams.place>;

export type Connection = z.infer<typeof clients.connection>;
export type Channel = z.infer<typeof clients.channel>;
export type ChannelDetail = z.infer<typeof clients.channelDetail>;
export type Consumer = z.infer<typeof clients.consumer>;

export type Policy = z.infer<typeof policies.policy>;
export type PolicyPreview = z.infer<typeof policies.policyPreview>;

export type User = z.infer<typeof users.user>;

export type Permission = z.infer<typeof permissions.permission>;
export type TopicPermission = z.infer<typeof permissions.topicPermission>;

export type Vhost = z.infer<typeof vhosts.vhost>;

export type VhostLimits = z.infer<typeof limits.vhostLimits>;
export type UserLimits = z.infer<typeof limits.userLimits>;

export type Parameter = z.infer<typeof parameters.parameter>;

export type Shovel = z.infer<typeof links.shovel>;
export type FederationLink = z.infer<typeof links.federationLink>;

export type GlobalParameter = z.infer<typeof parameters.globalParameter>;

export type ImportReport = z.infer<typeof definitions.importReport>;

/** GET /sign-on, without a login: the ways into the console. POST /sign-on begins the code flow with one of them. */
export interface SignOnOffer {
  readonly passwords: boolean;
  readonly providers: readonly { readonly id: string; readonly label?: string; readonly portal_url?: string }[];
}
/** A browser whose sign-on has failed comes back to `#/?sign_on=` and one of these. */
export type SignOnFailure = 'refused' | 'no_tag';
