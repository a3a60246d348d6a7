import { unescape as decodePercent } from 'node:querystring';
import { allOf } from '../../../base/iterables.ts';
import { closeAll, consumersOf } from '../../../broker/node/clients.ts';
import type { Client } from '../../../broker/session/client.ts';
import type { Subscription } from '../../../broker/session/receivers.ts';
import type { Session } from '../../../broker/session/session.ts';
import { found, notAllowed, notFound } from '../../api/errors.ts';
import { render } from '../../api/listing.ts';
import type { RequestContext } from '../../api/request-context.ts';
import { type ApiRoute, list, scatterGather } from '../../api/route.ts';
import type { ChannelDetail } from '../../api-types.ts';
import { connectionImpact } from '../impact/schemas.ts';
import { impactOfClosing } from '../impact/view.ts';
import * as schemas from './schemas.ts';
import { channelName, channelView, connectionView, consumerView, describeConsumers } from './view.ts';

/** Those of this node that the user may see, as far as the path narrows them. */
function connectionsOf(context: RequestContext): Client[] {
  const { clients } = context.broker;
  const all = context.request.params.vhost === undefined ? clients.all : clients.inVhost(context.vhost.name);
  return [...all].filter(
    ({ info: { name, user, principal } }) =>
      context.fits('name', name) && context.fits('user', user) && context.actor.mayWatchClientsOf(principal),
  );
}

const channelsOf = (context: RequestContext): Iterable<Session> =>
  allOf(connectionsOf(context), ({ sessions }) => sessions.values());

const consumersIn = ({ vhosts }: RequestContext): Iterable<Subscription> =>
  allOf(vhosts, ({ topology }) => allOf(topology.queues.values(), consumersOf));

/** Returns how many it closed on this node. */
function close(context: RequestContext): number {
  const { actor, request } = context;
  const connections = connectionsOf(context);
  if (connections.some(({ info }) => !actor.isSameUser(info.principal)) && !actor.is('administrator')) {
    throw notAllowed("Only an administrator may close another user's connection");
  }
  // A header holds ASCII only, so other text comes escaped.
  closeAll(connections, decodePercent(request.headers['x-reason'] ?? 'Closed via management plugin'));
  return connections.length;
}

async function channelDetails(context: RequestContext): Promise<ChannelDetail[]> {
  const channel = [...channelsOf(context)].find((each) => channelName(each) === context.param('channel'));
  if (!channel) return [];
  const facts = render(channelView(context), channel);
  return [{ ...facts, consumer_details: await describeConsumers(context, channel.subscriptions.values()) }];
}

const role = 'management';
const CONNECTIONS = {
  summary: 'List connections',
  role,
  item: schemas.connection,
  items: connectionsOf,
  view: connectionView,
} as const;
const CHANNELS = {
  summary: 'List channels',
  role,
  item: schemas.channel,
  items: channelsOf,
  view: channelView,
} as const;
const CONSUMERS = {
  summary: 'List consumers',
  role,
  item: schemas.consumer,
  items: consumersIn,
  view: consumerView,
} as const;

export const CLIENT_ROUTES: readonly ApiRoute[] = [
  list('/connections', CONNECTIONS),
  list('/vhosts/:vhost/connections', CONNECTIONS),
  list('/connections/username/:user', CONNECTIONS),
  scatterGather('GET /connections/:name', {
    summary: 'Show a connection',
    role,
    answer: schemas.connection,
    share: (context) => connectionsOf(context).map((connection) => render(connectionView(context), connection)),
    merge: (shares) => found(shares.flat()[0]),
  }),
  scatterGather('GET /connections/:name/impact', {
    summary: 'Show what closing a connection would take along',
    role,
    answer: connectionImpact,
    share: (context) => connectionsOf(context).map(impactOfClosing),
    merge: (shares, context) => context.found(shares.flat()[0], `connection '${context.param('name')}'`),
  }),
  scatterGather('DELETE /connections/:name', {
    summary: 'Close a connection, with the header X-Reason as the reason',
    role,
    share: close,
    merge(counts, context) {
      if (counts.every((count) => count === 0)) throw notFound();
      context.audit('Connection closed by an operator', { connection: context.param('name') });
    },
  }),
  scatterGather('DELETE /connections/username/:user', {
    summary: "Close a user's connections",
    role,
    share: close,
    merge(counts, context) {
      const connections = counts.reduce((sum, count) => sum + count);
      context.audit('Connections closed by an operator', { targetUser: context.param('user'), connections });
    },
  }),
  list('/channels', CHANNELS),
  list('/vhosts/:vhost/channels', CHANNELS),
  list('/connections/:name/channels', CHANNELS),
  scatterGather('GET /channels/:channel', {
    summary: 'Show a channel with its consumers',
    role,
    answer: schemas.channelDetail,
    share: channelDetails,
    merge: (shares) => found(shares.flat()[0]),
  }),
  list('/consumers', CONSUMERS),
  list('/consumers/:vhost', CONSUMERS),
];
