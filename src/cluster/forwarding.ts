import type { Duplex } from 'node:stream';
import type { Clock } from '../base/clock.ts';
import { sleep } from '../base/sleep.ts';
import type { ConnectionInfo } from '../broker/session/connection-info.ts';
import type { Vhosts } from '../broker/vhost/vhosts.ts';
import { connectionError } from '../model/errors.ts';
import { describeFailure } from '../store/kv/postgres/connections.ts';
import { type Directory, OWNER_WAIT_MS } from './directory.ts';
import type { PeerCalls } from './peer-calls.ts';
import type { Member } from './registry.ts';

/** How long one end gets to take the last bytes of the other. */
const LINGER_MS = 1000;
const RETRY_MS = 50;

interface Forwarded {
  readonly name: string;
  readonly owner: Member;
  readonly client: Duplex;
  readonly closed: Promise<unknown>;
}

/** Joins clients to the nodes that serve their vhosts. From then on it only passes bytes, heartbeats included. */
export class Forwarding {
  private readonly vhosts: Pick<Vhosts, 'get' | 'spec'>;
  private readonly directory: Directory;
  private readonly peers: PeerCalls;
  private readonly clock: Clock;
  private readonly forwarded = new Set<Forwarded>();

  constructor(vhosts: Pick<Vhosts, 'get' | 'spec'>, directory: Directory, peers: PeerCalls, clock: Clock) {
    this.clock = clock;
    this.vhosts = vhosts;
    this.directory = directory;
    this.peers = peers;
  }

  /** Resolves with false if the vhost has come to this node meanwhile, and with true once its owner has the client. */
  async forward(client: Duplex, info: ConnectionInfo): Promise<boolean> {
    const { vhost, user } = info;
    const deadlineMs = this.clock.now() + OWNER_WAIT_MS;
    for (;;) {
      const found = await this.directory.find(vhost, deadlineMs);
      if (this.vhosts.get(vhost)) return false;
      if (!this.vhosts.spec(vhost)) throw connectionError('NOT_ALLOWED', `vhost ${vhost} not found`);
      const cause = found.owner ? await this.join(client, info, found.owner) : found.cause;
      if (cause === undefined) return true;
      if (!found.owner || this.clock.now() >= deadlineMs) {
        const refusal = `access to vhost '${vhost}' refused for user '${user}'`;
        throw connectionError('INTERNAL_ERROR', `${refusal}: vhost '${vhost}' is down: ${cause}`);
      }
      await sleep(this.clock, RETRY_MS);
    }
  }

  /** Only the owner knows where a frame ends, so it is asked to send each client its `connection.close`. */
  async stop(): Promise<void> {
    const forwarded = [...this.forwarded];
    for (const owner of new Map(forwarded.map(({ owner }) => [owner.id, owner])).values()) {
      const names = forwarded.filter((one) => one.owner.id === owner.id).map(({ name }) => name);
      this.peers.call(owner, 'dismiss', names).catch(() => undefined);
    }
    await Promise.race([Promise.all(forwarded.map(({ closed }) => closed)), sleep(this.clock, LINGER_MS)]);
    for (const { client } of this.forwarded) client.destroy();
  }

  /** Resolves with the reason if the owner did not take the client. */
  private async join(client: Duplex, info: ConnectionInfo, owner: Member): Promise<string | undefined> {
    const link = await this.peers.forward(owner, info).catch(describeFailure);
    if (typeof link !== 'object') return link ?? `node '${owner.name}' has given it up`;
    if (client.destroyed) {
      link.destroy();
      return undefined;
    }
    const closed = new Promise((resolve) => client.once('close', resolve));
    const forwarded = { name: info.name, owner, client, closed };
    this.forwarded.add(forwarded);
    client.once('close', () => this.forwarded.delete(forwarded));
    relay(client, link, this.clock);
    relay(link, client, this.clock);
    return undefined;
  }
}

function relay(from: Duplex, to: Duplex, clock: Clock): void {
  from.on('error', () => undefined).pipe(to);
  from.once('close', () => {
    // Reading on keeps the system from answering with a reset, which could overtake the last frames.
    to.unpipe(from).end().resume();
    clock.at(clock.now() + LINGER_MS, () => to.destroy());
  });
}
