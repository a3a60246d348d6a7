import type { KeyObject } from 'node:crypto';
import {
  type CryptoKey,
  createLocalJWKSet,
  decodeProtectedHeader,
  errors,
  type JSONWebKeySet,
  type JWSHeaderParameters,
  type JWTPayload,
  jwtVerify,
} from 'jose';
import { AUTH_DEFAULTS, type IssuerConfig, isPrivateUrl } from '../config.ts';
import { type BackendContext, BadBackendConfig, errorText } from '../context.ts';
import { RequestGate } from '../request-gate.ts';
import { displayUrl, type WebClient } from '../web-client.ts';
import { FetchedDocument } from './fetched-document.ts';
import { type SigningKey, signingKey } from './signing-keys.ts';

/** Half of a client's handshake timeout, so that the client is still connected to hear the refusal. */
const TIMEOUT_MS = 5000;
/** A token is often used in the second of its `nbf`, by a clock that is a little ahead of this one. */
const CLOCK_SKEW_SECONDS = 5;

/** A provider's discovery document. */
export type Metadata = Readonly<Record<string, unknown>>;

export class BadToken extends Error {}

const withoutSlash = (url: string): string => url.replace(/\/$/, '');

/** One signer of tokens, with its keys. */
export class Issuer {
  readonly config: IssuerConfig;
  readonly client: WebClient;
  readonly gate: RequestGate;
  private readonly context: BackendContext;
  private readonly ownKeys = new Map<string, SigningKey>();
  private readonly metadata: FetchedDocument<Metadata> | undefined;
  private readonly keySet: FetchedDocument<ReturnType<typeof createLocalJWKSet>> | undefined;

  constructor(config: IssuerConfig, client: WebClient, context: BackendContext) {
    this.config = config;
    this.client = client;
    this.context = context;
    this.gate = new RequestGate(context, TIMEOUT_MS, AUTH_DEFAULTS.maxConnections);
    const { issuer, jwksUri } = config;
    this.metadata = issuer === undefined ? undefined : this.discover(this.discoveryUrl(issuer));
    const hasKeySet = jwksUri !== undefined || issuer !== undefined;
    this.keySet = hasKeySet ? new FetchedDocument(() => this.fetchKeySet(), context) : undefined;
  }

  /** Reads the configured keys, and asks nothing of the provider. `keyPrefix` names the settings in a refusal. */
  async open(keyPrefix: string): Promise<void> {
    for (const [id, source] of Object.entries(this.config.signingKeys ?? {})) {
      try {
        const key = signingKey(source);
        await key();
        this.ownKeys.set(id, key);
      } catch (error) {
        throw new BadBackendConfig(`${keyPrefix}.signing_keys.${id}: ${errorText(error)}`);
      }
    }
    if (!this.keySet && this.ownKeys.size === 0) {
      throw new BadBackendConfig(
        `oauth2 needs ${keyPrefix}.issuer, ${keyPrefix}.jwks_uri or ${keyPrefix}.signing_keys`,
      );
    }
  }

  discoveryUrl(issuer: string): URL {
    const { discoveryPath = '.well-known/openid-configuration', discoveryParams = {} } = this.config;
    const url = new URL(issuer);
    url.pathname = `${withoutSlash(url.pathname)}/${discoveryPath.replace(/^\//, '')}`;
    for (const [name, value] of Object.entries(discoveryParams)) url.searchParams.set(name, value);
    return url;
  }

  discover(url: URL): FetchedDocument<Metadata> {
    return new FetchedDocument(async () => {
      const metadata = await this.getObject(url);
      if (typeof metadata.issuer === 'string' || isPrivateUrl(metadata.jwks_uri)) return metadata;
      throw new Error(`${displayUrl(url)} is no discovery document`);
    }, this.context);
  }

  /** Checks the signature, the times and the issuer. Rejects with a `BadToken`, or with why it could not tell. */
  async verify(token: string): Promise<JWTPayload & { exp: number }> {
    const payload = await this.checkSignature(token).catch((error) => {
      // The library throws a TypeError for a key that does not suit the token's algorithm.
      throw error instanceof errors.JOSEError || error instanceof TypeError ? new BadToken(error.message) : error;
    });
    const { exp = 0, iss } = payload;
    if (exp * 1000 <= this.context.clock.wallNow()) throw new BadToken('it has expired');
    if (!Number.isFinite(exp * 1000)) throw new BadToken('it never expires');
    const { issuer } = this.config;
    // A provider that is reached by an inner address says in its discovery document what it calls itself.
    const isOwn =
      typeof iss === 'string' &&
      (withoutSlash(iss) === withoutSlash(issuer ?? '') || iss === this.metadata?.latest?.issuer);
    if (issuer !== undefined && !isOwn) throw new BadToken(`its issuer is ${JSON.stringify(iss)}, not "${issuer}"`);
    return { ...payload, exp };
  }

  private async checkSignature(token: string): Promise<JWTPayload> {
    const { algorithms, defaultKey } = this.config;
    const { alg, kid = defaultKey } = decodeProtectedHeader(token);
    if (algorithms && !algorithms.includes(alg ?? '')) throw new BadToken('its algorithm is not among those allowed');
    const currentDate = new Date(this.context.clock.wallNow());
    const options = { currentDate, requiredClaims: ['exp'], clockTolerance: CLOCK_SKEW_SECONDS };
    for (const key of await this.keysFor({ alg, kid })) {
      try {
        return (await jwtVerify(token, key, options)).payload;
      } catch (error) {
        if (error instanceof errors.JWTExpired) throw new BadToken('it has expired');
        if (!(error instanceof errors.JWSSignatureVerificationFailed)) throw error;
      }
    }
    throw new BadToken('its signature is wrong');
  }

  private async keysFor(header: JWSHeaderParameters): Promise<(KeyObject | CryptoKey)[]> {
    const own = this.ownKeys.get(header.kid ?? 'default');
    if (own) return [await own()];
    const known = await this.publishedKeysFor(header);
    if (known.length > 0) return known;
    await this.keySet?.refresh();
    const fetched = await this.publishedKeysFor(header);
    if (fetched.length > 0) return fetched;
    const lack = `no ${String(header.alg).slice(0, 16)} key has the id ${JSON.stringify(header.kid ?? null).slice(0, 100)}`;
    throw this.keySet?.failure === undefined ? new BadToken(lack) : new Error(`${lack}: ${this.keySet.failure}`);
  }

  private async publishedKeysFor(header: JWSHeaderParameters): Promise<CryptoKey[]> {
    try {
      return this.keySet?.latest ? [await this.keySet.latest(header)] : [];
    } catch (error) {
      if (error instanceof errors.JWKSNoMatchingKey) return [];
      if (!(error instanceof errors.JWKSMultipleMatchingKeys)) throw error;
      const keys: CryptoKey[] = [];
      for await (const key of error) keys.push(key);
      return keys;
    }
  }

  private async fetchKeySet(): Promise<ReturnType<typeof createLocalJWKSet>> {
    const address = this.config.jwksUri ?? (await this.metadata?.get())?.jwks_uri;
    if (!isPrivateUrl(address)) throw new Error("the provider's jwks_uri does not start with https://");
    const url = new URL(address);
    const { keys } = await this.getObject(url);
    if (!Array.isArray(keys)) throw new Error(`${displayUrl(url)} is no set of keys`);
    return createLocalJWKSet({ keys } as JSONWebKeySet);
  }

  private getObject(url: URL): Promise<Record<string, unknown>> {
    return this.gate.run((signal) => this.client.getObject(url, signal));
  }
}
