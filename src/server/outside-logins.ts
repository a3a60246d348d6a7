/** Builds the backends that `auth_backends` names. Each is loaded only if it is named, and none is asked anything here. */

import { setMaxListeners } from 'node:events';
import { Chain, type ChainEntry, type ChainedBackend, type Chains } from '../auth-backends/chain.ts';
import { type BackendName, type ChainEntryConfig, MAX_TOKEN_BYTES } from '../auth-backends/config.ts';
import { type BackendContext, BadBackendConfig } from '../auth-backends/context.ts';
import type { Issuer } from '../auth-backends/oauth2/issuer.ts';
import type { OAuthBackend } from '../auth-backends/oauth2/oauth-backend.ts';
import type { SignOn } from '../auth-backends/oauth2/sign-on.ts';
import type { Provider } from '../auth-backends/remote/provider.ts';
import { WebClient } from '../auth-backends/web-client.ts';
import type { Clock } from '../base/clock.ts';
import type { Logger } from '../base/logger.ts';
import type { AuthBackend } from '../broker/auth/backend.ts';
import { INTERNAL_BACKEND, type InternalBackend } from '../broker/auth/internal-backend.ts';
import type { Broker } from '../broker/broker.ts';
import type { OutsideLoginsView } from '../management/node-control.ts';
import { type BrokerSettings, DEFAULT_SETTINGS } from '../model/broker-settings.ts';
import type { ServerConfig, TlsConfig } from './config/server-config.ts';
import { readClientOptions } from './listeners/tls-options.ts';
import { OperatorError } from './operator-error.ts';

/** The outside backends of a node. They outlive `stop_app`, and so do the keys and answers that they have fetched. */
export class OutsideLogins implements OutsideLoginsView {
  readonly signOns: SignOn[] = [];
  readonly requestCounts = new Map<string, Record<'answered' | 'failed', number>>();
  readonly offersPasswords: boolean;
  private readonly backends = new Map<BackendName, ChainedBackend>();
  private readonly remotes: { clearCache(): void }[] = [];
  private readonly issuers = new Map<string | undefined, Issuer>();
  private readonly cached = new Set<BackendName>();
  private readonly closing = new AbortController();
  private broker: Broker | undefined = undefined;
  private readonly chains: Chains;
  private readonly config: ServerConfig;
  private readonly context: BackendContext;

  constructor(config: ServerConfig, clock: Clock, log: Logger) {
    this.config = config;
    this.offersPasswords = !config.signOnEnabled || config.signOnHidesPasswords === false;
    setMaxListeners(0, this.closing.signal);
    const count: BackendContext['count'] = (backend, outcome) => {
      const counts = this.requestCounts.get(backend);
      if (counts) counts[outcome]++;
    };
    this.context = { clock, log, closed: this.closing.signal, count };
    const usual = this.chainOf('auth_backends', config.authBackends ?? { 1: { authn: INTERNAL_BACKEND } });
    const { httpAuthBackends } = config;
    this.chains = {
      usual,
      http: httpAuthBackends ? this.chainOf('http_dispatch.auth_backends', httpAuthBackends) : usual,
    };
  }

  async open(): Promise<void> {
    const { config, chains } = this;
    const names = new Set([...chains.usual, ...chains.http].flatMap(({ authn, authz }) => [authn, authz]));
    names.delete(INTERNAL_BACKEND);
    if (config.signOnEnabled && !chains.http.some(({ authn }) => authn === 'oauth2')) {
      throw new OperatorError('management.oauth_enabled needs oauth2 among auth_backends');
    }
    try {
      for (const name of names) {
        this.backends.set(name, name === 'oauth2' ? await this.openOAuth() : await this.openRemote(name));
        this.requestCounts.set(name, { answered: 0, failed: 0 });
      }
    } catch (error) {
      throw error instanceof BadBackendConfig ? new OperatorError(error.message) : error;
    }
  }

  readonly chainWith = (internal: InternalBackend): AuthBackend => {
    const backends = new Map<string, ChainedBackend>([...this.backends, [INTERNAL_BACKEND, internal]]);
    return new Chain(this.chains, backends, this.context.clock);
  };

  /** The defaults that differ with these backends. A login's frame must have room for the largest token. */
  get defaults(): Partial<BrokerSettings> {
    return this.backends.has('oauth2')
      ? { initialFrameMaxBytes: MAX_TOKEN_BYTES + DEFAULT_SETTINGS.initialFrameMaxBytes }
      : {};
  }

  /** Call with each new broker. The rights of its open connections are then reviewed. */
  watch(broker: Broker): void {
    this.broker = broker;
  }

  clearCaches(): void {
    for (const backend of this.remotes) backend.clearCache();
  }

  close(): void {
    this.closing.abort(new Error('the broker is stopping'));
  }

  /** As in RabbitMQ, an entry with only `authn` grants the rights too. */
  private chainOf(key: string, entries: Readonly<Record<string, ChainEntryConfig>>): ChainEntry[] {
    const { authn: cachedAuthn = INTERNAL_BACKEND, authz: cachedAuthz = cachedAuthn } = this.config.authCache ?? {};
    const resolve = (name: BackendName | 'cache', cached: ChainEntryConfig['authn']): BackendName => {
      if (name !== 'cache') return name;
      this.cached.add(cached as BackendName);
      return cached as BackendName;
    };
    return Object.entries(entries).map(([number, { authn, authz = authn }]) => {
      if (!authn || !authz) throw new OperatorError(`${key}.${number}.authz needs ${key}.${number}.authn`);
      return { authn: resolve(authn, cachedAuthn), authz: resolve(authz, cachedAuthz) };
    });
  }

  private async openRemote(name: BackendName): Promise<ChainedBackend> {
    const { RemoteBackend } = await import('../auth-backends/remote/remote-backend.ts');
    const cache = this.cached.has(name) ? (this.config.authCache ?? {}) : undefined;
    const { keepReviewingRights } = await import('../auth-backends/remote/rights-review.ts');
    const provider = name === 'http' ? await this.httpProvider() : await this.ldapProvider();
    const backend = new RemoteBackend(provider, cache, this.context);
    void keepReviewingRights(backend, () => this.broker, this.context);
    this.remotes.push(backend);
    return backend;
  }

  private async httpProvider(): Promise<Provider> {
    const { HttpProvider } = await import('../auth-backends/http-provider.ts');
    const { authHttp = {} } = this.config;
    return new HttpProvider(authHttp, this.webClient('auth_http.ssl_options', authHttp.tls));
  }

  private async ldapProvider(): Promise<Provider> {
    const { LdapProvider } = await import('../auth-backends/ldap/ldap-provider.ts');
    const { authLdap = {} } = this.config;
    return new LdapProvider(authLdap, readClientOptions('auth_ldap.ssl_options', authLdap.tls), this.context.clock);
  }

  private async openOAuth(): Promise<ChainedBackend> {
    const { OAuthBackend } = await import('../auth-backends/oauth2/oauth-backend.ts');
    const { oauthResourceServer = {}, oauthResourceServers = {}, signOnEnabled } = this.config;
    const backend = await OAuthBackend.open(oauthResourceServer, oauthResourceServers, (id) => this.issuer(id));
    if (signOnEnabled) await this.openSignOns(backend);
    return backend;
  }

  private async issuer(id: string | undefined): Promise<Issuer> {
    const { Issuer } = await import('../auth-backends/oauth2/issuer.ts');
    const { oauthProvider = {}, oauthProviders = {} } = this.config;
    const config = id === undefined ? oauthProvider : oauthProviders[id];
    const keyPrefix = id === undefined ? 'auth_oauth2' : `auth_oauth2.oauth_providers.${id}`;
    if (!config) throw new OperatorError(`a resource server names the provider '${id}', but there is no ${keyPrefix}`);
    const issuer =
      this.issuers.get(id) ?? new Issuer(config, this.webClient(`${keyPrefix}.https`, config.tls), this.context);
    this.issuers.set(id, issuer);
    await issuer.open(keyPrefix);
    return issuer;
  }

  /** Each resource server has a button, with the main settings for what its own leave out. */
  private async openSignOns({ resourceServers }: OAuthBackend): Promise<void> {
    const { SignOn } = await import('../auth-backends/oauth2/sign-on.ts');
    const named = new Map(Object.entries(this.config.signOns ?? {}).map(([name, own]) => [own.id ?? name, own]));
    for (const { id, issuer } of resourceServers) {
      const config = { ...this.config.signOn, ...named.get(id) };
      const isForServices = resourceServers.length > 1 && !config.clientId && !config.startsAtProvider;
      if (!config.isDisabled && !isForServices) this.signOns.push(new SignOn(id, config, issuer, this.context));
    }
    if (this.signOns.length === 0) throw new OperatorError('signing on needs management.oauth_client_id');
  }

  private webClient(keyPrefix: string, tls: TlsConfig | undefined): WebClient {
    return new WebClient(readClientOptions(keyPrefix, tls), this.closing.signal);
  }
}
