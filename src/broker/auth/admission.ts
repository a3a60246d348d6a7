import { type BrokerSettings, DEFAULT_SETTINGS } from '../../model/broker-settings.ts';
import { connectionError } from '../../model/errors.ts';
import type { Clients } from '../node/clients.ts';
import type { Client } from '../session/client.ts';
import type { ConnectionInfo } from '../session/connection-info.ts';
import type { Vhost } from '../vhost/vhost.ts';
import type { Vhosts } from '../vhost/vhosts.ts';
import { type Authorizer, OPERATOR } from './authorizer.ts';
import {
  type AuthBackend,
  hasSameName,
  isLoopback,
  isSameUser,
  OPERATOR_PRINCIPAL,
  type Principal,
  type Revocation,
} from './backend.ts';
import { INTERNAL_BACKEND } from './internal-backend.ts';
import type { Logins } from './logins.ts';

type NodeLimits = Pick<BrokerSettings, 'maxConnections' | 'maxChannels'>;
type Applicant = Pick<ConnectionInfo, 'principal' | 'vhost' | 'isLink'>;

/** A negative limit is none. */
const isReached = (limit: number | undefined, count: number): boolean =>
  limit !== undefined && limit >= 0 && count >= limit;

const channelsOf = (clients: Iterable<Client>): number =>
  [...clients].reduce((count, { sessions }) => count + sessions.size, 0);

const accessRefusal = ({ vhost, principal }: Applicant): string =>
  `access to vhost '${vhost}' refused for user '${principal.name}'`;

/** Decides, for every protocol, whether a client that has logged in may enter a vhost and stay in it. */
export class Admission {
  /** An operator has told the node to turn new clients away. */
  isSuspended = false;
  /** The clients' sockets on this node, unfinished handshakes and forwarded clients included. */
  private socketCount = 0;
  private readonly backend: AuthBackend;
  private readonly logins: Logins;
  private readonly vhosts: Vhosts;
  private readonly clients: Clients;
  private readonly limits: NodeLimits;

  constructor(backend: AuthBackend, logins: Logins, vhosts: Vhosts, clients: Clients, limits: NodeLimits) {
    this.backend = backend;
    this.logins = logins;
    this.vhosts = vhosts;
    this.clients = clients;
    this.limits = limits;
  }

  /**
   * Returns false at `connection_max`. A suspended node takes only the clients that another node forwards. After a
   * true, call `releaseSocket` when the socket has closed.
   */
  reserveSocket(isForwarded: boolean): boolean {
    if ((this.isSuspended && !isForwarded) || this.socketCount >= this.limits.maxConnections) return false;
    this.socketCount++;
    return true;
  }

  releaseSocket(): void {
    this.socketCount--;
  }

  /**
   * Rejects with an AmqpError if the client is refused. `open` runs in the same turn as the check of the limits, and must
   * add the connection to `Clients`. `forward` is tried for a vhost that is not loaded here, and tells whether it took
   * the client.
   */
  async admit(
    applicant: Applicant,
    open: (vhost: Vhost, authorizer: Authorizer) => void,
    forward?: () => Promise<boolean>,
  ): Promise<void> {
    if (!(await this.vhosts.whenReady(applicant.vhost)) && forward) {
      await this.authorize(applicant);
      if (await forward()) return;
    }
    const authorizer = await this.authorize(applicant);
    this.checkStillValid(applicant);
    const vhost = this.vhosts.get(applicant.vhost);
    if (!vhost) {
      throw connectionError('INTERNAL_ERROR', `${accessRefusal(applicant)}: vhost '${applicant.vhost}' is down`);
    }
    this.checkConnectionLimits(applicant, vhost);
    open(vhost, authorizer);
  }

  /** Gives a client the rights and the expiry of a new token. Rejects with an AmqpError that ends the connection. */
  async renew(client: Client, token: Buffer): Promise<void> {
    const { user: username, vhost, peerHost } = client.info;
    const peer = { host: peerHost, isLocal: isLoopback(peerHost) };
    const login = await this.logins.logIn({ kind: 'token', username, password: token }, peer);
    if ('refusal' in login || !hasSameName(login.principal, client.principal)) {
      const cause = 'refusal' in login ? login.refusal : `the token is for '${login.principal.name}'`;
      client.vhost.context.log.warn({ connection: client.info.name, user: username, cause }, 'New secret refused');
      throw connectionError('NOT_ALLOWED', 'New secret was refused by one of the backends');
    }
    const applicant = { principal: login.principal, vhost };
    const authorizer = await this.authorize(applicant);
    this.checkStillValid(applicant);
    client.renew(login.principal, authorizer);
  }

  checkChannelLimit(principal: Principal): void {
    const { maxChannels } = this.limits;
    // Counting takes a pass over all connections.
    if (maxChannels < DEFAULT_SETTINGS.maxChannels && channelsOf(this.clients.all) >= maxChannels) {
      throw connectionError(
        'NOT_ALLOWED',
        `number of channels opened on the node has reached the limit of (${maxChannels})`,
      );
    }
    const limit = this.backend.limitsOf(principal)['max-channels'];
    if (limit === undefined) return;
    if (!isReached(limit, channelsOf(this.clientsOf(principal)))) return;
    throw connectionError(
      'NOT_ALLOWED',
      `number of channels opened for user '${principal.name}' has reached the maximum allowed user limit of (${limit})`,
    );
  }

  /** Call when users or permissions may have changed. A new password leaves a connection open, as in RabbitMQ. */
  review(clients: Iterable<Client>): void {
    for (const client of [...clients]) {
      const { principal } = client;
      if (this.stateOf(principal) === 'user_deleted') client.close(`user '${principal.name}' is deleted`);
      else if (principal.backend === INTERNAL_BACKEND) client.permissionsChanged();
    }
  }

  private clientsOf(principal: Principal): Client[] {
    return [...this.clients.ofUser(principal.name)].filter((client) => isSameUser(client.principal, principal));
  }

  /** The user may have been deleted, or the token may have expired, while the backend was answering. */
  private checkStillValid(applicant: Applicant): void {
    const state = this.stateOf(applicant.principal);
    if (state === 'user_deleted' || state === 'expired') throw connectionError('NOT_ALLOWED', accessRefusal(applicant));
  }

  private stateOf(principal: Principal): Principal | Revocation {
    return principal.backend === OPERATOR_PRINCIPAL.backend ? principal : this.backend.refresh(principal);
  }

  private async authorize(applicant: Applicant): Promise<Authorizer> {
    const { principal, vhost } = applicant;
    if (!this.vhosts.spec(vhost)) throw connectionError('NOT_ALLOWED', `vhost ${vhost} not found`);
    if (principal.backend === OPERATOR_PRINCIPAL.backend) return OPERATOR.authorizer;
    const authorizer = await this.backend.authorize(principal, vhost);
    if (!authorizer) throw connectionError('NOT_ALLOWED', accessRefusal(applicant));
    return applicant.isLink ? this.forLink(principal, authorizer) : authorizer;
  }

  /** An administrator could give itself the tag `impersonator`, so its links may pass on any `user_id`. */
  private forLink(creator: Principal, authorizer: Authorizer): Authorizer {
    const mayImpersonate = (): boolean => {
      const current = this.backend.refresh(creator);
      const { tags } = typeof current === 'object' ? current : creator;
      return authorizer.mayImpersonate() || tags.includes('administrator');
    };
    return Object.assign(Object.create(authorizer), { mayImpersonate });
  }

  private checkConnectionLimits(applicant: Applicant, vhost: Vhost): void {
    const { principal } = applicant;
    const vhostLimit = vhost.spec.limits['max-connections'];
    if (isReached(vhostLimit, this.clients.inVhost(vhost.name).size)) {
      throw connectionError('NOT_ALLOWED', `${accessRefusal(applicant)}: connection limit (${vhostLimit}) is reached`);
    }
    const userLimit = this.backend.limitsOf(principal)['max-connections'];
    if (userLimit !== undefined && isReached(userLimit, this.clientsOf(principal).length)) {
      const refusal = `connection refused for user '${principal.name}'`;
      throw connectionError('NOT_ALLOWED', `${refusal}: user connection limit (${userLimit}) is reached`);
    }
  }
}
