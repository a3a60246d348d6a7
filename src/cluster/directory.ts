import type { Clock } from '../base/clock.ts';
import { sleep } from '../base/sleep.ts';
import type { Vhosts } from '../broker/vhost/vhosts.ts';
import { channelError, connectionError, preconditionFailed } from '../model/errors.ts';
import { describeFailure } from '../store/kv/postgres/connections.ts';
import type { Membership } from './membership.ts';
import type { PeerCalls } from './peer-calls.ts';
import type { Member } from './registry.ts';

/** The wait for a vhost's owner outlasts a takeover, and ends before clients give up on a handshake, so that they hear the reason. */
export const OWNER_WAIT_MS = 8000;
const MOVE_WAIT_MS = 60_000;
const PROBE_INTERVAL_MS = 50;

/** The node that serves a vhost, or why none does. */
type OwnerLookup = { readonly owner: Member } | { readonly owner?: undefined; readonly cause: string };

/** Finds the node that serves a vhost. The view says who holds the lease; only that node knows if it has loaded it. */
export class Directory {
  private readonly vhosts: Pick<Vhosts, 'get' | 'spec'>;
  private readonly membership: Membership;
  private readonly peers: PeerCalls;
  private readonly clock: Clock;
  /** By vhost. All the clients that reconnect after a failure wait for the same probe. */
  private readonly probes = new Map<string, Promise<OwnerLookup>>();

  constructor(vhosts: Pick<Vhosts, 'get' | 'spec'>, membership: Membership, peers: PeerCalls, clock: Clock) {
    this.clock = clock;
    this.vhosts = vhosts;
    this.membership = membership;
    this.peers = peers;
  }

  /** Waits for a vhost that is changing hands. */
  async find(vhost: string, deadlineMs: number = this.clock.now() + OWNER_WAIT_MS): Promise<OwnerLookup> {
    for (;;) {
      const { outage } = this.membership;
      if (outage !== undefined) return { cause: outage };
      if (!this.vhosts.spec(vhost)) return { cause: 'it does not exist' };
      const probe = this.probes.get(vhost) ?? this.probe(vhost).finally(() => this.probes.delete(vhost));
      this.probes.set(vhost, probe);
      const found = await probe;
      if (found.owner || this.clock.now() >= deadlineMs) return found;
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
    const deadlineMs = this.clock.now() + MOVE_WAIT_MS;
    for (;;) {
      const found = await this.find(vhost, deadlineMs);
      if (!found.owner) throw failure(found.cause);
      if (found.owner.name === node) return;
      if (this.clock.now() >= deadlineMs) throw failure(`node '${found.owner.name}' still serves it`);
      await sleep(this.clock, PROBE_INTERVAL_MS);
    }
  }

  private async probe(vhost: string): Promise<OwnerLookup> {
    const found = await this.askHolder(vhost).catch((error): OwnerLookup => ({ cause: describeFailure(error) }));
    if (!found.owner) await sleep(this.clock, PROBE_INTERVAL_MS);
    return found;
  }

  private async askHolder(vhost: string): Promise<OwnerLookup> {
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
