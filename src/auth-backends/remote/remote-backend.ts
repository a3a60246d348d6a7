import { isUtf8 } from 'node:buffer';
import type { Authorizer } from '../../broker/auth/authorizer.ts';
import type { Credentials, Login, PeerInfo, Principal } from '../../broker/auth/backend.ts';
import { Fingerprints } from '../../broker/auth/fingerprints.ts';
import type { UserLimits } from '../../broker/auth/users.ts';
import type { ChainedBackend } from '../chain.ts';
import { AUTH_DEFAULTS, type CacheConfig } from '../config.ts';
import { type BackendContext, errorText } from '../context.ts';
import { FailedLogins, TOO_MANY_FAILURES } from '../failed-logins.ts';
import { RequestGate } from '../request-gate.ts';
import { AnswerCache } from './answer-cache.ts';
import type { Account, AccountOrRefusal, LoginAttempt, Provider, Question } from './provider.ts';
import { RemoteAuthorizer } from './remote-authorizer.ts';

type Claims = { readonly ip: string; readonly tags: string[]; readonly dn?: string };

function accountOf({ name, claims, secret }: Principal): Account {
  const { tags, dn } = claims as Claims;
  return { name, tags, dn, password: secret };
}

/** The backend for an HTTP or LDAP provider. It adds a cache, a timeout and limits on how much the provider is asked. */
export class RemoteBackend implements ChainedBackend {
  readonly name: Provider['name'];
  private readonly fingerprints = new Fingerprints();
  private readonly failedLogins: FailedLogins;
  private readonly gate: RequestGate;
  private readonly logins: AnswerCache<AccountOrRefusal>;
  private readonly permissions: AnswerCache<boolean>;
  private readonly provider: Provider;
  private readonly context: BackendContext;

  constructor(provider: Provider, cache: CacheConfig | undefined, context: BackendContext) {
    const { clock } = context;
    const { ttlMs = AUTH_DEFAULTS.cacheTtlMs, keepsRefusals = false } = cache ?? { ttlMs: 0 };
    this.name = provider.name;
    this.provider = provider;
    this.context = context;
    this.failedLogins = new FailedLogins(clock);
    this.gate = new RequestGate(context, provider.timeoutMs, provider.maxConnections);
    this.logins = new AnswerCache(clock, ttlMs, (login) => keepsRefusals || 'account' in login);
    this.permissions = new AnswerCache(clock, ttlMs, (isAllowed) => keepsRefusals || isAllowed);
  }

  clearCache(): void {
    this.logins.clear();
    this.permissions.clear();
  }

  async authenticate(credentials: Credentials, peer: PeerInfo): Promise<Login> {
    return credentials.kind === 'token'
      ? { refusal: 'it takes no bearer tokens' }
      : this.logIn(credentials, peer, false);
  }

  identify(credentials: Credentials, peer: PeerInfo): Promise<Login> {
    return this.logIn(credentials, peer, true);
  }

  async authorize(principal: Principal, vhost: string): Promise<Authorizer | undefined> {
    const account = accountOf(principal);
    const ask = (question: Question): Promise<boolean> => this.allows(account, question);
    if (!(await ask({ vhost, ip: (principal.claims as Claims).ip }))) return undefined;
    const { restrictsTopics } = this.provider;
    return new RemoteAuthorizer(principal, vhost, { clock: this.context.clock, restrictsTopics, ask });
  }

  /** Without a queue it asks about the vhost. It rejects if the provider gives no clear answer. */
  mayRead(principal: Principal, vhost: string, queue: string | undefined): Promise<boolean> {
    const question: Question =
      queue === undefined
        ? { vhost, ip: (principal.claims as Claims).ip }
        : { vhost, resource: 'queue', name: queue, permission: 'read' };
    return this.ask(accountOf(principal), question);
  }

  refresh(principal: Principal): Principal {
    return { ...principal, tags: (principal.claims as Claims).tags };
  }

  limitsOf(): UserLimits {
    return {};
  }

  private async logIn(credentials: Credentials, { host }: PeerInfo, isChecked: boolean): Promise<Login> {
    const { username } = credentials;
    const given = credentials.kind === 'certificate' ? undefined : Buffer.from(credentials.password);
    if (given && !isUtf8(given)) return { refusal: 'the password is not UTF-8' };
    const attempt = { username, password: given?.toString(), isChecked };
    const fingerprint = `${isChecked} ${this.fingerprints.of(credentials)}`;
    const login = await this.logins.get(fingerprint, () => this.askForLogin(attempt, host, fingerprint));
    if ('refusal' in login) return login;
    const { name, tags, dn, password: secret } = login.account;
    const claims: Claims = { ip: host, tags: [...tags], ...(dn !== undefined && { dn }) };
    return { principal: { name, tags, backend: this.name, claims, ...(secret !== undefined && { secret }) } };
  }

  /** The limit on failed logins is checked inside the gate. Otherwise all that wait there would have passed it already. */
  private askForLogin(attempt: LoginAttempt, host: string, fingerprint: string): Promise<AccountOrRefusal> {
    return this.gate.run(async (signal) => {
      if (!this.failedLogins.mayAsk(host, fingerprint)) throw new Error(TOO_MANY_FAILURES);
      const login = await this.counted(this.provider.logIn(attempt, signal)).catch((error) => {
        this.failedLogins.noteUnanswered(host, fingerprint);
        throw error;
      });
      if ('account' in login) this.failedLogins.noteAccepted(fingerprint);
      else this.failedLogins.noteRefused(host, fingerprint);
      return login;
    });
  }

  private ask(account: Account, question: Question): Promise<boolean> {
    const { provider, gate } = this;
    // The refusal of a connection with an old password must not be given to one with the new password.
    const key = JSON.stringify([account.name, account.tags, account.dn, account.password, question]);
    return this.permissions.get(key, () =>
      gate.run((signal) => this.counted(provider.allows(account, question, signal))),
    );
  }

  private async allows(account: Account, question: Question): Promise<boolean> {
    try {
      return await this.ask(account, question);
    } catch (error) {
      const fields = { backend: this.name, user: account.name, question, cause: errorText(error) };
      this.context.log.warn(fields, 'A permission could not be checked, and is refused');
      return false;
    }
  }

  private counted<Answer>(answer: Promise<Answer>): Promise<Answer> {
    const { context, provider } = this;
    answer.then(
      () => context.count(provider.name, 'answered'),
      () => context.count(provider.name, 'failed'),
    );
    return answer;
  }
}
