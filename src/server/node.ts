import { type Clock, systemClock } from '../base/clock.ts';
import { type Logger, silentLogger } from '../base/logger.ts';
import { ManualClock } from '../base/manual-clock.ts';
import type { Pacer } from '../base/pacer.ts';
import { Broker } from '../broker/broker.ts';
import type { ImportReport } from '../definitions/report.ts';
import type { CertificateFacts, ListenerAddress, NodeControl, Peers } from '../management/node-control.ts';
import { type BrokerSettings, DEFAULT_SETTINGS } from '../model/broker-settings.ts';
import { runningPlugins } from '../model/plugins.ts';
import type { Services } from '../services/services.ts';
import type { Engine } from '../store/kv/engine.ts';
import type { LmdbEngine } from '../store/kv/lmdb.ts';
import { MemoryEngine } from '../store/kv/memory.ts';
import { type AmqpPort, App } from './app.ts';
import type { ClusterStore } from './cluster.ts';
import { hasWebAmqp, protocolPorts } from './config/protocol-ports.ts';
import { withPluginPorts } from './config/resolve-listeners.ts';
import { AMQP_PORT, type ServerConfig, type TlsConfig } from './config/server-config.ts';
import { firstUserSettings } from './first-user.ts';
import type { Certificates } from './listeners/certificates.ts';
import { closeClientsOn } from './listeners/disabled-plugin.ts';
import type { SecuredPort } from './listeners/protocol-listeners.ts';
import { type AroundLoading, type HttpCertificates, ManagementHost } from './management-host.ts';
import { attempt, OperatorError } from './operator-error.ts';
import type { OutsideLogins } from './outside-logins.ts';
import type { StartupDefinitions } from './startup-definitions.ts';

export interface LaunchOptions {
  readonly messageClock?: Clock;
  readonly networkClock?: Clock;
  readonly leaseClock?: Clock;
  readonly pacer?: Pacer;
  readonly logger?: Logger;
  /** Instead of the one that the configuration names. */
  readonly engine?: Engine;
  /** Hears of a fault after which the broker must not go on. By default the fault is thrown, uncaught. */
  readonly onFatal?: (error: unknown) => void;
  /** Hears of `leveretctl shutdown`. By default the server closes. */
  readonly onShutdown?: () => void;
  /** Hears of each new broker before it starts: the first, and one for each `startApp`. */
  readonly onBroker?: (broker: Broker) => void;
  readonly aroundLoading?: AroundLoading;
}

/** What outlives `stop_app`: the local store, the certificates, the HTTP ports and the numbers of the AMQP ports. */
export class Node implements NodeControl {
  outsideLogins: OutsideLogins | undefined;
  private readonly config: ServerConfig;
  private readonly options: LaunchOptions;
  private readonly log: Logger;
  private readonly onFatal: (error: unknown) => void;
  private readonly management: ManagementHost;
  private readonly certificates = new Map<string, Certificates>();
  private ports: readonly AmqpPort[] = [];
  private protocolPorts: readonly SecuredPort[] = [];
  private definitions: StartupDefinitions | undefined;
  private staticShovels: BrokerSettings['staticShovels'];
  private engine: Engine | undefined;
  private lmdb: LmdbEngine | undefined;
  private currentApp: App | undefined;
  private running = false;
  private drained = false;
  private lastChange: Promise<unknown> = Promise.resolve();
  private closing: Promise<void> | undefined;

  constructor(config: ServerConfig, options: LaunchOptions) {
    this.config = config;
    this.options = options;
    this.log = options.logger ?? silentLogger;
    this.onFatal = options.onFatal ?? rethrow;
    this.management = new ManagementHost(
      this,
      options.networkClock ?? systemClock,
      this.log,
      () => this.app.servers.webAmqp(),
      options.aroundLoading,
    );
    this.management.takesWebAmqp = hasWebAmqp(config);
    this.engine = options.engine;
  }

  get app(): App {
    if (!this.currentApp) throw new Error('the node has not been opened');
    return this.currentApp;
  }

  get broker(): Broker {
    return this.app.broker;
  }

  get services(): Services {
    return this.app.services;
  }

  get peers(): Peers | undefined {
    return this.app.cluster;
  }

  get store(): NodeControl['store'] {
    if (this.peers) return 'postgres';
    return this.lmdb ? 'lmdb' : 'memory';
  }

  /** Reads all files before it touches the store, and lets clients in before it opens the HTTP ports. */
  async open(): Promise<void> {
    const https = await this.readFiles();
    await this.startApp();
    await this.management.open(this.config, https);
  }

  /** Fails where a start on a new store would, but opens no store and no port. Gives what the import would do. */
  async dryRun(): Promise<ImportReport[]> {
    await this.readFiles();
    const imported = async (broker: Broker): Promise<ImportReport[]> =>
      (await this.definitions?.importInto(broker, undefined)) ?? [];
    return this.withOfflineBroker(new MemoryEngine(), new ManualClock(), imported);
  }

  /** A broker with no ports and no links, so that nothing in its definitions reaches out to another. */
  private async withOfflineBroker<Result>(
    engine: Engine,
    clock: Clock,
    use: (broker: Broker) => Promise<Result>,
  ): Promise<Result> {
    const parts = { engine, messageClock: clock, networkClock: clock, log: silentLogger, onFatal: this.onFatal };
    const broker = new Broker({ ...parts, settings: this.settings(undefined) });
    try {
      await broker.start();
      return await use(broker);
    } finally {
      await broker.stop();
    }
  }

  private async readFiles(): Promise<HttpCertificates> {
    const config = this.config;
    const https = {
      management:
        config.managementTlsPort === undefined ? undefined : await this.readTls('management.ssl', config.managementTls),
      metrics:
        config.metricsTlsPort === undefined ? undefined : await this.readTls('prometheus.ssl', config.metricsTls),
    };
    this.ports = await this.amqpPorts();
    this.protocolPorts = await this.securedPorts(config);
    if (config.authBackends || config.httpAuthBackends || config.signOnEnabled) {
      const { OutsideLogins } = await import('./outside-logins.ts');
      this.outsideLogins = new OutsideLogins(config, this.options.networkClock ?? systemClock, this.log);
      await this.outsideLogins.open();
    }
    if (config.definitions !== undefined || config.definitionsUrl !== undefined) {
      const { StartupDefinitions } = await import('./startup-definitions.ts');
      this.definitions = await StartupDefinitions.read(config);
    }
    if (config.shovelTerms) {
      const { parseStaticShovel } = await import('../model/links/static-shovel.ts');
      this.staticShovels = Object.entries(config.shovelTerms).map(([name, term]) =>
        attempt(`read the static shovel '${name}'`, () => parseStaticShovel(name, term)),
      );
    }
    return https;
  }

  close(): Promise<void> {
    this.closing ??= this.stopApp()
      .finally(() => this.outsideLogins?.close())
      .finally(() => this.engine?.close())
      .finally(() => this.management.close());
    return this.closing;
  }

  isRunning(): boolean {
    return this.running;
  }

  listeners(): ListenerAddress[] {
    return [...this.app.allListeners.flatMap(({ addresses }) => addresses), ...this.management.addresses];
  }

  runningPlugins(): string[] {
    const open = this.listeners().map(({ protocol }) => protocol);
    return runningPlugins(open);
  }

  setPlugins(plugins: readonly string[]): Promise<void> {
    return this.serialized(async () => {
      const config = { ...this.config, plugins };
      const ports = await this.securedPorts(config);
      await this.management.openPlainPorts(withPluginPorts(config));
      if (this.running) await this.app.protocolListeners.set(ports);
      this.protocolPorts = ports;
      this.management.takesWebAmqp = hasWebAmqp(config);
      if (this.management.takesWebAmqp || !this.running) return;
      for (const socket of closeClientsOn(this.app.broker, this.management.webAmqpSockets)) socket.destroy();
    });
  }

  startApp(): Promise<void> {
    return this.serialized(async () => {
      if (this.closing) throw new OperatorError('the broker is closed');
      if (!this.running) await this.start();
      this.drained = false;
    });
  }

  stopApp(): Promise<void> {
    return this.serialized(async () => {
      if (!this.running) return;
      this.running = false;
      await this.app.stop();
    });
  }

  async drain(): Promise<void> {
    await this.stopApp();
    this.drained = true;
  }

  isDrained(): boolean {
    return this.drained;
  }

  reset(): Promise<void> {
    return this.serialized(async () => {
      if (this.running || this.closing) throw new OperatorError('the broker is running; stop it with stop_app first');
      if (this.engine) await this.withOfflineBroker(this.engine, systemClock, (broker) => broker.reset());
      // In RabbitMQ the reset of the last node ends all data. Here other nodes may only be stopped, and still need it.
      else if (!this.peers?.others().length)
        throw new OperatorError(
          'the data is in PostgreSQL, and no other node runs; to start empty, use a new database',
        );
    });
  }

  shutdown(): void {
    if (this.options.onShutdown) this.options.onShutdown();
    else this.close().catch(this.onFatal);
  }

  async backup(directory: string): Promise<void> {
    if (this.peers) throw new OperatorError('the data is in PostgreSQL; back up the database instead');
    if (!this.lmdb) throw new OperatorError('a broker in memory has no data to back up');
    await this.lmdb.backup(directory);
  }

  describeCertificates(): CertificateFacts[] {
    return [...this.certificates.values()].flatMap((certificates) => certificates.describe());
  }

  reloadCertificates(): void {
    for (const certificates of this.certificates.values()) certificates.reload();
  }

  private serialized(change: () => Promise<void>): Promise<void> {
    const done = this.lastChange.then(change);
    this.lastChange = done.catch(() => undefined);
    return done;
  }

  private async start(): Promise<void> {
    const { messageClock = systemClock, networkClock = systemClock, pacer } = this.options;
    const clusterStore = await this.openClusterStore();
    const engine = clusterStore?.engine ?? (await this.localEngine(networkClock));
    const settings = this.settings(clusterStore);
    const options = { settings, engine, messageClock, networkClock, pacer, log: this.log, onFatal: this.onFatal };
    const app = new App({ ...options, authChain: this.outsideLogins?.chainWith }, clusterStore, this.config);
    this.management.statistics.watch(app.broker);
    this.outsideLogins?.watch(app.broker);
    this.options.onBroker?.(app.broker);
    // Other nodes call a joining node at once. Without a cluster, the API gets the new broker only when its users are loaded.
    if (app.cluster || !this.currentApp) this.currentApp = app;
    this.running = app.cluster !== undefined;
    try {
      await app.start(this.ports, this.definitions);
      await app.protocolListeners.set(this.protocolPorts);
    } catch (error) {
      this.running = false;
      await app.stop().catch(() => undefined);
      throw error;
    }
    this.currentApp = app;
    this.running = true;
    this.ports = app.listeners.addresses.map(({ port }, index) => ({ ...this.ports[index], port }));
  }

  private settings(clusterStore: ClusterStore | undefined): BrokerSettings {
    const config = this.config;
    const firstUser = firstUserSettings(config, this.definitions?.userNames);
    return {
      ...DEFAULT_SETTINGS,
      ...this.outsideLogins?.defaults,
      ...config,
      ...firstUser,
      staticShovels: this.staticShovels,
      ...(clusterStore && { nodeName: clusterStore.nodeName }),
    };
  }

  private async openClusterStore(): Promise<ClusterStore | undefined> {
    const { store, nodeName = this.currentApp?.broker.context.settings.nodeName } = this.config;
    if (store === undefined || this.engine) return undefined;
    const { openClusterStore } = await import('./cluster.ts');
    return openClusterStore(
      store,
      { ...this.config, nodeName },
      {
        clock: this.options.leaseClock ?? systemClock,
        answerPeer: (request, left) => this.management.answerPeer(request, left),
      },
    );
  }

  private async localEngine(clock: Clock): Promise<Engine> {
    const { dataDir, inMemory } = this.config;
    if (!this.engine && !inMemory && dataDir !== undefined) {
      const { openLmdb } = await import('../store/kv/lmdb.ts');
      this.lmdb = await openLmdb(dataDir, clock);
      this.lmdb.startCompacting(this.log);
      this.lmdb.logWarnings(this.log);
    }
    this.engine ??= this.lmdb ?? new MemoryEngine();
    return this.engine;
  }

  private async amqpPorts(): Promise<AmqpPort[]> {
    const { host, port, listeners = [{ port: AMQP_PORT }], tlsListeners = [], tls } = this.config;
    const certificates = tlsListeners.length === 0 ? undefined : await this.readTls('ssl_options', tls);
    const plain = port === undefined ? listeners : [{ host: listeners[0]?.host, port }];
    const ports: AmqpPort[] = [...plain, ...tlsListeners.map((address) => ({ ...address, certificates }))];
    return ports.map((address) => ({ ...address, host: host ?? address.host }));
  }

  /** A port that is known already stays the same object, so that it is not opened again. */
  private async securedPorts(config: ServerConfig): Promise<SecuredPort[]> {
    const ports: SecuredPort[] = [];
    for (const wanted of protocolPorts(config)) {
      const { protocol, host, port, tls } = wanted;
      const known = this.protocolPorts.find(
        (each) => each.protocol === protocol && each.host === host && each.port === port && !ports.includes(each),
      );
      ports.push(known ?? { ...wanted, certificates: tls && (await this.readTls(tls.keyPrefix, tls.config)) });
    }
    return ports;
  }

  private async readTls(keyPrefix: string, config: TlsConfig | undefined): Promise<Certificates> {
    const { Certificates } = await import('./listeners/certificates.ts');
    const certificates = this.certificates.get(keyPrefix) ?? new Certificates(keyPrefix, config, this.log);
    this.certificates.set(keyPrefix, certificates);
    return certificates;
  }
}

function rethrow(error: unknown): never {
  throw error;
}
