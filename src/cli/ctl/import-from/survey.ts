/** What a move will do, what it cannot, and what will be different afterwards. */

import { compilePattern } from '../../../base/pattern.ts';
import type { ImportReport } from '../../../management/api-types.ts';
import { LINK_COMPONENTS } from '../../../model/links/components.ts';
import { INTERNAL_PURPOSE, SHOVEL_PURPOSE } from '../../../model/links/hops.ts';
import { RESERVED_PREFIX } from '../../../model/names.ts';
import type { Definitions, Source, SourceExchange, SourceQueue } from './source.ts';

export interface Note {
  readonly subject: string;
  readonly reason: string;
}

export interface Survey {
  readonly movable: SourceQueue[];
  readonly cannotMove: Note[];
  readonly differences: Note[];
}

const NAMES_SHOWN = 5;

export const labelOf = (kind: string, { name, vhost }: { name: unknown; vhost?: unknown }): string =>
  `${kind} '${name}'${vhost === undefined ? '' : ` in vhost '${vhost}'`}`;

function mayRead(user: string, queue: SourceQueue, { permissions }: Definitions): boolean {
  const pattern = permissions?.find((grant) => grant.user === user && grant.vhost === queue.vhost)?.read;
  // A user from another backend than RabbitMQ's own has no entry, and its rights show only on trying.
  if (typeof pattern !== 'string') return !permissions?.some((grant) => grant.user === user);
  return pattern !== '' && compilePattern(pattern).test(queue.name);
}

/** One note for all that have a trait, since thousands of queues may. */
function noteOn<Item extends { name?: unknown }>(kind: string, items: readonly Item[], reason: string): Note[] {
  if (items.length === 0) return [];
  const names = items.slice(0, NAMES_SHOWN).map(({ name }) => `'${name}'`);
  const more = items.length > NAMES_SHOWN ? ` and ${items.length - NAMES_SHOWN} more` : '';
  return [{ subject: `${kind} ${names.join(', ')}${more}`, reason }];
}

function differencesIn(queues: SourceQueue[], exchanges: SourceExchange[], { parameters = [] }: Definitions): Note[] {
  const ofType = (wanted: string): SourceQueue[] => queues.filter(({ type }) => type === wanted);
  const hasTtl = (queue: SourceQueue): boolean =>
    (queue.arguments?.['x-message-ttl'] ?? queue.effective_policy_definition?.['message-ttl']) !== undefined;
  const isConsumed = ({ consumers, type }: SourceQueue): boolean => Boolean(consumers) && type !== 'stream';
  const links = parameters.filter(({ component }) => LINK_COMPONENTS.includes(`${component}`));
  const hashing = exchanges.filter(({ type }) => type === 'x-consistent-hash' || type === 'x-modulus-hash');
  const ofStomp = queues.filter(({ name, auto_delete }) => name.startsWith('stomp-subscription-') && !auto_delete);
  return [
    ...noteOn('quorum queue', ofType('quorum'), 'the type replicates nothing here; a cluster on PostgreSQL does'),
    ...noteOn('stream', ofType('stream'), "the copy's offsets start at 0, and its times are those of the copying"),
    ...noteOn('queue', queues.filter(hasTtl), 'the time to live of a moved message starts again'),
    ...noteOn('queue', queues.filter(isConsumed), 'its consumers on RabbitMQ keep taking messages during the move'),
    ...noteOn('queue', ofStomp, 'its STOMP subscriber gets a new, empty queue here, unless it sends x-queue-name'),
    ...noteOn('exchange', hashing, 'a key may go to another queue here than the one that has its backlog'),
    ...noteOn('link', links, 'it starts here at once, and also runs on RabbitMQ until you delete it there'),
  ];
}

export async function survey(source: Source, file: Definitions, { skipped }: ImportReport): Promise<Survey> {
  const [queues, exchanges] = await Promise.all([source.queues(), source.exchanges()]);
  const { username } = source.amqp;
  const exported = new Set(file.queues?.map((queue) => labelOf('queue', { name: queue.name, vhost: queue.vhost })));
  const obstacleTo = (queue: SourceQueue): string | undefined => {
    if (queue.exclusive) return 'it is exclusive to a connection';
    if (queue.name.startsWith(RESERVED_PREFIX)) return 'the broker has named it, so no client could find it here';
    if (queue.arguments?.[INTERNAL_PURPOSE] === SHOVEL_PURPOSE)
      return "it is a shovel's buffer, which that shovel empties";
    return mayRead(username, queue, file) ? undefined : `'${username}' may not read it on RabbitMQ`;
  };
  const leftOut = new Set(skipped.filter(({ exists }) => !exists).map((entry) => labelOf(entry.kind, entry)));
  const movable: SourceQueue[] = [];
  const cannotMove = skipped.map((entry) => ({ subject: labelOf(entry.kind, entry), reason: entry.reason }));
  for (const queue of queues) {
    const reason = obstacleTo(queue);
    if (reason) cannotMove.push({ subject: `the messages of ${labelOf('queue', queue)}`, reason });
    else if (exported.has(labelOf('queue', queue)) && !leftOut.has(labelOf('queue', queue))) movable.push(queue);
  }
  for (const exchange of exchanges.filter(({ type }) => type === 'x-delayed-message')) {
    const subject = `what waits in ${labelOf('exchange', exchange)} (${exchange.messages_delayed ?? 0} messages)`;
    cannotMove.push({ subject, reason: 'it can be read only once it is due; --follow moves it then' });
  }
  if (source.overview.listeners?.some(({ protocol }) => protocol.includes('mqtt'))) {
    cannotMove.push({ subject: "MQTT's retained messages", reason: 'RabbitMQ does not list them; publish them again' });
  }
  return { movable, cannotMove, differences: differencesIn(movable, exchanges, file) };
}
