import { BufferPool } from '../base/buffer-pool.ts';
import type { Clock } from '../base/clock.ts';
import type { Logger } from '../base/logger.ts';
import type { Pacer } from '../base/pacer.ts';
import { Tasks } from '../base/tasks.ts';
import type { JsonValue } from '../codec/field-values.ts';
import type { BrokerSettings } from '../model/broker-settings.ts';
import { WriteConflict } from '../model/errors.ts';
import { type Engine, SALVAGE_ADVICE, StoreUnusable } from '../store/kv/engine.ts';
import { MessageCache, REPLAY_CACHE_SHARE } from '../store/messages/message-cache.ts';
import { MetadataStore, type MetadataTable } from '../store/metadata/metadata-store.ts';
import { DamagedRecord } from '../store/records.ts';
import { Admission } from './auth/admission.ts';
import type { AuthBackend } from './auth/backend.ts';
import { InternalBackend } from './auth/internal-backend.ts';
import { Logins } from './auth/logins.ts';
import { hashPassword } from './auth/passwords.ts';
import { Permissions } from './auth/permissions.ts';
import { Users } from './auth/users.ts';
import { type BrokerContext, HeapRoom } from './context.ts';
import { Events } from './events.ts';
import { Alarms } from './node/alarms.ts';
import { auditLog } from './node/audit-log.ts';
import { Clients } from './node/clients.ts';
import { CommitWatch } from './node/commit-watch.ts';
import { ObjectLimits } from './node/object-limits.ts';
import { Resources } from './node/resources.ts';
import { LocalPlacement } from './vhost/local-placement.ts';
import { type Placement, Vhosts } from './vhost/vhosts.ts';

export interface BrokerOptions {
  readonly settings: BrokerSettings;
  /** The caller opens and closes it. */
  readonly engine: Engine;
  readonly messageClock: Clock;
  readonly networkClock: Clock;
  readonly pacer?: Pacer | undefined;
  readonly log: Logger;
  /** Called with a fault after which memory and store may disagree. The broker must not go on. */
  readonly onFatal: (error: unknown) => void;
  /** Gives a cluster's placement, which is made from the broker's parts. Without it the broker loads every vhost. */
  readonly clusterPlacement?: () => Placement;
  /** Puts the user table into a chain of backends. Without it the table is the only one. */
  readonly authChain?: (internal: InternalBackend) => AuthBackend;
}

export interface GlobalParameter {
  readonly name: string;
  readonly value: JsonValue;
}

/** Fixed, so that nodes that start on an empty database at once all create the same vhost and user. */
const DEFAULT_VHOST_KEYSPACE_ID = 1;
const DEFAULT_USER_ID = 'default';

export const SHUTDOWN_REASON = "broker forced connection closure with reason 'shutdown'";

/** One node, without its sockets. It only wires its parts. A change to the metadata is stored after `saved()`. */
export class Broker {
  readonly context: BrokerContext;
  readonly engine: Engine;
  readonly metadata: MetadataStore;
  readonly clients: Clients;
  readonly alarms: Alarms;
  readonly commits: CommitWatch;
  readonly resources: Resources;
  readonly users: Users;
  readonly permissions: Permissions;
  readonly internalBackend: InternalBackend;
  readonly authBackend: AuthBackend;
  readonly logins: Logins;
  readonly admission: Admission;
  /** By name. */
  readonly globalParameters: MetadataTable<GlobalParameter>;
  readonly vhosts: Vhosts;
  private readonly placementOf: () => Placement;

  constructor({
    settings,
    engine,
    messageClock,
    networkClock,
    pacer,
    log,
    onFatal,
    clusterPlacement,
    authChain,
  }: BrokerOptions) {
    const tasks = new Tasks(onFatal, pacer);
    this.engine = engine;
    const events = new Events();
    events.listen(auditLog(log));
    this.alarms = new Alarms(log, () => {
      for (const client of this.clients.all) client.throttle.alarmsChanged();
    });
    this.clients = new Clients(events);
    this.commits = new CommitWatch(this.alarms);
    const commitContext = { networkClock, tasks, pool: new BufferPool(), commits: this.commits };
    this.metadata = new MetadataStore(engine, commitContext, (feature) => this.placement.nodesLacking?.(feature) ?? []);
    this.context = {
      ...commitContext,
      features: this.metadata.features,
      settings,
      clock: messageClock,
      log,
      location: engine.location,
      cache: new MessageCache(settings.messageCacheBytes, tasks),
      replayCache: new MessageCache(settings.messageCacheBytes * REPLAY_CACHE_SHARE, tasks),
      events,
      alarms: this.alarms,
      heapRoom: new HeapRoom(),
      objectLimits: new ObjectLimits(settings.objectLimits, () => this.vhosts.loaded()),
    };
    this.resources = new Resources(this.context, engine.disk);
    const reviewUser = (name: string): void => this.admission.review(this.clients.ofUser(name));
    this.permissions = new Permissions(this.metadata, reviewUser);
    this.users = new Users(this.metadata, (name) => {
      this.permissions.deleteAllOf('user', name);
      reviewUser(name);
    });
    this.internalBackend = new InternalBackend(this.users, this.permissions, this.metadata);
    this.authBackend = authChain?.(this.internalBackend) ?? this.internalBackend;
    this.logins = new Logins(this.authBackend, settings.loopbackUsers, networkClock, events);
    this.logins.attempts.tracksSources = settings.tracksLoginSources;
    this.globalParameters = this.metadata.table('globalParameter');
    const accounts = { users: this.users, permissions: this.permissions };
    this.vhosts = new Vhosts(this.context, engine, this.metadata, this.clients, accounts, () => this.placement);
    const localPlacement = new LocalPlacement(this.vhosts, engine, commitContext);
    this.placementOf = clusterPlacement ?? (() => localPlacement);
    this.admission = new Admission(this.authBackend, this.logins, this.vhosts, this.clients, settings);
  }

  get placement(): Placement {
    return this.placementOf();
  }

  get clusterName(): string {
    const name = this.globalParameters.get('cluster_name')?.value;
    return typeof name === 'string' ? name : this.context.settings.clusterName;
  }

  /** Rejects with a `StoreUnusable` if the store cannot be read. Call `stop` then too. */
  async start(): Promise<void> {
    const isNew = await this.metadata.open().catch((error) => {
      if (!(error instanceof DamagedRecord)) throw error;
      throw new StoreUnusable(
        `${this.engine.location} is damaged: among the users and vhosts, ${error.message}; ${SALVAGE_ADVICE}`,
      );
    });
    if (isNew && this.context.settings.seedDefaults) this.seed(DEFAULT_VHOST_KEYSPACE_ID);
    await this.metadata.committer.flush();
    await this.placement.start();
    this.resources.watch();
  }

  /** Closes all connections with 320 and stores what is left. Rejects if that could not be written. */
  async stop(): Promise<void> {
    this.resources.stop();
    await this.placement.stop();
    const unloads = this.vhosts.loaded().map((vhost) => this.vhosts.unload(vhost, SHUTDOWN_REASON));
    const results = await Promise.allSettled([...unloads, this.metadata.committer.flush()]);
    this.metadata.committer.abandon(new Error('the broker has stopped'));
    for (const result of results) if (result.status === 'rejected') throw result.reason;
  }

  async saved(): Promise<void> {
    await this.metadata.committer.whenDurable();
    await this.placement.saved?.();
  }

  /** As `MetadataStore.change`. After a conflict it first loads the other node's change, so that a retry starts from that. */
  change<Result>(make: () => Result | Promise<Result>): Promise<Result> {
    return this.metadata.change(make).catch(async (error: unknown) => {
      if (error instanceof WriteConflict) await this.saved();
      throw error;
    });
  }

  /** Takes in what other nodes have changed. */
  async reloadMetadata(): Promise<void> {
    await this.metadata.reload();
    this.vhosts.refresh();
    this.admission.review(this.clients.all);
  }

  /** Deletes all that a new broker would not have, in one commit. The vhosts' messages are freed in the background. */
  async reset(): Promise<void> {
    const deletions = this.vhosts.specs().map(({ name }) => this.vhosts.delete(name));
    for (const { name } of this.users.all()) this.users.delete(name);
    for (const { name } of this.globalParameters.values()) this.globalParameters.delete(name);
    if (this.context.settings.seedDefaults) this.seed(undefined);
    await Promise.all([...deletions, this.saved()]);
  }

  private seed(keyspaceId: number | undefined): void {
    const { defaultUser, defaultPassword, defaultUserTags, defaultVhost, defaultPermissions } = this.context.settings;
    this.vhosts.record(defaultVhost, { description: 'Default virtual host' }, keyspaceId);
    this.users.put(defaultUser, {
      id: DEFAULT_USER_ID,
      tags: defaultUserTags,
      ...(this.context.settings.confinesDefaultUser && { isLocalOnly: true }),
      ...hashPassword(defaultPassword, this.context.settings.passwordHashing),
    });
    this.permissions.set({ user: defaultUser, vhost: defaultVhost, ...defaultPermissions });
  }
}
