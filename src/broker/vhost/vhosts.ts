import { randomInt } from 'node:crypto';
import { preconditionFailed } from '../../model/errors.ts';
import { QUEUE_TYPES } from '../../queue/queue-types.ts';
import { type Engine, SALVAGE_ADVICE, StoreUnusable } from '../../store/kv/engine.ts';
import type { MetadataStore, MetadataTable } from '../../store/metadata/metadata-store.ts';
import { DamagedRecord } from '../../store/records.ts';
import type { Permissions } from '../auth/permissions.ts';
import { checkName, type Users } from '../auth/users.ts';
import type { BrokerContext } from '../context.ts';
import { type Clients, closeAll } from '../node/clients.ts';
import { addDefaultUsers, defaultLimits, defaultPolicies } from './defaults.ts';
import { PendingImports } from './pending-imports.ts';
import { recoverVhost } from './recovery.ts';
import type { Vhost } from './vhost.ts';
import type { VhostSpec } from './vhost-spec.ts';

/** Decides which vhosts this node loads. Alone it loads all; in a cluster, those whose lease it holds. */
export interface Placement {
  /** The metadata has been read. */
  start(): Promise<void>;
  /** The metadata is stored. Resolves once the other nodes have taken in its changes. */
  saved?(): Promise<void>;
  /** The vhost is in the stored metadata. Resolves once some node serves it. */
  created(spec: VhostSpec): Promise<void>;
  /** A keyspace has joined `Vhosts.abandonedKeyspaces` in the stored metadata, and is to be emptied. */
  deleted(keyspaceId: number): void;
  /** A commit has shown that another node owns the vhost, and it has been unloaded. */
  lost(spec: VhostSpec): void;
  /** The names of the other live nodes that do not know this feature of the stored format. */
  nodesLacking?(feature: string): string[];
  /** Called before the loaded vhosts are unloaded. */
  stop(): Promise<void>;
}

export type VhostChanges = Partial<Omit<VhostSpec, 'name' | 'keyspaceId'>>;

/** The import that gives a new vhost its configured policies. It sorts before any other import, whose own policies therefore replace the configured ones. */
const DEFAULTS_IMPORT_ID = '0';

/** The list of all vhosts, and those of them that are loaded on this node. */
export class Vhosts {
  /** The ids of deleted vhosts' keyspaces, until their records are gone. */
  readonly abandonedKeyspaces: MetadataTable<number>;
  readonly pendingImports: PendingImports;
  private readonly table: MetadataTable<VhostSpec>;
  private readonly loadedByName = new Map<string, Vhost>();
  private readonly beingCreated = new Map<string, Promise<unknown>>();
  /** Built on demand, and dropped by `refresh`. */
  private usedKeyspaceIds: Set<number> | undefined = undefined;
  private readonly context: BrokerContext;
  private readonly engine: Engine;
  private readonly metadata: MetadataStore;
  private readonly clients: Clients;
  private readonly users: Users;
  private readonly permissions: Permissions;
  private readonly placement: () => Placement;

  /** `placement` is a function since a placement is itself made from this object. */
  constructor(
    context: BrokerContext,
    engine: Engine,
    metadata: MetadataStore,
    clients: Clients,
    { users, permissions }: { readonly users: Users; readonly permissions: Permissions },
    placement: () => Placement,
  ) {
    this.context = context;
    this.engine = engine;
    this.metadata = metadata;
    this.clients = clients;
    this.users = users;
    this.permissions = permissions;
    this.placement = placement;
    this.table = metadata.table('vhost');
    this.abandonedKeyspaces = metadata.table('abandonedKeyspace');
    this.pendingImports = new PendingImports(metadata);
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

  /** Undefined unless it is loaded here. */
  get(name: string): Vhost | undefined {
    return this.loadedByName.get(name);
  }

  /** As `get`, but waits for one that is being created. */
  async whenReady(name: string): Promise<Vhost | undefined> {
    await this.beingCreated.get(name)?.catch(() => undefined);
    return this.get(name);
  }

  /** Creates the vhost or changes what is given. Resolves when that is stored and the vhost is served. */
  async put(name: string, changes: VhostChanges = {}): Promise<void> {
    const { metadata } = this;
    const isNew = !this.spec(name);
    const spec = this.record(name, changes);
    if (isNew) {
      const creation = metadata.committer.whenDurable().then(() => this.placement().created(spec));
      this.beingCreated.set(name, creation);
      await creation.finally(() => this.beingCreated.get(name) === creation && this.beingCreated.delete(name));
    }
    await Promise.all([metadata.committer.whenDurable(), this.whenReady(name)]);
  }

  /** Writes the vhost's entry in the metadata, and does not load a new vhost. */
  record(name: string, changes: VhostChanges, keyspaceId?: number): VhostSpec {
    checkName('vhost', name);
    if (changes.protectedFromDeletion) this.metadata.features.use('deletion-protection');
    const feature = changes.defaultQueueType && QUEUE_TYPES[changes.defaultQueueType].feature;
    if (feature) this.metadata.features.use(feature);
    const current = this.spec(name) ?? this.create(name, keyspaceId ?? this.freeKeyspaceId());
    const spec = { ...current, ...changes };
    this.table.set([name], spec);
    this.usedKeyspaceIds?.add(spec.keyspaceId);
    const loaded = this.get(name);
    if (loaded) this.followMetadata(loaded);
    return spec;
  }

  /** Resolves with whether it existed, once its deletion is stored. */
  async delete(name: string): Promise<boolean> {
    const spec = this.spec(name);
    if (!spec) return false;
    this.table.delete(name);
    this.abandonedKeyspaces.set([String(spec.keyspaceId)], spec.keyspaceId);
    this.permissions.deleteAllOf('vhost', name);
    this.pendingImports.discard(name);
    this.refresh();
    await this.metadata.committer.whenDurable();
    this.placement().deleted(spec.keyspaceId);
    return true;
  }

  /** Brings the loaded vhosts in line with the metadata. */
  refresh(): void {
    this.usedKeyspaceIds = undefined;
    for (const vhost of this.loaded()) this.followMetadata(vhost);
    for (const vhost of this.loaded()) void this.pendingImports.resume(vhost);
  }

  async load(spec: VhostSpec): Promise<void> {
    const { context, engine } = this;
    let vhost: Vhost | undefined;
    const lost = (): void => {
      if (vhost) this.abandon(vhost, `vhost '${spec.name}' has moved to another node`);
      this.placement().lost(spec);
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
    this.followMetadata(vhost);
    if (!vhost.stopping) context.events.announce(vhost.name, { type: 'vhost.loaded', vhost });
    await this.pendingImports.resume(vhost);
  }

  /** Closes its connections and stores all that they did. Rejects if that could not be written. */
  async unload(vhost: Vhost, reason: string): Promise<void> {
    this.stopServing(vhost, reason);
    try {
      await vhost.store.close();
    } finally {
      vhost.close();
    }
  }

  /** Closes its connections and writes nothing more, as if the node had crashed. */
  abandon(vhost: Vhost, reason: string): void {
    vhost.store.abandon(new Error(reason));
    this.stopServing(vhost, reason);
    vhost.close();
  }

  /** Throws a 406 if those of the names that are new would exceed `vhost_max`. */
  checkRoomFor(names: readonly string[]): void {
    const { maxVhosts } = this.context.settings;
    const added = names.filter((name) => !this.spec(name)).length;
    if (added > 0 && this.table.size + added > maxVhosts)
      throw preconditionFailed(`the vhost limit of ${maxVhosts} is reached`);
  }

  /** Gives a new vhost's entry, and writes what else the configuration gives it, for the same commit. */
  private create(name: string, keyspaceId: number): VhostSpec {
    const { context, users, permissions } = this;
    this.checkRoomFor([name]);
    const policies = defaultPolicies(context.settings, name).map((policy) => ({ kind: 'policy' as const, policy }));
    this.pendingImports.add(DEFAULTS_IMPORT_ID, name, policies);
    addDefaultUsers(context.settings, name, users, permissions);
    return {
      name,
      keyspaceId,
      description: '',
      tags: [],
      limits: defaultLimits(context.settings, name),
      tracing: false,
    };
  }

  private followMetadata(vhost: Vhost): void {
    const spec = this.spec(vhost.name);
    if (spec?.keyspaceId === vhost.spec.keyspaceId) vhost.update(spec);
    else this.abandon(vhost, `vhost '${vhost.name}' is deleted`);
  }

  /** Random, so that two nodes can create vhosts at once. */
  private freeKeyspaceId(): number {
    const id = randomInt(2, 2 ** 31);
    return this.usesKeyspace(id) || this.abandonedKeyspaces.get(String(id)) ? this.freeKeyspaceId() : id;
  }

  private stopServing(vhost: Vhost, reason: string): void {
    vhost.stop();
    if (this.get(vhost.name) !== vhost) return;
    this.loadedByName.delete(vhost.name);
    closeAll(this.clients.inVhost(vhost.name), reason);
    this.context.events.announce(vhost.name, { type: 'vhost.unloaded', vhost });
  }
}
