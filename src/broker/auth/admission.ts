import { type BrokerSettings, DEFAULT_SETTINGS } from '../../model/broker-settings.ts';
import { connectionError } from '../../model/errors.ts';
import type { Clients } from '../node/clients.ts';
import type { Client } from '../session/client.ts';
import type { ConnectionInfo } from '../session/connection-info.ts';
import type { Vhost } from '../vhost/vhost.ts';
import type { Vhosts } from '../vhost/vhosts.ts';
import { type Authorizer, OPERATOR } from './authorizer.ts';
import { type AuthBackend, OPERATOR_PRINCIPAL, type Principal } from './backend.ts';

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
  private readonly vhosts: Vhosts;
  private readonly clients: Clients;
  private readonly limits: NodeLimits;

  constructor(backend: AuthBackend, vhosts: Vhosts, clients: Clients, limits: NodeLimits) {
    this.backend = backend;
    this.vhosts = vhosts;
    this.clients = clients;
    this.limits = limits;
  }

  /** Returns false at `connection_max`, and for its own clients while suspended. Otherwise call `releaseSocket` when the socket has closed. */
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
    // The user may have been deleted while the backend was answering.
    if (this.isDeleted(applicant.principal)) throw connectionError('NOT_ALLOWED', accessRefusal(applicant));
    const vhost = this.vhosts.get(applicant.vhost);
    if (!vhost) {
      throw connectionError('INTERNAL_ERROR', `${accessRefusal(applicant)}: vhost '${applicant.vhost}' is down`);
    }
    this.checkConnectionLimits(applicant, vhost);
    open(vhost, authorizer);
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
    if (!isReached(limit, channelsOf(this.clients.ofUser(principal.name)))) return;
    throw connectionError(
      'NOT_ALLOWED',
      `number of channels opened for user '${principal.name}' has reached the maximum allowed user limit of (${limit})`,
    );
  }

  /** Call when users or permissions may have changed. A new password leaves a connection open, as in RabbitMQ. */
  review(clients: Iterable<Client>): void {
    for (const client of [...clients]) {
      const { principal } = client.info;
      if (this.isDeleted(principal)) client.close(`user '${principal.name}' is deleted`);
      else client.permissionsChanged();
    }
  }

  private isDeleted(principal: Principal): boolean {
    return principal.backend !== OPERATOR_PRINCIPAL.backend && this.backend.refresh(principal) === 'user_deleted';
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
    if (isReached(userLimit, this.clients.ofUser(principal.name).size)) {
      const refusal = `connection refused for user '${principal.name}'`;
      throw connectionError('NOT_ALLOWED', `${refusal}: user connection limit (${userLimit}) is reached`);
    }
  }
}
