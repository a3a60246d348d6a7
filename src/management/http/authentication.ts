/** Finds out who sent a request: by the listener that it came through, by Basic credentials, or by the console's cookie. */
import { TLSSocket } from 'node:tls';
import { deleteCookie, getCookie, setCookie } from 'hono/cookie';
import type { User } from '../../broker/auth/users.ts';
import { Actor } from '../api/actor.ts';
import { ApiError, loginFailed } from '../api/errors.ts';
import type { NodeControl } from '../node-control.ts';
import type { HttpContext } from './context.ts';
import { SESSION_LIFETIME_MS, Sessions } from './sessions.ts';

/** Another site cannot add a header to a request, so the cookie counts only beside this one. */
export const isFromConsole = (context: HttpContext): boolean => context.req.header('x-leveret-console') !== undefined;

const peerHostOf = (context: HttpContext): string => context.env.incoming.socket.remoteAddress ?? '';

/** Cookies know no ports, and one machine may run several brokers. The port is the one that the browser sees. */
const cookieName = (context: HttpContext): string => `leveret_session_${new URL(context.req.url).port}`;

/** A browser adds Basic credentials that it remembers to a form that any site submits. */
export function refuseCrossSite(context: HttpContext): void {
  const { req } = context;
  if (req.method === 'GET' || req.method === 'HEAD' || isFromConsole(context)) return;
  const [site, origin] = [req.header('sec-fetch-site'), req.header('origin')];
  const isOwn = site
    ? site === 'same-origin' || site === 'none'
    : !origin || origin.endsWith(`//${req.header('host')}`);
  if (!isOwn) throw new ApiError(403, 'forbidden', 'A page of another site may not change anything here');
}

export class Authentication {
  private readonly control: NodeControl;
  private readonly sessions: Sessions;

  constructor(control: NodeControl) {
    this.control = control;
    this.sessions = new Sessions(control.broker.context.networkClock);
  }

  async actorOf(context: HttpContext): Promise<Actor> {
    if (context.env.listenerKind === 'local') return new Actor(this.control.broker, undefined);
    const basic = /^Basic +(\S+)$/i.exec(context.req.header('authorization') ?? '')?.[1];
    // Credentials that the browser remembers from a visit to /api must not outrank the console's login.
    const user = isFromConsole(context) ? this.bySession(context) : await this.byBasic(context, basic);
    return new Actor(this.control.broker, user.name);
  }

  async logIn(context: HttpContext, name: string, password: string): Promise<Actor> {
    const user = await this.byPassword(context, name, password, 'The user name or the password is wrong');
    const actor = new Actor(this.control.broker, user.name);
    actor.require('management');
    setCookie(context, cookieName(context), this.sessions.open({ userName: name, passwordHash: user.passwordHash }), {
      httpOnly: true,
      sameSite: 'Strict',
      secure: context.env.incoming.socket instanceof TLSSocket,
      maxAge: SESSION_LIFETIME_MS / 1000,
    });
    return actor;
  }

  logOut(context: HttpContext): void {
    this.sessions.close(deleteCookie(context, cookieName(context)) ?? '');
  }

  private bySession(context: HttpContext): User {
    const session = this.sessions.find(getCookie(context, cookieName(context)) ?? '');
    const login = session && this.control.broker.logins.loginTrusted(session.userName, peerHostOf(context));
    if (login && 'user' in login && login.user.passwordHash === session.passwordHash) return login.user;
    throw loginFailed('Not logged in');
  }

  private byBasic(context: HttpContext, encoded = ''): Promise<User> {
    const credentials = Buffer.from(encoded, 'base64');
    const colon = credentials.indexOf(':');
    if (colon < 0) throw loginFailed('Not_Authorized');
    const name = credentials.toString('utf8', 0, colon);
    return this.byPassword(context, name, credentials.subarray(colon + 1), 'Not_Authorized');
  }

  private async byPassword(
    context: HttpContext,
    name: string,
    password: string | Buffer,
    refusal: string,
  ): Promise<User> {
    const { broker } = this.control;
    const peerHost = peerHostOf(context);
    const login = await broker.logins.withPassword(name, password, peerHost);
    if ('user' in login) return login.user;
    broker.context.log.warn({ user: name.slice(0, 255), peerHost, cause: login.refusal }, 'HTTP login refused');
    throw loginFailed(refusal);
  }
}
