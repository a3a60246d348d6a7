/** How far a federated message may travel. Each crossing adds an entry to the front of one of its headers. */
import type { Field } from '../../codec/field-table.ts';
import { textOf } from '../../codec/field-values.ts';

export const RECEIVED_FROM = 'x-received-from';
/** The argument that marks what a link has made upstream. Such a queue is never federated itself. */
export const INTERNAL_PURPOSE = 'x-internal-purpose';
/** Its value on the queue through which a shovel reads an exchange. */
export const SHOVEL_PURPOSE = 'shovel';

/** A vhost of some broker, as `x-received-from` names it. */
export interface FederationPeer {
  readonly clusterName: string | undefined;
  readonly vhostName: string | undefined;
}

export function hasVisited(entries: Field | undefined, { clusterName, vhostName }: FederationPeer): boolean {
  if (entries?.type !== 'A' || clusterName === undefined) return false;
  return entries.value.some(
    (entry) =>
      entry.type === 'F' &&
      textOf(entry.value.get('cluster-name')) === clusterName &&
      textOf(entry.value.get('vhost')) === vhostName,
  );
}

export const mayCross = (entries: Field | undefined, maxHops: number, downstream: FederationPeer): boolean =>
  entries?.type !== 'A' || (entries.value.length < maxHops && !hasVisited(entries, downstream));
