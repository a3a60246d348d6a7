import type { BrokerSettings } from '../../model/broker-settings.ts';
import { preconditionFailed, type ResourceKind } from '../../model/errors.ts';

interface Counted {
  readonly topology: Readonly<Record<`${ResourceKind}s`, { readonly size: number }>>;
}

/** `cluster_queue_limit` and `cluster_exchange_limit`. A node counts the vhosts that it serves. */
export class ObjectLimits {
  private readonly limits: BrokerSettings['objectLimits'];
  private readonly vhosts: () => readonly Counted[];

  constructor(limits: BrokerSettings['objectLimits'], vhosts: () => readonly Counted[]) {
    this.limits = limits;
    this.vhosts = vhosts;
  }

  checkRoomFor(kind: ResourceKind, name: string): void {
    const limit = this.limits[kind];
    if (limit === Infinity) return;
    const count = this.vhosts().reduce((sum, { topology }) => sum + topology[`${kind}s`].size, 0);
    if (count < limit) return;
    throw preconditionFailed(`cannot declare ${kind} '${name}': ${kind} limit in cluster (${limit}) is reached`);
  }
}
