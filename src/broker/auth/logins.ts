import type { Clock } from '../../base/clock.ts';
import type { Events } from '../events.ts';
import { LoginAttempts } from './attempts.ts';
import type { AuthBackend, Credentials, Login, PeerInfo, Principal } from './backend.ts';
import { looksLikeToken, nameInLog } from './backend.ts';
import { GuessThrottle } from './guess-throttle.ts';

/** The rules of a login that hold for every protocol and every backend. */
export class Logins {
  readonly attempts = new LoginAttempts();
  private readonly throttle: GuessThrottle;
  private readonly backend: AuthBackend;
  private readonly events: Events;
  private readonly loopbackUsers: readonly string[];

  constructor(backend: AuthBackend, loopbackUsers: readonly string[], clock: Clock, events: Events) {
    this.events = events;
    this.backend = backend;
    this.loopbackUsers = loopbackUsers;
    this.throttle = new GuessThrottle(clock);
  }

  /** Never rejects: a backend that fails refuses the login. */
  async logIn(credentials: Credentials, peer: PeerInfo, protocol = 'amqp091'): Promise<Login> {
    const login = await this.attempt(credentials, peer);
    const name = nameInLog(credentials.username);
    this.attempts.count({ protocol, host: peer.host, username: name }, 'principal' in login);
    if ('principal' in login) return login;
    const facts = { name, peer_host: peer.host };
    this.events.announce('', { type: 'user.authentication.failure', facts });
    return login;
  }

  private attempt(credentials: Credentials, peer: PeerInfo): Promise<Login> {
    // A signed token cannot be guessed. Its clients often share a user name, and must not wait for each other's turns.
    if (credentials.kind !== 'password' || looksLikeToken(credentials.password.toString()))
      return this.check(credentials, peer);
    // A directory takes names that differ in case or in spaces for one user.
    const name = credentials.username.slice(0, 256).toLowerCase().replaceAll(' ', '');
    // A proxy on this machine has the address of the local clients, but must not share their checks.
    const source = `${peer.host} ${peer.isLocal} ${name}`;
    return this.throttle.attempt(source, credentials, () => this.check(credentials, peer));
  }

  mayConnectFrom({ name }: Principal, peer: PeerInfo): boolean {
    // Everyone knows guest's password, and an image that lifts the loopback rule is often run on a developer's machine.
    if (peer.isOtherSite && name === 'guest') return false;
    return peer.isLocal || !this.loopbackUsers.includes(name);
  }

  private async check(credentials: Credentials, peer: PeerInfo): Promise<Login> {
    try {
      const login = await this.backend.authenticate(credentials, peer);
      if ('refusal' in login || this.mayConnectFrom(login.principal, peer)) return login;
      return {
        refusal: `this user can only connect via localhost${peer.isOtherSite ? ", not from another site's page" : ''}`,
      };
    } catch (error) {
      return { refusal: `the login could not be checked: ${error instanceof Error ? error.message : error}` };
    }
  }
}
