import type { Vhost } from '../../broker/vhost/vhost.ts';
import type { Connector } from './connector.ts';
import { Link } from './link.ts';
import type { LinkPlan } from './link-plan.ts';

/** A vhost's shovels and federation links. A link that is removed stays listed until both its ends have closed. */
export class LinkTable {
  /** By key, the latest link that has it. */
  private readonly latest = new Map<string, Link>();
  private readonly all = new Set<Link>();
  private readonly vhost: Vhost;
  private readonly connector: Connector;
  private readonly onGone: () => void;

  constructor(vhost: Vhost, connector: Connector, onGone: () => void) {
    this.vhost = vhost;
    this.connector = connector;
    this.onGone = onGone;
  }

  planOf(key: string): LinkPlan | undefined {
    return this.latest.get(key)?.plan;
  }

  start<Plan extends LinkPlan>(plan: Plan, replaced: Link | undefined): Link<Plan> {
    const link = new Link(plan, this.vhost, this.connector);
    const predecessor = replaced ?? this.latest.get(plan.key);
    this.latest.set(plan.key, link);
    this.all.add(link);
    link.start(predecessor && this.retire(predecessor));
    return link;
  }

  remove(link: Link): void {
    void this.retire(link);
    link.status.removed();
  }

  async stopAll(): Promise<void> {
    await Promise.all([...this.all].map((link) => link.stop()));
  }

  private async retire(link: Link): Promise<void> {
    await link.stop();
    this.all.delete(link);
    if (this.latest.get(link.plan.key) === link) this.latest.delete(link.plan.key);
    this.onGone();
  }
}
