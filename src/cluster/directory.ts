import { setTimeout as delay } from 'node:timers/promises';
import { systemClock } from '../base/clock.ts';
import type { Vhosts } from '../broker/vhost/vhosts.ts';
import { channelError, connectionError, preconditionFailed } from '../model/errors.ts';
import { describeFailure } from '../store/kv/postgres/connections.ts';
import type { Membership } from './membership.ts';
import type { PeerCalls } from './peer-calls.ts';
import type { Member } from './registry.ts';

/** Outlasts a takeover, and ends before clients give up on a handshake, so that they hear the reason. */
const OWNER_WAIT_MS = 8000;
const MOVE_WAIT_MS = 60_000;
const PROBE_INTERVAL_MS = 50;

/** The node that serves a vhost, or why none does. */
type Whereabouts = { readonly owner: Member } | { readonly owner?: undefined; readonly cause: string };

export const ownerDeadlineMs = (): number => systemClock.now() + OWNER_WAIT_MS;

/** Finds the node that serves a vhost. The view says who holds the lease; only that node knows if it has loaded it. */
export class Directory {
  private readonly vhosts: Vhosts;
  private readonly membership: Membership;
  private readonly peers: PeerCalls;
  /** By vhost. All the clients that reconnect after a failure wait for the same probe. */
  private readonly probes = new Map<string, Promise<Whereabouts>>();

  constructor(vhosts: Vhosts, membership: Membership, peers: PeerCalls) {
    this.vhosts = vhosts;
    this.membership = membership;
    this.peers = peers;
  }

  /** Waits for a vhost that is changing hands. */
  async find(vhost: string, deadlineMs: number = ownerDeadlineMs()): Promise<Whereabouts> {
    for (;;) {
      const { outage } = this.membership;
      if (outage !== undefined) return { cause: outage };
      if (!this.vhosts.spec(vhost)) return { cause: 'it does not exist' };
      const probe = this.probes.get(vhost) ?? this.probe(vhost).finally(() => this.probes.delete(vhost));
      this.probes.set(vhost, probe);
      const found = await probe;
      if (found.owner || systemClock.now() >= deadlineMs) return found;
    }
  }

  /** Resolves once that node serves the vhost. */
  async move(vhost: string, node: string): Promise<void> {
    const spec = this.vhosts.spec(vhost);
    if (!spec) throw channelError('NOT_FOUND', `no vhost '${vhost}'`);
    const hosts = [...this.membership.view.members.values()].filter(({ leaving }) => !leaving).map(({ name }) => name);
    if (!hosts.includes(node)) throw preconditionFailed(`no node '${node}' is running; there are ${hosts.join(', ')}`);
    const failure = (cause: string): Error =>
      connectionError('INTERNAL_ERROR', `vhost '${vhost}' has not moved to '${node}': ${cause}`);

    await this.membership.registry.assign(spec.keyspaceId, node).catch((error: unknown) => {
      throw failure(describeFailure(error));
    });
    const deadlineMs = systemClock.now() + MOVE_WAIT_MS;
    for (;;) {
      const found = await this.find(vhost, deadlineMs);
      if (!found.owner) throw failure(found.cause);
      if (found.owner.name === node) return;
      if (systemClock.now() >= deadlineMs) throw failure(`node '${found.owner.name}' still serves it`);
      await delay(PROBE_INTERVAL_MS);
    }
  }

  private async probe(vhost: string): Promise<Whereabouts> {
    const found = await this.askHolder(vhost).catch((error): Whereabouts => ({ cause: describeFailure(error) }));
    if (!found.owner) await delay(PROBE_INTERVAL_MS);
    return found;
  }

  private async askHolder(vhost: string): Promise<Whereabouts> {
    const { view, id } = this.membership;
    const isHere = this.vhosts.get(vhost) !== undefined;
    const spec = this.vhosts.spec(vhost);
    const holderId = isHere ? id : spec && view.leases.get(spec.keyspaceId)?.holder;
    const owner = holderId ? view.members.get(holderId) : undefined;
    if (!owner) return { cause: 'no node has taken it' };
    const isServed = owner.id === id ? isHere : await this.peers.call(owner, 'serves', vhost);
    return isServed ? { owner } : { cause: `node '${owner.name}' has not loaded it` };
  }
}
