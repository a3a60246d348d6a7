/**
 * The console's side of the authorization code flow with PKCE. The broker redeems the code itself, so that neither a
 * token nor the client's secret ever reaches a page.
 */
import * as oauth from 'oauth4webapi';
import { AUTH_DEFAULTS, isPrivateUrl, type SignOnConfig } from '../config.ts';
import { type BackendContext, BadBackendConfig } from '../context.ts';
import { FailedLogins, TOO_MANY_FAILURES } from '../failed-logins.ts';
import type { FetchedDocument } from './fetched-document.ts';
import type { Issuer, Metadata } from './issuer.ts';

/** What the browser keeps for the broker while it is at the provider. */
export interface SignOnAttempt {
  readonly state: string;
  readonly verifier: string;
  readonly redirectUri: string;
}

export interface Tokens {
  readonly accessToken: string;
  readonly refreshToken: string | undefined;
  readonly idToken: string | undefined;
}

export class SignOn {
  readonly id: string;
  readonly label: string | undefined;
  /** Set if the provider's portal posts a token, in place of the code flow. */
  readonly portalUrl: string | undefined;
  private readonly config: SignOnConfig;
  private readonly client: oauth.Client;
  private readonly authentication: oauth.ClientAuth;
  private readonly issuer: Issuer;
  private readonly metadata: FetchedDocument<Metadata>;
  private readonly failures: FailedLogins;

  constructor(id: string, config: SignOnConfig, issuer: Issuer, { clock }: BackendContext) {
    const { clientId = '', clientSecret, providerUrl = issuer.config.issuer, metadataUrl, startsAtProvider } = config;
    const address = metadataUrl === undefined ? providerUrl && issuer.discoveryUrl(providerUrl) : new URL(metadataUrl);
    if (!address || (startsAtProvider && !providerUrl)) {
      throw new BadBackendConfig('signing on needs management.oauth_provider_url or auth_oauth2.issuer');
    }
    if (!clientId && !startsAtProvider) throw new BadBackendConfig('signing on needs management.oauth_client_id');
    this.id = id;
    this.label = config.label;
    this.portalUrl = startsAtProvider ? providerUrl : undefined;
    this.config = config;
    this.client = { client_id: clientId };
    this.authentication = clientSecret ? oauth.ClientSecretPost(clientSecret) : oauth.None();
    this.issuer = issuer;
    this.metadata = issuer.discover(address);
    this.failures = new FailedLogins(clock);
  }

  /** Gives where to send the browser. */
  async begin(redirectUri: string): Promise<{ url: URL; attempt: SignOnAttempt }> {
    const attempt = { state: oauth.generateRandomState(), verifier: oauth.generateRandomCodeVerifier(), redirectUri };
    const url = withParams((await this.server()).authorization_endpoint, {
      ...this.config.authorizationParams,
      client_id: this.client.client_id,
      response_type: 'code',
      scope: this.config.scopes ?? AUTH_DEFAULTS.signOnScopes,
      redirect_uri: redirectUri,
      state: attempt.state,
      code_challenge: await oauth.calculatePKCECodeChallenge(attempt.verifier),
      code_challenge_method: 'S256',
    });
    if (!url) throw new Error('the provider has no authorization_endpoint that starts with https://');
    return { url, attempt };
  }

  /** `answer` is the query that the browser has brought back from the provider. */
  async finish(answer: URLSearchParams, attempt: SignOnAttempt, peerHost: string): Promise<Tokens> {
    const { client, authentication, failures } = this;
    const { state, verifier, redirectUri } = attempt;
    const server = await this.server();
    return this.redeem(async (signal) => {
      const checked = oauth.validateAuthResponse(server, client, answer, state);
      if (!failures.mayAsk(peerHost, '')) throw new Error(TOO_MANY_FAILURES);
      const options = this.requestOptions(redirectUri, signal);
      return oauth
        .authorizationCodeGrantRequest(server, client, authentication, checked, redirectUri, verifier, options)
        .then((response) => oauth.processAuthorizationCodeResponse(server, client, response))
        .catch((error) => {
          failures.noteRefused(peerHost, '');
          throw error;
        });
    });
  }

  async renew(earlier: Tokens, redirectUri: string): Promise<Tokens> {
    const { client, authentication } = this;
    const server = await this.server();
    const { accessToken, refreshToken, idToken } = await this.redeem(async (signal) => {
      const options = this.requestOptions(redirectUri, signal);
      const token = earlier.refreshToken ?? '';
      const response = await oauth.refreshTokenGrantRequest(server, client, authentication, token, options);
      return oauth.processRefreshTokenResponse(server, client, response);
    });
    return { accessToken, refreshToken: refreshToken ?? earlier.refreshToken, idToken: idToken ?? earlier.idToken };
  }

  /** Where a browser ends its session at the provider, if the provider has such a place. */
  async signOffUrl({ idToken }: Tokens, returnTo: string): Promise<URL | undefined> {
    return withParams((await this.server()).end_session_endpoint, {
      client_id: this.client.client_id,
      post_logout_redirect_uri: returnTo,
      ...(idToken && { id_token_hint: idToken }),
    });
  }

  private async redeem(request: (signal: AbortSignal) => Promise<oauth.TokenEndpointResponse>): Promise<Tokens> {
    try {
      const { access_token, refresh_token, id_token } = await this.issuer.gate.run(request);
      return { accessToken: access_token, refreshToken: refresh_token, idToken: id_token };
    } catch (error) {
      if (!(error instanceof oauth.ResponseBodyError || error instanceof oauth.AuthorizationResponseError)) throw error;
      throw new Error(`the provider answered ${[error.error, error.error_description ?? []].flat().join(': ')}`);
    }
  }

  private async server(): Promise<oauth.AuthorizationServer> {
    const metadata = (await this.metadata.get()) as oauth.AuthorizationServer;
    const { authorizationEndpoint, tokenEndpoint, endSessionEndpoint } = this.issuer.config;
    return {
      ...metadata,
      authorization_endpoint: authorizationEndpoint ?? metadata.authorization_endpoint,
      token_endpoint: tokenEndpoint ?? metadata.token_endpoint,
      end_session_endpoint: endSessionEndpoint ?? metadata.end_session_endpoint,
    };
  }

  private requestOptions(redirectUri: string, signal: AbortSignal): oauth.TokenEndpointRequestOptions {
    return {
      additionalParameters: { ...this.config.tokenParams },
      // Entra redeems the code of a client without a secret only for a request that names the page's origin.
      headers: this.config.clientSecret ? {} : { origin: new URL(redirectUri).origin },
      [oauth.allowInsecureRequests]: true,
      [oauth.customFetch]: async (address, { method, headers, body }) => {
        if (!isPrivateUrl(address)) throw new Error("the provider's token_endpoint does not start with https://");
        const request = { url: new URL(address), method, headers, body: body.toString() };
        const { status, contentType, body: text } = await this.issuer.client.send(request, signal);
        return new Response(text, { status, headers: { 'content-type': contentType } });
      },
    };
  }
}

function withParams(address: string | undefined, params: Record<string, string>): URL | undefined {
  if (!isPrivateUrl(address)) return undefined;
  const url = new URL(address);
  for (const [name, value] of Object.entries(params)) url.searchParams.set(name, value);
  return url;
}
