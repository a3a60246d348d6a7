import type { GroupReport, GroupStatus, Queue, QueuedMessage } from '../../queue.ts';
import type { Groups } from './groups.ts';

/** When this many groups have been counted, the shorter half of them is forgotten. */
const MOST_COUNTED_GROUPS = 32_768;

interface Tally {
  readonly key: string;
  messages: number;
  isRetrying: boolean;
}

const longestFirst = (tallies: Map<string, Tally>, count: number): Tally[] =>
  [...tallies.values()].sort((a, b) => b.messages - a.messages).slice(0, count);

/** Reads the whole queue, since nothing counts a group's messages as they come and go. */
export async function reportGroups(
  queue: Queue,
  groups: Groups,
  limit: number,
  isAbandoned: () => boolean,
): Promise<GroupReport> {
  let tallies = new Map<string, Tally>();
  let ungrouped = 0;
  let isExact = true;
  const count = ({ message, state }: QueuedMessage): boolean => {
    if (isAbandoned()) {
      isExact = false;
      return false;
    }
    if (state === 'parked') return true;
    const key = groups.keyOf(message);
    if (key === undefined) {
      ungrouped++;
      return true;
    }
    if (tallies.size >= MOST_COUNTED_GROUPS && !tallies.has(key)) {
      tallies = new Map(longestFirst(tallies, MOST_COUNTED_GROUPS / 2).map((tally) => [tally.key, tally]));
      isExact = false;
    }
    const tally = tallies.get(key) ?? { key, messages: 0, isRetrying: false };
    tallies.set(key, tally);
    tally.messages++;
    tally.isRetrying ||= state === 'waiting';
    return true;
  };
  await queue.browse(0, count, { isScan: true });
  const statusOf = ({ key, messages, isRetrying }: Tally): GroupStatus => {
    const group = groups.withKey(key);
    if (!group?.holdCount) return { key, messages, waitsFor: 'turn', receiver: undefined };
    return { key, messages, waitsFor: isRetrying ? 'retry' : 'ack', receiver: isRetrying ? undefined : group.receiver };
  };
  return { groups: longestFirst(tallies, limit).map(statusOf), ungrouped, isExact };
}
