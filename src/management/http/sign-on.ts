/** The console's ways in through a provider of tokens: the code flow, and a token that a portal posts. */
import type { Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { deleteCookie, getCookie, setCookie } from 'hono/cookie';
import { z } from 'zod';
import type { SignOn } from '../../auth-backends/oauth2/sign-on.ts';
import { ApiError, found, NOT_ALLOWED, notFound, unavailable } from '../api/errors.ts';
import { validateBody } from '../api/json.ts';
import type { SignOnFailure, SignOnOffer } from '../api-types.ts';
import type { NodeControl } from '../node-control.ts';
import type { Authentication } from './authentication.ts';
import { readJson } from './bodies.ts';
import type { HttpContext, HttpEnv } from './context.ts';
import { isFromConsole, isOverTls, peerOf } from './request-origin.ts';

/** RabbitMQ's, so that the client that is registered at the provider works as it is. */
const CALLBACK = 'js/oidc-oauth/login-callback.html';
export const PORTAL_PATH = '/login';

const COOKIE = 'leveret_sign_on';
const ATTEMPT_SECONDS = 15 * 60;
const MAX_BODY_BYTES = 128 * 1024;

const start = z.object({
  id: z.string(),
  /** As the browser sees it, whatever proxies lie between. */
  console_url: z.url({ protocol: /^https?$/ }).max(500),
  /** The fragment of the view to come back to. */
  view: z.string(),
});
const attemptInCookie = start.extend({ state: z.string(), verifier: z.string(), redirectUri: z.url() });

export function serveSignOn(app: Hono<HttpEnv>, control: NodeControl, authentication: Authentication): void {
  const { signOns = [], offersPasswords = true } = control.outsideLogins ?? {};
  const { log, settings } = control.broker.context;
  const signOnFor = (id: string): SignOn => found(signOns.find((one) => one.id === id && !one.portalUrl));
  const cookiePath = { path: `${settings.httpPathPrefix}/` };

  /** Gives the fragment to go on to. The page gets a word for the failure, so that no link can put text into it. */
  const outcomeOf = async (context: HttpContext, signOn: () => Promise<string>): Promise<string> => {
    try {
      return await signOn();
    } catch (error) {
      const cause = (error as Error).message.slice(0, 500);
      log.warn({ peerHost: peerOf(context).host, cause }, 'Sign-on refused');
      const failure: SignOnFailure = error instanceof ApiError && error.code === NOT_ALLOWED ? 'no_tag' : 'refused';
      return `#/?sign_on=${failure}`;
    }
  };

  app.get('/api/sign-on', (context) =>
    context.json({
      passwords: offersPasswords && !settings.refuseHttpPasswords,
      providers: signOns.map(({ id, label, portalUrl }) => ({ id, label, portal_url: portalUrl })),
    } satisfies SignOnOffer),
  );

  // The part of RabbitMQ's answer that tools read.
  app.get('/api/auth', (context) => context.json({ oauth_enabled: signOns.length > 0 }));

  app.post('/api/sign-on', async (context) => {
    if (!isFromConsole(context)) throw notFound();
    const asked = validateBody(start, await readJson(context, MAX_BODY_BYTES));
    const { url, attempt } = await signOnFor(asked.id)
      .begin(new URL(CALLBACK, asked.console_url).href)
      .catch((error: Error) => {
        log.warn({ cause: error.message }, 'A sign-on could not begin');
        throw unavailable("The provider cannot be reached. The broker's log has the cause.");
      });
    const kept = { ...asked, ...attempt, view: /^#[!-~]{1,1000}$/.test(asked.view) ? asked.view : '' };
    // Lax, since the browser must bring it along when it comes back from the provider.
    const options = { httpOnly: true, sameSite: 'Lax', secure: isOverTls(context), maxAge: ATTEMPT_SECONDS } as const;
    setCookie(context, COOKIE, JSON.stringify(kept), { ...cookiePath, ...options });
    return context.json({ url: url.href });
  });

  if (signOns.length === 0) return;
  app.get(`/${CALLBACK}`, async (context) => {
    const view = await outcomeOf(context, async () => {
      const cookie = getCookie(context, COOKIE);
      if (!cookie) throw new Error('this browser has begun no sign-on, or has taken too long');
      deleteCookie(context, COOKIE, cookiePath);
      const attempt = attemptInCookie.parse(JSON.parse(cookie));
      const signOn = signOnFor(attempt.id);
      let tokens = await signOn.finish(new URL(context.req.url).searchParams, attempt, peerOf(context).host);
      const renew = async (): Promise<string> => {
        tokens = await signOn.renew(tokens, attempt.redirectUri);
        return tokens.accessToken;
      };
      await authentication.logInByToken(context, tokens.accessToken, {
        renew: tokens.refreshToken === undefined ? undefined : renew,
        signOffUrl: () => signOn.signOffUrl(tokens, attempt.console_url),
      });
      return attempt.view;
    });
    return context.redirect(`../../${view}`);
  });

  if (!signOns.some(({ portalUrl }) => portalUrl)) return;
  app.post(PORTAL_PATH, bodyLimit({ maxSize: MAX_BODY_BYTES }), async (context) => {
    const view = await outcomeOf(context, async () => {
      await authentication.logInByToken(context, String((await context.req.parseBody()).access_token ?? ''));
      return '';
    });
    return context.redirect(`./${view}`, 303);
  });
}
