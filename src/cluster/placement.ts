import type { Member, View } from './registry.ts';

/**
 * Where each vhost that no member holds should go: to the node that it is meant for if that is running, and otherwise
 * to the one that owns fewest. Every node works this out for itself, and gets the same answer from the same view.
 */
export function placeOrphans(view: View, keyspaceIds: Iterable<number>): Map<number, Member> {
  const candidates = [...view.members.values()]
    .filter(({ leaving }) => !leaving)
    .map((member) => ({ member, owned: 0 }));
  const placed = new Map<number, Member>();
  const unassigned: number[] = [];
  for (const id of keyspaceIds) {
    const { holder = null, meantFor = null } = view.leases.get(id) ?? {};
    const home = candidates.find(({ member }) => member.name === meantFor);
    if (home !== undefined) home.owned++;
    if (holder !== null) continue;
    if (home === undefined) unassigned.push(id);
    else placed.set(id, home.member);
  }
  if (candidates.length === 0) return placed;
  for (const id of unassigned.sort((a, b) => a - b)) {
    const emptiest = candidates.reduce((best, candidate) => (candidate.owned < best.owned ? candidate : best));
    emptiest.owned++;
    placed.set(id, emptiest.member);
  }
  return placed;
}
