/**
 * What the nodes of a cluster ask of each other's API. Nodes of two releases meet in an upgrade, so questions, requests,
 * replies, the names of routes and their shares may gain fields, and may neither lose nor change any.
 */

import { parseExactJson } from '../../base/exact-json.ts';
import type { Pacer } from '../../base/pacer.ts';
import type { Broker } from '../../broker/broker.ts';
import type { ImportQuestion } from '../../definitions/import.ts';
import { VhostNotServed } from '../../model/errors.ts';
import type { Peers } from '../node-control.ts';
import { ApiError, unavailable } from './errors.ts';
import { jsonText } from './json.ts';

export type Question = { readonly kind: 'route' | 'share'; readonly request: unknown } | ImportQuestion;

type PeerAnswer<Result> =
  | { readonly result: Result }
  | { readonly refusal: { readonly status: number; readonly code: string; readonly reason: string } };

async function askPeer<Result>(
  peers: Peers,
  pacer: Pacer,
  node: string,
  question: Question,
  left?: AbortSignal,
): Promise<Result> {
  const text = await peers.ask(node, await jsonText(question, pacer), left).catch((error: Error) => {
    throw unavailable(`node '${node}' did not answer: ${error.message}`);
  });
  const answer: PeerAnswer<Result> = parseExactJson(text);
  if ('refusal' in answer) throw new ApiError(answer.refusal.status, answer.refusal.code, answer.refusal.reason);
  return answer.result;
}

/** Leaves out the nodes that are away or stopped. */
export async function askOthers<Result>(peers: Peers | undefined, pacer: Pacer, question: Question): Promise<Result[]> {
  if (!peers) return [];
  const outcomes = await Promise.allSettled(
    peers.others().map((node) => askPeer<Result>(peers, pacer, node, question)),
  );
  return outcomes.flatMap((outcome) => {
    if (outcome.status === 'fulfilled') return [outcome.value];
    if (outcome.reason instanceof ApiError && outcome.reason.status === 503) return [];
    throw outcome.reason;
  });
}

/** Runs `here` if this node has the vhost, and otherwise asks the node that does. */
export async function atOwner<Result>(
  { broker, peers }: { readonly broker: Broker; readonly peers?: Peers | undefined },
  vhost: string,
  question: Question,
  here: () => Promise<Result>,
  left?: AbortSignal,
): Promise<Result> {
  if (!peers || (await broker.vhosts.whenReady(vhost))) return here();
  const owner = await peers.ownerOf(vhost);
  if (owner === undefined) throw new VhostNotServed(vhost);
  return owner === broker.context.settings.nodeName
    ? here()
    : askPeer(peers, broker.context.tasks.pacer, owner, question, left);
}
