/** Finds out who sent a request: by the listener that it came through, by Basic credentials, or by the console's cookie. */
import { deleteCookie, getCookie, setCookie } from 'hono/cookie';
import type { Principal } from '../../broker/auth/backend.ts';
import { basicCredentialsOf } from '../../broker/auth/http-peer.ts';
import { Actor } from '../api/actor.ts';
import { loginFailed, SessionEnded } from '../api/errors.ts';
import type { NodeControl } from '../node-control.ts';
import type { HttpContext } from './context.ts';
import { isFromConsole, isOverTls, peerOf } from './request-origin.ts';
import { SESSION_MEMORY_MS, Sessions } from './sessions.ts';

/** Cookies know no ports, and one machine may run several brokers. The port is the one that the browser sees. */
const cookieName = (context: HttpContext): string => `leveret_session_${new URL(context.req.url).port}`;

export class Authentication {
  private readonly control: NodeControl;
  private readonly sessions: Sessions;
  private readonly cookiePath: string;

  constructor(control: NodeControl) {
    this.control = control;
    const { networkClock, settings } = control.broker.context;
    this.sessions = new Sessions(networkClock, settings.sessionLifetimeMs);
    this.cookiePath = `${settings.httpPathPrefix}/`;
  }

  async actorOf(context: HttpContext): Promise<Actor> {
    if (context.env.listenerKind === 'local') return new Actor('operator');
    // Credentials that the browser remembers from a visit to /api must not outrank the console's login.
    return new Actor(isFromConsole(context) ? this.bySession(context) : await this.byBasic(context));
  }

  async logIn(context: HttpContext, name: string, password: string): Promise<Actor> {
    const principal = await this.byPassword(context, name, password, 'The user name or the password is wrong');
    const actor = new Actor(principal);
    actor.require('management');
    this.sessions.close(getCookie(context, cookieName(context)) ?? '');
    setCookie(context, cookieName(context), this.sessions.open(principal), {
      path: this.cookiePath,
      httpOnly: true,
      sameSite: 'Strict',
      secure: isOverTls(context),
      maxAge: SESSION_MEMORY_MS / 1000,
    });
    return actor;
  }

  logOut(context: HttpContext): void {
    this.sessions.close(deleteCookie(context, cookieName(context), { path: this.cookiePath }) ?? '');
  }

  private bySession(context: HttpContext): Principal {
    const { authBackend, logins } = this.control.broker;
    const token = getCookie(context, cookieName(context));
    const principal = token ? this.sessions.resume(token, authBackend) : undefined;
    if (typeof principal === 'string') throw new SessionEnded(principal);
    if (!principal || !logins.mayConnectFrom(principal, peerOf(context))) throw loginFailed('Not logged in');
    return principal;
  }

  private byBasic(context: HttpContext): Promise<Principal> {
    const credentials = basicCredentialsOf(context.req.header('authorization'));
    if (!credentials) throw loginFailed('Not_Authorized');
    return this.byPassword(context, credentials.username, credentials.password, 'Not_Authorized');
  }

  private async byPassword(
    context: HttpContext,
    username: string,
    password: string | Buffer,
    refusal: string,
  ): Promise<Principal> {
    const { broker } = this.control;
    if (broker.context.settings.refuseHttpPasswords && context.env.listenerKind === 'network') {
      throw loginFailed('HTTP access denied: basic auth disabled');
    }
    const peer = peerOf(context);
    const login = await broker.logins.logIn({ kind: 'password', username, password }, peer, 'http');
    if ('principal' in login) return login.principal;
    const fields = { user: username.slice(0, 255), peerHost: peer.host, cause: login.refusal };
    broker.context.log.warn(fields, 'HTTP login refused');
    throw loginFailed(refusal);
  }
}
