import { Committer } from '../../store/commit/committer.ts';
import type { CommitContext } from '../../store/context.ts';
import { ALL_KEYS, type Engine } from '../../store/kv/engine.ts';
import { deleteSlice } from '../../store/vhost-store.ts';
import type { VhostSpec } from './vhost-spec.ts';
import type { Placement, Vhosts } from './vhosts.ts';

/** A broker that has its store to itself loads every vhost. */
export class LocalPlacement implements Placement {
  private readonly sweeps = new Set<Committer>();
  private stopped = false;
  private readonly vhosts: Vhosts;
  private readonly engine: Engine;
  private readonly context: CommitContext;

  constructor(vhosts: Vhosts, engine: Engine, context: CommitContext) {
    this.vhosts = vhosts;
    this.engine = engine;
    this.context = context;
  }

  async start(): Promise<void> {
    const { vhosts } = this;
    for (const spec of vhosts.specs()) await vhosts.load(spec);
    // A store from a cluster can list a keyspace as both, if one node deleted a vhost while another edited it.
    for (const id of vhosts.abandonedKeyspaces.values()) if (!vhosts.usesKeyspace(id)) this.deleted(id);
  }

  created(spec: VhostSpec): Promise<void> {
    return this.vhosts.load(spec);
  }

  deleted(keyspaceId: number): void {
    this.context.tasks.track(
      this.empty(keyspaceId).catch((error) => {
        if (!this.stopped) throw error;
      }),
    );
  }

  lost({ name }: VhostSpec): void {
    throw new Error(`vhost '${name}' was taken from a broker that is not part of a cluster`);
  }

  async stop(): Promise<void> {
    this.stopped = true;
    for (const committer of this.sweeps) committer.abandon(new Error('the broker is stopping'));
  }

  /** Deletes a keyspace's records in slices. After a stop or a crash, the next start goes on with that. */
  private async empty(keyspaceId: number): Promise<void> {
    const { context, engine, vhosts } = this;
    const keyspace = engine.keyspace(keyspaceId);
    const committer = new Committer(keyspace, context, () => undefined);
    this.sweeps.add(committer);
    // An empty commit ends after any that the vhost had in flight, whose records would otherwise stay behind.
    await keyspace.commit([]).catch(() => undefined);
    for (let more = true; more && !this.stopped; await committer.whenDurable()) {
      more = await deleteSlice(keyspace, committer, ALL_KEYS);
    }
    this.sweeps.delete(committer);
    if (!this.stopped) vhosts.abandonedKeyspaces.delete(String(keyspaceId));
  }
}
