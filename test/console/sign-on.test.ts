import { generateKeyPairSync } from 'node:crypto';
import { createServer } from 'node:http';
import Provider from 'oidc-provider';
import type { Browser } from 'playwright-core';
import { describe, expect, onTestFinished, vi } from 'vitest';
import { signed } from '../auth/providers.ts';
import { brokerWith, listening } from '../auth/support.ts';
import { noChromium, PATIENCE_MS, Tab, test } from './support.ts';

const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
const ROLES: Record<string, string[]> = { ann: ['mq.tag:management', 'mq.configure:*/ann-*'] };

/** A real OpenID provider, on another site than the console, and a broker under a path prefix that trusts it. */
async function setUp(browser: Browser, lines: string[], client: object = { token_endpoint_auth_method: 'none' }) {
  // The provider tells of each default that is unfit for production.
  for (const level of ['info', 'warn'] as const) vi.spyOn(console, level).mockImplementation(() => undefined);
  const server = createServer();
  const issuer = `http://localhost:${await listening(server)}`;
  const broker = await brokerWith([
    ...['auth_backends.1 = oauth2', 'auth_backends.2 = internal', `auth_oauth2.issuer = ${issuer}`],
    ...['auth_oauth2.resource_server_id = mq', 'auth_oauth2.additional_scopes_key = roles'],
    ...['management.path_prefix = /mq', 'management.oauth_enabled = true', 'management.oauth_client_id = console'],
    ...lines,
  ]);
  const consoleUrl = `${broker.server.managementUrl}/`;
  const state = { lifetimeSeconds: 300, grants: [] as string[] };
  const provider = new Provider(issuer, {
    clients: [
      {
        client_id: 'console',
        grant_types: ['authorization_code', 'refresh_token'],
        redirect_uris: [`${consoleUrl}js/oidc-oauth/login-callback.html`],
        post_logout_redirect_uris: [consoleUrl],
        ...client,
      },
    ],
    jwks: { keys: [{ ...privateKey.export({ format: 'jwk' }), kid: 'key' }] },
    pkce: { required: () => true },
    issueRefreshToken: () => true,
    extraTokenClaims: (_context, { accountId }) => ({ roles: ROLES[accountId] }),
    ttl: { AccessToken: () => state.lifetimeSeconds },
    features: {
      resourceIndicators: {
        defaultResource: () => 'urn:mq',
        useGrantedResource: () => true,
        getResourceServerInfo: () => ({ scope: '', audience: 'mq', accessTokenFormat: 'jwt' }),
      },
    },
  });
  provider.on('grant.success', (context) => state.grants.push(context.oidc.params.grant_type));
  server.on('request', provider.callback());

  const page = await browser.newPage();
  onTestFinished(() => page.close());
  page.setDefaultTimeout(PATIENCE_MS);
  // The provider's own pages ask for a font from the web.
  await page.route(/^https:/, (route) => route.abort());
  const tab = new Tab(page, consoleUrl.slice(0, -1), '/');
  const signOnAs = async (user: string) => {
    await tab.press('Sign on');
    await page.locator('[name=login]').fill(user);
    await page.locator('[name=password]').fill('any');
    await tab.press('Sign-in');
    await tab.press('Continue');
  };
  return { ...broker, tab, page, issuer, state, signOnAs };
}

describe.skipIf(noChromium)('sign-on (needs Chromium)', () => {
  test('leads back to the view, outlasts its first token, and ends at the provider too', async ({ browser }) => {
    const { tab, page, signOnAs, clock, state } = await setUp(browser, []);
    await tab.open('queues');
    await tab.sees('Sign on');
    expect(await page.getByLabel('Password').count()).toBe(0);
    await signOnAs('ann');
    await tab.press('New queue');
    await tab.fill({ Name: 'ann-orders' });
    state.lifetimeSeconds = 3600;
    clock.advance(600_000);
    await tab.submit('Create queue');
    await tab.sees('ann-orders');
    expect(state.grants).toEqual(['authorization_code', 'refresh_token']);
    expect(await page.evaluate('document.cookie + JSON.stringify([localStorage, sessionStorage])')).not.toContain(
      'eyJ',
    );

    await tab.press('Log out');
    await tab.press('Yes, sign me out');
    await tab.press('Sign on');
    await page.locator('[name=login]').waitFor();
  });

  test('keeps a secret from the browser, explains a missing tag, and takes no answer unasked', async ({ browser }) => {
    const lines = ['management.oauth_client_secret = hunter2', 'management.oauth_disable_basic_auth = false'];
    const { tab, page, signOnAs, log, http } = await setUp(browser, lines, { client_secret: 'hunter2' });
    await page.goto(new URL(tab.origin).origin);
    await signOnAs('bob');
    await tab.sees('has no tag that allows using the console');
    await page.goto(`${tab.origin}/js/oidc-oauth/login-callback.html?code=x&state=y`);
    await tab.sees('The sign-on did not succeed');
    expect(log()).toContain('has begun no sign-on');
    expect(log() + (await http('').send('GET', '/sign-on')).text).not.toContain('hunter2');
    await tab.logIn();
    await page.getByRole('button', { name: 'Log out' }).waitFor();
  });

  test("takes the token that a provider's portal posts, until it expires", async ({ browser }) => {
    const { tab, page, issuer, clock } = await setUp(browser, [
      'management.oauth_initiated_logon_type = idp_initiated',
    ]);
    const claims = { iss: issuer, aud: 'mq', sub: 'ann', roles: ROLES.ann, exp: clock.wallNow() / 1000 + 60 };
    const token = await signed(claims, { kid: 'key', privateKey }, 'RS256');
    const form = `<form method=post action="${tab.origin}/login"><button name=access_token value="${token}">Go</button>`;
    const portal = createServer((_request, response) => response.setHeader('content-type', 'text/html').end(form));
    await page.goto(`http://localhost:${await listening(portal)}`);
    await tab.press('Go');
    await page.getByRole('button', { name: 'Log out' }).waitFor();
    clock.advance(61_000);
    await page.reload();
    await tab.sees('Your session has expired');
  });
});
