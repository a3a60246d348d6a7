/** Finds out who sent a request: by the listener that it came through, by its `Authorization`, or by the console's cookie. */

import { deleteCookie, getCookie, setCookie } from 'hono/cookie';
import type { Credentials, PeerInfo, Principal } from '../../broker/auth/backend.ts';
import { nameInLog } from '../../broker/auth/backend.ts';
import { INTERNAL_BACKEND } from '../../broker/auth/internal-backend.ts';
import { basicCredentialsOf } from '../../protocols/transport/http-peer.ts';
import { Actor } from '../api/actor.ts';
import { loginFailed, SessionEnded } from '../api/errors.ts';
import type { NodeControl } from '../node-control.ts';
import type { HttpContext } from './context.ts';
import { isFromConsole, isOverTls, peerOf } from './request-origin.ts';
import { SESSION_MEMORY_MS, type SessionProvider, Sessions } from './sessions.ts';

/** Cookies know no ports, and one machine may run several brokers. The port is the one that the browser sees. */
const cookieName = (context: HttpContext): string => `leveret_session_${new URL(context.req.url).port}`;

const httpPeerOf = (context: HttpContext): PeerInfo => ({ ...peerOf(context), isHttp: true });

/** The provider that a token came from. */
interface TokenSource extends Pick<SessionProvider, 'signOffUrl'> {
  readonly renew?: (() => Promise<string>) | undefined;
}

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
    if (isFromConsole(context)) return new Actor(await this.bySession(context));
    const token = /^Bearer +(\S+)$/i.exec(context.req.header('authorization') ?? '')?.[1];
    return new Actor(await (token === undefined ? this.byBasic(context) : this.byToken(context, token)));
  }

  async logIn(context: HttpContext, name: string, password: string): Promise<Principal> {
    const principal = await this.byPassword(context, name, password, 'The user name or the password is wrong');
    const peer = httpPeerOf(context);
    const renew = (): Promise<Principal | undefined> =>
      this.check({ kind: 'password', username: name, password }, peer, '').catch(() => undefined);
    // The table and a token tell by themselves when a login has ended. A provider has to be asked again.
    const isAsked = [principal, principal.authenticated ?? principal].some(
      ({ backend, expiresAtMs }) => backend !== INTERNAL_BACKEND && expiresAtMs === undefined,
    );
    this.openSession(context, principal, isAsked ? { renew } : {});
    return principal;
  }

  async logInByToken(context: HttpContext, token: string, { renew, signOffUrl }: TokenSource = {}): Promise<void> {
    const peer = httpPeerOf(context);
    const principal = await this.byToken(context, token);
    const renewed = async (newToken: () => Promise<string>): Promise<Principal | undefined> => {
      try {
        return await this.check(
          { kind: 'token', username: '', password: await newToken() },
          peer,
          'a token was refused',
        );
      } catch (error) {
        const fields = { user: principal.name, cause: (error as Error).message };
        this.control.broker.context.log.warn(fields, "A console's token could not be renewed");
        return undefined;
      }
    };
    this.openSession(context, principal, { renew: renew && (() => renewed(renew)), signOffUrl });
  }

  /** Gives where the browser can end its session at the provider too. */
  async logOut(context: HttpContext): Promise<URL | undefined> {
    const token = deleteCookie(context, cookieName(context), { path: this.cookiePath });
    return this.sessions.close(token ?? '')?.signOffUrl?.();
  }

  private openSession(context: HttpContext, principal: Principal, provider: SessionProvider): void {
    new Actor(principal).require('management');
    this.sessions.close(getCookie(context, cookieName(context)) ?? '');
    setCookie(context, cookieName(context), this.sessions.open(principal, provider), {
      path: this.cookiePath,
      httpOnly: true,
      sameSite: 'Strict',
      secure: isOverTls(context),
      maxAge: SESSION_MEMORY_MS / 1000,
    });
  }

  private async bySession(context: HttpContext): Promise<Principal> {
    const { authBackend, logins } = this.control.broker;
    const token = getCookie(context, cookieName(context));
    const principal = token ? await this.sessions.resume(token, authBackend) : undefined;
    if (typeof principal === 'string') throw new SessionEnded(principal);
    if (!principal || !logins.mayConnectFrom(principal, peerOf(context))) throw loginFailed('Not logged in');
    return principal;
  }

  private byToken(context: HttpContext, token: string): Promise<Principal> {
    return this.check({ kind: 'token', username: '', password: token }, httpPeerOf(context), 'Not_Authorized');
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
    return this.check({ kind: 'password', username, password }, httpPeerOf(context), refusal);
  }

  private async check(credentials: Credentials, peer: PeerInfo, refusal: string): Promise<Principal> {
    const { broker } = this.control;
    const login = await broker.logins.logIn(credentials, peer, 'http');
    if ('principal' in login) return login.principal;
    const fields = { user: nameInLog(credentials.username), peerHost: peer.host, cause: login.refusal };
    broker.context.log.warn(fields, 'HTTP login refused');
    throw loginFailed(refusal);
  }
}
