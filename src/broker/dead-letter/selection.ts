import { type MessageFilter, testOf } from '../../model/message-filter.ts';
import type { Queue, QueuedMessage } from '../../queue/queue.ts';
import type { Vhost } from '../vhost/vhost.ts';

/** Which messages of a queue an operator means. */
export interface Selection extends MessageFilter {
  /** As browsing gives them. */
  readonly ids?: readonly string[] | undefined;
  /** At most this many are acted on. */
  readonly count?: number | undefined;
  /** Counts, and changes nothing. */
  readonly dryRun?: boolean | undefined;
  /** Ends a dry run early. A real one goes on, so that a broken connection does not leave it half done. */
  readonly isAbandoned?: () => boolean;
}

/**
 * Calls `act` for each selected message that the queue held at the start, until `act` has returned true `count` times.
 * Ids and filters also reach unacked messages, since one that a consumer keeps returning is unacked most of the time.
 * Resolves once the changes are on disk, with the ids that name no message.
 */
export async function actOn(
  vhost: Vhost,
  queue: Queue,
  selection: Selection,
  act: (queued: QueuedMessage) => boolean,
): Promise<string[]> {
  const test = testOf(selection);
  const missing = new Set(selection.ids);
  let left = selection.count ?? Infinity;
  const visit = (queued: QueuedMessage): boolean => {
    if (left > 0 && !vhost.stopping && (test?.(queued.message) ?? true) && act(queued)) left--;
    return left > 0 && !vhost.stopping && !(selection.dryRun && selection.isAbandoned?.());
  };
  if (!selection.ids) await queue.browse(0, visit, { unacked: test !== undefined, isScan: true });
  for (const id of missing) {
    if (vhost.store.pacer.mustRest()) await vhost.store.pacer.rest();
    await queue.find(id, (queued) => missing.delete(id) && visit(queued));
  }
  queue.wake();
  await vhost.whenDurable();
  return [...missing];
}
