import { randomInt } from 'node:crypto';
import { type Engine, SALVAGE_ADVICE, StoreUnusable } from '../../store/kv/engine.ts';
import type { MetadataStore, MetadataTable } from '../../store/metadata/metadata-store.ts';
import { DamagedRecord } from '../../store/records.ts';
import type { Permissions } from '../auth/permissions.ts';
import { checkName } from '../auth/users.ts';
import type { BrokerContext } from '../context.ts';
import { type Clients, closeAll } from '../node/clients.ts';
import type { VhostSpec } from './core.ts';
import { PendingImports } from './pending-imports.ts';
import { recoverVhost } from './recovery.ts';
import type { Vhost } from './vhost.ts';

/** Decides which vhosts this node loads. Alone it loads all; in a cluster, those whose lease it holds. */
export interface Placement {
  /** The catalog has been read. */
  start(): Promise<void>;
  /** The catalog is stored. Resolves once the other nodes have taken in its changes. */
  saved?(): Promise<void>;
  /** The vhost is in the stored catalog. Resolves once some node serves it. */
  created(spec: VhostSpec): Promise<void>;
  /** A keyspace has joined `Vhosts.abandonedKeyspaces` in the stored catalog, and is to be emptied. */
  deleted(keyspaceId: number): void;
  /** A commit has shown that another node owns the vhost, and it has been unloaded. */
  lost(spec: VhostSpec): void;
  /** The names of the other live nodes that do not know this feature of the stored format. */
  nodesLacking?(feature: string): string[];
  /** Called before the loaded vhosts are unloaded. */
  stop(): Promise<void>;
}

export interface VhostsHost {
  readonly context: BrokerContext;
  readonly engine: Engine;
  readonly metadata: MetadataStore;
  readonly clients: Clients;
  readonly permissions: Permissions;
  readonly placement: Placement;
}

export type VhostChanges = Partial<Omit<VhostSpec, 'name' | 'keyspaceId'>>;

const NEW_VHOST = { description: '', tags: [], limits: {}, tracing: false };

/** The list of all vhosts, and those of them that are loaded on this node. */
export class Vhosts {
  /** The ids of deleted vhosts' keyspaces, until their records are gone. */
  readonly abandonedKeyspaces: MetadataTable<number>;
  readonly pendingImports: PendingImports;
  private readonly unloadListeners: ((vhost: Vhost) => void)[] = [];
  private readonly table: MetadataTable<VhostSpec>;
  private readonly loadedByName = new Map<string, Vhost>();
  private readonly arriving = new Map<string, Promise<unknown>>();
  /** Built on demand, and dropped by `refresh`. */
  private usedKeyspaceIds: Set<number> | undefined = undefined;
  private readonly host: VhostsHost;

  constructor(host: VhostsHost) {
    this.host = host;
    this.table = host.metadata.table('vhost');
    this.abandonedKeyspaces = host.metadata.table('abandonedKeyspace');
    this.pendingImports = new PendingImports(host.metadata);
  }

  specs(): VhostSpec[] {
    return this.table.values();
  }

  spec(name: string): VhostSpec | undefined {
    return this.table.get(name);
  }

  usesKeyspace(id: number): boolean {
    this.usedKeyspaceIds ??= new Set(this.specs().map(({ keyspaceId }) => keyspaceId));
    return this.usedKeyspaceIds.has(id);
  }

  loaded(): Vhost[] {
    return [...this.loadedByName.values()];
  }

  onUnloaded(listener: (vhost: Vhost) => void): void {
    this.unloadListeners.push(listener);
  }

  /** Undefined unless it is loaded here. */
  get(name: string): Vhost | undefined {
    return this.loadedByName.get(name);
  }

  /** As `get`, but waits for one that is being created. */
  async whenReady(name: string): Promise<Vhost | undefined> {
    await this.arriving.get(name)?.catch(() => undefined);
    return this.get(name);
  }

  /** Creates the vhost or changes what is given. Resolves when that is stored and the vhost is served. */
  async put(name: string, changes: VhostChanges = {}): Promise<void> {
    const { metadata, placement } = this.host;
    const isNew = !this.spec(name);
    const spec = this.record(name, changes);
    if (isNew) {
      const arrival = metadata.committer.whenDurable().then(() => placement.created(spec));
      this.arriving.set(name, arrival);
      await arrival.finally(() => this.arriving.get(name) === arrival && this.arriving.delete(name));
    }
    await Promise.all([metadata.committer.whenDurable(), this.whenReady(name)]);
  }

  /** Writes the catalog's entry and no more. */
  record(name: string, changes: VhostChanges, keyspaceId?: number): VhostSpec {
    checkName('vhost', name);
    const current = this.spec(name) ?? { name, keyspaceId: keyspaceId ?? this.freeKeyspaceId(), ...NEW_VHOST };
    const spec = { ...current, ...changes };
    if (spec.protectedFromDeletion) this.host.metadata.features.use('deletion-protection');
    this.table.set([name], spec);
    this.usedKeyspaceIds?.add(spec.keyspaceId);
    const loaded = this.get(name);
    if (loaded) this.align(loaded);
    return spec;
  }

  /** Resolves with whether it existed, once its deletion is stored. */
  async delete(name: string): Promise<boolean> {
    const spec = this.spec(name);
    if (!spec) return false;
    this.table.delete(name);
    this.abandonedKeyspaces.set([String(spec.keyspaceId)], spec.keyspaceId);
    this.host.permissions.deleteAllOf('vhost', name);
    this.pendingImports.discard(name);
    this.refresh();
    await this.host.metadata.committer.whenDurable();
    this.host.placement.deleted(spec.keyspaceId);
    return true;
  }

  /** Brings the loaded vhosts in line with the catalog. */
  refresh(): void {
    this.usedKeyspaceIds = undefined;
    for (const vhost of this.loaded()) this.align(vhost);
    for (const vhost of this.loaded()) void this.pendingImports.resume(vhost);
  }

  async load(spec: VhostSpec): Promise<void> {
    const { context, engine, placement } = this.host;
    let vhost: Vhost | undefined;
    const lost = (): void => {
      if (vhost) this.abandon(vhost, `vhost '${spec.name}' has moved to another node`);
      placement.lost(spec);
    };
    try {
      vhost = await recoverVhost(spec, engine.keyspace(spec.keyspaceId), context, lost);
    } catch (error) {
      if (!(error instanceof DamagedRecord)) throw error;
      throw new StoreUnusable(
        `${engine.location} is damaged: in vhost '${spec.name}', ${error.message}; ${SALVAGE_ADVICE}`,
      );
    }
    if (this.spec(spec.name)?.keyspaceId === spec.keyspaceId) this.loadedByName.set(spec.name, vhost);
    this.align(vhost);
    await this.pendingImports.resume(vhost);
  }

  /** Closes its connections and stores all that they did. Rejects if that could not be written. */
  async unload(vhost: Vhost, reason: string): Promise<void> {
    this.withdraw(vhost, reason);
    try {
      await vhost.store.close();
    } finally {
      vhost.unload();
    }
  }

  /** Closes its connections and writes nothing more, as if the node had crashed. */
  abandon(vhost: Vhost, reason: string): void {
    vhost.store.abandon(new Error(reason));
    this.withdraw(vhost, reason);
    vhost.unload();
  }

  private align(vhost: Vhost): void {
    const spec = this.spec(vhost.name);
    if (spec?.keyspaceId === vhost.spec.keyspaceId) vhost.spec = spec;
    else this.abandon(vhost, `vhost '${vhost.name}' is deleted`);
  }

  /** Random, so that two nodes can create vhosts at once. */
  private freeKeyspaceId(): number {
    const id = randomInt(2, 2 ** 31);
    return this.usesKeyspace(id) || this.abandonedKeyspaces.get(String(id)) ? this.freeKeyspaceId() : id;
  }

  private withdraw(vhost: Vhost, reason: string): void {
    vhost.stopping = true;
    for (const { scheduler } of vhost.topology.exchanges.values()) scheduler?.stop();
    if (this.get(vhost.name) !== vhost) return;
    this.loadedByName.delete(vhost.name);
    closeAll(this.host.clients.inVhost(vhost.name), reason);
    for (const listener of this.unloadListeners) listener(vhost);
  }
}
